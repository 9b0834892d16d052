"""The keys for which a file joins a query and a document otherwise than its model does."""

from typing import Any

from tokparity.reference.facts import Facts
from tokparity.tokenizer.builtin.pairs import frame_of, keys_giving
from tokparity.vocab import Vocab, keys


def wrong_pair_keys(facts: Facts, vocab: Vocab) -> dict[str, Any]:
    """Return {key: right value} for the keys that give a pair the wrong special tokens or segment ids.

    It is empty if the file has a rerank template, or if no standard keys can give the model's layout.
    """
    frame = facts.usage.frame
    if not frame or frame_of(vocab) == frame or vocab.get(keys.RERANK_TEMPLATE):
        return {}
    ids = {keys.SPECIAL_IDS[role]: facts.special_ids.get(role) for role in ("bos", "cls", "eos", "sep")}
    right: dict[str, Any] = {**ids, keys.ADD_BOS: bool(facts.prefix)}
    if not (flags := keys_giving(frame, vocab.with_values(right))):
        return {}
    right = right | flags
    repaired = vocab.standard().with_values(right)
    return {
        key: value for key, value in right.items() if frame_of(repaired.with_values({key: vocab.get(key)})) != frame
    }
