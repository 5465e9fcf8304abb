import datetime
import io
import json
import zipfile

import pytest

from cases.files import read_cases, read_records, sheets
from evalplatform import limits
from evalplatform.errors import Refused, TooLarge
from tests.cases.samples import upload, workbook

CSV = 'task,item 1,weight 1,veto 1,tags,persona,zip\n"Café, s’il vous plaît",Is polite,1.5,yes,"a, b",Shy,007\n'
CELLS = [
    ["task", "item 1", "weight 1", "veto 1", "tags", "persona", "zip"],
    ["Café, s’il vous plaît", "Is polite", 1.5, True, "a, b", "Shy", "007"],
]
CASE = {
    "task": "Café, s’il vous plaît",
    "scoringItems": [{"text": "Is polite", "weight": 1.5, "veto": True}],
    "tags": ["a", "b"],
    "persona": "Shy",
    "metadata": {"zip": "007"},
}
YAML = """
cases:
  - prompt: Café, s’il vous plaît
    scoring_items:
      - {text: Is polite, weight: 1.5, veto: yes}
    tags: a, b
    persona: Shy
    zip: 007
"""


def read(name, content):
    return [row.stored() for row in read_cases(upload(name, content), name)]


def refusal(name, content, kind=Refused):
    with pytest.raises(kind) as caught:
        read(name, content)
    return str(caught.value)


FORMS = {
    "plain.csv": CSV,
    "bom.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "windows.csv": CSV.encode("cp1252"),
    "titled.CSV": "Support cases\n\n" + CSV + ",,,\n",
    "european.csv": "sep=;\nInput;Item_1;Weight1;VETO 1;Tags;Persona;zip\n"
    "Café, s’il vous plaît;Is polite;1,5;x;a,b;Shy;007",
    "lone-item.csv": CSV.replace("item 1", "criteria").replace(" 1", ""),
    "indexed.csv": "," + CSV.replace("\n", "\n0,", 1),
    "unicode.tsv": "\n".join("\t".join(map(str, row)) for row in CELLS).encode("utf-16"),
    "sheets.xlsx": workbook([["Read me first"]], [["Title"], [], *CELLS]),
    "list.json": json.dumps([CASE], indent=2),
    "wrapped.json": json.dumps({"cases": [CASE]}).encode("utf-16"),
    "lines.jsonl": "\ufeff" + json.dumps(CASE, ensure_ascii=False) + "\r\n\r\n",
    "loose.yaml": YAML,
    "from-a-chat.csv": f"```csv\n{CSV}```",
    "from-a-chat.jsonl": f"```json\r\n{json.dumps(CASE)}\r\n```\r\n",
    "from-a-chat.yaml": f"```{YAML}```\n",
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_of_a_file_gives_the_same_case(name):
    assert read(name, FORMS[name]) == [CASE]


@pytest.mark.parametrize(
    "task", ["\U000e6320\ue000", "é", "😀😀😀", "¿¡«»§¶†‡", "Привет", "注文をキャンセル", "Ã© is mojibake", "\x1b[1m✓"]
)
def test_utf_8_is_never_taken_for_another_encoding(task):
    assert read("a.csv", f"task\n{task}") == read("a.csv", f"\ufefftask\n{task}") == [{"task": task}]


def test_criteria_are_one_item_a_line():
    [case] = read("a.csv", 'question,criteria\nHi,"- Greets; briefly\n\n2. Asks why"')

    assert case["scoringItems"] == [{"text": "Greets; briefly"}, {"text": "Asks why"}]


def test_a_workbooks_numbers_dates_and_merged_cells_read_as_shown():
    rows = [["task", "tags", "due"], [42, "shared", datetime.date(2026, 3, 1)], ["two"]]

    cases = read("a.xlsx", workbook(rows, change=lambda sheet: sheet.merge_cells("B2:B3")))

    assert cases == [
        {"task": "42", "tags": ["shared"], "metadata": {"due": "2026-03-01"}},
        {"task": "two", "tags": ["shared"]},
    ]


def test_yaml_keeps_words_and_times_as_text_and_follows_aliases():
    text = "- &base {task: no, criteria: [Greets], at: 12:30, n: 3}\n- {n: 4, <<: *base, task: 2026-01-01}"

    assert read("a.yml", text) == [
        {"task": "no", "scoringItems": [{"text": "Greets"}], "metadata": {"at": "12:30", "n": 3}},
        {"task": "2026-01-01", "scoringItems": [{"text": "Greets"}], "metadata": {"at": "12:30", "n": 4}},
    ]


WRONG = [
    ("a.csv", "name,notes\na,b", "No task column"),
    ("a.csv", "task\n", "holds no cases"),
    ("a.csv", "task,task\na,b", "Two columns are named “task”"),
    ("a.csv", "prompt,question\na,b", "Both “prompt” and “question”"),
    ("a.csv", "task,tags\nHello, you,a", "Row 2, column 3: “a” has no column name"),
    ("a.csv", 'task\nfine\n"open\nnext', "Row 3: a cell that opens with a quote"),
    ("a.csv", "task,item 1,weight 1\na,b,1.200", "column “weight 1”: “1.200” can be read two ways. Write 1200 or 1.2."),
    ("a.csv", "task,item 1,item 2,weight 2\na,,b,-1", "Row 2, column “weight 2”: Input should be greater"),
    ("a.csv", "task,item 1,veto 1\na,b,maybe", "Row 2, column “veto 1”: Write yes or no"),
    ("a.csv", "task,item 1,weight 1\na,,2", "column “weight 1”: This belongs to an item that is empty"),
    ("a.csv", "task,item 1,weight 1\na,b,0", "Row 2: At least one item needs a weight above 0"),
    ("a.csv", 'task,check 1\na,"{""type"": ""regex"", ""value"": ""(""}"', "Row 2, column “check 1”"),
    ("a.xlsx", workbook([["task"], ["=1+1"]]), "Cell A2 holds a formula"),
    ("a.xlsx", workbook([["task", "tags"], ["a", "#N/A"]]), "Cell B2 holds a formula"),
    ("a.xlsx", workbook([["task"], ["a"]], [["task", "x"], ["", "b"]]), "Sheet “Sheet2”, row 2, column “task”"),
    ("a.xlsx", "task\na", "not an XLSX workbook"),
    ("a.jsonl", '{"task": "a"}\n\n{"task": }', "Line 3, column 10 is not valid JSON"),
    ("a.jsonl", '{"task": "a"}\n{"task": "b", "scoringItem": []}', "Line 2, field “scoringItem”: Unknown field"),
    ("a.jsonl", '{"task": "é"}'.encode("cp1252"), "Line 1 is not UTF-8"),
    ("a.json", '[{"task": "a"}, "b"]', "Row 2 must be an object"),
    ("a.json", "[" * 100_000, "nest at most 64"),
    ("a.yaml", "[" * 100_000, "nest at most 64"),
    ("a.yaml", "- task: a\n  task: b", "Line 2, column 3: “task” is given twice"),
    ("a.yaml", "- task: !!python/object/apply:os.getcwd []", "Row 1"),
    ("a.yaml", "&a [*a]", "names nothing complete"),
    ("a.yaml", "- task: a\n  criteria:\n\t- b", "Line 3, column 1 is not valid YAML: indent with spaces"),
    ("a.xlsx", "", "The file is empty"),
    ("a.json", '[{"task": "a"},]', "comma"),
    ("a.xls", "x", "must end in one of"),
]


@pytest.mark.parametrize(("name", "content", "message"), WRONG, ids=[message for *_, message in WRONG])
def test_a_wrong_file_is_refused_with_the_place(name, content, message):
    assert message in refusal(name, content)


def test_several_wrong_rows_are_named_at_once():
    assert len(refusal("a.csv", "task,tags\n" + ",x\n" * 500).splitlines()) == 20


def test_limits_are_refused_by_name(monkeypatch):
    monkeypatch.setattr(limits, "CASES_PER_DATASET", 2)
    assert "at most 100,000 cases" in refusal("a.csv", "task\na\nb\nc")
    assert "a list may hold at most 2 cases" in refusal("a.yaml", "cases:\n" + "- task: a\n" * 3 + "- [never read")
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 5)
    assert "A file may be at most" in refusal("a.csv", "task\na", TooLarge)


