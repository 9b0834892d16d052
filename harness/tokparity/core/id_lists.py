"""Many lists of ids in two flat arrays, which are compared, stored and sent without an object for each list."""

import hashlib
import itertools
from array import array
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any

import orjson

from tokparity.core.answers import Ids

_ID = "i"
_BYTES = array(_ID).itemsize


def no_ids() -> "array[int]":
    return array(_ID)


class IdLists(Sequence[Ids]):
    def __init__(self, ids: "array[int]", lengths: "array[int]") -> None:
        self.ids, self.lengths = ids, lengths

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "IdLists":
        if isinstance(lists, IdLists):
            return lists
        return cls(array(_ID, list(itertools.chain.from_iterable(lists))), array(_ID, list(map(len, lists))))

    @classmethod
    def each_alone(cls, ids: Sequence[int]) -> "IdLists":
        return cls(array(_ID, ids), array(_ID, [1]) * len(ids))

    @classmethod
    def joined(cls, parts: Iterable["IdLists"]) -> "IdLists":
        whole = cls(no_ids(), no_ids())
        for part in parts:
            whole.ids += part.ids
            whole.lengths += part.lengths
        return whole

    def to_bytes(self) -> bytes:
        """In this machine's byte order."""
        return b"".join([array(_ID, [len(self)]), self.lengths, self.ids])

    @classmethod
    def from_bytes(cls, data: bytes) -> "IdLists":
        end = _BYTES * (1 + array(_ID, data[:_BYTES])[0])
        return cls(array(_ID, data[end:]), array(_ID, data[_BYTES:end]))

    def __reduce__(self) -> tuple[object, ...]:
        return IdLists, (self.ids, self.lengths)

    @cached_property
    def _starts(self) -> list[int]:
        return list(itertools.accumulate(self.lengths, initial=0))[:-1]

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice:
            return [self[place] for place in range(len(self))[index]]
        start = self._starts[index]
        return self.ids[start : start + self.lengths[index]].tolist()

    def __iter__(self) -> Iterator[Ids]:
        ids, ends = self.ids.tolist(), itertools.accumulate(self.lengths, initial=0)
        return iter([ids[start:end] for start, end in itertools.pairwise(ends)])

    def __eq__(self, other: object) -> bool:
        if isinstance(other, IdLists):
            return self.lengths == other.lengths and self.ids == other.ids
        return list(self) == other

    def __repr__(self) -> str:
        return f"IdLists.of({list(self)})"


def lengths_of(inputs: Sequence[Any]) -> Sequence[int]:
    return inputs.lengths if isinstance(inputs, IdLists) else list(map(len, inputs))


def plain_digest(values: tuple[Any, ...]) -> bytes:
    """Hash plain data, in which `IdLists` may stand."""

    def spelled(value: Any) -> dict[str, str]:
        is_flat = isinstance(value, IdLists)
        return {"ids": hashlib.sha256(value.to_bytes()).hexdigest()} if is_flat else {"other": ascii(value)}

    try:
        return hashlib.sha256(orjson.dumps(values, spelled)).digest()
    except orjson.JSONEncodeError:  # A lone surrogate, which a chat template can render.
        return hashlib.sha256(ascii(values).encode()).digest()
