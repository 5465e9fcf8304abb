"""What calls cost."""

from datetime import UTC, datetime
from typing import Any

lazy from genai_prices.data_snapshot import get_snapshot

from evalplatform.llm.caller import Usage
from evalplatform.llm.targets import Price, PriceTier, Rates
from evalplatform.llm.vendors import vendor_of

_LISTED_AS = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
}


def cost(price: Price, usage: Usage) -> float:
    """US dollars for one call. Cached tokens without a price of their own cost as much as other input."""
    rates: Rates = next((tier for tier in reversed(price.tiers) if usage.input_tokens > tier.above), price)
    cached = min(usage.cached_input_tokens, usage.input_tokens)
    written = min(usage.cache_write_tokens, usage.input_tokens - cached)
    return (
        (usage.input_tokens - cached - written) * rates.input
        + cached * (rates.input if rates.cached_input is None else rates.cached_input)
        + written * (rates.input if rates.cache_write is None else rates.cache_write)
        + usage.output_tokens * rates.output
    ) / 1e6


def list_price(base_url: str, api_model_name: str) -> Price | None:
    """Today's price in the data bundled with genai-prices. Only a vendor's own host has that vendor's prices."""
    if not (vendor := vendor_of(base_url)):
        return None
    try:
        _, model = get_snapshot().find_provider_model(api_model_name.removeprefix("models/"), None, vendor, None)
    except LookupError:
        return None
    prices = model.get_prices(datetime.now(UTC))
    listed = {name: rate for name, key in _LISTED_AS.items() if (rate := getattr(prices, key)) is not None}
    if not listed.keys() >= {"input", "output"}:
        return None
    starts = sorted({tier.start for rate in listed.values() for tier in getattr(rate, "tiers", ())})
    tiers = tuple(PriceTier(above=start, **_rates_at(listed, start + 1)) for start in starts)
    return Price(**_rates_at(listed, 0), tiers=tiers)


def _rates_at(listed: dict[str, Any], input_tokens: int) -> dict[str, float]:
    def applying(rate: Any) -> Any:
        passed = [tier.price for tier in getattr(rate, "tiers", ()) if input_tokens > tier.start]
        return passed[-1] if passed else getattr(rate, "base", rate)

    return {name: float(applying(rate)) for name, rate in listed.items()}
