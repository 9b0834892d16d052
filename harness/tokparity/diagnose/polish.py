"""Take a group's example down to the least input with the same signature, so that every seed shows the same one."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from tokparity.corpus.code_points import landmarks
from tokparity.diagnose.classify import Classifier
from tokparity.diagnose.order import char_rank, smallest
from tokparity.diagnose.probe import Signature, ids_of
from tokparity.report.results import Difference

_MAX_TRIES = 12_000
_MAX_TRIES_FOR_A_KEY = 200
"""A finding about the file is told by its key, and each try of its example costs several experiments."""
_SWAPPED_LENGTH = 6
_LOW_IDS = 300


def _deletions(size: int) -> Iterator[tuple[int, int]]:
    step = size
    while step:
        yield from itertools.islice(((start, start + step) for start in range(0, size, step)), 16)
        step //= 2


def _candidates(example: Difference) -> Iterator[Difference]:
    if example.text is not None:
        text = example.text
        yield from (replace(example, text=text[:start] + text[end:]) for start, end in _deletions(len(text)))
        plain_first = sorted(landmarks(), key=char_rank)
        for at, char in enumerate(text if len(text) <= _SWAPPED_LENGTH else ""):
            plainer = [other for other in plain_first if char_rank(other) < char_rank(char)]
            yield from (replace(example, text=text[:at] + other + text[at + 1 :]) for other in plainer)
    elif len(ids := ids_of(example)) > 1:
        yield from (replace(example, ids=ids[:start] + ids[end:]) for start, end in _deletions(len(ids)))
        for at, token_id in enumerate(ids if len(ids) <= _SWAPPED_LENGTH else ()):
            yield from (
                replace(example, ids=[*ids[:at], other, *ids[at + 1 :]]) for other in range(min(token_id, _LOW_IDS))
            )


def polish(classifier: Classifier, signature: Signature, best: Difference) -> Difference:
    tries, size = 0, 64
    candidates = _candidates(best)
    limit = _MAX_TRIES_FOR_A_KEY if ("blame", "file") in signature else _MAX_TRIES
    while tries < limit and (batch := list(itertools.islice(candidates, size))):
        tries, size = tries + len(batch), min(size * 2, 1024)
        failing = [d for d in classifier.probe.again(batch) if d and d.check == best.check]
        causes = itertools.chain.from_iterable(classifier.classify(failing))
        least = smallest([best, *(cause.example for cause in causes if cause.signature == signature)])
        if least is not best:
            best = least
            candidates, size = _candidates(best), 64
    return _with_default_flags(classifier, best)


def _with_default_flags(classifier: Classifier, example: Difference) -> Difference:
    """Cores are found without `add_special`. It goes back on where it adds no difference of its own."""
    if example.add_special or example.text is None:
        return example
    around, whole = classifier.probe.encode(["", example.text], example.options._replace(add_special=True))
    return whole if whole and whole.check == "encode" and not around else example
