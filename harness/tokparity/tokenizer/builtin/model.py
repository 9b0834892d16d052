"""Build the model stage, word to ids, that a `Vocab` describes."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import compress, count, pairwise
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


class Tables:
    """The look-up tables of a vocabulary, which take long to build and serve all its models."""

    def __init__(self, vocab: Vocab, pieces: Sequence[str]) -> None:
        """`pieces` are the tokens in Hugging Face's spelling."""
        self.vocab, self.pieces = vocab, pieces
        self.ids = _used_ids(tuple(pieces), vocab.types)

    def ids_of(self, types: Collection[int]) -> dict[str, int]:
        """Map the pieces of these types to their ids."""
        return _ids_of(self.pieces, self.vocab.types, types)

    @cached_property
    def ordinary(self) -> dict[str, int]:
        return self.ids_of({TokenType.NORMAL})

    @cached_property
    def whole_words(self) -> dict[str, int]:
        """Select the pieces among which the model looks a whole word up."""
        also = set(self.vocab.get(keys.X_IN_MODEL, ()))
        whole = dict(self.ids)
        for piece, i in self.ids_of(ADDED_TYPES).items():
            if whole[piece] == i and i not in also:
                del whole[piece]
        return whole

    @cached_property
    def byte_pieces(self) -> dict[int, str]:
        typed = compress(self.vocab.tokens, map({TokenType.BYTE}.__contains__, self.vocab.types))
        return {int(found[1], 16): found[0] for found in map(BYTE_PIECE.fullmatch, typed) if found}

    @cached_property
    def alphabet(self) -> frozenset[str]:
        return frozenset([piece for piece in self.ids if len(piece) == 1])

    @cached_property
    def ranks(self) -> tuple[Mapping[str, float], str]:
        """Give the rank of each pair that can be merged, and what stands between its halves in that table."""
        vocab = self.vocab
        if vocab.family != "llama" or keys.X_MERGES in vocab.fields:
            return _merge_ranks(vocab.get(keys.X_MERGES, vocab.get(keys.MERGES, ()))), " "
        return _score_ranks(tuple(self.pieces), vocab.types, tuple(_scores(vocab))), ""


def _ids_of(pieces: Sequence[str], types: Sequence[int], wanted: Collection[int]) -> dict[str, int]:
    return dict(compress(zip(pieces, count()), map(wanted.__contains__, types)))


# The large tables are kept, since a run builds several tokenizers whose keys differ in something else.
@lru_cache(maxsize=1)
def _used_ids(pieces: tuple[str, ...], types: tuple[int, ...]) -> Mapping[str, int]:
    return _ids_of(pieces, types, set(types) - {TokenType.UNUSED})


@lru_cache(maxsize=1)
def _merge_ranks(merges: tuple[str, ...]) -> Mapping[str, float]:
    # Reversed, so that the first of two equal merges counts, as in llama.cpp.
    return dict(zip(reversed(merges), range(len(merges), 0, -1), strict=True))


@lru_cache(maxsize=1)
def _score_ranks(pieces: tuple[str, ...], types: tuple[int, ...], scores: tuple[float, ...]) -> Mapping[str, float]:
    return {piece: -scores[i] for piece, i in _used_ids(pieces, types).items() if types[i] in MERGEABLE_TYPES}


def build_model(tables: Tables, stages: Stages, parse_special: bool) -> Model:
    """Build the model. Only Unigram depends on `parse_special`."""
    vocab, types, ids = tables.vocab, tables.vocab.types, tables.ids
    if vocab.family == "bert":
        return WordPiece(tables.whole_words, _unknown_id(vocab), stages.word_limit)
    unknown = _unknown(tables, stages)
    if vocab.family == "t5":
        scores, ids = _scores(vocab), dict(ids)
        for piece, i in tables.ids_of(ADDED_TYPES).items():
            if ids[piece] == i and (scores[i] <= OUTSIDE_MODEL or (types[i] in SPECIAL_TYPES and not parse_special)):
                del ids[piece]
        return Unigram(ids, scores, _unknown_id(vocab), unknown)
    whole = tables.whole_words if stages.ignore_merges else {}
    if pre_name(vocab) in WHOLE_LINE_ENDS and keys.X_IGNORE_MERGES not in vocab.fields:
        whole = whole | {piece: i for piece, i in ids.items() if not piece.strip("\n")}
    return Bpe(ids, tables.alphabet, *tables.ranks, whole, unknown)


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


def _unknown(tables: Tables, stages: Stages) -> Unknown:
    vocab = tables.vocab
    if stages.unknown not in ("drop", "each", "fuse"):
        raise RefusedError(f"{keys.X_UNKNOWN} is {stages.unknown!r}, not drop, each or fuse")
    dropped = stages.unknown == "drop" or vocab.special_id("unk") is None
    piece = None if dropped else vocab.tokens[_unknown_id(vocab)]
    return Unknown(tables.byte_pieces, piece, stages.unknown == "fuse")
