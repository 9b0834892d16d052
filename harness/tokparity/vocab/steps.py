"""Normalizers, splits and decoders as plain data: a chain of steps, each a name and its arguments."""

import json
from typing import Any

from tokparity.core.errors import RefusedError

Step = tuple[Any, ...]
Steps = tuple[Step, ...]


def isolate(pattern: str) -> Step:
    """Make each match, and each stretch between matches, a word."""
    return ("split", pattern, "isolated", False)


GPT2_PATTERN = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"
BYTES: Step = ("bytes",)
PREFIX_SPACE: Step = ("metaspace", " ", "always", False)
ON_WHITESPACE: Step = ("split", r"\s", "removed", False)
EACH_DIGIT = isolate(r"\p{Numeric}")
BERT_SPLIT: Steps = (ON_WHITESPACE, isolate(r"\p{BertPunctuation}"))


def dump_steps(steps: Steps) -> str:
    return json.dumps(steps, ensure_ascii=False)


def load_steps(text: str, key: str) -> Steps:
    try:
        chain = json.loads(text)
    except (ValueError, RecursionError):
        chain = None
    if not isinstance(chain, list) or not all(isinstance(step, list) and step for step in chain):
        raise RefusedError(f"{key} is not a JSON list of steps")
    return tuple(map(tuple, chain))
