"""The runtime cuts a word into other tokens than the model's BPE, WordPiece or Unigram does."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, replace

from tokparity.diagnose.twin import Clue, Design, Deviation
from tokparity.diagnose.twin.models import WAYS
from tokparity.vocab import Vocab, keys

NO_LIMIT = 2**31
_LONGEST_WORD = 5000
_SETTINGS = {
    "no ignore_merges": ("ignore_merges", False, "a word that is a token is still put together by merges"),
    "ignore_merges": ("ignore_merges", True, "a word that is a token is taken whole, where the merges should decide"),
    "unknown drop": ("unknown", "drop", "a character that has no token is dropped"),
    "unknown fuse": ("unknown", "fuse", "one unknown token stands for a whole run of characters that have no token"),
}
_ORDER_OF_MERGES = ("ties from the right", "merges by id", "merges from the left", "longest match")
_BPE = ("no ignore_merges", "ignore_merges", *_ORDER_OF_MERGES)
_LOST_MERGES = ("last merge lost", "first merge lost", "hash merges lost")
_UNKNOWN = ("no byte fallback", "unknown each", "unknown fuse", "unknown drop")
_CONTROL = ("control pieces match", "control pieces never match")
WAYS_OF_FAMILY = {
    "gpt2": (*_BPE, *_LOST_MERGES, "dropped after merging", "unknown bytes"),
    "gemma4": (*_BPE, *_LOST_MERGES, *_UNKNOWN),
    "llama": (*_BPE, *_UNKNOWN, "scores as Unigram"),
    "bert": ("unknown rest", "unknown character", "limit in bytes"),
    "t5": (*_UNKNOWN[:2], "ties from the right", "longest match", "scores as BPE", *_CONTROL),
}


@dataclass(frozen=True)
class ModelChange(Deviation):
    kind = "model"

    way: str
    """This is one of `WAYS_OF_FAMILY`, or `word limit`."""
    limit: int = 0

    def edit(self, design: Design) -> Design:
        model = design.model
        if self.way == "word limit":
            model = replace(model, word_limit=self.limit)
        elif self.way in _SETTINGS:
            setting, value, _ = _SETTINGS[self.way]
            model = replace(model, **{setting: value})  # type: ignore[arg-type]
        else:
            unknown = "each" if self.way == "unknown each" else model.unknown
            model = replace(model, ways=model.ways | {self.way}, unknown=unknown)
        return replace(design, model=model)

    def sentence(self) -> str:
        if self.way != "word limit":
            return _SETTINGS[self.way][2] if self.way in _SETTINGS else WAYS[self.way]
        if self.limit == NO_LIMIT:
            return "a very long word is cut into tokens, where the model's tokenizer makes it the unknown token"
        return f"the longest word that is cut into tokens has {self.limit:,} characters, which is not the model's limit"


def _word_limit(clue: Clue) -> int:
    """Find the longest run of the clue's last character that the runtime does not make unknown."""
    unknown = clue.vocab.special_id("unk")

    def is_unknown(length: int) -> bool:
        (answer,) = clue.ask([clue.case._replace(given=clue.case.given[-1] * length)])
        return isinstance(answer, list) and unknown in answer

    return bisect_left(range(1, _LONGEST_WORD), True, key=is_unknown) if is_unknown(_LONGEST_WORD) else NO_LIMIT


def _may_be_lost(way: str, vocab: Vocab, spelled: str) -> bool:
    """Tell whether the merges that this way loses could have made any part of a text's pieces."""
    merges = vocab.get(keys.X_MERGES, vocab.get(keys.MERGES, ())) or ("",)
    made = {"first merge lost": merges[0], "last merge lost": merges[-1]}.get(way, "#")
    return made.replace(" ", "") in spelled


def suggest(clue: Clue) -> Iterator[ModelChange]:
    """Suggest ways only if both answers spell the same text or hold unknowns, since each way builds a new model."""
    if not clue.is_answered or not clue.case.given:
        return
    vocab, pieces = clue.vocab, clue.twin.parts.pieces
    if not all(0 <= token_id < len(pieces) for token_id in clue.answer):
        return
    unknown = {vocab.special_id("unk") or 0, *clue.twin.parts.bytes_by_id}
    spelled = ["".join(pieces[token_id] for token_id in ids) for ids in (clue.answer, clue.predicted)]
    if spelled[0] != spelled[1] and unknown.isdisjoint([*clue.answer, *clue.predicted]):
        return
    if vocab.family == "bert" and len(clue.case.given) > 1:
        yield ModelChange("word limit", _word_limit(clue))
    if not clue.is_long:
        ways = WAYS_OF_FAMILY.get(vocab.family, _BPE)
        yield from (ModelChange(way) for way in ways if way not in _LOST_MERGES or _may_be_lost(way, vocab, spelled[1]))
