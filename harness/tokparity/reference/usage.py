"""What a model is for, by its files: to embed texts, to score pairs, or neither; and what it is then given."""

import json
from collections.abc import Callable
from typing import Any

from tokparity.core.errors import TokparityError, UnsupportedError
from tokparity.core.pairs import DOCUMENT, QUERY, Encoded, Frame, framed
from tokparity.core.textfile import read_text
from tokparity.reference.facts import Usage
from tokparity.reference.load import settings
from tokparity.sources.hub import ModelFiles

_POOLED = ("albert", "bert", "camembert", "deberta", "deberta-v2", "distilbert", "electra", "modernbert", "mpnet")
"""In transformers, these types of model, and those that end in `roberta`, have a dense layer below the classifier."""


def usage_of(files: ModelFiles, config: dict[str, Any], tokenizer: Any, backend: Any) -> Usage:
    """Read `config`, which is the model's config.json, and the files of sentence-transformers."""
    modules, sentence = _modules(files), settings(files, "sentence_bert_config.json")
    ranks = _scores_pairs(config)
    if not (ranks or modules or sentence):
        return Usage()
    limit = _least(sentence.get("max_seq_length")) or _least(
        tokenizer.model_max_length, config.get("max_position_embeddings")
    )
    prompts = settings(files, "config_sentence_transformers.json")
    prompt = prompts.get("prompts", {}).get(prompts.get("default_prompt_name")) or ""
    usage = Usage(limit=limit, prompt=str(prompt))
    if not ranks:
        dense = (f"dense_{number}.weight" for number in range(2, 2 + modules.count("Dense")))
        return usage._replace(embeds=True, head=tuple(dense))
    kind = str(config.get("model_type"))
    head = ("cls.weight",) * (kind in _POOLED or kind.endswith("roberta")) + ("cls.output.weight",)
    return usage._replace(frame=_frame(tokenizer, backend, config, files.label), head=head)


def _least(*limits: Any) -> int | None:
    """Give the least of these limits. transformers writes 10**30 where there is none."""
    return min((limit for limit in limits if type(limit) is int and 2 < limit < 2**24), default=None)


def _modules(files: ModelFiles) -> list[str]:
    """List the kinds of module that sentence-transformers runs a text through."""
    if not (path := files.path / "modules.json").is_file():
        return []
    try:
        return [module["type"].rpartition(".")[2] for module in json.loads(read_text(path))]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise TokparityError(f"{path} is not a list of modules ({error}). Download it again.") from error


def _scores_pairs(config: dict[str, Any]) -> bool:
    """Tell a reranker, or a model of entailment, from a classifier of single texts, which names its classes."""
    heads, labels = config.get("architectures"), config.get("id2label")
    names = [str(name).lower() for name in labels.values()] if isinstance(labels, dict) else []
    is_unnamed = len(names) < 2 or names == ["label_0", "label_1"]
    classifies = isinstance(heads, list) and any(str(head).endswith("ForSequenceClassification") for head in heads)
    return classifies and (is_unnamed or "entailment" in names)


def _frame(tokenizer: Any, backend: Any, config: dict[str, Any], label: str) -> Frame:
    """Observe where the tokenizer puts special tokens in a pair, and which segment ids the model is given."""
    segments = config.get("type_vocab_size", 1 + ("token_type_ids" in tokenizer.model_input_names))

    def encode(*texts: str, add_special_tokens: bool = True) -> Encoded:
        if backend is None:
            given = tokenizer(*texts, add_special_tokens=add_special_tokens, return_token_type_ids=True)
            ids, types = given["input_ids"], given["token_type_ids"]
        else:
            encoding = backend.encode(*texts, add_special_tokens=add_special_tokens)
            ids, types = encoding.ids, encoding.type_ids
        return Encoded(list(ids), list(types) if segments not in (0, 1) else [0] * len(ids))

    if frame := _observed(encode):
        return frame
    raise UnsupportedError(
        f"the post-processor of {label} does more to a pair than put tokens around its texts, which no GGUF can. "
        "Check a copy with a plain template."
    )


def _observed(encode: Callable[..., Encoded]) -> Frame | None:
    samples = [("a", "b"), ("the 1 b", "a a")]
    halves = [[encode(text, add_special_tokens=False).ids for text in pair] for pair in samples]
    (ids, types), (first, second) = encode(*samples[0]), map(len, halves[0])
    parts = list(zip(ids, types or (), strict=True))
    for one in range(len(parts) - first - second + 1):
        for other in range(one + first, len(parts) - second + 1):
            frame = [*parts[:one], (QUERY, parts[one][1]), *parts[one + first : other]]
            frame += [(DOCUMENT, parts[other][1]), *parts[other + second :]]
            if all(framed(frame, *its) == encode(*pair) for pair, its in zip(samples, halves, strict=True)):
                return frame
    return None
