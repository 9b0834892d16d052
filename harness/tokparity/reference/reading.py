"""Where a model's files leave a value open, a GGUF may take either side. A `Reading` puts the reference on its side."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from tokparity.vocab.pieces import SPACE

STAGES = ("normalizer", "pre_tokenizer", "post_processor", "decoder")
MATCHING_FLAGS = ("single_word", "lstrip", "rstrip", "normalized")


class Reading(NamedTuple):
    """A GGUF's choices among the values that the model's files leave open. The default changes nothing."""

    around: tuple[tuple[int, ...], tuple[int, ...]] | None = None
    """The ids that `add_special` puts before and after a text."""
    size: int | None = None
    """Added tokens from this id on are left out."""
    retyped: tuple[int, ...] = ()
    """Added tokens that are special if the model says that they are not, and the other way round."""
    spaced: tuple[int, ...] = ()
    """Added tokens that are spelled with a space for each `▁`."""


def read_as(backend: Any, reading: Reading) -> Any:
    """Return `backend` without padding or truncation, and changed as `reading` says."""
    from tokenizers import Tokenizer

    backend.no_padding()
    backend.no_truncation()
    if reading == Reading():
        return backend
    if not reading.spaced:
        return on_the_same_model(backend, backend.model, reading)
    state = json.loads(backend.to_str())
    state["added_tokens"] = [t for t in state["added_tokens"] if reading.size is None or t["id"] < reading.size]
    respelled = {}
    for token in state["added_tokens"]:
        if token["id"] in reading.retyped:
            token["special"] = not token["special"]
        if token["id"] in reading.spaced:
            respelled[token["content"]] = token["content"].replace(SPACE, " ")
            token["content"] = respelled[token["content"]]
    _respell(state["model"], respelled)
    changed = Tokenizer.from_str(json.dumps(state))
    if reading.around:
        changed.post_processor = post_processor(*reading.around)
    return changed


def on_the_same_model(backend: Any, model: Any, reading: Reading) -> Any:
    """Build a backend for a reading that respells no token. It shares the `model`, which takes seconds to copy."""
    from tokenizers import AddedToken

    added = []
    for token_id, token in sorted(backend.get_added_tokens_decoder().items()):
        if reading.size is None or token_id < reading.size:
            flags = {flag: getattr(token, flag) for flag in MATCHING_FLAGS}
            added.append(AddedToken(token.content, special=token.special != (token_id in reading.retyped), **flags))
    changed = with_model(backend, model, added)
    if reading.around:
        changed.post_processor = post_processor(*reading.around)
    return changed


def with_model(backend: Any, model: Any, added: Iterable[Any]) -> Any:
    """Build a `tokenizers.Tokenizer` with the stages of `backend` around another model and other added tokens."""
    from tokenizers import Tokenizer

    built = Tokenizer(model)
    for stage in STAGES:
        if (component := getattr(backend, stage)) is not None:
            setattr(built, stage, component)
    built.add_tokens(list(added))
    return built


def post_processor(before: Sequence[int], after: Sequence[int]) -> Any:
    """Build a `tokenizers` post-processor that puts these ids around a text."""
    from tokenizers.processors import TemplateProcessing

    single = [*(f"id{i}" for i in before), "$A", *(f"id{i}" for i in after)]
    return TemplateProcessing(single=single, special_tokens=[(f"id{i}", i) for i in sorted({*before, *after})])


def _respell(model: dict[str, Any], respelled: dict[str, str]) -> None:
    if isinstance(model["vocab"], list):
        model["vocab"] = [[respelled.get(piece, piece), score] for piece, score in model["vocab"]]
    else:
        model["vocab"] = {respelled.get(piece, piece): token_id for piece, token_id in model["vocab"].items()}
    if "merges" in model:
        model["merges"] = [pair for pair in model["merges"] if respelled.keys().isdisjoint([*pair, "".join(pair)])]
