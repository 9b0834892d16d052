"""`ollama://NAME` is a model as Ollama runs it: with a template of its own, and with some keys overridden."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tokparity.checks.check import RuntimeCheck
from tokparity.core.notation import listing, show
from tokparity.reference import Facts, Reference
from tokparity.runtimes.spec import kind_of
from tokparity.sources.ggufs import GgufFile
from tokparity.sources.ollama_store import ORIGIN, SCHEME, find
from tokparity.tokenizer.builtin.stops import stops_of
from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import Header

_EOS = keys.SPECIAL_IDS["eos"]
_EOS_LIST = "tokenizer.ggml.eos_token_ids"
_FORCED_PRE = {"gptoss": "gpt-4o", "glm4moelite": "glm4", "glmocr": "chatglm-bpe"}
"""For these architectures, Ollama replaces the file's `pre` name with this one."""
_MISTRAL3_MARKS = ("mistral3.vision.", *(f"mistral3.rope.scaling{end}" for end in (".beta_", ".mscale_all", "_beta")))
"""Keys that start so tell a file of Ollama's converter from one of llama.cpp's."""
_LLAMA3_TOKENS = {128006: "<|start_header_id|>", 128009: "<|eot_id|>"}
_LLAMA3_END_OF_TEXT = 128001
_LLAMA3_END_OF_TURN = 128009
_READ_THE_EOS_LIST = (
    *("deepseek2", "deepseekocr", "gemma3", "gemma3n", "gemma4", "glm4moelite", "glmocr", "gpt-oss", "gptoss"),
    *("lfm2", "lfm2moe", "llama4", "mistral3", "mllama", "nemotron_h", "nemotron_h_moe", "olmo3", "qwen25vl"),
    *("qwen3", "qwen35", "qwen35moe", "qwen3moe", "qwen3next", "qwen3vl", "qwen3vlmoe"),
)
"""Ollama's own engine runs these architectures before 0.30. llama.cpp does not read that list."""
_LOAD_ANY_ROWS = ("gemma3", "gemma3n", "mllama")
_REPLACED = (
    "the file's chat template is missing or not the model's, and Ollama has one of its own "
    "(from 0.30 it prefers the file's if that supports more, which only Ollama itself can show)"
)


def as_ollama_runs(gguf: GgufFile, reference: Reference) -> tuple[GgufFile, list[str]]:
    """Give a file of Ollama's store with the values that Ollama takes, and a warning for each kind of change."""
    if not gguf.label.startswith(SCHEME):
        return gguf, []
    model = find(gguf.label)
    vocab = gguf.vocab
    facts = reference.facts
    is_as_stored = reference.files.label.startswith(SCHEME)  # The reference is read so too.
    overridden = {} if is_as_stored else overrides(gguf.header, vocab, facts)
    stop_word_ids = [token_id for token_id in facts.stops if facts.pieces[token_id] in model.setup.stop_words]
    stops = {} if is_as_stored else _listed_stops(gguf.header, vocab.with_values(overridden), stop_word_ids)
    templates = _right_templates(vocab, facts) if model.has_own_template else {}
    misfit = gguf.misfit if _loads_any_rows(gguf) else None
    taken = listing([f"{show(value)} for {key} = {show(vocab.get(key))}" for key, value in overridden.items()] or [""])
    reasons = (
        (overridden, f"from 0.30, Ollama takes {taken}"),
        (stops, f"Ollama stops at {list(stops.values())} by a stop word or, before 0.30, by {_EOS_LIST}"),
        (templates, _REPLACED),
        (misfit, f"the file has {misfit}, which Ollama loads all the same"),
    )
    elsewhere = f"so the file is not blamed. It may well be at fault elsewhere, which --gguf {model.file} shows"
    origin = json.dumps({"name": model.name, "stored": {key: vocab.get(key) for key in (*overridden, *stops)}})
    others = {key: field for key, field in gguf.header.fields.items() if key not in vocab.fields}
    fields = {**others, **vocab.with_values(overridden | stops | templates).fields, ORIGIN: Field(Kind.STRING, origin)}
    tensors = gguf.tensors._replace(rows=None) if misfit else gguf.tensors
    read = replace(gguf, header=replace(gguf.header, fields=fields), path=None, tensors=tensors)
    return read, [f"{reason}, {elsewhere}" for changed, reason in reasons if changed]


