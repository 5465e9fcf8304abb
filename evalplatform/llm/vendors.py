"""Who is behind a base URL. Prices and a vendor's quirks follow the host, never a model's name alone."""

from functools import lru_cache
from urllib.parse import urlsplit

# The names are those of genai-prices.
_VENDOR_OF_DOMAIN = {
    "api.openai.com": "openai",
    "api.anthropic.com": "anthropic",
    "generativelanguage.googleapis.com": "google",
    "openai.azure.com": "azure",
    "cognitiveservices.azure.com": "azure",
    "services.ai.azure.com": "azure",
    "openrouter.ai": "openrouter",
    "api.deepseek.com": "deepseek",
    "api.mistral.ai": "mistral",
    "api.groq.com": "groq",
    "api.x.ai": "x-ai",
    "api.together.xyz": "together",
    "api.fireworks.ai": "fireworks",
    "api.cerebras.ai": "cerebras",
}


@lru_cache(maxsize=256)
def vendor_of(base_url: str) -> str | None:
    host = f".{urlsplit(base_url).hostname}"
    return next((vendor for domain, vendor in _VENDOR_OF_DOMAIN.items() if host.endswith(f".{domain}")), None)
