"""What a provider's error means: try again, fail this call, or fail the run."""

import re
from typing import Any

from evalplatform import jsontext
from evalplatform.llm.errors import ContextOverflow, FatalError, ModelError
from evalplatform.llm.outbound import HttpReply, redact, redact_answer
from evalplatform.llm.retries import stated_pause

# What reading JSON of an unexpected shape raises.
MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)

_SHOWN_CHARACTERS = 500


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_NO_QUOTA = _any_of(
    "insufficient_quota",
    "credit_balance_exhausted",
    "billing_hard_limit_reached",
    "usage_limit_exceeded",
    "spend_limit_(exceeded|reached)",
    "credit balance is too low",
    "reached your specified .{0,20}usage limits",
    r'"quotaId": "[^"]*PerDay',
    r"limit: 0(?!\.?\d)",
)
_WRONG_KEY = _any_of("API_KEY_INVALID", "invalid_api_key", "API key (not valid|expired)", "incorrect API key")
_NO_MODEL = _any_of("model_not_found", "model not exist", "not a valid model", "invalid model", "unknown model")
_NO_SUPPORT = _any_of(
    "unsupported_(parameter|value)",
    "does not support (tools|thinking|effort|the effort)",
    "is not supported (for|on|by|with) this model",
    "enable-auto-tool-choice",
    "FAILED_PRECONDITION",
)
_OVERFLOW = _any_of(
    "context_length_exceeded",
    "exceed_context_size_error",
    "prompt is too long",
    "input token count",
    "maximum (context|model|prompt) length",
    "exceeds? (the )?(available )?context (size|window|limit)",
)
_POLICY = _any_of(r'"code": "(invalid_prompt|content_filter|cyber_policy|bio_policy)"', '"flagged_input"')
_RETRY_DELAY = re.compile(r'"retryDelay": "(\d{1,9}(?:\.\d+)?)s"')
_MASKED_KEY = re.compile(r"[\w-]{0,40}\*{3,}[\w-]*")
_STATUS_OF_CODE = {"rate_limit_exceeded": 429, "rate_limit_error": 429, "invalid_request_error": 400}


class Transient(ModelError):
    """Another attempt may succeed."""

    def __init__(self, message: str, pause: float | None = None) -> None:
        super().__init__(message)
        self.pause = pause  # what the provider asked for


class RateLimited(Transient):
    pass


class Rejected(ModelError):
    """The provider does not take the request as it is written."""

    def __init__(self, message: str, *, always: bool) -> None:
        super().__init__(message)
        self.always = always  # the cause is a setting, so it would reject every call


class Declined(ModelError):
    """The provider's content policy refused the conversation."""


def read_json(reply: HttpReply, key: str) -> Any:
    """The body of a successful reply, without the key. Anything else raises the error that it stands for."""
    try:
        data = jsontext.loads(redact_answer(reply.body.decode("utf-8-sig"), key))
    except ValueError as error:
        raise _not_json(reply, key, error) from None
    if reply.status >= 300:
        raise _failure(reply, reply.status, _error_in(data), key)
    if isinstance(data, dict) and (inner := data.get("error") or _choice_error(data)):
        raise _failure(reply, _status_of(inner), inner, key)
    return data


def shown(text: str, key: str) -> str:
    """A provider's words, fit to store."""
    start = " ".join(redact(text, key)[: 4 * _SHOWN_CHARACTERS].split())
    return _MASKED_KEY.sub("[key]", start)[:_SHOWN_CHARACTERS]


def _not_json(reply: HttpReply, key: str, error: ValueError) -> Exception:
    text = reply.body.decode(errors="replace")
    html = text.lstrip().startswith("<")
    if reply.status < 300:
        what = "an HTML page" if html else f"something unreadable ({error})" if text.strip() else "an empty reply"
        return Transient(f"The provider sent {what} instead of JSON.")
    if html and reply.status == 403:
        # A firewall reacting to one conversation's text says nothing about the key.
        return ModelError("HTTP 403: an HTML page instead of JSON, probably from a firewall.")
    return _failure(reply, reply.status, "an HTML page instead of JSON" if html else text, key)


def _error_in(data: Any) -> Any:
    if isinstance(data, list) and data:
        data = data[0]
    return data.get("error") or data if isinstance(data, dict) else data


def _choice_error(data: dict[str, Any]) -> Any:
    match data.get("choices"):
        case [{"error": error}, *_]:
            return error
    return None


def _status_of(error: Any) -> int:
    """The status that an error inside a 200 would have had."""
    code = (error.get("code") or error.get("type")) if isinstance(error, dict) else None
    if isinstance(code, int) and 400 <= code < 600:
        return code
    return _STATUS_OF_CODE.get(str(code), 500)


def _failure(reply: HttpReply, status: int, error: Any, key: str) -> Exception:
    whole = jsontext.readable(error)
    words = error.get("message") or whole if isinstance(error, dict) else error
    said = f"HTTP {reply.status}: {shown(str(words), key) or 'no explanation'}"
    if status < 400:
        return FatalError(
            f"The provider redirects (HTTP {status}), and redirects are not followed. Check its base URL."
        )
    if _POLICY.search(whole):
        return Declined(said)
    if status == 402 or _NO_QUOTA.search(whole):
        return FatalError(f"The provider's quota or credit is used up. {said}")
    if status in (401, 403, 407) or _WRONG_KEY.search(whole):
        return FatalError(f"The provider refused the API key. {said}")
    if status in (404, 405) or (status == 400 and _NO_MODEL.search(whole)):
        return FatalError(f"The provider does not know this model or URL. {said}")
    if status == 413 or (status != 429 and _OVERFLOW.search(whole)):
        return ContextOverflow(f"The conversation is too long for the model. {said}")
    if status == 429 and "Request too large" in whole:
        return ModelError(f"This one request is larger than the provider's rate limit. {said}")
    advice = reply.headers.get("x-should-retry")
    if advice == "false" or (advice != "true" and status < 500 and status not in (408, 409, 429)):
        return Rejected(said, always=bool(_NO_SUPPORT.search(whole)))
    delay = _RETRY_DELAY.search(whole)
    pause = float(delay[1]) if delay else stated_pause(reply.headers)
    return RateLimited(said, pause) if status == 429 else Transient(said, pause)
