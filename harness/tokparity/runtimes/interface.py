"""The constants of the protocol that docs/runtimes.md describes, and what our own adapters share."""

import base64
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tokparity.core.errors import RefusedError, TokparityError, UnsupportedError
from tokparity.core.id_lists import IdLists

PROTOCOL = 1
OPERATIONS = ("encode", "decode", "piece", "chat", "stop", "stream")
FLAT = "tokparity.flat"
"""Private to our own adapters: the key of a greeting that offers lists of ids as one string, and of such a string."""
SCRATCH = "TOKPARITY_SCRATCH"
"""The variable that names a worker's folder for temporary files. It is removed when the worker ends, however."""
TIMEOUT = "TOKPARITY_WORKER_TIMEOUT"
"""The variable that tells our own adapters the seconds of `--timeout`."""
DEFAULT_TIMEOUT = 30.0
_LEAST_START_SECONDS = 10


def load_seconds(timeout: float) -> float:
    """Return how long an adapter may take to load a file, under this `--timeout`."""
    return max(4 * timeout, _LEAST_START_SECONDS)


def chat_seconds(timeout: float) -> float:
    """Return how long a request for chats may take, under this `--timeout`. It may have to start a server."""
    return timeout + max(4 * timeout / 3, _LEAST_START_SECONDS)


def given_timeout() -> float:
    """Return the `--timeout` of the run that started this worker."""
    return float(os.environ.get(TIMEOUT, DEFAULT_TIMEOUT))


def flattened(lists: IdLists) -> dict[str, str]:
    return {FLAT: base64.b64encode(lists.to_bytes()).decode()}


def unflattened(value: Any) -> Any:
    """Anything that `flattened` did not make stays as it is."""
    return IdLists.from_bytes(base64.b64decode(value[FLAT])) if type(value) is dict and FLAT in value else value


def scratch_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=os.environ.get(SCRATCH)))


def refusal(error: Exception, family: str, families: Sequence[str]) -> TokparityError:
    """For a runtime that did not load a file, and has tokenizers for only `families`."""
    if family in families:
        return RefusedError(" ".join(str(error).split()))
    return UnsupportedError(f"it has no tokenizer of the family {family!r}")
