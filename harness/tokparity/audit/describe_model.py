"""Describe a model's folder for the rules."""

import json
from pathlib import Path
from typing import Any

from tokparity.audit.description import Description, labels_of
from tokparity.audit.loaded_model import LoadedModel
from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_text
from tokparity.reference import Facts
from tokparity.reference.load import settings
from tokparity.reference.open_values import ids_in, model_config
from tokparity.sources.hub import ModelFiles
from tokparity.tokenizer.convert.tokens import unconverted
from tokparity.vocab import keys

_EMBEDDINGS = ("embed_tokens.weight", "wte.weight", "word_embeddings.weight", "tok_embeddings.weight", "shared.weight")
_MAX_HEADER_BYTES = 100_000_000
"""safetensors itself refuses a longer header."""


def describe_model(model: LoadedModel) -> Description:
    """Describe the model as transformers loads it, whatever a GGUF of it has chosen."""
    model = model.plain
    files = model.reference.files
    facts = model.reference.under("auto").facts
    card = _card(files)
    listed_tags = card.get("tags")
    tags = [card.get("pipeline_tag"), *(listed_tags if isinstance(listed_tags, list) else [])]
    special_ids = {keys.SPECIAL_IDS[role]: token_id for role, token_id in facts.special_ids.items()}
    # No rule may read a split or merges into a model that we cannot convert.
    vocab = model.vocab_if_convertible() or unconverted(facts).with_values({keys.MODEL: "unknown", **special_ids})
    used = facts.chat_templates.values()
    return Description(
        vocab=vocab,
        labels=labels_of([model.entry.name], tags),
        rows=_rows(files) or facts.config_size or None,
        stops=_stops(files),
        embeds=facts.usage.embeds,
        ranks=bool(facts.usage.frame),
        head=frozenset(facts.usage.head),
        unused_templates={text: name for text, name in facts.stated_templates.items() if text not in used},
        disputed_flags=_disputed_flags(facts),
        template_is_optional=facts.leaves_template_open,
        may_be_base_model=bool(files.repo or (card and not card.get("base_model"))),
    )


def _card(files: ModelFiles) -> dict[str, Any]:
    """Read the YAML at the head of the folder's README.md. A card that has none, or a broken one, says nothing."""
    import yaml

    try:
        before, head, _ = read_text(files.path / "README.md").split("---", 2)
        card = yaml.safe_load(head)
    except (TokparityError, ValueError, RecursionError, yaml.YAMLError):
        return {}
    return card if isinstance(card, dict) and not before.strip() else {}


def _stops(files: ModelFiles) -> frozenset[int] | None:
    """Give the ids at which transformers' `generate` ends. It does not ask the tokenizer."""
    for config in (settings(files, "generation_config.json"), model_config(files)):
        if ids := ids_in(config.get("eos_token_id")):
            return frozenset(ids)
    return None


def _rows(files: ModelFiles) -> int | None:
    """Read the rows of the table of embeddings from the safetensors headers. A model may have smaller tables too."""
    shapes = [shape for path in sorted(files.path.glob("*.safetensors")) for shape in _embedding_shapes(path)]
    return max((shape[0] for shape in shapes if shape), default=None)


def _embedding_shapes(path: Path) -> list[list[int]]:
    """Return the shapes of the embedding tensors in a safetensors file, or none if its header is unreadable."""
    try:
        with path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            if size > _MAX_HEADER_BYTES:  # A Git LFS pointer, as in a clone without weights.
                return []
            tensors = json.loads(file.read(size))
        return [list(map(int, tensors[name]["shape"])) for name in tensors if name.endswith(_EMBEDDINGS)]
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def _disputed_flags(facts: Facts) -> dict[str, str]:
    """Map `bos` and `eos` to a sentence on how the model's files disagree about adding it, where they do."""
    disputed = dict(facts.disputed_flags)
    if "bos" in facts.special_ids and facts.chats and not facts.prefix:
        bos = facts.pieces[facts.special_ids["bos"]] or ""
        if all(chat.startswith(bos) and chat.count(bos) == 1 for chat in facts.chats):
            disputed.setdefault("bos", "the chat template starts with it, and the tokenizer does not add it")
    return disputed
