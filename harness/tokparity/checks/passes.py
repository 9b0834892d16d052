"""Shrink passes for texts and for tuples of ids."""

from collections.abc import Callable
from typing import Any

from tokparity.core.answers import ALL_OPTIONS
from tokparity.core.shrinker import EXACT_LENGTH, PLAINEST, Shrinker

_SHORT, _TINY = 300, 6
_MAX_WINDOWS = 12
_PLAIN_CHARACTERS = PLAINEST + "".join(char for char in map(chr, range(0x100)) if char not in PLAINEST)
_LOW_IDS = 120


def _shortest(shrinker: Shrinker, part: Callable[[Any, int], Any]) -> None:
    """Find the shortest start or end that fails. Lengths double first, so a fault near that end costs little."""
    whole, passes, fails = shrinker.best.given, 0, 1
    while fails < len(whole) and not shrinker.consider_input(part(whole, fails)):
        passes, fails = fails, 2 * fails
    fails = min(fails, len(whole))
    while fails - passes > (1 if fails <= EXACT_LENGTH else fails // 256):
        middle = (passes + fails) // 2
        if shrinker.consider_input(part(whole, middle)):
            fails = middle
        else:
            passes = middle


def cut_ends(shrinker: Shrinker) -> None:
    shrinker.consider_input(shrinker.best.given[:0])
    _shortest(shrinker, lambda whole, length: whole[:length])
    _shortest(shrinker, lambda whole, length: whole[-length:])


def delete_stretches(shrinker: Shrinker) -> None:
    step = len(shrinker.best.given) // 2 if len(shrinker.best.given) <= _SHORT else 0
    while step:
        at = 0
        while at < len(given := shrinker.best.given):
            if not shrinker.consider_input(given[:at] + given[at + step :]):
                at += step
        step //= 2


def down_the_ladder(shrinker: Shrinker) -> None:
    """Shrink a crash only to lengths of 1, 2, 5, 10, 20 and so on, since the length that overflows a stack varies.

    The shortest go first: an input that passes costs little, and one that kills costs a restart.
    """
    whole = shrinker.best.given
    for length in (0, *(step * 10**power for power in range(10) for step in (1, 2, 5))):
        if length >= len(whole):
            break
        stride = max(length // 2, 1, len(whole) // _MAX_WINDOWS if length > 20 or len(whole) > 2000 else 0)
        starts = (*range(0, len(whole) - length, stride), len(whole) - length)
        if any(shrinker.consider_input(whole[start : start + length]) for start in starts):
            return
    if len(whole) <= 20:
        delete_stretches(shrinker)


def default_flags(shrinker: Shrinker) -> None:
    for options in ALL_OPTIONS:
        shrinker.consider(shrinker.best._replace(options=options))


def plainer_characters(shrinker: Shrinker) -> None:
    length = len(shrinker.best.given)
    if length > EXACT_LENGTH or shrinker.consider_input("a" * length):
        return
    for at in range(length if length <= _SHORT else 0):
        text = shrinker.best.given
        for char in _PLAIN_CHARACTERS if length <= _TINY else "a":
            if shrinker.consider_input(text[:at] + char + text[at + 1 :]):
                break


def lower_ids(shrinker: Shrinker) -> None:
    for at in range(len(shrinker.best.given) if len(shrinker.best.given) <= _TINY else 0):
        ids = shrinker.best.given
        for token_id in range(min(ids[at], _LOW_IDS)):
            if shrinker.consider_input((*ids[:at], token_id, *ids[at + 1 :])):
                break
