"""A rule-based stand-in that groups failures and mends the prompt. It knows the example's faults by a keyword."""

import json
from collections import defaultdict
from typing import NamedTuple

from evalplatform.values import JsonObject
from runs.demo.players import said_by
from runs.evolution.parts import SYSTEM_PROMPT


class _Fault(NamedTuple):
    name: str
    description: str
    rule: str = ""  # the line that mends it, if a line can


_BY_KEYWORD = {
    "tracking": _Fault(
        "Leaves out the tracking number",
        "The agent says that an order has shipped, but not how to follow it.",
        "When an order has shipped, include its tracking number.",
    ),
    "amount": _Fault(
        "Leaves out the amount",
        "The agent confirms a cancellation or a refund without saying how much comes back.",
        "After cancelling or refunding, name the amount.",
    ),
    "claim": _Fault(
        "Reports what did not happen",
        "The agent says that an order was changed although the tool refused.",
        "When a tool refuses, tell the customer so.",
    ),
    "looks": _Fault(
        "Answers without looking",
        "The agent acts or answers before it has looked the order up.",
        "Call get_order before any other tool.",
    ),
    "status": _Fault(
        "Leaves out the status",
        "The customer does not learn where the order stands.",
        "Always say where the order stands.",
    ),
}
_UNKNOWN = _Fault("Other failures", "These have no cause that the stand-in knows.")


def failure_modes(request: JsonObject) -> JsonObject:
    """Also writes a draft, if the reply's schema asks for one."""
    document, _ = json.JSONDecoder().raw_decode(said_by(request, "user"))
    cited: dict[_Fault, list[str]] = defaultdict(list)
    for exhibit in document["evidence"]:
        for fault in _faults(exhibit):
            cited[fault].append(exhibit["id"])
    faults = sorted(cited, key=lambda fault: -len(cited[fault]))
    modes = [{"name": fault.name, "description": fault.description, "evidence": cited[fault]} for fault in faults]
    if "edits" not in request["response_format"]["json_schema"]["schema"]["properties"]:
        return {"failureModes": modes}

    prompt = document["agent"][SYSTEM_PROMPT]
    mended = [fault for fault in faults if fault.rule and fault.rule not in prompt]
    for mode, fault in zip(modes, faults, strict=True):
        is_mended = fault in mended
        mode |= {"change": f"Adds the rule “{fault.rule}”" * is_mended, "parts": [SYSTEM_PROMPT] * is_mended}
    if not mended:
        return {"failureModes": modes, "edits": [], "rationale": "The stand-in has no further rule for this evidence."}
    rewritten = "\n".join([prompt.rstrip(), *(f"- {fault.rule}" for fault in mended), ""])
    return {
        "failureModes": modes,
        "edits": [{"part": SYSTEM_PROMPT, "newText": rewritten}],
        "rationale": f"The agent {' and '.join(fault.name.lower() for fault in mended)}. Each gets a rule of its own.",
    }


def _faults(exhibit: JsonObject) -> list[_Fault]:
    expected = [failure["expected"] for failure in exhibit.get("failures", []) if isinstance(failure, dict)]
    complaint = " ".join([*expected, exhibit.get("feedback", {}).get("comment", "")]).lower()
    return [fault for keyword, fault in _BY_KEYWORD.items() if keyword in complaint] or [_UNKNOWN]
