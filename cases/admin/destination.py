"""Choosing the dataset that new cases go into."""

from typing import Any, Self

from django import forms

from cases import library
from cases.admin.scope import ListQuery
from cases.models import Dataset
from evalplatform import limits
from evalplatform.admin.forms import ActorForm
from evalplatform.admin.site import AdminRequest


class DestinationForm(ActorForm):
    dataset = forms.ModelChoiceField(
        Dataset.objects.none(), label="Dataset", required=False, empty_label="A new dataset"
    )
    new_name = forms.CharField(label="Name of the new dataset", required=False, max_length=limits.NAME_LENGTH)

    @classmethod
    def of(cls, request: AdminRequest) -> Self:
        posted = (request.POST, request.FILES) if request.method == "POST" else ()
        editable = request.actor.editable(Dataset)
        if named := ListQuery.of(request).dataset:
            request.actor.require_edit(request.actor.pick(Dataset, named))
        only = None if editable.count() != 1 else editable.get().pk
        return cls(request.actor, *posted, initial={"dataset": named or only})

    def prepare_fields(self) -> None:
        datasets: Any = self.fields["dataset"]
        datasets.queryset = self.actor.editable(Dataset).order_by("display_name")

    def default_name(self) -> str:
        return "Cases"

    def destination(self) -> Dataset:
        """Call inside the transaction that stores the cases, so that a refusal leaves no empty dataset."""
        name = self.cleaned_data["new_name"] or self.default_name()
        return self.cleaned_data["dataset"] or library.create_dataset(self.actor, name, [])
