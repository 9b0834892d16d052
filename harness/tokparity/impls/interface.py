"""The constants of the protocol that docs/runtimes.md describes, and what our own adapters share."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tokparity.errors import RefusedError, TokparityError, UnsupportedError

PROTOCOL = 1
OPERATIONS = ("encode", "decode", "piece", "chat", "stop", "stream")
SCRATCH = "TOKPARITY_SCRATCH"
"""The variable that names a worker's folder for temporary files. It is removed when the worker ends, however."""


def scratch_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=os.environ.get(SCRATCH)))


def refusal(error: Exception, family: str, families: Sequence[str]) -> TokparityError:
    """For a runtime that did not load a file, and has tokenizers for only `families`."""
    if family in families:
        return RefusedError(" ".join(str(error).split()))
    return UnsupportedError(f"it has no tokenizer of the family {family!r}")
