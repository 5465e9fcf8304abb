from evalplatform.admin.forms import ActorForm
from evalplatform.llm.forms import ModelSpecField
from evalplatform.llm.targets import ModelSpec
from tests.support.api import spec


def form(member, data=None, **options):
    class Form(ActorForm):
        def prepare_fields(self):
            self.fields["model"] = ModelSpecField(self.actor, label="Model", **options)

    return Form(member.actor, data)


def test_the_choice_cleans_to_a_spec(editor, provider):
    judge = provider.language_models.get(model_name="judge")
    filled = form(editor, {"model_0": judge.pk, "model_1": "high", "model_2": "0"})

    assert filled.is_valid()
    assert filled.cleaned_data["model"] == ModelSpec.parse(spec("judge", reasoningLevel="high", inferenceTemperature=0))


def test_an_initial_spec_is_shown_and_counts_as_unchanged(editor, provider):
    judge = provider.language_models.get(model_name="judge")
    initial = ModelSpec.parse(spec("judge", reasoningLevel="low", maxNewTokens=50))
    html = str(form(editor, initial=initial)["model"])

    assert f'<option value="{judge.pk}" selected>' in html
    assert '<option value="low" selected>' in html
    assert "required" not in html
    assert not form(editor, {"model_0": judge.pk, "model_1": "low", "model_3": "50"}, initial=initial).has_changed()


def test_a_stand_in_is_labelled_and_not_preselected(editor, provider):
    provider.stand_in = True
    provider.save()
    html = str(form(editor)["model"])

    assert "TEST / agent (stand-in)" in html
    assert '<option value="" selected>Choose a model' in html


def test_a_level_without_a_model_is_no_choice(editor, provider):
    optional = form(editor, {"model_1": "high"}, required=False)

    assert optional.is_valid()
    assert optional.cleaned_data["model"] is None
    assert form(editor, {"model_1": "high"}).errors == {"model": ["Choose a model."]}


def test_only_the_projects_suitable_models_are_taken(editor, outsider, provider):
    provider.language_models.filter(model_name="judge").update(can_play_user=False)
    data = {"model_0": provider.language_models.get(model_name="judge").pk}

    assert not form(outsider, data).is_valid()
    assert not form(editor, data, only={"can_play_user": True}).is_valid()
