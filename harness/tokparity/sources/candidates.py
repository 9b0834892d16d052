"""The models that a GGUF may have been made from. None counts until its vocabulary is compared with the file's.

A file's name may be private. It is matched on this machine, and no id is ever made from it.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from tokparity.core.atomic import write_text
from tokparity.core.cache import REMEMBERED, cache_dir
from tokparity.core.errors import TokparityError
from tokparity.sources.catalogue import catalogue, similar_vocabularies
from tokparity.sources.client import card_of
from tokparity.sources.ggufs import GgufFile
from tokparity.sources.hub import ModelFiles
from tokparity.sources.models import Model, short_name
from tokparity.sources.publishers import is_public_publisher

_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_HUB_PAGE = re.compile(rf"https?://(?:www\.)?(?:huggingface\.co|hf\.co)/(?!datasets/|spaces/)({_ID.pattern})", re.ASCII)
_OWN_ID = "general.source.huggingface.repository"
_OWN_KEYS = (_OWN_ID, "general.source.repo_url", "general.source.url")
_PARENT_KEYS = ("general.base_model.0.repo_url", "general.base_model.0.url")
_LICENCE = "general.license.link"
_FROM_THE_CATALOGUE = 2
BY_NAME, BY_VOCABULARY = "its name", "its vocabulary"


class Candidate(NamedTuple):
    repo: str
    """A hub id, or the folder that an earlier `check` named."""
    by: str
    """What suggested it."""
    is_own: bool = False
    """The file, its card or the user says that it is the file's own model."""
    is_named: bool = False
    """One of those names it, if only as a parent."""
    is_a_folder: bool = False

    @property
    def model(self) -> Model:
        """An id that was read from a file always means the hub, and never a folder of that name."""
        if self.is_a_folder:
            return Model(short_name(self.repo), self.repo)
        return Model(self.repo.partition("/")[2].replace("/", "-"), f"hf://{self.repo}")

    @property
    def may_be_the_model(self) -> bool:
        """Tell whether anything suggests that this is the model itself, and not its parent or some relative."""
        return self.is_own or self.by in (BY_NAME, _LICENCE)


def _letters(name: object) -> str:
    return re.sub(r"[\W_]", "", name).lower() if isinstance(name, str) else ""


def names_of(gguf: GgufFile) -> list[str]:
    """Spell the names that the file gives its model, in lower case and without punctuation."""
    name, base, size, finetune = (
        _letters(gguf.header.get(f"general.{key}")) for key in ("name", "basename", "size_label", "finetune")
    )
    assembled = [base + size + finetune, base + finetune + size] if base else []
    return [one for one in dict.fromkeys([name, *assembled]) if one]


def named_so(names: Sequence[str], repos: Iterable[str]) -> list[Candidate]:
    """Pick the repositories that have one of these names, alone or after their owner's."""
    spellings = {repo: (_letters(repo), _letters(repo.partition("/")[2])) for repo in repos}
    return [Candidate(repo, BY_NAME) for name in names for repo, its in spellings.items() if name in its]


def _stated(gguf: GgufFile) -> Iterator[Candidate]:
    for key in (*_OWN_KEYS, _LICENCE, *_PARENT_KEYS):
        value = gguf.header.get(key)
        if not isinstance(value, str):
            continue
        page = _HUB_PAGE.match(value)
        if repo := page[1] if page else value if key == _OWN_ID and _ID.fullmatch(value) else None:
            # A fine-tune's card often keeps its parent's link to the licence.
            is_own = key in _OWN_KEYS or (key == _LICENCE and bool(named_so(names_of(gguf), [repo])))
            yield Candidate(repo, key, is_own, is_named=True)


def own_model(gguf: GgufFile) -> str | None:
    """Return the hub id that the file states as its own model's, if any."""
    return next((one.repo for one in _stated(gguf) if one.is_own), None)


def in_the_header(gguf: GgufFile) -> list[Candidate]:
    """List what the file states, and the catalogue's models that have its name or its vocabulary."""
    alike = [repo for row in similar_vocabularies(gguf.vocab) for repo in row.ids]
    by_name = named_so(names_of(gguf), (repo for row in catalogue() for repo in row.ids))
    by_vocabulary = [Candidate(repo, BY_VOCABULARY) for repo in dict.fromkeys(alike)]
    return [*_stated(gguf), *by_name, *by_vocabulary[:_FROM_THE_CATALOGUE]]


def publishers_to_ask(candidates: Sequence[Candidate], organization: object) -> list[str]:
    """List the publishers among whose models the file's name may be found. Only well-known ones are asked."""
    in_the_catalogue = {repo.partition("/")[0].lower() for row in catalogue() for repo in row.ids}
    owners = [one.repo.partition("/")[0] for one in candidates if not one.is_a_folder]
    if isinstance(organization, str):
        owners.append(organization.replace(" ", "-"))
    known = (owner for owner in owners if is_public_publisher(owner) or owner.lower() in in_the_catalogue)
    return list({owner.lower(): owner for owner in reversed(list(known))}.values())[::-1]


def _is_named_after(repo: str, base: str) -> bool:
    """Tell whether a repository is called as a quantiser calls one: the model's name, with only the format added."""
    owner, _, name = base.lower().partition("/")
    pattern = rf"({re.escape(owner)}[_.-])?{re.escape(name)}([_.-](gguf|i1|imatrix|imat|(i?q|b?f)\d\w*))+"
    return bool(re.fullmatch(pattern, repo.lower().partition("/")[2]))


def on_the_card(repo: str) -> list[Candidate]:
    """List the base model on the card of a repository of GGUFs."""
    card = card_of(repo)
    listed, relation = card.get("base_model"), card.get("base_model_relation")
    bases = list(filter(_ID.fullmatch, map(str, listed if isinstance(listed, list) else [listed])))
    # Where no relation is stated, the hub calls even a fine-tune's GGUF a quantisation of its parent.
    is_own = len(bases) == 1 and (relation == "quantized" or (not relation and _is_named_after(repo, bases[0])))
    return [Candidate(base, f"the card of {repo}", is_own, is_named=True) for base in bases[:1]]


def remember(vocab_hash: str, model: ModelFiles) -> None:
    """Note the model against which a file with this tokenizer has passed a check. A read-only cache notes nothing."""
    told = {"hub": model.hub_id} if model.hub_id else {"folder": str(model.path)}
    with suppress(TokparityError):
        write_text(cache_dir() / REMEMBERED / vocab_hash, json.dumps(told))


def remembered(vocab_hash: str) -> list[Candidate]:
    with suppress(OSError, ValueError, LookupError, TypeError):
        told = json.loads((cache_dir() / REMEMBERED / vocab_hash).read_bytes())
        repo = told["folder"] if "folder" in told else told["hub"]
        return [Candidate(repo, "an earlier check", is_own=True, is_named=True, is_a_folder="folder" in told)]
    return []


def in_order(candidates: Sequence[Candidate]) -> list[Candidate]:
    """Put the file's own model first and mere relatives last, and name each model once."""
    ranked = sorted(candidates, key=lambda one: (not one.is_own, not one.may_be_the_model, not one.is_named))
    first: dict[str, Candidate] = {}
    for one in ranked:
        kept = first.setdefault(one.repo.lower(), one)
        first[one.repo.lower()] = kept._replace(is_named=kept.is_named or one.is_named)
    return list(first.values())
