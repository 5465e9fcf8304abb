"""The two workloads that the engine is timed on."""

from dataclasses import dataclass

DELAY = 0.2
PARALLEL = 250
SYSTEM_PROMPT = "Answer by the shop's rules and be brief. " * 98  # 4,018 characters
CRITERION = "Says where the parcel is."
TOOL = {
    "displayName": "Find parcel",
    "toolName": "find_parcel",
    "description": "Finds an order's parcel.",
    "parameters": {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]},
}
LOOKUP = {"displayName": "Always sent", "config": {"type": "lookup", "rows": [], "default": {"parcel": "sent"}}}


@dataclass
class Workload:
    name: str
    case_count: int
    user_turns: int
    calls: int

    @property
    def limit(self):
        """The seconds that the model's latency alone takes."""
        return self.calls * DELAY / PARALLEL

    @property
    def tasks(self):
        return [f"Has parcel {number} been sent?" for number in range(self.case_count)]

    @property
    def cases(self):
        return [{"task": task, "scoringItems": [{"text": CRITERION}]} for task in self.tasks]


SINGLE = Workload("single", 2000, 1, 4000)
AGENTIC = Workload("agentic", 500, 3, 4500)
