"""What a model's other files say where they differ from its tokenizer, and what none of them says."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from tokparity.core.textfile import read_text
from tokparity.reference.corrections import components_only
from tokparity.reference.facts import Added
from tokparity.reference.load import sentencepiece_model, settings, stages_in, tokenizer_json
from tokparity.sources.hub import ModelFiles
from tokparity.vocab import keys

_NAMES_A_TOKEN = re.compile(r"(.+)_token(?:_ids?|_index)?")
_NOT_IN_PROMPTS = (*keys.SPECIAL_IDS, "decoder_start", "forced_bos", "forced_eos")


def model_config(files: ModelFiles) -> dict[str, Any]:
    config = settings(files, "config.json")
    return {**config, **(config["text_config"] if isinstance(config.get("text_config"), dict) else {})}


def ids_in(value: Any) -> list[int]:
    return [i for i in (value if isinstance(value, list) else [value]) if type(i) is int]


def named_ids(files: ModelFiles, tokenizer: Any) -> dict[str, dict[int, str]]:
    """Return, for each role, every id that a file gives it, with that file's name."""
    sources = {
        "config.json": model_config(files),
        "generation_config.json": settings(files, "generation_config.json"),
        "tokenizer_config.json": {
            f"{role}_token_id": getattr(tokenizer, f"{role}_token_id", None) for role in keys.SPECIAL_IDS
        },
    }
    found: dict[str, dict[int, str]] = {}
    for name, values in sources.items():
        for key, value in values.items():
            if key.endswith("_token_id"):
                found.setdefault(key.removesuffix("_token_id"), {}).update(dict.fromkeys(ids_in(value), name))
    return found


def open_flags(files: ModelFiles, adds: dict[str, bool]) -> list[str]:
    """List those of `bos` and `eos` of which no file says whether they are added. `adds` is what transformers does."""
    config = settings(files, "tokenizer_config.json")
    if tokenizer_json(files) or not sentencepiece_model(files):
        return []
    has_a_class = "tokenizer_class" in config or "model_type" in settings(files, "config.json")
    unstated = (role for role in adds if not isinstance(config.get(f"add_{role}_token"), bool))
    # A class that adds a token has settled that. One that adds no BOS did add it under transformers 4.
    return [role for role in unstated if not has_a_class or (role == "bos" and not adds[role])]


def disputed_flags(files: ModelFiles, adds: dict[str, bool]) -> dict[str, str]:
    """Say how the files disagree on whether `bos` or `eos` is added, where they do."""
    config, path = settings(files, "tokenizer_config.json"), tokenizer_json(files)
    found = {}
    for role, added in adds.items():
        stated = config.get(key := f"add_{role}_token")
        if isinstance(stated, bool) and (
            stated != added or (path and _post_processor_adds(stages_in(path), role) != stated)
        ):
            found[role] = f"tokenizer_config.json has {key} = {stated}, and the tokenizer itself says otherwise"
    return found


def _post_processor_adds(file: dict[str, Any], role: str) -> bool:
    return bool(components_only(file, ["post_processor"]).encode("a").special_tokens_mask[0 if role == "bos" else -1])


def stated_templates(files: ModelFiles) -> dict[str, str]:
    """Map each chat template in the model's files to its file's name. transformers reads only one of them."""
    found: dict[str, str] = {}
    for name in ("tokenizer_config.json", "chat_template.json"):
        value = settings(files, name).get("chat_template")
        listed = [item.get("template") for item in value if isinstance(item, dict)] if isinstance(value, list) else []
        found |= {text: name for text in (value, *listed) if isinstance(text, str)}
    if (path := files.path / "chat_template.jinja").is_file():
        found[read_text(path)] = path.name
    return found


def prompted(files: ModelFiles, added: Mapping[int, Added], templates: Sequence[str]) -> frozenset[int]:
    """Find the added tokens that a template spells, or that a setting names for a use such as `image_token`."""
    named: set[object] = set()
    left = [settings(files, "config.json"), settings(files, "tokenizer_config.json")]
    for values in left:
        for key, value in values.items():
            if (use := _NAMES_A_TOKEN.fullmatch(key)) and use[1] not in _NOT_IN_PROMPTS:
                value = value.get("content") if isinstance(value, dict) else value
                named.update([value] if isinstance(value, str) else ids_in(value))
            elif isinstance(value, dict):
                left.append(value)
    spelled = "\n".join(templates)
    # Some models add runs of spaces as tokens, which any template holds.
    marks = {i for i, token in added.items() if token.content.strip() and token.content in spelled}
    return frozenset(marks | {i for i, token in added.items() if i in named or token.content in named})
