"""What calls cost."""

from evalplatform.llm.caller import Usage
from evalplatform.llm.targets import Price


def cost(price: Price, usage: Usage) -> float:
    """US dollars for one call. Cached tokens without a price of their own cost as much as other input."""
    cached = min(usage.cached_input_tokens, usage.input_tokens)
    written = min(usage.cache_write_tokens, usage.input_tokens - cached)
    return (
        (usage.input_tokens - cached - written) * price.input
        + cached * (price.input if price.cached_input is None else price.cached_input)
        + written * (price.input if price.cache_write is None else price.cache_write)
        + usage.output_tokens * price.output
    ) / 1e6
