from django import forms

from evalplatform import limits
from evalplatform.admin.forms import Styled
from evalplatform.fields import TextFormField


class ReviewForm(Styled, forms.Form):
    item = forms.IntegerField(widget=forms.HiddenInput)
    verdict = forms.ChoiceField(choices=[(name, name) for name in ("passed", "failed", "withdrawn")])
    note = TextFormField(
        label="Note (optional)", required=False, max_length=limits.NOTE_LENGTH, widget=forms.Textarea({"rows": 2})
    )
