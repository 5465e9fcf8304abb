from cases.forms.case import CaseForm
from cases.forms.items import ItemFormSet

__all__ = ["CaseForm", "ItemFormSet"]
