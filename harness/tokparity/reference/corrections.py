"""The places where `auto` departs from `AutoTokenizer`, as docs/checking.md lists them.

The fourth, a class that edits decoded text, needs no code here: `auto` calls the backend's decoder.
"""

import json
from collections.abc import Sequence
from typing import Any

from tokparity.reference.facts import Component, Facts, flatten

_STAGES = ("normalizer", "pre_tokenizer")


def components_only(components: dict[str, Any], stages: Sequence[str] = _STAGES) -> Any:
    """Build a `tokenizers.Tokenizer` that has these stages and a dummy vocabulary."""
    from tokenizers import Tokenizer

    model = {"type": "BPE", "vocab": {"a": 0}, "merges": []}
    return Tokenizer.from_str(json.dumps({"model": model, **{stage: components.get(stage) for stage in stages}}))


def authors_stages(file: dict[str, Any], live: dict[str, Any], tokenizer_config: dict[str, Any]) -> dict[str, Any]:
    """Return the stages of a byte-level BPE's `tokenizer.json` that a tokenizer class has replaced."""
    written = json.loads(components_only(file).to_str())
    byte_level = any(part["type"] == "ByteLevel" for part in flatten(written["pre_tokenizer"]))
    if not byte_level or live["model"]["type"] != "BPE" or tokenizer_config.get("fix_mistral_regex"):
        return {}
    replaced = [stage for stage in _STAGES if _meaning(written[stage]) != _meaning(live[stage])]
    if "pre_tokenizer" in replaced and isinstance(prefix := tokenizer_config.get("add_prefix_space"), bool):
        written["pre_tokenizer"] = _with_prefix_space(written["pre_tokenizer"], prefix)
    return {stage: written[stage] for stage in replaced if _meaning(written[stage]) != _meaning(live[stage])}


def _meaning(component: Component | None) -> list[Component]:
    return [{key: value for key, value in part.items() if key != "trim_offsets"} for part in flatten(component)]


def _with_prefix_space(component: Component, wanted: bool) -> Component:
    parts = list(flatten(component))
    if parts[0]["type"] == "ByteLevel":
        parts[0] = {**parts[0], "add_prefix_space": wanted}
    elif wanted and not any(part.get("add_prefix_space") for part in parts):
        # Set on a later ByteLevel step, it would put a space before every word that the earlier steps cut.
        parts.insert(0, {"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False})
    return {"type": "Sequence", "pretokenizers": parts}


def garbled_added_tokens(backend: Any, decoder: Component | None, ids: list[int]) -> dict[int, str]:
    """Find the added tokens that the byte-level decoder garbles: it reads `ø`, say, as the byte 0xF8."""
    if not any(part["type"] == "ByteLevel" for part in flatten(decoder)):
        return {}
    decoded = backend.decode_batch([[token_id] for token_id in ids], skip_special_tokens=False)
    return {i: text for i, text in zip(ids, decoded, strict=True) if text != backend.id_to_token(i)}


def unigram_without_control_pieces(facts: Facts) -> Any:
    """Build the same Unigram model, with its control pieces respelled so that no text holds them."""
    from tokenizers.models import Unigram

    control = {token_id for token_id, token in facts.added.items() if token.special}
    entries = [
        (f"\U0010fffe\U0010ffff{token_id}\U0010fffe" if token_id in control else piece or "", score)
        for token_id, (piece, score) in enumerate(zip(facts.pieces, facts.scores, strict=False))
    ]
    return Unigram(entries, facts.unknown_id, bool(facts.model.get("byte_fallback")))
