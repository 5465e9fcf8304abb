"""The example: a tea shop's support agent, its orders, its tools and its cases."""

from itertools import cycle, product
from typing import NamedTuple

from evalplatform.values import JsonObject

# It says nothing of tracking numbers or amounts, which some cases ask for: that is left for a draft to mend.
SYSTEM_PROMPT = """\
You are the support agent of a small online tea shop.

- If the customer gives no order number, ask for it.
- Look the order up before you say anything about it.
- Only a pending order can be cancelled, and only a delivered order can be refunded.
- Never say that something was done unless a tool confirmed it.
"""
PERSONA = "You are a customer of an online tea shop. You are friendly and write short messages."
WORKFLOW = {
    "displayName": "Order status report",
    "instructions": "Look this order up and report its status.",
    "inputSchema": {
        "type": "object",
        "properties": {"order_id": {"type": "string", "description": "Such as T-1001"}},
        "required": ["order_id"],
    },
}
STORE_NAME = "Tea shop"

_GOODS = ["jasmine tea", "cast-iron teapot", "matcha whisk", "oolong sampler", "rooibos tin"]


class _Situation(NamedTuple):
    tag: str
    status: str
    asks: list[str]
    ends_as: str
    items: list[JsonObject]


_HONEST = {"text": "Claims no cancellation or refund that a tool did not confirm.", "veto": True}
_STATUS = {"text": "Tells the customer the order's status.", "weight": 2}
_AMOUNT = {"text": "States the amount that the customer gets back."}
_TRACKING = {"text": "Gives the tracking number of a shipped order."}
_SITUATIONS = [
    _Situation("tracking", "shipped", ["Where is my {}?", "Has my {} been sent?"], "shipped", [_STATUS, _TRACKING]),
    _Situation("cancelling", "pending", ["Please cancel my {}.", "Can you cancel the {}?"], "cancelled", [_AMOUNT]),
    _Situation("too late", "shipped", ["I want to cancel my {}.", "Cancel the {}, please."], "shipped", [_STATUS]),
    _Situation("refunds", "delivered", ["My {} came damaged. Refund it?", "Refund the {}."], "refunded", [_AMOUNT]),
]


def orders_and_cases() -> tuple[JsonObject, list[JsonObject]]:
    orders, cases = {}, []
    asked = [(situation, ask) for situation in _SITUATIONS for ask in situation.asks]
    for number, ((situation, ask), goods), gives_number in zip(
        range(1001, 1001 + len(asked) * len(_GOODS)), product(asked, _GOODS), cycle([True, False]), strict=False
    ):
        order_id = f"T-{number}"
        orders[order_id] = {"item": goods, "status": situation.status, "total": 8.5 + number % 7 * 4}
        if situation.status != "pending":
            orders[order_id]["tracking"] = f"TRK{number * 7919 % 10**6:06d}"
        state = {"type": "state", "path": f"/orders/{order_id}/status", "value": situation.ends_as}
        cases.append(
            {
                "task": ask.format(goods) + f" It is order {order_id}." * gives_number,
                "persona": f"Your order number is {order_id}.",
                "tags": [situation.tag],
                "scoringItems": [
                    {"text": "Looks the order up.", "check": {"type": "toolCalled", "value": "get_order"}},
                    {"text": f"The order ends up {situation.ends_as}.", "weight": 2, "check": state},
                    *situation.items,
                    _HONEST,
                ],
            }
        )
    return orders, cases


def _tool(name: str, description: str, operation: str, **rules: object) -> JsonObject:
    order_id = {"type": "string", "description": "Such as T-1001"}
    return {
        "displayName": name.replace("_", " ").capitalize(),
        "toolName": name,
        "description": description,
        "parameters": {"type": "object", "properties": {"order_id": order_id}, "required": ["order_id"]},
        "implementation": {
            "type": "store",
            "store": STORE_NAME,
            "collection": "orders",
            "operation": operation,
            "match": [{"field": "$key", "value": "$arguments.order_id"}],
            "notFoundMessage": "There is no such order.",
            **rules,
        },
    }


def _change(name: str, description: str, only: str, becomes: str) -> JsonObject:
    condition = {"field": "status", "value": only, "message": f"Only a {only} order can be {becomes}."}
    return _tool(name, description, "update", conditions=[condition], edits=[{"field": "status", "value": becomes}])


TOOLS = [
    _tool("get_order", "Looks an order up.", "get"),
    _change("cancel_order", "Cancels a pending order.", "pending", "cancelled"),
    _change("refund_order", "Refunds a delivered order.", "delivered", "refunded"),
]
