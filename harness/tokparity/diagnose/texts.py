"""The symptoms of texts that encode wrongly: first what `add_special` does, then the cores of the text itself."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tokparity.diagnose.cores import CoreFinder, run_searches
from tokparity.diagnose.encode_features import EncodeFeatures
from tokparity.diagnose.probe import Probe, Symptom, Symptoms, signature
from tokparity.report.results import Difference, EncodeOptions

_BASE_BUDGET = 20_000
_BUDGET_PER_TEXT = 20
_AROUND = signature(check="encode", stage="post-processor")
_AROUND_VARIES = signature(**dict(_AROUND), action="varies")


class TextSymptoms:
    def __init__(self, probe: Probe) -> None:
        self._probe, self._features = probe, EncodeFeatures(probe.reference)

    def __call__(self, failing: list[Difference], options: EncodeOptions) -> list[Symptoms]:
        probe, bare = self._probe, options._replace(add_special=False)
        if options == bare or not failing or not probe.side.allows(bare):
            return self._cores(failing, options)
        (around,) = probe.encode([""], options)
        template: Symptoms = [Symptom(around, _AROUND)] if around and around.check == "encode" else []
        prefix, suffix = probe.reference.facts.prefix, probe.reference.facts.suffix
        wrapper = around.result if around else prefix + suffix
        without = probe.encode([difference.text or "" for difference in failing], bare)
        cores = iter(self._cores([d for d in without if d and d.check == "encode"], bare))
        found = []
        for difference, inner in zip(failing, without, strict=True):
            symptoms = next(cores) if inner and inner.check == "encode" else []
            body = inner.result if inner else difference.expected[len(prefix) : -len(suffix) or None]
            if _wraps(difference.result, wrapper, body):
                found.append(symptoms + template)
            else:
                found.append([*symptoms, Symptom(difference, _AROUND_VARIES)])
        return found

    def _cores(self, failing: list[Difference], options: EncodeOptions) -> list[Symptoms]:
        def ask(texts: Sequence[str]) -> list[Difference | None]:
            return [d if d and d.check == "encode" else None for d in self._probe.encode(texts, options)]

        finder = CoreFinder(self._features.manner)
        budget = _BASE_BUDGET + _BUDGET_PER_TEXT * len(failing) + sum(len(d.text or "") for d in failing)
        found = [cores or [None] for cores in run_searches([finder.cores(d) for d in failing], ask, budget)]
        distinct = list({core.text: core for cores in found for core in cores if core}.values())
        # A flag belongs to the cause only if the core needs it.
        parsed: Sequence[Difference | None] = distinct
        if not options.parse_special:
            parsed = self._probe.again([replace(core, parse_special=True) for core in distinct])
        symptoms = {}
        for core, other in zip(distinct, parsed, strict=True):
            kept = other if other and (other.expected, other.result) == (core.expected, core.result) else core
            flag = {} if kept.parse_special else {"parse_special": False}
            symptoms[core.text] = Symptom(kept, signature(check="encode", **self._features.features(kept), **flag))
        return [[symptoms[core.text] if core else None for core in cores] for cores in found]


def _wraps(whole: Any, wrapper: Any, body: Any) -> bool:
    """Whether `add_special` did to this text just what it does to an empty one."""
    if not all(isinstance(value, list) for value in (whole, wrapper, body)):
        return whole in (body, wrapper)
    return any(wrapper[:cut] + body + wrapper[cut:] == whole for cut in range(len(wrapper) + 1))
