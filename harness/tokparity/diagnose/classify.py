"""Give each difference its causes. The work is bounded by a constant multiple of the inputs'."""

import itertools
from collections.abc import Sequence
from functools import lru_cache

from tokparity.diagnose.blame import Judge, Verdict
from tokparity.diagnose.crashes import CrashSymptoms
from tokparity.diagnose.probe import Cause, Probe, Signature, Symptom, signature
from tokparity.diagnose.sequences import sequence_symptoms
from tokparity.diagnose.texts import TextSymptoms
from tokparity.reference.views import REPAIRED_SPLIT
from tokparity.report.results import Difference, EncodeOptions
from tokparity.vocab import keys
from tokparity.vocab.data import type_name

_ENCODE = signature(check="encode")


def _unclassified(difference: Difference) -> Cause:
    return Cause(signature(check=difference.check, blame="unknown", unclassified=True), difference)


class Classifier:
    """Safe to share between threads."""

    def __init__(self, probe: Probe, enabled: bool = True) -> None:
        self._enabled = enabled
        self.probe, self.judge = probe, Judge(probe)
        self._encode, self._crash = TextSymptoms(probe), CrashSymptoms(probe)

    def classify(self, differences: Sequence[Difference]) -> list[list[Cause]]:
        """Every difference gets at least one cause."""
        if not self._enabled:
            return [[_unclassified(difference)] for difference in differences]
        groups: dict[str | EncodeOptions, list[Difference]] = {}
        for difference in differences:
            groups.setdefault(difference.options if difference.check == "encode" else difference.check, []).append(
                difference
            )
        found = {kind: self._alike(group) for kind, group in groups.items()}
        if len(found) == 1:
            return found.popitem()[1]
        places = {id(d): causes for kind in groups for d, causes in zip(groups[kind], found[kind], strict=True)}
        return [places[id(difference)] for difference in differences]

    def _alike(self, differences: list[Difference]) -> list[list[Cause]]:
        """They are of one kind, and have the same flags."""
        kind = differences[0].check
        if kind in ("load", "metadata", "piece"):
            return [[self._stored(difference)] for difference in differences]
        if kind in ("decode", "detokenize"):
            return self._blamed(differences, sequence_symptoms(self.probe, differences))
        if kind != "encode":
            return self._blamed(differences, [[self._crash(difference)] for difference in differences])
        # What the file's keys put right is its fault as a whole, and needs no cores.
        doubted = self.probe.reference.facts.doubts_its_split
        whole = [Symptom(difference, _ENCODE) for difference in differences if self.judge.has_suspects or doubted]
        judged = self.judge.file_or_view(whole).items()
        files = {at: verdict for at, verdict in judged if verdict.blame == "file" or verdict.view == REPAIRED_SPLIT}
        rest = [difference for at, difference in enumerate(differences) if at not in files]
        others = iter(self._blamed(rest, self._encode(rest, differences[0].options)))
        return [
            [Cause(_signature(_ENCODE, files[at]), difference)] if at in files else next(others)
            for at, difference in enumerate(differences)
        ]

    def _blamed(self, differences: list[Difference], symptoms: Sequence[Sequence[Symptom | None]]) -> list[list[Cause]]:
        """Many texts share one core, which is judged once."""
        flat = list(filter(None, itertools.chain.from_iterable(symptoms)))
        distinct = dict(zip(map(id, flat), flat, strict=True))
        verdicts = self.judge.verdicts(list(distinct.values()))
        judged = {
            key: [Cause(_signature(features, verdict), example) for verdict in its]
            for (key, (example, features, _)), its in zip(distinct.items(), verdicts, strict=True)
        }

        def causes(difference: Difference, found: Sequence[Symptom | None]) -> list[Cause]:
            return [c for s in found or [None] for c in (judged[id(s)] if s else [_unclassified(difference)])]

        return [
            judged[id(found[0])] if len(found) == 1 and found[0] else causes(difference, found)
            for difference, found in zip(differences, symptoms, strict=True)
        ]

    def _stored(self, difference: Difference) -> Cause:
        """A wrong key is the file's fault. So is a wrong piece, unless the file has it right."""
        if difference.check == "load":
            verdict = self.judge.refusal()
            return Cause(signature(check="load", blame=verdict.blame, key=" ".join(verdict.keys) or None), difference)
        if difference.check == "metadata":
            return Cause(signature(check="metadata", blame="file", key=difference.key), difference)
        if self.probe.stored_piece_is_wrong(difference):
            return Cause(signature(check="piece", blame="file", key=keys.TOKENS), difference)
        token = type_name(self.probe.reference.facts.types[difference.token_id or 0])
        return Cause(signature(check="piece", blame="implementation", token=token), difference)


@lru_cache(maxsize=4096)
def _signature(items: Signature, verdict: Verdict) -> Signature:
    features = dict(items)
    if verdict.blame == "file":
        features = {"check": features["check"], "key": " ".join(verdict.keys)}
    if verdict.view == REPAIRED_SPLIT:
        features = {"check": features["check"]}
    return signature(**features, blame=verdict.blame, view=verdict.view)
