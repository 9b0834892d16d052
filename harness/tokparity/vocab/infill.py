"""The fill-in-the-middle tokens that a file gives llama.cpp: by a key, or else by a spelling that it knows."""

from tokparity.vocab import keys
from tokparity.vocab.data import Vocab

KNOWN_SPELLINGS = (
    *(
        tuple(map(frame.format, ("prefix", "suffix", "middle")))
        for frame in ("<|fim_{}|>", "<fim-{}>", "<fim_{}>", "<|code_{}|>", "<|{}|>", "<|plamo:fim_{}|>")
    ),
    ("<｜fim▁begin｜>", "<｜fim▁hole｜>", "<｜fim▁end｜>"),
    ("<PRE>", "<SUF>", "<MID>"),
    ("▁<PRE>", "▁<SUF>", "▁<MID>"),
)
"""Each row has the tokens before the prefix, before the suffix and before the middle."""


def infill_ids(vocab: Vocab) -> dict[str, int | None]:
    """Give the ids of those three tokens, each under the key that decides it. An older key overrides a newer one."""
    found, tokens = {}, vocab.tokens
    for new, old, spellings in zip(keys.INFILL, keys.OLD_INFILL, zip(*KNOWN_SPELLINGS, strict=True), strict=True):
        key = next((key for key in (old, new) if vocab.get(key, len(tokens)) < len(tokens)), None)
        spelled = (tokens.index(spelling) for spelling in spellings if spelling in tokens)
        found[key or new] = vocab.get(key) if key else next(spelled, None)
    return found
