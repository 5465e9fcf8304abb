"""The limits that no feature's own tests reach."""

from evalplatform import limits
from runs.models import Run
from tests.support.api import spec
from tests.support.runs import dataset_with


def refusal(member, path, body):
    return member.api.post(path, body, 400)["error"]["message"]


def test_a_run_has_few_models_bounded_results_and_a_timeout_of_a_second_or_more(editor, provider, monkeypatch):
    monkeypatch.setattr(limits, "RESULTS_PER_RUN", 159)
    dataset = dataset_with(editor.actor, "Hi")
    body = {"dataset": {"datasetId": dataset.pk}, "models": [spec("agent")] * 8, "judge": spec("judge")}

    assert "1 to 8 models" in refusal(editor, "evaluations:run", body | {"models": [spec("agent")] * 9})
    assert "at most 159 results" in refusal(editor, "evaluations:run", body | {"trials": 20})
    assert "timeoutSeconds" in refusal(editor, "evaluations:run", body | {"timeoutSeconds": 0.5})
    assert not Run.objects.exists()


def test_a_body_nests_at_most_64_levels(editor):
    path, nested = f"datasets/{dataset_with(editor.actor).pk}/cases", {}
    for _ in range(limits.JSON_DEPTH - 2):
        nested = {"in": nested}

    assert editor.api.create(path, {"task": "Hi", "metadata": nested})["metadata"] == nested
    assert "at most 64 levels" in refusal(editor, path, {"task": "Hi", "metadata": {"in": nested}})
