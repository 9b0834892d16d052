"""A model's fill-in-the-middle tokens, told from how its own files spell or name them."""

import re

from tokparity.reference.facts import Facts
from tokparity.vocab.infill import KNOWN_SPELLINGS

_WORDS = (("prefix", "suffix", "middle"), ("pre", "suf", "mid"), ("begin", "hole", "end"), ("start", "hole", "end"))
_BARE = re.compile(r"\W*(prefix|pre|begin|start)\W*")


def infill_tokens(facts: Facts) -> list[list[int]]:
    """List each three tokens, for prefix, suffix and middle, whose spellings or names differ only in those words."""
    ids = {token.content: i for i, token in facts.added.items()}
    # A name is one such as `prefix_token` in tokenizer_config.json.
    named = {
        name: ids[piece] for name, piece in facts.chat_variables.items() if isinstance(piece, str) and piece in ids
    }
    ids = {name.lower(): i for name, i in (named | ids).items()}
    rows = ([name.replace(words[0], word) for word in words] for name in ids for words in _WORDS if words[0] in name)
    # Chat models reserve bare words such as `[PREFIX]`, which do not show that they learned to fill a gap.
    found = [[ids[name] for name in row] for row in rows if set(row) <= ids.keys() and not _BARE.fullmatch(row[0])]
    # SentencePiece holds them as ordinary pieces.
    present = {piece for row in KNOWN_SPELLINGS for piece in row}.intersection(facts.pieces)
    spelled = (row for row in KNOWN_SPELLINGS if present.issuperset(row))
    return [*(list(map(facts.pieces.index, row)) for row in spelled), *found] if facts.generates else []
