"""A ranked tokenizer as its own library runs it, and the same restated as Hugging Face's BPE, to be converted."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from tokparity.core.answers import Ids
from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_text
from tokparity.reference.load import import_transformers, read_json
from tokparity.reference.reading import post_processor
from tokparity.vocab.pieces import BYTE_CHARS

_TOKEN_FLAGS = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}


@dataclass(frozen=True)
class Ranks:
    library: str
    """The library's name and version."""
    ids: Mapping[bytes, int]
    """The lower the id, the earlier a token is merged."""
    pattern: str
    added: Mapping[int, tuple[str, bool]]
    """Each added token's spelling, and whether it is special."""
    encode: Callable[[str], Ids]
    """Encodes a text that holds no added token."""
    decode: Callable[[Ids], str]
    settings: Mapping[str, Any]
    """The settings, under the keys of `tokenizer_config.json`."""
    composes: bool = False
    """Whether the model's code applies NFC first."""
    around: tuple[Ids, Ids] | None = None
    """The ids that the model's code puts before and after a text."""
    own_class: Any = None
    """The model's own tokenizer, as transformers has loaded it."""


def template_in(folder: Path) -> Any:
    path = folder / "chat_template.jinja"
    return read_text(path) if path.is_file() else read_json(folder / "tokenizer_config.json").get("chat_template")


def extra(module: str, name: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise TokparityError(
            f"{purpose} needs the extra `{name}` ({error}). Install it with `pip install 'tokparity[{name}]'`."
        ) from error


def _last_pair(token: bytes, ids: Mapping[bytes, int]) -> list[bytes]:
    """Return the two parts whose merge makes `token`, found by merging its bytes alone, or [] if none does."""
    parts = [token[at : at + 1] for at in range(len(token))]
    while len(parts) > 2:
        joined = [(ids[pair], at) for at in range(len(parts) - 1) if (pair := parts[at] + parts[at + 1]) in ids]
        if not joined:
            return []
        at = min(joined)[1]
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return parts if len(parts) == 2 and parts[0] in ids and parts[1] in ids else []


def _for_oniguruma(pattern: str) -> str:
    """Respell a tiktoken pattern for Oniguruma, where `{1,3}+` would repeat and `$` would end each line."""
    changed = {"}+": "}", "$": r"\z"}
    parts = re.split(r"(\\[pPx]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]|\}\+|\$)", pattern)
    return "".join(changed.get(part, part) for part in parts)


def as_transformers(ranks: Ranks) -> Any:
    from tokenizers import Tokenizer

    def spelled(token: bytes) -> str:
        return token.decode("latin-1").translate(BYTE_CHARS)

    ordered = sorted(ranks.ids, key=ranks.ids.__getitem__)
    pairs = filter(None, (_last_pair(token, ranks.ids) for token in ordered))
    vocab = {spelled(token): ranks.ids[token] for token in ordered}
    known = {text: i for i, (text, _) in ranks.added.items()}
    if clash := next((text for text in known if text in vocab), None):
        raise TokparityError(f"the added token {clash!r} is an ordinary token too, which no GGUF can hold. Rename it.")
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
    split = {"type": "Split", "pattern": {"Regex": _for_oniguruma(ranks.pattern)}, "behavior": "Isolated"}
    state = {
        "added_tokens": [
            {"id": i, "content": text, "special": special, **_TOKEN_FLAGS} for i, (text, special) in ranks.added.items()
        ],
        "normalizer": {"type": "NFC"} if ranks.composes else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split | {"invert": False}, byte_level]},
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "ignore_merges": True,
            # An added token keeps its id only if the model has it.
            "vocab": vocab | known,
            "merges": [list(map(spelled, pair)) for pair in pairs],
        },
    }
    try:
        backend = Tokenizer.from_str(json.dumps(state))
    except Exception as error:  # `tokenizers` raises the plain class.
        raise TokparityError(f"the pattern {ranks.pattern!r} cannot be used ({error}). Correct it.") from error
    named = {key: value for key, value in ranks.settings.items() if key.endswith("_token") and value in known}
    before, after = ranks.around or (
        [known[named[f"{role}_token"]]] if ranks.settings.get(f"add_{role}_token") and f"{role}_token" in named else []
        for role in ("bos", "eos")
    )
    named |= {"chat_template": ranks.settings.get("chat_template"), "clean_up_tokenization_spaces": False}
    tokenizer = import_transformers().PreTrainedTokenizerFast(tokenizer_object=backend, **named)
    tokenizer.backend_tokenizer.post_processor = post_processor(before, after)
    return tokenizer
