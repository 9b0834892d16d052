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
    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name) if module.startswith(_PLAIN_MODULES) and "." not in name else None
        is_ours = isinstance(found, type) and found.__module__ == module
        if not (is_ours and (dataclasses.is_dataclass(found) or hasattr(found, "_fields") or found is Tally)):
            raise pickle.UnpicklingError(f"{module}.{name} is not plain data")
        return found


def explained(explainer: Explainer, stored: Sequence[Stored]) -> Explanation:
    """Explain the recorded differences, or take what was found for the very same answers before."""
    found: list[Explanation] = []

    def explain() -> bytes:
        with explainer.runtimes.listening() as transcript:
            found.append(explainer.explain(stored))
        is_steady = transcript.is_whole and not found[-1].unsteady
        return pickle.dumps((transcript.heard, explainer.read_keys, found[-1])) if is_steady else b""

    def still_holds(kept: bytes) -> bool:
        if not kept:
            return False
        explainer.progress("asking again what the causes were found by", 1.0)
        heard, read_keys, explanation = _PlainData(io.BytesIO(kept)).load()
        found.append(explanation)
        return explainer.runtimes.repeats(heard) and all(explainer.is_read(*one[:-1]) == one[-1] for one in read_keys)

    given = explainer.runtimes.spec, explainer.runtimes.under_test.greeting.identity, explainer.key_twins.identity
    told = hashlib.sha256(ascii((given, explainer.prior, explainer.max_errors, stored)).encode()).hexdigest()
    explainer.reference.remembered(("explanation", told, explainer.record.digest.hexdigest()), explain, still_holds)
    return found[-1]
