"""The constants of the protocol that docs/runtimes.md describes, and what our own adapters share."""

import atexit
import base64
import gc
import os
import tempfile
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from tokparity.core.errors import RefusedError, TokparityError, UnsupportedError
from tokparity.core.id_lists import IdLists

PROTOCOL = 1
RUN = "tokparity.run"
"""In this operation, our own adapters run the real model on some ids."""
COUNT = "tokparity.count"
"""In this operation, our own adapters give only the number of a chat's tokens."""
METHODS = {
    "encode": "encode",
    "decode": "decode",
    "piece": "pieces",
    "unknown": "unknown_characters",
    "chat": "encode_chats",
    "stop": "ends_generation",
    "stream": "stream_text",
    "infill": "encode_infills",
    "pair": "encode_pairs",
    "length": "count_tokens",
    RUN: "run_model",
    COUNT: "count_chats",
}
"""A Python adapter answers each operation with this method."""
SERVED = ("chat", "infill", "pair", "length")
"""For these operations, an adapter may have to start a server."""
FLAT = "tokparity.flat"
"""With this key, our own adapters offer and send lists of ids packed into one string."""
FORKS = "tokparity.forks"
"""With this key, a load names the socket on which forks are asked for, and our own adapters agree to serve them."""
SCRATCH = "TOKPARITY_SCRATCH"
"""The variable that names a worker's folder for temporary files. It is removed when the worker ends, however."""
TIMEOUT, VERSION = "TOKPARITY_WORKER_TIMEOUT", "TOKPARITY_WORKER_VERSION"
"""The variables that tell our own adapters the seconds of `--timeout`, and the version of tokparity."""
BATCH = "TOKPARITY_WORKER_BATCH"
"""The variable that tells our own llama-server to take inputs of this many tokens, as its flags -c, -b and -ub do."""
MAX_REQUESTS, REQUEST_LOG = "TOKPARITY_WORKER_MAX_REQUESTS", "TOKPARITY_WORKER_REQUEST_LOG"
"""The variables that give `--max-requests`, and the file in which all workers count their requests."""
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


@cache
def own_version() -> str:
    """Return the version of tokparity. A worker is told it, since looking it up takes a fifth of its start."""
    return os.environ.get(VERSION) or str(import_module("importlib.metadata").version("tokparity"))


def collect_garbage_rarely() -> None:
    """Keep the garbage collector from walking the vocabulary after each few thousand of a run's short lists."""
    gc.set_threshold(200_000, 50, 1000)
    atexit.register(gc.freeze)  # The interpreter would walk it all again as it ends.


def flattened(lists: IdLists) -> dict[str, str]:
    return {FLAT: base64.b64encode(lists.to_bytes()).decode()}


def unflattened(value: Any) -> Any:
    """Unpack what `flattened` made, and return any other value as it is."""
    return IdLists.from_bytes(base64.b64decode(value[FLAT])) if type(value) is dict and FLAT in value else value


def scratch_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=os.environ.get(SCRATCH)))


def refusal(error: Exception, family: str, families: Sequence[str]) -> TokparityError:
    """Turn a failed load into a refusal, or into "unsupported" if the runtime lacks the file's family."""
    if family in families:
        return RefusedError(" ".join(str(error).split()))
    return UnsupportedError(f"it has no tokenizer of the family {family!r}")
