"""What diagnosis may ask. `run` hands one in."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

from tokparity.checks.behaviour import decode_differences, encode_differences, piece_differences, stored_pieces
from tokparity.impls.interface import Side
from tokparity.reference import Reference
from tokparity.report.results import Difference, EncodeOptions, Ids
from tokparity.vocab import Vocab

Answer = TypeVar("Answer")

Signature = tuple[tuple[str, Any], ...]
"""The identity of a cause: the sorted items of a finding's `signature`."""


def signature(**features: Any) -> Signature:
    return tuple(sorted((name, value) for name, value in features.items() if value is not None))


class Edit(NamedTuple):
    """One way in which a decoded text is off."""

    of: str
    """`space`, `text`, or `error` for no answer."""
    action: str
    """`adds`, `omits` or `replaces`, as the implementation does."""
    place: str


class Symptom(NamedTuple):
    """A cause before it is blamed."""

    difference: Difference
    features: Signature
    edit: Edit | None = None
    """For decoding, the one edit in question. A side is right if it does not make it, whatever else it does."""


Symptoms = list[Symptom | None]
"""Those of one difference. None stands for a part of it that was not explained."""


class Cause(NamedTuple):
    signature: Signature
    example: Difference


@dataclass(frozen=True)
class Probe:
    reference: Reference
    vocab: Vocab
    """The file under test."""
    side: Side
    """The implementation under test, on that file."""
    conversion: Callable[[], Vocab | None]
    """Our own, with its extension keys; None if the tokenizer cannot be converted."""
    open: Callable[[str | None, Vocab], Side | None]
    """A SPEC, or the implementation under test, on other tokenizer keys; None if it will not load them."""
    settled: Callable[[], Collection[str]] = tuple
    """The file's keys that are not to be blamed, though ours are other."""

    def encode(self, texts: Sequence[str], options: EncodeOptions, side: Side | None = None) -> list[Difference | None]:
        results = (side or self.side).encode(texts, options)
        found = {d.text: d for d in encode_differences(texts, options, self.reference.encode(texts, options), results)}
        return [found.get(text) for text in texts]

    def decode(self, batch: Sequence[Ids], side: Side | None = None) -> list[Difference | None]:
        results = (side or self.side).decode(batch)
        found = {tuple(d.ids or ()): d for d in decode_differences(batch, self.reference.decode(batch), results)}
        return [found.get(tuple(ids)) for ids in batch]

    def stored_piece_is_wrong(self, difference: Difference) -> bool:
        ids = ids_of(difference)
        return any(piece_differences(self.reference.facts, self.vocab, ids, stored_pieces(self.vocab, ids)))

    def again(self, differences: Sequence[Difference], side: Side | None = None) -> list[Difference | None]:
        """How `side` differs now on the text or ids of each."""
        return by_input(differences, partial(self.encode, side=side), partial(self.decode, side=side))


def by_input(
    differences: Sequence[Difference],
    encode: Callable[[list[str], EncodeOptions], Sequence[Answer]],
    decode: Callable[[list[Ids]], Sequence[Answer]],
) -> list[Answer]:
    """The answer for the text or ids of each difference, asked in as few batches as can be, and each only once."""
    distinct = dict(zip(map(id, differences), differences, strict=True))
    groups: dict[EncodeOptions | None, list[Difference]] = {None: [d for d in distinct.values() if d.text is None]}
    for difference in distinct.values():
        if difference.text is not None:
            groups.setdefault(difference.options, []).append(difference)
    found: dict[int, Answer] = {}
    for options, group in groups.items():
        if options is None:
            answers = decode([d.ids or ids_of(d) for d in group]) if group else []
        else:
            answers = encode([difference.text or "" for difference in group], options)
        if len(group) == len(differences):
            return list(answers)
        found.update(zip(map(id, group), answers, strict=True))
    return list(map(found.__getitem__, map(id, differences)))


def ids_of(difference: Difference) -> Ids:
    return [difference.token_id] if difference.token_id is not None else difference.ids or []
