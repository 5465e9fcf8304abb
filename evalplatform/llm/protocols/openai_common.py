"""What OpenAI's two protocols share."""

import re
import zlib
from typing import Any

from evalplatform.llm.protocols.wire import Setting
from evalplatform.llm.targets import Target
from evalplatform.llm.vendors import vendor_of

_NEVER_REASONS = re.compile(r"(chat)?gpt-[34]")
_REASONS_BY_DEFAULT = re.compile(r"o\d|gpt-5(?!\.[1-4]|-chat)|gpt-[6-9]")
_REFUSED_BY = {
    "none": re.compile(r"o\d|gpt-5(?!\.)|gpt-6[\d.]*-astra|gpt-6\.[1-9]-sol"),
    "minimal": re.compile(r"o\d|gpt-5\.|gpt-[6-9]"),
    "max": re.compile(r"o\d|gpt-5(?!\.[6-9])"),
}


def is_openai(target: Target) -> bool:
    return vendor_of(target.base_url) in ("openai", "azure")


def headers(base_url: str, key: str) -> dict[str, str]:
    if not key:
        return {}
    return {"api-key": key} if vendor_of(base_url) == "azure" else {"Authorization": f"Bearer {key}"}


def unsupported(target: Target) -> list[Setting]:
    if not is_openai(target):
        return []
    name, level = target.api_model_name, target.inference_config.reasoning_level
    if _NEVER_REASONS.match(name):
        return ["reasoning_level"]
    refused_by = _REFUSED_BY.get(level or "")
    refused = (refused_by and refused_by.match(name)) or (level == "max" and target.protocol == "openai-chat")
    dropped: list[Setting] = ["reasoning_level"] if refused else []
    reasons = level != "none" if level and not refused else _REASONS_BY_DEFAULT.match(name)
    return [*dropped, "inference_temperature"] if reasons else dropped


def cache_key(target: Target, system_prompt: str) -> str | None:
    """Sends conversations that start alike to the same prompt cache."""
    if system_prompt and vendor_of(target.base_url) == "openai":
        return f"{zlib.crc32(system_prompt.encode(errors='replace')):08x}"
    return None


def models_url(base_url: str) -> str:
    return f"{base_url}/models"


def read_models(data: Any) -> list[str]:
    return [model["id"] for model in data["data"] or ()]
