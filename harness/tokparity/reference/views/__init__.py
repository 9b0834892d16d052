"""The views of one tokenizer, a file and a row each."""

from collections.abc import Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import NamedTuple

from tokparity.reference.facts import Facts
from tokparity.reference.load import load_tokenizer, sentencepiece_model, start_reading_stages, tokenizer_json
from tokparity.reference.ranked.files import is_tekken
from tokparity.reference.ranked.rank_file import NoEncodingError
from tokparity.reference.reading import Reading
from tokparity.reference.views.ranked_view import RankedAuto, has_only_ranks, mistral_view, tiktoken_view
from tokparity.reference.views.sentencepiece_view import SentencePieceView
from tokparity.reference.views.tokenizers_view import TokenizersView
from tokparity.reference.views.transformers_view import TransformersView
from tokparity.reference.views.view import REPAIRED_SPLIT, View
from tokparity.sources.hub import ModelFiles

__all__ = ["REPAIRED_SPLIT", "ROWS", "VIEWS", "Loading", "TransformersView", "View"]


class Loading(NamedTuple):
    name: str
    files: ModelFiles
    trust_remote_code: bool
    reading: Reading
    auto: Callable[[], TransformersView]
    """Loads the default view, for a view that borrows from it."""
    loaded_auto: TransformersView | None


class Row(NamedTuple):
    load: Callable[[Loading], View]
    is_compared: Callable[[ModelFiles, Facts], object]
    """Whether the view is compared with the reference for this model, given the facts of `auto`."""
    knows_added_tokens: bool = True
    can_be_chosen: bool = True


def _transformers(given: Loading) -> View:
    if given.name == "auto" and has_only_ranks(given.files):
        with suppress(NoEncodingError):
            return RankedAuto(given.files, given.trust_remote_code, given.reading)
    if given.name == "transformers" and given.loaded_auto and (same := given.loaded_auto.uncorrected()):
        return same
    if path := tokenizer_json(given.files):
        start_reading_stages(path)
    options = {REPAIRED_SPLIT: True} if given.name == REPAIRED_SPLIT else {}
    tokenizer, warnings = load_tokenizer(given.files, given.trust_remote_code, **options)
    return TransformersView(given.files, given.name, given.reading, tokenizer, warnings)


ROWS = {
    "auto": Row(_transformers, lambda files, facts: True),
    # `auto` stands for it, and differs from it only on purpose.
    "transformers": Row(_transformers, lambda files, facts: False),
    "tokenizers": Row(
        lambda given: TokenizersView(given.files, given.auto(), given.reading), lambda files, _: tokenizer_json(files)
    ),
    "sentencepiece": Row(
        lambda given: SentencePieceView(given.files, given.auto()),
        lambda files, _: sentencepiece_model(files),
        knows_added_tokens=False,
    ),
    "mistral": Row(
        lambda given: mistral_view(given.files, given.auto),
        lambda files, _: tokenizer_json(files) and any(map(is_tekken, files.files())) and find_spec("mistral_common"),
        knows_added_tokens=False,
    ),
    "tiktoken": Row(lambda given: tiktoken_view(given.files, given.trust_remote_code, given.auto), lambda *_: False),
    REPAIRED_SPLIT: Row(_transformers, lambda _, facts: facts.doubts_its_split, can_be_chosen=False),
}
VIEWS = tuple(name for name, row in ROWS.items() if row.can_be_chosen)