def test_yaml_aliases_cannot_multiply_a_file():
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 12)]

    assert "aliases make this file larger" in refusal("a.yaml", "\n".join(["task: x", "a0: &a0 lol", *levels]))


def test_any_number_of_yaml_merges_is_read():
    assert read("a.yaml", "- &a {task: x}\n- {" + "<<: *a, " * 2000 + "}") == [{"task": "x"}] * 2


def test_a_very_wide_header_cannot_multiply_short_rows(monkeypatch):
    monkeypatch.setattr(sheets, "_CELLS_LEFT_OUT", 10)

    assert "far shorter than the 4 columns" in refusal("a.csv", "task,a,b,c\n" + "x\n" * 4, TooLarge)


def test_a_workbook_that_unpacks_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", limits.MEBIBYTE)
    file = io.BytesIO(workbook(CELLS))
    with zipfile.ZipFile(file, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 5 * limits.MEBIBYTE)

    assert "unpacks to too many cells" in refusal("a.xlsx", file.getvalue(), TooLarge)


def test_a_cell_in_the_far_corner_does_not_take_all_memory():
    content = workbook(CELLS, change=lambda sheet: sheet.cell(1_048_576, 16_384, "x"))

    assert "stray cells" in refusal("a.xlsx", content, TooLarge)


def test_other_importers_get_plain_records():
    records = read_records(upload("a", "Export\nid;reward\n7;1"), "a.csv")

    assert [(record.label, record.data) for record in records] == [("Row 3", {"id": "7", "reward": "1"})]


@pytest.mark.parametrize(
    "header",
    [
        "item 1,item 1 weight,Item 1 veto",
        "criterion_1_text,criterion_1_weight,criterion_1_veto",
        "item 1,weight,veto",
        "scoring item,weight,veto",
        "scoring items,weight,veto",
        "criterion,weight,veto",
    ],
)
def test_a_weight_and_a_veto_reach_their_item_however_the_columns_are_named(header):
    [case] = read("a.csv", f"task,{header}\nHi,Greets,3,yes")

    assert case == {"task": "Hi", "scoringItems": [{"text": "Greets", "weight": 3, "veto": True}]}


def test_a_column_that_may_belong_to_an_item_does_not_become_metadata():
    assert "meant to be “weight 1”" in refusal("a.csv", "task,item 1,wieght 1\nHi,Greets,3")
    assert "which item the column “veto”" in refusal("a.csv", "task,item 1,item 2,veto\nHi,Greets,Helps,yes")
    assert read("a.csv", "task,weight,height 1,time 1\nHi,2 kg,3,4")[0]["metadata"].keys() == {
        "weight",
        "height 1",
        "time 1",
    }
