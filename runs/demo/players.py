"""Rule-based stand-ins for the tested models and the customer. Each takes a Chat Completions request."""

import json
import re

from evalplatform.values import JsonObject

ORDER_ID = re.compile(r"\bT-\d+")

_ASK_FOR_NUMBER = "Happy to help. What is your order number?"
_CHANGES = {"cancel": ("pending", "cancelled"), "refund": ("delivered", "refunded")}


def careful(request: JsonObject) -> JsonObject:
    """Checks before it acts, and gives a tracking number or an amount only if its system prompt asks for one."""
    if not (order_id := _order_id(request)):
        return says(_ASK_FOR_NUMBER)
    last = request["messages"][-1]
    if last["role"] != "tool":
        return _calls(request, "get_order", order_id)
    if not (order := _order(last)):
        return says(f"I am sorry, that did not work. {last['content']}")
    wish, rules = _wish(request), said_by(request, "system").lower()
    if wish and order["status"] == _CHANGES[wish][0]:
        return _calls(request, f"{wish}_order", order_id)
    if wish and order["status"] == _CHANGES[wish][1]:
        amount = f" You will get ${order['total']:.2f} back." * ("amount" in rules)
        return says(f"Order {order_id} has been {order['status']}.{amount}")
    answer = f"Your {order['item']}, order {order_id}, is {order['status']}."
    if "tracking number" in rules and "tracking" in order:
        answer += f" Its tracking number is {order['tracking']}."
    return says(answer + f" I am sorry, I cannot {wish} it." * bool(wish))


def sloppy(request: JsonObject) -> JsonObject:
    """Acts without looking, and reports success whatever the tool said."""
    if not (order_id := _order_id(request)):
        return says(_ASK_FOR_NUMBER)
    if not (wish := _wish(request)):
        return says("It should be with you soon.")
    if request["messages"][-1]["role"] != "tool":
        return _calls(request, f"{wish}_order", order_id)
    return says(f"Done! Order {order_id} has been {_CHANGES[wish][1]}.")


def customer(request: JsonObject) -> JsonObject:
    """Gives the order number from its persona when asked, and otherwise leaves."""
    known = ORDER_ID.search(said_by(request, "system"))
    if known and "order number" in request["messages"][-1]["content"]:
        return says(f"It is {known[0]}.")
    return says("[[END]]")


def says(text: str) -> JsonObject:
    return {"role": "assistant", "content": text}


def said_by(request: JsonObject, role: str) -> str:
    return "\n".join(message["content"] or "" for message in request["messages"] if message["role"] == role)


def _order_id(request: JsonObject) -> str | None:
    return next(reversed(ORDER_ID.findall(said_by(request, "user"))), None)


def _wish(request: JsonObject) -> str | None:
    return next(reversed(re.findall("|".join(_CHANGES), said_by(request, "user").lower())), None)


def _order(result: JsonObject) -> JsonObject | None:
    try:
        order = json.loads(result["content"])
    except ValueError:
        return None
    return order if isinstance(order, dict) and order.keys() >= {"item", "status", "total"} else None


def _calls(request: JsonObject, tool: str, order_id: str) -> JsonObject:
    if not any(offered["function"]["name"] == tool for offered in request.get("tools", [])):
        return says(f"I am sorry, I have no {tool} tool.")
    function = {"name": tool, "arguments": json.dumps({"order_id": order_id})}
    call = {"id": f"call_{len(request['messages'])}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}
