"""The vocabularies that people run, known by their digests. `make catalogue` writes catalogue.json."""

import hashlib
import json
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib import resources
from typing import NamedTuple

from tokparity.vocab import Vocab, keys
from tokparity.vocab.data import to_float32

_CORE = slice(1000, 5000)
"""Fine-tunes and converters change the first and the last tokens, and leave these."""


class KnownVocabulary(NamedTuple):
    name: str
    """What people call it, such as `Llama 3`."""
    ids: Sequence[str]
    """Models on the hub that have it."""
    size: int
    """About how many tokens it has."""
    splits: Sequence[str]
    """The `pre` names that are right for it."""
    core: str = ""
    """The digest of 4,000 tokens from its middle, which a model with more or fewer tokens shares."""
    tokens: str = ""
    """The digest of its ordinary tokens."""
    merges: str = ""
    """The digest of its merges, or in a family without any, of its scores."""
    settings: str = ""
    """The digest of its other keys that decide the ids of a text."""


def digest(values: Sequence[object]) -> str:
    return _digest(tuple(values))


@lru_cache(maxsize=4)
def _digest(values: tuple[object, ...]) -> str:
    """The files of one model, which are scanned in a row, have the same."""
    return hashlib.sha256("\0".join(map(str, values)).encode("utf-8", "surrogatepass")).hexdigest()[:16]


def core_digest(vocab: Vocab) -> str:
    return digest(vocab.tokens[_CORE])


def merges_digest(vocab: Vocab) -> str:
    return digest(vocab.get(keys.MERGES) or to_float32(vocab.get(keys.SCORES, ())[_CORE.start : -_CORE.start]))


@cache
def catalogue() -> list[KnownVocabulary]:
    rows = json.loads(resources.files(__package__).joinpath("catalogue.json").read_bytes())
    return [KnownVocabulary(**row) for row in rows]


def similar_vocabularies(vocab: Vocab) -> list[KnownVocabulary]:
    """List the rows that have the same tokens in the middle, or for lack of digests, the same split and size."""
    core, pre, size = core_digest(vocab), vocab.get(keys.PRE), len(vocab.tokens)
    by_digest = [row for row in catalogue() if row.core == core]
    without_digests = (row for row in catalogue() if not row.core)
    return by_digest or [row for row in without_digests if pre in row.splits and abs(row.size - size) <= size / 50]


def known_vocabularies(ordinary: Sequence[str]) -> list[KnownVocabulary]:
    """List the rows that have just these ordinary tokens. One vocabulary may have several, for its several merges."""
    wanted = digest(ordinary)
    return [row for row in catalogue() if row.tokens == wanted]
