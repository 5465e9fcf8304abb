"""The workload in workload.json, for Inspect AI. It runs in Inspect's own environment."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, get_model
from inspect_ai.scorer import model_graded_qa
from inspect_ai.solver import solver
from inspect_ai.tool import ToolDef

WORKLOAD = json.loads(Path("workload.json").read_text())


async def find_parcel(order_id: str):
    return json.dumps({"parcel": "sent"})


@solver
def talk():
    finder = ToolDef(find_parcel, "find_parcel", "Finds an order's parcel.", {"order_id": "The order."}).as_tool()

    async def solve(state, generate):
        state.messages.insert(0, ChatMessageSystem(content=WORKLOAD["system"]))
        state.tools = [finder] if WORKLOAD["turns"] > 1 else []
        for turn in range(WORKLOAD["turns"]):
            if turn:
                spoken = [message.text for message in state.messages if message.role in ("user", "assistant")]
                customer = await get_model("openai-api/stub/user").generate("\n".join(spoken))
                state.messages.append(ChatMessageUser(content=customer.completion))
            state = await generate(state)
        return state

    return solve


@task
def parcels():
    grader = model_graded_qa(model="openai-api/stub/judge-inspect", include_history=WORKLOAD["turns"] > 1)
    dataset = [Sample(input=question, target=WORKLOAD["target"]) for question in WORKLOAD["tasks"]]
    return Task(dataset, solver=talk(), scorer=grader)
