"""A judged run to review. The judge fails the third item; the second is a code check."""

from runs.models import Run
from tests.support.api import spec
from tests.support.servers import agreeable

ITEMS = [
    {"text": "Is <b>polite</b>", "weight": 2, "veto": True},
    {"check": {"type": "contains", "value": "Done"}},
    {"text": "Offers a refund"},
]


def harsh(body):
    return agreeable(body) | {"item_3": {"reason": "No refund is offered.", "steps": [2], "passed": False}}


def start_judged_run(member, model_server, cases=3, items=ITEMS, **settings):
    model_server.scripts.setdefault("judge", harsh)
    rows = [{"task": f"My order {number} arrived broken.", "scoringItems": items} for number in range(cases)]
    dataset = member.api.create("datasets", {"displayName": "Support", "cases": rows})
    request = {"dataset": {"datasetId": dataset["id"]}, "models": [spec("agent")], "judge": spec("judge"), **settings}
    return Run.objects.get(pk=member.api.post("evaluations:run", request)["result"]["evaluation_id"])
