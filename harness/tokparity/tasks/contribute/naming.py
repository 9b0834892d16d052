"""Which `pre` names fit a tokenizer, and which one llama.cpp's converter would give it."""

import re
from dataclasses import dataclass, replace

from tokparity.audit.loaded_model import LoadedModel
from tokparity.core.errors import TokparityError
from tokparity.tasks.contribute.checkout import Converter, hash_of
from tokparity.tokenizer.builtin.pre_names import PRE_NAMES
from tokparity.tokenizer.convert import Conversion, convert
from tokparity.tokenizer.convert.pre import misfits


@dataclass(frozen=True)
class Hashed:
    """This is a tokenizer's hash, with the name that the converter has for it, if any."""

    digest: str
    name: str | None
    fits: bool | None = None
    """This is None where there is no name, or where it cannot be judged."""
    misfits: tuple[str, ...] = ()


def fitting_names(loaded: LoadedModel) -> list[str]:
    """List the `pre` names that fit. Only a byte-level BPE has any."""
    return list(loaded.reference.remembered(("pre names",), lambda: loaded.names.fitting() if loaded.names else []))


def hashed(loaded: LoadedModel, converter: Converter, view: str) -> Hashed:
    """Hash the ids that one view of the model gives the probe text, with its special tokens added."""
    digest = hash_of(loaded.reference.under(view).encode([converter.probe])[0])
    name, names = converter.names.get(digest), loaded.names
    if not (name and names and name in PRE_NAMES):
        return Hashed(digest, name)
    if names.gives_the_ids(name):
        return Hashed(digest, name, True)
    return Hashed(digest, name, False, tuple(misfits(names, name)))


def vocabulary(loaded: LoadedModel, known: Hashed, forced: str | None) -> tuple[str, Conversion]:
    """Convert under the user's name, or else the converter's if it fits. Return the file's name too."""
    conversion, name = loaded.conversion(), loaded.entry.name
    if forced:
        conversion, name = convert(loaded.reference, forced), forced
    elif known.name and known.fits:
        # Its warnings are about a name that a user forces, and this one is known to give the right ids.
        conversion, name = replace(convert(loaded.reference, known.name), warnings=[]), known.name
    if not re.fullmatch(r"[\w.-]+", name):
        raise TokparityError(f"--pre {name!r} is to be part of a file name. Use letters, digits, dots and dashes.")
    return f"ggml-vocab-{name}.gguf", conversion
