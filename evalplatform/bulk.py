"""Many rows at once, several times faster than building a model instance for each."""

import gc
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from typing import Any

from django.db import connection, models
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast
from pydantic_core import to_json

_PARAMETERS_PER_STATEMENT = 30_000  # SQLite takes 32,766


@contextmanager
def collector_paused() -> Iterator[None]:
    """Rows by the hundred thousand hold no cycles, yet searching them for some would double the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def insert_rows(
    model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]], on_conflict: str = ""
) -> None:
    """Values go in as they are: pass text through `storable`, and JSON through `jsontext.dumps`."""
    table, names = model._meta.db_table, ", ".join(map(connection.ops.quote_name, columns))
    rows = iter(rows)
    with connection.cursor() as cursor:
        while batch := list(islice(rows, _PARAMETERS_PER_STATEMENT // len(columns))):
            if connection.vendor == "postgresql":
                # One parameter: psycopg spends twenty times as long on a placeholder for each value.
                source = f"SELECT {names} FROM json_populate_recordset(NULL::{table}, %s)"
                records = [dict(zip(columns, row, strict=True)) for row in batch]
                parameters = [to_json(records, inf_nan_mode="strings").decode()]
            else:
                source = "VALUES " + ",".join([f"({','.join(['%s'] * len(columns))})"] * len(batch))
                parameters = list(chain(*batch))
            cursor.execute(f"INSERT INTO {table} ({names}) {source} {on_conflict}", parameters)


def overwrite(key: str, columns: Iterable[str]) -> str:
    """An `on_conflict` that updates the row which is already there."""
    return f"ON CONFLICT ({key}) DO UPDATE SET " + ", ".join(f"{column} = excluded.{column}" for column in columns)


def id_list(ids: Iterable[int]) -> RawSQL:
    """For `pk__in`, when there may be more ids than a statement takes parameters."""
    return RawSQL(",".join(f"{pk:d}" for pk in ids) or "0", ())


def unparsed(column: str) -> Cast:
    """A JSON column as its text."""
    return Cast(column, models.TextField())
