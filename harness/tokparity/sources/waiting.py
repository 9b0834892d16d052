"""Wait for as long as a server asks, within a bound.

The hub's client does so only in its newer versions and for some calls, without a bound, and not for a date.
"""

import logging
import math
import re
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from tokparity.core.errors import TokparityError

Result = TypeVar("Result")

_MAX_SECONDS = 310
"""One request waits this long at most. The hub counts in windows of five minutes."""
_MAX_WAITS = 5
_USED_UP = re.compile(r"\br\s*=\s*0\s*;\s*t\s*=\s*(\d{1,9})")
"""A RateLimit header says so that no request remains, and in how many seconds one will."""


class RateLimitedError(TokparityError):
    """A server wants a longer wait than a run will make."""


def patiently(ask: Callable[[], Result], name: str) -> Result:
    """Call `ask`, and again after a wait while the server answers that it limits requests."""
    waits: list[int] = []
    while True:
        try:
            return ask()
        except Exception as error:  # The HTTP library, and so its errors, differ between versions of the client.
            seconds = _seconds_to_wait(_response_of(error), undetermined=2 ** len(waits))
            if seconds is None:
                raise
            if len(waits) == _MAX_WAITS or sum(waits) + seconds > _MAX_SECONDS:
                why = f"still does after {len(waits)} waits" if waits else f"asks for a wait of {seconds} s"
                raise RateLimitedError(
                    f"cannot read {name}: the server limits requests, and {why}. A run waits {_MAX_SECONDS} s at "
                    "most. Try again later. On the hub, HF_TOKEN raises the limit, and HF_HUB_OFFLINE=1 uses the cache."
                ) from error
        # Unless a program has set up logging, this goes to standard error as it is.
        logging.getLogger("tokparity").warning("the server of %a limits requests: waiting %d s", name, seconds)
        time.sleep(seconds)
        waits.append(seconds)


def _response_of(error: BaseException) -> Any:
    responses = (getattr(cause, "response", None) for cause in (error, error.__cause__))
    return next((response for response in responses if response is not None), None)


def status_of(error: BaseException) -> int | None:
    return getattr(_response_of(error), "status_code", None)


def _seconds_to_wait(response: Any, undetermined: int) -> int | None:
    from urllib3 import Retry
    from urllib3.exceptions import InvalidHeader

    if response is None or response.status_code not in Retry.RETRY_AFTER_STATUS_CODES:
        return None
    with suppress(InvalidHeader, ValueError, OverflowError):
        return math.ceil(Retry().parse_retry_after(response.headers.get("Retry-After", "")))
    if response.status_code != 429:
        return None
    # These are rounded down.
    resets = [int(seconds) + 1 for seconds in _USED_UP.findall(response.headers.get("RateLimit", ""))]
    return max(resets, default=undetermined)
