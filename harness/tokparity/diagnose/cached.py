"""Keep a search's result in the cache, for a later run in which the runtime gives all the same answers.

Twins depend only on our code and the tokenizer. So if the runtime repeats every answer that the run recorded, and every
answer to the search's own questions, the search would end as it did and each proof still holds.
"""

import dataclasses
import hashlib
import io
import pickle
from collections.abc import Sequence
from typing import Any

from tokparity.checks.visit import Stored
from tokparity.diagnose.explainer import Explainer, Explanation
from tokparity.diagnose.tally import Tally

_PLAIN_MODULES = ("tokparity.core.", "tokparity.diagnose.")


class _PlainData(pickle.Unpickler):
    """An unpickler that builds only our own data classes, so that a cache file cannot run code."""

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name) if module.startswith(_PLAIN_MODULES) and "." not in name else None
        is_ours = isinstance(found, type) and found.__module__ == module
        if not (is_ours and (dataclasses.is_dataclass(found) or hasattr(found, "_fields") or found is Tally)):
            raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
        return found


def explained(explainer: Explainer, stored: Sequence[Stored]) -> Explanation:
    """Return the explanation of the run's differences, from the cache if the runtime still answers the same.

    `stored` are the differences in keys or tokens. The cache calls `still_holds` on an entry, and `explain` if there is
    none or it does not hold. Both append to `found`, so its last item is the valid one.
    """
    found: list[Explanation] = []

    def explain() -> bytes:
        """Run the search and return its pickled result, or b"" if that must not be reused."""
        with explainer.runtimes.listening() as transcript:
            found.append(explainer.explain(stored))
        is_steady = transcript.is_whole and not found[-1].unsteady
        return pickle.dumps((transcript.heard, explainer.read_keys, found[-1])) if is_steady else b""

    def still_holds(kept: bytes) -> bool:
        """Load a cached result into `found`, and tell whether the runtime repeats the answers behind it."""
        if not kept:
            return False
        explainer.progress("asking again what the causes were found by", 1.0)
        heard, read_keys, explanation = _PlainData(io.BytesIO(kept)).load()
        found.append(explanation)
        if not explainer.runtimes.repeats(heard):
            return False
        return all(explainer.is_read(keys, touched) == was_read for keys, touched, was_read in read_keys)

    given = explainer.runtimes.spec, explainer.runtimes.under_test.greeting.identity, explainer.key_twins.identity
    inputs_digest = hashlib.sha256(ascii((given, explainer.prior, explainer.max_errors, stored)).encode()).hexdigest()
    explainer.reference.remembered(
        ("explanation", inputs_digest, explainer.record.digest.hexdigest()), explain, still_holds
    )
    return found[-1]
