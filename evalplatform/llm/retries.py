"""How long to wait before trying again."""

import math
import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

FIRST_PAUSE_SECONDS = 0.5
LONGEST_BACKOFF_SECONDS = 30
LONGEST_PAUSE_SECONDS = 300
_SHORTEST_PAUSE_SECONDS = 0.01


def pause_before(attempt: int, headers: Mapping[str, str] | None = None) -> float:
    """Seconds to wait before retry number `attempt`, counted from 1."""
    return pause(attempt, stated_pause(headers or {}))


def pause(attempt: int, stated: float | None) -> float:
    # Even "Retry-After: 0" backs off a little, so that the attempts are not all spent in one instant.
    first = FIRST_PAUSE_SECONDS if stated is None else min(max(stated, _SHORTEST_PAUSE_SECONDS), FIRST_PAUSE_SECONDS)
    backoff = min(first * 2 ** min(attempt - 1, 16), LONGEST_BACKOFF_SECONDS) * random.uniform(0.75, 1)
    return min(max(backoff, stated or 0), LONGEST_PAUSE_SECONDS)


def stated_pause(headers: Mapping[str, str]) -> float | None:
    """The wait that a reply asks for, in seconds."""
    lowered = {name.lower(): value for name, value in headers.items()}
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(lowered[name]) * unit):
                return max(seconds, 0)
    with suppress(KeyError, ValueError, OverflowError):
        return max(parsedate_to_datetime(lowered["retry-after"]).timestamp() - time.time(), 0)
    return None
