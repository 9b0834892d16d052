"""What the suites need to know of the tokenizer at hand."""

import itertools
from contextlib import suppress
from functools import cache, partial

from tokparity.core.errors import RefusedError, UnsupportedError
from tokparity.core.id_lists import IdLists
from tokparity.inputs.generators import Material, run_characters
from tokparity.reference import Facts, Reference
from tokparity.reference.growth import slow_runs
from tokparity.tokenizer.builtin.charsmap import Charsmap
from tokparity.tokenizer.convert.components import normalizer_steps, split_steps
from tokparity.vocab import TokenType, Vocab


def material_of(reference: Reference, vocab: Vocab, suite: str) -> Material:
    facts = reference.facts
    by_flags = {token._replace(content=""): token.content for token in facts.added.values()}
    return Material(
        tokens=cache(partial(_tokens, reference, vocab)),
        added=[token.content for token in facts.added.values()],
        flagged=list(by_flags.values()),
        chats=facts.chats,
        long_chats=facts.long_chats,
        patterns=_patterns(facts),
        rewritten=partial(_rewritten, facts),
        word_limit=facts.model.get("max_input_chars_per_word"),
        slow_runs=slow_runs(reference, run_characters(suite)) if suite in ("quick", "full") else "",
        joint="\n" if facts.byte_level else " ",
    )


def _tokens(reference: Reference, vocab: Vocab) -> dict[str, int | None]:
    """Map each token's text to its id, and the pieces that only the file has, such as its padding, to None."""
    facts = reference.facts
    ordinary = list(itertools.compress(itertools.count(), map(TokenType.NORMAL.__eq__, facts.types)))
    decoded = reference.decode(IdLists.each_alone(ordinary)).texts
    if facts.model.get("type") == "WordPiece":
        decoded = ["a" + word[2:] if word.startswith("##") else word for word in decoded]
    elif not facts.byte_level:
        # Alone, a piece is read as the start of a word. One that is not needs something before it.
        pieces = (facts.pieces[i] or "" for i in ordinary)
        decoded = [word if piece.startswith("▁") else "1" + word for word, piece in zip(decoded, pieces, strict=True)]
    return dict(zip(decoded, ordinary, strict=True)) | dict.fromkeys(map(_as_text, vocab.tokens[len(facts.pieces) :]))


def pieces_in_gaps(facts: Facts, vocab: Vocab) -> list[str]:
    """List what the file has on the ids below the model's last that the model does not use."""
    return [_as_text(stored) for piece, stored in zip(facts.pieces, vocab.tokens, strict=False) if piece is None]


def _as_text(piece: str) -> str:
    return piece.encode("utf-8", "replace").decode()


def _patterns(facts: Facts) -> list[str]:
    found = []
    for restate in (normalizer_steps, split_steps):
        with suppress(UnsupportedError):  # The usual classes of character are still tried.
            found += [step[1] for step in restate(facts) if step[0] in ("split", "replace")]
    return found


def _rewritten(facts: Facts) -> str:
    """List the characters of the first plane that a charsmap rewrites. Beyond it, Unicode's own forms stand in."""
    chars = list(map(chr, itertools.chain(range(0xD800), range(0xE000, 0x10000))))
    with suppress(RefusedError):
        return "".join(char for charsmap in map(Charsmap, facts.charsmaps) for char in chars if charsmap.rewrites(char))
    return ""
