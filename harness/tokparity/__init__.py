"""Does this GGUF, in this runtime, tokenize exactly as Hugging Face does?

The names in `__all__` are the whole public API. Every module inside the package is private.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tokparity.api import check, convert_model, load_tokenizer
    from tokparity.core.errors import TokparityError
    from tokparity.report.results import Report
    from tokparity.tokenizer.builtin import Tokenizer

__all__ = ["Report", "Tokenizer", "TokparityError", "check", "convert_model", "load_tokenizer"]

_HOMES = {"Report": "report.results", "Tokenizer": "tokenizer.builtin", "TokparityError": "core.errors"}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that `--help`, the workers and the idle pytest plugin start at once."""
    if name not in __all__:
        raise AttributeError(f"module 'tokparity' has no attribute {name!r}")
    return getattr(importlib.import_module(f"tokparity.{_HOMES.get(name, 'api')}"), name)
