"""What a runtime was asked, with a digest of each answer, so that a later run can ask the same again."""

import hashlib
from collections.abc import Sequence

from tokparity.core.cases import Answer, Case

_MAX_ITEMS = 30_000_000
"""A transcript holds at most this many characters and ids."""


def digest_of(answer: Answer) -> bytes:
    """Return a 16-byte hash of an answer, which is the same in every run."""
    return hashlib.blake2b(ascii(answer).encode(), digest_size=16).digest()


class Transcript:
    """The cases that a runtime was asked. `heard` maps each to the digest of its answer."""

    def __init__(self) -> None:
        self.heard: dict[Case, bytes] = {}
        self.is_whole = True
        """It holds every case, and no case has had two answers."""
        self._items = 0

    def add(self, cases: Sequence[Case], answers: Sequence[Answer]) -> None:
        """Record the answers. Clear `is_whole` if the size limit is passed or a case gets a different answer."""
        self._items += sum(len(case.given) for case in cases)
        self.is_whole &= self._items <= _MAX_ITEMS
        if not self.is_whole:
            return
        for case, digest in zip(cases, map(digest_of, answers), strict=True):
            self.is_whole &= self.heard.setdefault(case, digest) == digest
