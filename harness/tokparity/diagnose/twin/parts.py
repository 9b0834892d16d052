"""The parts that all twins on one set of GGUF keys share, so that each is built once."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from itertools import compress, count

from tokparity.diagnose.twin.design import Design, ModelDesign
from tokparity.diagnose.twin.engines import Renderer
from tokparity.diagnose.twin.matching import cuts_of
from tokparity.tokenizer.builtin.decoder import Decoder
from tokparity.tokenizer.builtin.model import Tables, safe_cuts
from tokparity.tokenizer.builtin.stages import stages_of
from tokparity.tokenizer.builtin.tokenizer import added_tokens_of, around_text, cleaning_of, pieces_of, require_types
from tokparity.vocab import ADDED_TYPES, TokenType, Vocab, keys
from tokparity.vocab.pieces import BYTE_CHARS, BYTE_PIECE


class Parts:
    def __init__(self, vocab: Vocab) -> None:
        require_types(vocab)
        self.vocab, self.pieces, stages = vocab, pieces_of(vocab), stages_of(vocab)
        self.charsmap: bytes = vocab.get(keys.CHARSMAP, b"")
        self.safe_cuts = safe_cuts(vocab, stages)
        model = ModelDesign(stages.ignore_merges, stages.unknown, stages.word_limit)
        (before, after), cleaning = map(tuple, around_text(vocab)), cleaning_of(vocab)
        self.design = Design(stages.normalizer, stages.split, model, (before, after), stages.decoder, cleaning)
        self.added = added_tokens_of(vocab)
        self.ids_of, self.finder_of_unknown = cache(self._ids_of), cache(self._finder_of_unknown)
        self.cuts = cache(partial(cuts_of, *self.added, self.pieces, self.ids_of))
        self.touched_ids: dict[tuple[Design, Design], frozenset[int]] = {}
        """For two designs, this keeps the ids that they may write otherwise."""
        self.decoder = cache(lambda steps: Decoder(steps, self.pieces, vocab.types, ()))

    @cached_property
    def tables(self) -> Tables:
        return Tables(self.vocab, self.pieces)

    def _ids_of(self, pieces: frozenset[str]) -> frozenset[int]:
        return frozenset(compress(count(), map(pieces.__contains__, self.pieces))) if pieces else frozenset()

    @cached_property
    def added_ids(self) -> frozenset[int]:
        return frozenset(compress(count(), map(ADDED_TYPES.__contains__, self.vocab.types)))

    def _finder_of_unknown(self, to_bytes: bool) -> Callable[[str], object]:
        """Build a test for a text with a character, or else a byte, that is no ordinary token."""
        alphabet = self.tables.alphabet.intersection(self.tables.ordinary)
        if not to_bytes:
            return lambda text: not alphabet.issuperset(text)
        known = bytes(byte for byte, char in enumerate(BYTE_CHARS) if char in alphabet)
        return lambda text: text.encode().strip(known)

    @cached_property
    def bytes_by_id(self) -> dict[int, int]:
        typed = compress(enumerate(self.pieces), map({TokenType.BYTE}.__contains__, self.vocab.types))
        return {i: int(found[1], 16) for i, piece in typed if (found := BYTE_PIECE.fullmatch(piece))}

    @cached_property
    def renderer(self) -> Renderer:
        return Renderer(self.vocab)
