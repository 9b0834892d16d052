"""Gather the `Facts` of a loaded tokenizer."""

import itertools
from collections.abc import Sequence
from typing import Any

from tokparity.core.chats import Chat, says
from tokparity.core.errors import TokparityError, UnsupportedError
from tokparity.reference import open_values, stops
from tokparity.reference.corrections import garbled_added_tokens
from tokparity.reference.facts import Added, Facts
from tokparity.reference.load import import_transformers
from tokparity.reference.rendering import rendered
from tokparity.reference.usage import usage_of
from tokparity.sources.hub import ModelFiles
from tokparity.vocab import keys

_Turns = list[tuple[str, str]]
_CONVERSATIONS = (
    [("user", "Hello")],
    [("system", "Be brief."), ("user", "What is 12 + 30?"), ("assistant", "42."), ("user", " Why?\n")],
    [("user", "Übersetze:\n\n```\n\tx = 1\n```"), ("assistant", "\n你好 🙂 ")],
)
_STAGES = ("normalizer", "pre_tokenizer", "decoder")
_ENCODER_HEADS = ("ForMaskedLM", "Classification", "ForQuestionAnswering")
_SAID = (
    "What is {0} times 7?",
    "{0} × 7.\n\n  Shall I go on?",
    "Ja, größer als {0} 🙂",
    "```\n\tx = {0}\n```\n",
    "好，{0}。",
)
_LONG_CONVERSATION = [(("user", "assistant")[turn % 2], _SAID[turn % 5].format(turn)) for turn in range(601)]


def describe(tokenizer: Any, backend: Any, state: dict[str, Any], files: ModelFiles, warnings: list[str]) -> Facts:
    """Gather a tokenizer's facts. `backend` is its `tokenizers` object, if any, and `state` the JSON of that."""
    model = dict(state.get("model", {}))
    if model.get("dropout"):
        raise UnsupportedError(
            f"{files.label} has BPE dropout, so its ids are random. Set dropout to null in its tokenizer.json."
        )
    vocab, merges = model.pop("vocab", {}), model.pop("merges", [])
    scores = [score for _, score in vocab] if isinstance(vocab, list) else []
    in_model = _pieces_by_id(vocab)
    if backend is None:
        listed = tokenizer.added_tokens_decoder
        pieces = list(map(tokenizer.convert_ids_to_tokens, range(max(tokenizer.get_vocab().values()) + 1)))
    else:
        listed = backend.get_added_tokens_decoder()
        pieces = list(map(in_model.get, range(max(itertools.chain(listed, in_model), default=-1) + 1)))
        for token_id in listed:
            pieces[token_id] = backend.id_to_token(token_id)
    size = len(pieces)
    added = {
        i: Added(t.content, t.special, t.lstrip, t.rstrip, t.single_word, t.normalized, i in in_model)
        for i, t in sorted(listed.items())
    }
    if len(added) >= size:
        raise TokparityError(
            f"{files.label} loads with no ordinary token. Check that its tokenizer files are all there."
        )
    unknown_id = model.get("unk_id") if scores else vocab.get(model.get("unk_token"))
    prefix, suffix = _around_text(tokenizer, backend, files.label)
    adds = {"bos": bool(prefix), "eos": bool(suffix)}
    config = open_values.model_config(files)
    templates = tokenizer.chat_template or {}
    templates = {"default": templates} if isinstance(templates, str) else dict(templates)
    chats = _render_chats(tokenizer, templates, _CONVERSATIONS)
    if backend is None:
        warnings = [*warnings, "this tokenizer is written in Python, so only texts can show wrong merges or scores"]
    if templates and not chats:
        warnings = [*warnings, "the chat template renders none of the sample conversations, so none is among the texts"]
    named = open_values.named_ids(files, tokenizer)
    stated = open_values.stated_templates(files)
    turn = stops.turn_end(tokenizer, added, named["eos"]) if templates else None
    generates = bool(templates) or not (model.get("type") == "WordPiece" or _has_an_encoders_head(config))
    ending = stops.stops(files, getattr(tokenizer, "eos_token_id", None), turn, added) if generates else {}
    return Facts(
        pieces=pieces,
        added=added,
        special_ids=_special_ids(tokenizer, size, prefix, suffix, unknown_id),
        prefix=prefix,
        suffix=suffix,
        clean_spaces=_cleans_spaces(tokenizer, backend, model),
        chat_templates=templates,
        chats=chats,
        long_chats=_render_chats(tokenizer, templates, [_LONG_CONVERSATION])[:1],
        config_size=config["vocab_size"] if isinstance(config.get("vocab_size"), int) else 0,
        chat_variables=dict(tokenizer.special_tokens_map),
        generates=generates,
        turn_end=turn,
        stops={i: why for i, why in ending.items() if 0 <= i < size and pieces[i] is not None},
        named_ids=named,
        open_flags=open_values.open_flags(files, adds) if state else [],
        disputed_flags=open_values.disputed_flags(files, adds) if state else {},
        stated_templates=stated,
        prompted=open_values.prompted(files, added, [*templates.values(), *stated]),
        doubts_its_split=getattr(getattr(tokenizer, "_tokenizer", None), "fix_mistral_regex", None) is False,
        components={stage: state[stage] for stage in _STAGES} | {"model": model} if state else {},
        merges=[merge.split(" ") for merge in merges] if merges and isinstance(merges[0], str) else merges,
        scores=scores,
        unknown_id=unknown_id,
        garbled=garbled_added_tokens(backend, state.get("decoder"), list(added)),
        warnings=warnings,
        usage=usage_of(files, config, tokenizer, backend),
    )


