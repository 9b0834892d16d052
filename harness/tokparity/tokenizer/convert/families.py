"""The keys of each family's model: which family it is, and its merges, scores and limits."""

from collections.abc import Container
from typing import Any

from tokparity.core.errors import UnsupportedError
from tokparity.reference import Facts
from tokparity.reference.merge_order import Ranks, merge_alone
from tokparity.vocab import TokenType, keys
from tokparity.vocab.data import MERGEABLE_TYPES, OUTSIDE_MODEL, to_float32
from tokparity.vocab.pieces import BYTE_CHARS, SPACE


def family_of(facts: Facts) -> str:
    model = facts.model
    if not model:
        raise UnsupportedError("it is written in Python, not as components of the tokenizers library")
    if model["type"] == "BPE":
        for setting in ("continuing_subword_prefix", "end_of_word_suffix"):
            if model.get(setting):
                raise UnsupportedError(f"GGUF cannot express its BPE model's {setting}={model[setting]!r}")
        return "gpt2" if facts.byte_level else "llama"
    if model["type"] not in ("WordPiece", "Unigram"):
        raise UnsupportedError(f"GGUF cannot express its {model['type']} model")
    if facts.unknown_id is None:
        raise UnsupportedError(f"its {model['type']} model has no unknown token")
    if model.get("continuing_subword_prefix", "##") != "##":
        raise UnsupportedError(f"its WordPiece model has the prefix {model['continuing_subword_prefix']!r}, not '##'")
    return "bert" if model["type"] == "WordPiece" else "t5"


def model_keys(facts: Facts, family: str, size: int) -> dict[str, Any]:
    """Give the keys of the family's model, for a vocabulary of `size` tokens with the padding."""
    if family == "bert":
        limit = facts.model["max_input_chars_per_word"]
        # The count is of segments, sentence A and sentence B. It has nothing to do with token types.
        return {keys.TOKEN_TYPE_COUNT: 2, keys.X_WORD_LIMIT: None if limit == 100 else min(limit, 2**32 - 1)}
    if family == "t5":
        scores = facts.scores + [OUTSIDE_MODEL] * (size - len(facts.scores))
        rounded = to_float32(scores)
        return {keys.SCORES: rounded, keys.X_SCORES: None if rounded == scores else scores}
    unknown = "drop" if facts.unknown_id is None else "fuse" if facts.model.get("fuse_unk") else "each"
    if family == "gpt2":
        spelled = set(BYTE_CHARS) <= set(facts.pieces)
        return {
            keys.MERGES: facts.listed_merges or None,
            keys.X_UNKNOWN: None if spelled or unknown == "drop" else unknown,
        }
    order = {piece: place for place, piece in enumerate(facts.merge_order)}
    scores = [-float(order.get(piece or "", len(order))) for piece in facts.pieces]
    return {
        keys.SCORES: scores + [-float(len(order))] * (size - len(scores)),
        keys.X_MERGES: None if _scores_suffice(facts, order) else facts.listed_merges or [" "],
        keys.X_IGNORE_MERGES: facts.model.get("ignore_merges") or None,
        keys.X_UNKNOWN: None if unknown == "fuse" or _spells_every_byte(facts) else unknown,
    }


def _spells_every_byte(facts: Facts) -> bool:
    return facts.types.count(TokenType.BYTE) == 256


def _is_always_cut_out(facts: Facts, token_id: int) -> bool:
    """Whether the model can never see this added token's text."""
    token = facts.added[token_id]
    only_marks = all(SPACE in (part.get("content"), part.get("prepend")) for part in facts.parts("normalizer"))
    drops = facts.unknown_id is None and not _spells_every_byte(facts)
    return only_marks and not (drops or token.single_word or SPACE in (facts.pieces[token_id] or ""))


def _scores_suffice(facts: Facts, order: dict[str, int]) -> bool:
    """Whether scores, which join any two neighbours that spell a piece, act just as the listed merges do."""
    ranks, known = facts.merge_ranks, set(facts.pieces)
    for token_id, (piece, token_type) in enumerate(zip(facts.pieces, facts.types, strict=True)):
        if piece is None:
            continue
        if token_type not in MERGEABLE_TYPES:
            if piece in order and len(merge_alone(piece, ranks)[0]) == 1:
                return False
        elif _has_unlisted_halves(piece, known, ranks) and len(merge_alone(piece, ranks)[0]) == 2:
            is_never_merged = token_id in facts.added and _is_always_cut_out(facts, token_id)
            if not is_never_merged:
                return False
    return True


def _has_unlisted_halves(piece: str, known: Container[str | None], ranks: Ranks) -> bool:
    for at in range(1, len(piece)):
        if (left := piece[:at]) in known and (right := piece[at:]) in known and (left, right) not in ranks:
            return True
    return False
