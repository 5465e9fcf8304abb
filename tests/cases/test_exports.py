import csv
import io
import json

import openpyxl
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from cases import exports, files, library, tables, tagging
from cases.forms.parts import shown_value, typed_value
from cases.rows import CaseRow

PIECES = [
    "=",
    "'",
    '"',
    "-",
    "@",
    ",",
    ";",
    "\n",
    "\r",
    "\t",
    " ",
    "\x00",
    "\x1e",
    "\xa0",
    "json:",
    "_x0041_",
    "[",
    "{",
    "1",
    "```",
]
text = st.lists(st.sampled_from([*PIECES, "task"]) | st.characters(codec="utf-8"), max_size=5).map("".join)
words = text.filter(lambda text: text.strip())
numbers = st.floats(0.001, 1000) | st.sampled_from([1.125, 1.25, 100.5])
values = st.recursive(text | numbers | st.integers() | st.booleans() | st.none(), st.lists, max_leaves=3)
rows = st.fixed_dictionaries(
    {"task": words},
    optional={
        "scoringItems": st.lists(st.fixed_dictionaries({"text": words, "weight": numbers}), max_size=3),
        "tags": st.lists(words, max_size=3),
        "persona": text,
        "metadata": st.dictionaries(st.sampled_from(["a", "b", "Item 2", "user_persona"]) | text, values, max_size=3),
    },
)


@pytest.mark.parametrize(("format", "examples"), [("jsonl", 15), ("csv", 40), ("xlsx", 10)])
def test_any_cases_import_back_identical(editor, format, examples):
    @settings(max_examples=examples, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(st.lists(rows, min_size=5, max_size=8))
    def check(data):
        given_rows = [CaseRow.parse(row) for row in data]
        dataset = library.create_dataset(editor.actor, "Any", given_rows)

        file = io.BytesIO(exports.export_cases("any", format, dataset.cases.all()).getvalue())

        for before, after in zip(given_rows, files.read_cases(file, f"any.{format}"), strict=True):
            assert json.dumps(after.content().stored()) == json.dumps(before.content().stored())
            assert after.tags == list(dict.fromkeys(before.tags))

    check()


@given(st.lists(words.map(str.strip)))
def test_listed_tags_split_back(names):
    assert tagging.split_names(tagging.join_names(names)) == names


@given(values)
def test_a_value_shown_in_a_form_reads_back_with_its_type(value):
    assert json.dumps(typed_value(shown_value(value))) == json.dumps(value)


CELLS = ["=1+1", "{=A1}", "@cmd", "https://example.com", "007", "<r><t>&</t></r>", -2, None]


def test_text_stays_text_in_a_workbook():
    response = tables.table_response("a", "xlsx", ["=head"], [CELLS, ["x" * 40_000]])

    head, cells, long = openpyxl.load_workbook(io.BytesIO(response.getvalue())).active.rows

    assert [cell.value for cell in cells] == CELLS[:-1]
    assert {cell.data_type for cell in (head[0], *cells[:6])} == {"s"}
    assert long[0].value.endswith("too long for a cell]")


def test_a_formula_is_guarded_in_csv():
    content = tables.table_response("a", "csv", ["=head"], [CELLS]).getvalue().decode("utf-8-sig")

    assert list(csv.reader(io.StringIO(content))) == [["'=head"], ["'=1+1", "{=A1}", "'@cmd", *CELLS[3:6], "-2", ""]]