def _pieces_by_id(vocab: dict[str, int] | list[list[Any]]) -> dict[int, str]:
    """Read a model's `vocab`, which maps pieces to ids, or for Unigram lists them with their scores."""
    if isinstance(vocab, list):
        return {token_id: piece for token_id, (piece, _) in enumerate(vocab)}
    return dict(zip(vocab.values(), vocab, strict=True))


def _has_an_encoders_head(config: dict[str, Any]) -> bool:
    heads = config.get("architectures")
    return isinstance(heads, list) and bool(heads) and all(str(head).endswith(_ENCODER_HEADS) for head in heads)


def _around_text(tokenizer: Any, backend: Any, label: str) -> tuple[list[int], list[int]]:
    """Observe which ids `add_special_tokens` puts before and after a text, whatever the settings claim."""

    def encode(text: str, add: bool) -> list[int]:
        ids = (tokenizer if backend is None else backend).encode(text, add_special_tokens=add)
        return list(ids if backend is None else ids.ids)

    around = encode("", True)
    samples = [(encode(text, False), encode(text, True)) for text in ("a", "the 1 b")]
    for cut in range(len(around), -1, -1):
        if all(around[:cut] + bare + around[cut:] == whole for bare, whole in samples):
            return around[:cut], around[cut:]
    raise UnsupportedError(
        f"the post-processor of {label} does more than put tokens before and after the text, which no GGUF can. "
        "Check a copy with a plain template."
    )


def _special_ids(
    tokenizer: Any, size: int, prefix: list[int], suffix: list[int], unknown_id: int | None
) -> dict[str, int]:
    named = {role: getattr(tokenizer, f"{role}_token_id", None) for role in keys.SPECIAL_IDS}
    behaved = {"bos": prefix[0] if prefix else None, "eos": suffix[-1] if suffix else None, "unk": unknown_id}
    if getattr(tokenizer, "is_fast", False) and type(tokenizer.backend_tokenizer.model).__name__ == "WordPiece":
        behaved |= {"cls": behaved.pop("bos"), "sep": behaved.pop("eos")}
    ids = named | {role: token_id for role, token_id in behaved.items() if token_id is not None}
    return {role: token_id for role, token_id in ids.items() if token_id is not None and token_id < size}


def _cleans_spaces(tokenizer: Any, backend: Any, model: dict[str, Any]) -> bool:
    """Whether decoding cleans up spaces. For BPE it is observed, since transformers 5 ignores the setting."""
    if backend is None or not tokenizer.clean_up_tokenization_spaces or model["type"] != "BPE":
        return bool(tokenizer.clean_up_tokenization_spaces)
    ids = backend.encode("a . b , c 's", add_special_tokens=False).ids
    cleaned = import_transformers().PreTrainedTokenizerFast._decode(tokenizer, ids)
    return bool(cleaned != backend.decode(ids, skip_special_tokens=False))


def _render_chats(tokenizer: Any, templates: dict[str, str], conversations: Sequence[_Turns]) -> list[str]:
    names = [None] if list(templates) == ["default"] else list(templates)
    chats = (
        Chat([says(*turn) for turn in turns], add_generation_prompt=turns[-1][0] == "user", template=name)
        for name in names
        for turns in conversations
    )
    return [prompt for chat in chats if isinstance(prompt := rendered(tokenizer, chat), str)]
