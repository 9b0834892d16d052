"""The parts that all twins on one set of GGUF keys share, so that each is built once."""

from functools import cache, cached_property, partial

from tokparity.diagnose.twin.design import Design, ModelDesign
from tokparity.diagnose.twin.matching import cuts_of
from tokparity.tokenizer.builtin.model import safe_cuts
from tokparity.tokenizer.builtin.stages import stages_of
from tokparity.tokenizer.builtin.templates import token_variables
from tokparity.tokenizer.builtin.tokenizer import added_tokens_of, around_text, cleaning_of, pieces_of, require_types
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.pieces import BYTE_PIECE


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
        self.cuts = cache(partial(cuts_of, *self.added, self.pieces))

    @cached_property
    def bytes_by_id(self) -> dict[int, int]:
        typed = ((i, piece) for i, piece in enumerate(self.pieces) if self.vocab.types[i] == TokenType.BYTE)
        return {i: int(found[1], 16) for i, piece in typed if (found := BYTE_PIECE.fullmatch(piece))}

    @cached_property
    def token_variables(self) -> dict[str, str]:
        return token_variables(self.vocab)
