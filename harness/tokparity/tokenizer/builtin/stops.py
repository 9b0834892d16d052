"""The ids at which a file's keys end generation."""

from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

from tokparity.vocab import SPECIAL_TYPES, Vocab, keys

KNOWN_SPELLINGS = frozenset(
    (
        *("<|eot_id|>", "<|eom_id|>", "<|im_end|>", "<|end|>", "<|return|>", "<|call|>", "<|calls|>", "<|flush|>"),
        *("<|endoftext|>", "<|end_of_text|>", "<｜end▁of▁sentence｜>", "</s>", "<eos>", "[EOS]", "[EOT]", "[e~["),
        *("<EOT>", "_<EOT>", "<end_of_turn>", "<end_of_utterance>", "<turn|>", "<|tool_response>"),
        *("<|ifm|im_end|>", "<|eot|>"),
    )
)
"""llama.cpp stops at these though no key names them, and published files rely on that."""

_NO_STOP_BESIDE: dict[str, list[tuple[str, ...]]] = {
    "<|end|>": [
        ("<|return|>", "<|call|>"),
        ("<|return|>", "<|calls|>"),
        ("<|flush|>", "<|calls|>"),
        ("<|flush|>", "<|call|>"),
    ],
    "</s>": [("<|tool_response>",), ("<|plamo:eos|>",), ('<rfl:parameter name="',)],
}
"""It does not stop at these spellings in a vocabulary that has all the tokens of any one of these groups."""
_STOPS_UNDER_PRE = {"flint": ("<|user|>", "<|observation|>")}


def stated_stops(vocab: Vocab) -> set[int]:
    stated = (vocab.special_id("eos"), *map(vocab.get, keys.STOPS), *vocab.get(keys.X_STOPS, ()))
    return {token_id for token_id in stated if token_id is not None}


def is_known(piece: str | None, token_type: int) -> bool:
    """Whether a token is a control token whose spelling makes llama.cpp stop."""
    return token_type in SPECIAL_TYPES and piece in KNOWN_SPELLINGS


def stops_of(vocab: Vocab) -> set[int]:
    """Give the ids that a key names, and the control tokens at which llama.cpp stops for their spelling."""
    ids = compress(range(len(vocab.tokens)), map(SPECIAL_TYPES.__contains__, vocab.types))
    special = {token_id: vocab.tokens[token_id] for token_id in ids}
    spellings = {*KNOWN_SPELLINGS, *_STOPS_UNDER_PRE.get(vocab.get(keys.PRE), ())}.intersection(special.values())
    for spelling in spellings & _NO_STOP_BESIDE.keys():
        if any(all(piece in vocab.tokens for piece in group) for group in _NO_STOP_BESIDE[spelling]):
            spellings.remove(spelling)
    return stated_stops(vocab) | {token_id for token_id, piece in special.items() if piece in spellings}


def keys_for(
    stops: Iterable[int], eos: int | None, pieces: Sequence[str | None], types: Sequence[int]
) -> dict[str, Any]:
    """Give the keys that name the stops beside EOS. If there are too few, stops of a known spelling get none."""
    others = [token_id for token_id in stops if token_id != eos]
    spelled = [i for i in others if is_known(pieces[i], types[i])]
    keyed = sorted(others, key=spelled.__contains__)[: len(keys.OTHER_STOPS)]
    rest = [i for i in others if i not in keyed and i not in spelled]
    return {**dict(zip(keys.OTHER_STOPS, filter(keyed.__contains__, others), strict=False)), keys.X_STOPS: rest or None}
