"""Importing a file. The browser sends it twice, to preview and to import, so the server keeps nothing in between."""

from pathlib import PurePath
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import redirect

from cases import exports, files, library
from cases.admin.destination import DestinationForm
from cases.admin.scope import ListQuery, home_of
from cases.models import Case, Dataset
from cases.rows import CaseRow
from evalplatform import limits
from evalplatform.admin.forms import refusals_shown_on
from evalplatform.admin.pages import page, show
from evalplatform.admin.site import AdminRequest
from evalplatform.errors import Refused
from judging.items import counted

_PREVIEWED = 10


class ImportForm(DestinationForm):
    file = forms.FileField(
        label="File",
        widget=forms.FileInput({"accept": ",".join(files.EXTENSIONS)}),
        help_text=f"CSV, TSV, XLSX, JSON, JSON Lines or YAML, up to {limits.UPLOAD_BYTES // limits.MEBIBYTE} MB.",
    )

    def default_name(self) -> str:
        return PurePath(self.cleaned_data["file"].name).stem[: limits.NAME_LENGTH]


@page(Case, "import", detail=False, write=True, methods=("GET", "POST"))
def import_cases(request: AdminRequest) -> HttpResponse:
    form, preview = ImportForm.of(request), None
    if form.is_valid():
        file, rows = form.cleaned_data["file"], []
        # Read outside the transaction, which on SQLite would hold up every other writer meanwhile.
        try:
            rows = files.read_cases(file, file.name)
        except Refused as refusal:
            for problem in refusal.problems:
                form.add_error(None, problem.message)
        if rows and "confirm" in request.POST:
            with refusals_shown_on(form):
                dataset = form.destination()
                library.add_cases(request.actor, dataset, rows)
                messages.success(request, f"Imported {counted(len(rows), 'case')} into “{dataset}”.")
                return redirect(home_of(dataset))
        elif rows:
            preview = _preview(rows, form.cleaned_data["dataset"])
    return show(request, "cases/import.html", "Import cases", form=form, preview=preview)


@page(Case, "template", detail=False)
def template(request: AdminRequest) -> StreamingHttpResponse:
    return exports.template(ListQuery.of(request).format)


def _preview(rows: list[CaseRow], dataset: Dataset | None) -> dict[str, Any]:
    stored = set(dataset.cases.values_list("fingerprint", flat=True)) if dataset else set()
    return {
        "count": len(rows),
        "rows": [(row, row.content()) for row in rows[:_PREVIEWED]],
        "without_items": sum(not row.scoring_items for row in rows),
        "already_there": sum(row.content().fingerprint() in stored for row in rows) if stored else 0,
        "metadata": list(dict.fromkeys(key for row in rows for key in row.metadata)),
    }
