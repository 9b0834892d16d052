"""The keys for which a file joins a query and a document otherwise than its model does."""

from typing import Any

from tokparity.reference.facts import Facts
from tokparity.tokenizer.builtin.pairs import frame_of, keys_giving
from tokparity.vocab import Vocab, keys


def wrong_pair_keys(facts: Facts, vocab: Vocab) -> dict[str, Any]:
    """Map each such key to its right value. There is none if no standard keys give the model's frame."""
    frame = facts.usage.frame
    if not frame or frame_of(vocab) == frame or vocab.get(keys.RERANK_TEMPLATE):
        return {}
    ids = {keys.SPECIAL_IDS[role]: facts.special_ids.get(role) for role in ("bos", "cls", "eos", "sep")}
    right: dict[str, Any] = {**ids, keys.ADD_BOS: bool(facts.prefix)}
    if not (flags := keys_giving(frame, vocab.with_values(right))):
        return {}
    mended = vocab.standard().with_values(right := right | flags)
    return {key: value for key, value in right.items() if frame_of(mended.with_values({key: vocab.get(key)})) != frame}
