"""The form of one case. Render it with the template cases/case_fields.html."""

from collections import Counter
from typing import Any

from django import forms

from cases.content import CaseContent
from cases.forms.items import ItemForm, ItemFormSet
from cases.forms.parts import Part, Rows, TagsField, rows_of, shown_value, text_area, typed_value
from cases.rows import CaseRow
from evalplatform.llm.messages import Message
from evalplatform.teams.access import Actor
from tools.models import Persona


class MessageForm(Part):
    role = forms.ChoiceField(label="From", choices=[("system", "System"), ("assistant", "Agent")], initial="system")
    content = text_area("Message", 2)

    def prepare_fields(self) -> None:
        # An imported opening may hold tool calls and results. Their text can be edited, and the rest is kept.
        self.stored: Message | None = self.initial.get("message")
        if self.stored and (self.stored.tool_calls or self.stored.role == "tool"):
            choices = [("assistant", "Agent, with tool calls"), ("tool", "Tool result")]
            self.fields["role"] = forms.ChoiceField(label="From", choices=choices, disabled=True)

    def build(self, data: dict[str, Any]) -> Message | None:
        said = {"role": data["role"], "content": data["content"]}
        if self.stored:
            return self.stored.model_copy(update=said)
        return Message(**said) if data["content"].strip() else None


class MetadataForm(Part):
    name = text_area("Name")
    content = text_area("Value")

    def build(self, data: dict[str, Any]) -> tuple[str, Any] | None:
        if data["name"] == self.initial.get("name"):
            return data["name"], typed_value(data["content"])
        if data["name"].strip():
            return data["name"].strip(), typed_value(data["content"])
        if data["content"].strip():
            self.add_error("name", "Give this value a name.")
        return None


MessageFormSet = rows_of(MessageForm)
MetadataFormSet = rows_of(MetadataForm)


class CaseForm(Part):
    """Holds its formsets. Pass the same `row` on GET and POST; after `is_valid()`, `value` is the edited CaseRow."""

    task = text_area("Task", 3, required=True, help_text="The user's first message, as the agent will get it.")
    tags = TagsField(label="Tags", required=False, help_text="Separate them with commas.")
    shared_persona = forms.ModelChoiceField(
        Persona.objects.none(), label="Persona", required=False, empty_label="None", help_text="Who the user is."
    )
    persona = text_area("Goal", 2, help_text="What the user wants and knows in this case. The agent never sees it.")

    def __init__(
        self, actor: Actor, data: Any = None, *, row: CaseRow | None = None, prefix: str | None = None
    ) -> None:
        self.actor, self.row = actor, row
        content = row.content() if row else CaseContent(messages=[Message(role="user")])
        initial = {"task": content.task, "persona": content.persona}
        super().__init__(
            data,
            prefix=prefix,
            initial=initial | ({"tags": row.tags, "shared_persona": row.persona_id} if row else {}),
            use_required_attribute=False,
        )
        *earlier, _ = content.opening
        self.later_messages = content.messages[len(earlier) + 1 :]
        self.earlier = self._rows(
            MessageFormSet, "messages", [{"role": m.role, "content": m.content, "message": m} for m in earlier]
        )
        self.items = self._rows(ItemFormSet, "items", list(map(ItemForm.initial_for, content.scoring_items)) or [{}])
        self.metadata = self._rows(
            MetadataFormSet, "metadata", [{"name": k, "content": shown_value(v)} for k, v in content.metadata.items()]
        )

    def _rows(self, formset: type[Rows], name: str, initial: list[Any]) -> Rows:
        return formset(self.data if self.is_bound else None, prefix=self.add_prefix(name), initial=initial)

    def prepare_fields(self) -> None:
        personas: Any = self.fields["shared_persona"]
        personas.queryset = self.actor.visible(Persona).only("display_name").order_by("display_name")

    def build(self, data: dict[str, Any]) -> CaseRow | None:
        if not data["task"].strip():
            self.add_error("task", "This field is required.")
            return None
        formsets = (self.earlier, self.items, self.metadata)
        if [rows for rows in formsets if not rows.is_valid()]:
            self.add_error(None, "Correct the fields marked below.")
            return None
        metadata = self.metadata.values()
        if twice := [name for name, count in Counter(name for name, _ in metadata).items() if count > 1]:
            self.add_error(None, f"The metadata names “{twice[0]}” twice.")
            return None
        case = {
            "messages": [*self.earlier.values(), Message(role="user", content=data["task"]), *self.later_messages],
            "scoringItems": self.items.values(),
            "tags": data["tags"],
            "persona": data["persona"],
            "personaId": data["shared_persona"] and data["shared_persona"].pk,
            "metadata": dict(metadata),
            "tools": self.row and self.row.tools,
        }
        with self.problems_beside({"tags": "tags"}):
            return CaseRow.parse(case)
        return None
