from typing import Any, NamedTuple


class Record(NamedTuple):
    label: str  # where it is in the file, such as "Row 3"
    data: Any  # a spreadsheet's row is a dict of text by column name
    from_table: bool = False
