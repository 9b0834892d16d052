"""Which long runs Hugging Face cannot take. With some patterns and added tokens, its time grows with their square."""

import time

from tokparity.core.answers import EncodeOptions
from tokparity.reference.reference import Reference

_SHORT, _LONG = 1500, 15_000
_NOTICEABLE_SECONDS = 0.1
_TOO_STEEP = 40
"""Ten times the length takes 10 times as long if the growth is linear, and 100 times if it is quadratic."""


def slow_runs(reference: Reference, chars: str) -> str:
    def seconds(text: str) -> float:
        view, start = reference.view, time.perf_counter()
        view.encode([text], EncodeOptions())
        return time.perf_counter() - start

    def is_slow(char: str) -> bool:
        # All three tries must agree, so that a busy machine shortens nothing.
        return all(
            (long := seconds(char * _LONG)) > _NOTICEABLE_SECONDS and long > _TOO_STEEP * seconds(char * _SHORT)
            for _ in range(3)
        )

    return str(reference.remembered(("slow runs", chars), lambda: "".join(filter(is_slow, chars))))
