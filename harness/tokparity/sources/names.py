"""What the name of a GGUF tells: its shard, and its quantisation."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from tokparity.core.errors import TokparityError

SHARD = re.compile(r"-(\d{5})(-of-\d{5}\.gguf(?:\?.*)?)$", re.IGNORECASE)
_QUANTISATION = re.compile(r"(?<![a-z0-9])(?:UD-)?(?:[IT]?Q|B?F|(?:MX|NV)?FP)\d\w*", re.IGNORECASE)
# llama.cpp's -hf passes these over: projectors, importance matrices and draft models.
_NOT_THE_MODEL = re.compile(r"mmproj|imatrix|mtp-|eagle3-|dflash-|dspark-")
_LATEST = "Q4_K_M"
"""The hub gives Ollama this quantisation when none is named."""


def first_shard(name: str) -> str:
    return SHARD.sub(r"-00001\2", name)


def choose(names: Sequence[str], tag: str | None, source: str) -> str:
    """Pick the one GGUF that has a quantisation or file name, or with no tag the only model. Several are an error."""
    firsts = list(dict.fromkeys(map(first_shard, names)))
    models = [name for name in firsts if not _NOT_THE_MODEL.search(PurePosixPath(name).name)]
    if tag is None:
        found = models
    elif tag.lower() == "latest":
        found = _tagged(models, _LATEST) or models
    elif tag.lower().endswith(".gguf"):
        found = [name for name in names if PurePosixPath(name).name.lower() == tag.lower()]
    else:
        found = _tagged(models, tag)
    if len(found) == 1:
        return found[0]
    if found:
        raise TokparityError(f"{source} fits {len(found)} GGUFs: {', '.join(found)}. Name one: hf://org/repo/FILE.")
    tags = dict.fromkeys(map(_tag_of, models or firsts))
    raise TokparityError(f"{source} fits no model's GGUF. Choose among {', '.join(tags)}.")


def _tagged(names: Sequence[str], tag: str) -> list[str]:
    """Return the names that have the tag as a whole word: Q4_K is not Q4_K_M, and F16 is not BF16."""
    word = re.compile(rf"(?<![a-z0-9]){re.escape(tag)}[.-]", re.IGNORECASE)
    return [name for name in names if word.search(name)]


def _tag_of(name: str) -> str:
    file = PurePosixPath(name).name
    found: list[str] = _QUANTISATION.findall(file)
    return found[-1] if found and not _NOT_THE_MODEL.search(file) else file
