import io

import openpyxl
from django.core.files.uploadedfile import SimpleUploadedFile

AWKWARD_CASES = [
    {"task": '=HYPERLINK("x")', "scoringItems": [{"text": "-1 is fine"}, {"text": "'=kept", "weight": 0.1 + 0.2}]},
    {"task": '{# {{x}} {"a":1} %s {0}', "tags": ["z", "a, b", 'say "hi"', "[x]", "2024"], "metadata": {"zip": "007"}},
    {"task": "  spaces\r\nand\x00NUL _x000D_ \u2028 ", "persona": " shy\t", "metadata": {"b": "1", "zip": ""}},
    {"task": "<r>markup</r>", "persona": "", "metadata": {"user_persona": "Overruled", "task": "not the task"}},
    {"task": "long 😀 " * 9000 + "end", "tools": [{"type": "function", "function": {"name": "find"}}]},
    {"task": "Shared", "sharedPersona": {"displayName": "Grumpy", "description": "Sighs."}, "persona": "Get a refund"},
    {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "find", "arguments": "{}"}}]},
            {"role": "tool", "tool_call_id": "a", "content": "none"},
            {"role": "user", "content": "Où est ma commande ?"},
            {"role": "assistant", "content": "Ici."},
        ],
        "scoringItems": [
            {"check": {"type": "toolCalled", "value": "find", "arguments": {"id": "7", "n": 7}, "times": 2}},
            {"text": "No order", "veto": True, "weight": 0, "check": {"type": "state", "path": "/a", "value": None}},
            {"check": {"type": "equals", "value": " two\nlines "}},
            {"check": {"type": "toolOrder", "value": ["find", "cancel"]}},
            {"check": {"type": "maxToolCalls", "value": 0}},
            {"check": {"type": "jsonSchema", "value": {}}},
            {"check": {"type": "regex", "value": r"\d+"}, "weight": 2.5},
        ],
        "metadata": {"z": 1, "a": [1.0, None, {"k": True}], "text": "true", "none": None},
    },
]


def upload(name, content):
    return SimpleUploadedFile(name, content.encode() if isinstance(content, str) else content)


def workbook(*sheets, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
        change(sheet)
    del book["Sheet"]
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def listed(member, dataset_id):
    """A dataset's cases without their ids."""
    cases = member.api.get(f"datasets/{dataset_id}/cases")["cases"]
    return [{key: value for key, value in case.items() if not key.endswith(("id", "Id"))} for case in cases]
