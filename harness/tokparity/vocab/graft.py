"""Put some keys of our conversion into someone else's file, for blame and for `fix`."""

import operator
from collections.abc import Iterable

from tokparity.vocab import keys
from tokparity.vocab.data import TokenType, Vocab
from tokparity.vocab.infill import infill_ids
from tokparity.vocab.pieces import padding

PER_TOKEN = (keys.TOKENS, keys.TOKEN_TYPE, keys.SCORES, keys.X_SCORES)
_SAME_MODEL = 0.9


def fitted(ours: Vocab, theirs: Vocab) -> Vocab:
    """Resize our vocabulary to theirs, keeping their padding, if the two differ in nothing but padding."""
    if ours.family == "bert":
        # We leave these out, and a file that states them must have them on.
        ours = ours.with_values({key: True for key in (keys.ADD_BOS, keys.ADD_EOS) if key in theirs.fields})
    if keys.ADD_SEP not in ours.fields:  # It bears only on pairs, which this model is not given.
        ours = graft(ours, theirs, [keys.ADD_SEP])
    if keys.SPECIFIED_SEP in theirs.fields:
        # We leave this out too. A runtime that reads only it needs it put right, not removed.
        ours = ours.with_values({keys.SPECIFIED_SEP: ours.get(keys.SPECIAL_IDS["sep"])})
    # We leave out the infill keys that a spelling makes needless. A file that states them needs them put right.
    if stated := [(at % 3, key) for at, key in enumerate((*keys.INFILL, *keys.OLD_INFILL)) if key in theirs.fields]:
        markers = list(infill_ids(ours).values())
        ours = ours.with_values({key: markers[at] for at, key in stated})
    types = ours.types
    real = next((i + 1 for i in reversed(range(len(types))) if types[i] != TokenType.UNUSED), 0)
    size = len(theirs.tokens)
    if size < real:
        return ours
    values = {}
    for key in (key for key in PER_TOKEN if key in ours.fields):
        tail = theirs.get(key, ())[real:size]
        filler = TokenType.UNUSED.value if key == keys.TOKEN_TYPE else min(ours.get(key))
        values[key] = (*ours.get(key)[:real], *tail, *[filler] * (size - real - len(tail)))
    # Padding that text can match is a fault. Real tokens that a publisher has added are not ours to retype.
    tail_types = (
        TokenType.UNUSED.value if values[keys.TOKENS][i] == padding(i) else values[keys.TOKEN_TYPE][i]
        for i in range(real, size)
    )
    values[keys.TOKEN_TYPE] = (*values[keys.TOKEN_TYPE][:real], *tail_types)
    return ours.with_values(values)


def comparable(ours: Vocab, theirs: Vocab) -> Vocab:
    """Give what their file is held against: all of ours, or for a foreign family only the keys that any family has."""
    if not theirs.is_foreign:
        return ours
    return graft(theirs, ours, filter(keys.is_in_every_family, {**ours.fields, **theirs.fields}))


def differing_keys(ours: Vocab, theirs: Vocab) -> list[str]:
    """List the known keys that the two vocabularies state differently."""
    known = (key for key in {**ours.fields, **theirs.fields} if keys.type_of(key))
    return [key for key in known if ours.get(key) != theirs.get(key)]


def graft(theirs: Vocab, ours: Vocab, taken: Iterable[str]) -> Vocab:
    """Return their vocabulary with our value of each `taken` key. One that we lack is removed."""
    fields = {**theirs.fields, **{key: ours.fields.get(key) for key in taken}}
    return Vocab({key: field for key, field in fields.items() if field is not None})


def why_another_model(ours: Vocab, theirs: Vocab) -> str | None:
    stored, right = theirs.tokens, ours.tokens
    unequal = max(len(stored), len(right)) - sum(map(operator.eq, stored, right))
    if unequal < ours.types.count(TokenType.NORMAL) / 100 and not theirs.is_foreign:  # This spares the slow count.
        return None
    ordinary = [i for i, token_type in enumerate(ours.types) if token_type == TokenType.NORMAL]
    total = max(len(ordinary), theirs.types.count(TokenType.NORMAL) - (len(right) - len(ordinary)))
    if theirs.is_foreign:  # Only letters and digits are sure to be spelled as we spell them.
        ordinary = [i for i in ordinary if right[i].isascii() and right[i].isalnum()]
        total = len(ordinary)
    shared = sum(i < len(stored) and stored[i].lstrip("▁") == right[i].lstrip("▁") for i in ordinary)
    return f"only {shared:,} of {total:,} ordinary tokens are the same" if shared < _SAME_MODEL * total else None
