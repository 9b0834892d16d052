"""The models that a GGUF may have been made from. None counts until its vocabulary is compared with the file's."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from tokparity.sources.client import card_of
from tokparity.sources.ggufs import GgufFile
from tokparity.sources.models import Model
from tokparity.vocab import Vocab, keys

_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_HUB_PAGE = re.compile(rf"https?://(?:www\.)?(?:huggingface\.co|hf\.co)/({_ID.pattern})", re.ASCII)
_OWN_ID = "general.source.huggingface.repository"
_OWN_KEYS = (_OWN_ID, "general.source.repo_url", "general.source.url")
_PARENT_KEYS = ("general.base_model.0.repo_url", "general.base_model.0.url")
_DIGESTED = slice(1000, 5000)
"""Fine-tunes and converters change the first and the last tokens, and leave these."""
_SIZE_TOLERANCE = 0.05
_FROM_THE_CATALOGUE = 2


class Nominee(NamedTuple):
    repo: str
    by: str
    """This says what nominated it."""
    is_own: bool = False
    """The file or its card says that it is the file's own model."""
    is_named: bool = False
    """The file or its card names it, if only as a parent."""

    @property
    def model(self) -> Model:
        """The model on the hub. An id that was read from a file never means a folder of that name."""
        return Model(self.repo.partition("/")[2], f"hf://{self.repo}")


def vocabulary_digest(vocab: Vocab) -> str:
    return hashlib.sha256(ascii(vocab.tokens[_DIGESTED]).encode()).hexdigest()[:16]


@cache
def _catalogue() -> list[dict[str, Any]]:
    return list(json.loads(resources.files(__package__).joinpath("catalogue.json").read_bytes()))


def _stated(gguf: GgufFile) -> Iterator[Nominee]:
    for key in (*_OWN_KEYS, *_PARENT_KEYS):
        if isinstance(value := gguf.header.get(key), str):
            page = _HUB_PAGE.match(value)
            if page or (key == _OWN_ID and _ID.fullmatch(value)):
                yield Nominee(page[1] if page else value, key, is_own=key in _OWN_KEYS, is_named=True)


def _by_name(gguf: GgufFile) -> Iterator[Nominee]:
    """Yield the catalogue's model of the file's name. A name may be private, so no id is made from it."""
    name = re.sub(r"[\W_]", "", str(gguf.header.get("general.name") or "")).lower()
    for row in _catalogue():
        if name in (re.sub(r"[\W_]", "", one).lower() for one in (row["id"], row["id"].partition("/")[2])):
            yield Nominee(row["id"], "general.name")


def _from_the_catalogue(vocab: Vocab) -> list[Nominee]:
    digest, size = vocabulary_digest(vocab), len(vocab.tokens)
    rows = sorted(_catalogue(), key=lambda row: abs(row["tokens"] - size))
    near = [row for row in rows if abs(row["tokens"] - size) <= _SIZE_TOLERANCE * size]
    found = [Nominee(row["id"], "its vocabulary") for row in rows if row.get("digest") == digest]
    found = found or [Nominee(row["id"], keys.PRE) for row in near if row.get("pre", "") == vocab.get(keys.PRE)]
    return found[:_FROM_THE_CATALOGUE]


def in_the_header(gguf: GgufFile) -> list[Nominee]:
    return [*_stated(gguf), *_by_name(gguf), *_from_the_catalogue(gguf.vocab)]


def _is_named_after(repo: str, base: str) -> bool:
    """Tell whether a repository is called as a quantiser calls one: the model's name, with only the format added."""
    owner, _, name = base.lower().partition("/")
    pattern = rf"({re.escape(owner)}[_.-])?{re.escape(name)}([_.-](gguf|i1|imatrix|imat|(i?q|b?f)\d\w*))+"
    return bool(re.fullmatch(pattern, repo.lower().partition("/")[2]))


def on_the_card(repo: str) -> list[Nominee]:
    """List the base models on the card of a repository of GGUFs."""
    card = card_of(repo)
    listed, relation = card.get("base_model"), card.get("base_model_relation")
    bases = list(filter(_ID.fullmatch, map(str, listed if isinstance(listed, list) else [listed])))
    # Where no relation is stated, the hub calls even a fine-tune's GGUF a quantisation of its parent.
    is_own = len(bases) == 1 and (relation == "quantized" or (not relation and _is_named_after(repo, bases[0])))
    return [Nominee(base, f"the card of {repo}", is_own, is_named=True) for base in bases[:1]]


def in_order(nominees: Sequence[Nominee]) -> list[Nominee]:
    """Put the file's own model first, and name each model once."""
    ranked = sorted(nominees, key=lambda one: (not one.is_own, not one.is_named))
    return [one for at, one in enumerate(ranked) if one.repo not in (other.repo for other in ranked[:at])]