def as_ollama_reads(gguf: GgufFile) -> GgufFile:
    """Give a file of Ollama's store with those of Ollama's values that can be told without its model."""
    vocab = gguf.vocab.with_values(overrides(gguf.header, gguf.vocab, None))
    tensors = gguf.tensors._replace(rows=None) if _loads_any_rows(gguf) else gguf.tensors
    return replace(gguf, header=replace(gguf.header, fields={**gguf.header.fields, **vocab.fields}), tensors=tensors)


def _loads_any_rows(gguf: GgufFile) -> bool:
    """Tell whether Ollama loads this architecture even if its embedding rows do not match its tokens."""
    return gguf.header.get("general.architecture") in _LOAD_ANY_ROWS


def overrides(header: Header, vocab: Vocab, facts: Facts | None) -> dict[str, Any]:
    """Give the values that Ollama puts in place of the file's as it loads it."""
    architecture = header.get("general.architecture")
    is_unstated = vocab.get(keys.PRE) in (None, "", "default")
    values: dict[str, Any] = {keys.PRE: _FORCED_PRE[architecture]} if architecture in tuple(_FORCED_PRE) else {}
    if architecture == "gemma4" and vocab.family == "llama":
        values[keys.MODEL] = "gemma4"
    if architecture == "mistral3" and is_unstated and any(key.startswith(_MISTRAL3_MARKS) for key in header.fields):
        values[keys.PRE] = "tekken"
    if architecture == "llama" and all(vocab.tokens[i : i + 1] == (piece,) for i, piece in _LLAMA3_TOKENS.items()):
        values = {keys.PRE: "llama-bpe"} if is_unstated else {}
        # It does this to a base model too, whose file is right and must not be blamed for it.
        if vocab.get(_EOS) == _LLAMA3_END_OF_TEXT and facts and facts.special_ids.get("eos") == _LLAMA3_END_OF_TURN:
            values[_EOS] = _LLAMA3_END_OF_TURN
    return {key: value for key, value in values.items() if value != vocab.get(key)}


def _listed_stops(header: Header, vocab: Vocab, stop_word_ids: Sequence[int]) -> dict[str, int]:
    """Map unused stop keys to the ids at which only Ollama stops, by its list of EOS ids or by a stop word."""
    listed = vocab.get(_EOS_LIST)
    known = stops_of(vocab)
    if header.get("general.architecture") not in _READ_THE_EOS_LIST or not isinstance(listed, tuple):
        listed = ()
    named = dict.fromkeys([*listed, *stop_word_ids])
    more = (i for i in named if type(i) is int and 0 <= i < len(vocab.tokens) and i not in known)
    return dict(zip((key for key in keys.OTHER_STOPS if key not in vocab.fields), more, strict=False))


def _right_templates(vocab: Vocab, facts: Facts) -> dict[str, str | None]:
    """Give the model's templates where the file has others, so that those are not blamed."""
    right = {keys.template_key(name): text for name, text in facts.chat_templates.items()}
    stored = [key for key in vocab.fields if keys.is_template(key) and not facts.leaves_template_open]
    differing = (key for key in (*right, *stored) if right.get(key) != vocab.get(key))
    return {key: right.get(key) for key in differing if vocab.get(key) not in facts.stated_templates}


def why_only_ollama_knows(check: RuntimeCheck, gguf: GgufFile, spec: str) -> str | None:
    """Say why this runtime's chats would tell nothing about a model of Ollama's store, if they would not."""
    if check.operation != "chat" or ORIGIN not in gguf.header.fields or kind_of(spec) == "ollama":
        return None
    return "only Ollama can show this model's chats, and there is none on the PATH. Add --impl ollama@latest"
