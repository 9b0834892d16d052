"""Build the model stage, word to ids, that a `Vocab` describes."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Protocol

from tokparity.core.errors import RefusedError
from tokparity.tokenizer.builtin.bpe import Bpe
from tokparity.tokenizer.builtin.pre_names import WHOLE_LINE_ENDS
from tokparity.tokenizer.builtin.stages import Stages, merges_characters, pre_name
from tokparity.tokenizer.builtin.unigram import Unigram
from tokparity.tokenizer.builtin.unknown import Unknown
from tokparity.tokenizer.builtin.wordpiece import WordPiece
from tokparity.vocab import ADDED_TYPES, SPECIAL_TYPES, TokenType, Vocab, keys
from tokparity.vocab.data import MERGEABLE_TYPES, OUTSIDE_MODEL
from tokparity.vocab.pieces import BYTE_PIECE, SPACE


class Model(Protocol):
    def __call__(self, word: str) -> list[int]: ...

    def lacks(self, char: str) -> bool: ...


def build_model(vocab: Vocab, pieces: Sequence[str], stages: Stages, parse_special: bool) -> Model:
    """Build the model from `pieces` in Hugging Face's spelling. Only Unigram depends on `parse_special`."""
    types = vocab.types
    ids = {piece: i for i, piece in enumerate(pieces) if types[i] != TokenType.UNUSED}
    if vocab.family == "bert":
        return WordPiece(_own_pieces(vocab, ids), _unknown_id(vocab), stages.word_limit)
    unknown = _unknown(vocab, stages)
    if vocab.family == "t5":
        scores = _scores(vocab)
        for piece, i in list(ids.items()):
            hidden = types[i] in SPECIAL_TYPES and not parse_special
            if hidden or (types[i] in ADDED_TYPES and scores[i] <= OUTSIDE_MODEL):
                del ids[piece]
        return Unigram(ids, scores, _unknown_id(vocab), unknown)
    whole = _own_pieces(vocab, ids) if stages.ignore_merges else {}
    if pre_name(vocab) in WHOLE_LINE_ENDS and keys.X_IGNORE_MERGES not in vocab.fields:
        whole |= {piece: i for piece, i in ids.items() if not piece.strip("\n")}
    if vocab.family != "llama" or keys.X_MERGES in vocab.fields:
        merges = vocab.get(keys.X_MERGES, vocab.get(keys.MERGES, ()))
        # Reversed, so that the first of two equal merges counts, as in llama.cpp.
        return Bpe(ids, dict(zip(reversed(merges), range(len(merges), 0, -1), strict=True)), " ", whole, unknown)
    scores = _scores(vocab)
    ranks = {piece: -scores[i] for piece, i in ids.items() if types[i] in MERGEABLE_TYPES}
    return Bpe(ids, ranks, "", whole, unknown)


def _own_pieces(vocab: Vocab, ids: Mapping[str, int]) -> dict[str, int]:
    """Select the pieces among which the model looks a whole word up."""
    types, also = vocab.types, set(vocab.get(keys.X_IN_MODEL, ()))
    return {piece: i for piece, i in ids.items() if types[i] not in ADDED_TYPES or i in also}


def safe_cuts(vocab: Vocab, stages: Stages) -> re.Pattern[str] | None:
    """Match where no piece could span, so that the line that SentencePiece BPE sees is cut into words to cache."""
    if not (vocab.family == "llama" or merges_characters(vocab)) or stages.ignore_merges or SPACE not in vocab.tokens:
        return None
    if stages.unknown == "drop" and vocab.types.count(TokenType.BYTE) < 256:
        return None
    marked = (piece for piece in vocab.tokens if piece.rfind(SPACE) > 0)
    before_mark = {before for piece in marked for before, char in pairwise(piece) if char == SPACE}
    return re.compile(f"(?<=[^{re.escape(''.join(sorted(before_mark | {SPACE})))}])(?={SPACE})")


def _scores(vocab: Vocab) -> Sequence[float]:
    key = keys.X_SCORES if keys.X_SCORES in vocab.fields else keys.SCORES
    scores: Sequence[float] = vocab.get(key, (0.0,) * len(vocab.tokens))
    if len(scores) < len(vocab.tokens):
        raise RefusedError(f"{key} has {len(scores):,} entries for {len(vocab.tokens):,} tokens")
    return scores


def _unknown_id(vocab: Vocab) -> int:
    token_id = vocab.special_id("unk")
    if token_id is None or token_id >= len(vocab.tokens):
        raise RefusedError(f"{keys.SPECIAL_IDS['unk']} is {token_id}, which is not a token")
    return token_id


def _unknown(vocab: Vocab, stages: Stages) -> Unknown:
    if stages.unknown not in ("drop", "each", "fuse"):
        raise RefusedError(f"{keys.X_UNKNOWN} is {stages.unknown!r}, not drop, each or fuse")
    typed = (piece for piece, kind in zip(vocab.tokens, vocab.types, strict=False) if kind == TokenType.BYTE)
    byte_pieces = {int(found[1], 16): found[0] for found in map(BYTE_PIECE.fullmatch, typed) if found}
    dropped = stages.unknown == "drop" or vocab.special_id("unk") is None
    return Unknown(byte_pieces, None if dropped else vocab.tokens[_unknown_id(vocab)], stages.unknown == "fuse")
