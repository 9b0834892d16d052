"""Give each difference its causes. The work is bounded by a constant multiple of the inputs'."""

from collections.abc import Sequence
from functools import lru_cache

from tokparity.diagnose.blame import Judge, Verdict
from tokparity.diagnose.crashes import CrashSymptoms
from tokparity.diagnose.probe import Case, Cause, Probe, Signature, Symptom, signature
from tokparity.diagnose.sequences import sequence_symptoms
from tokparity.diagnose.texts import TextSymptoms
from tokparity.results import Difference, EncodeOptions
from tokparity.vocab import keys
from tokparity.vocab.data import type_name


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
        causes: list[list[Cause]] = [[] for _ in differences]
        symptoms: dict[int, Sequence[Symptom | None]] = {}
        texts: dict[EncodeOptions, list[int]] = {}
        sequences = []
        for index, difference in enumerate(differences):
            if difference.check in ("load", "metadata", "piece"):
                causes[index].append(self._stored(difference))
            elif difference.check == "encode":
                texts.setdefault(difference.options, []).append(index)
            elif difference.check in ("decode", "detokenize"):
                sequences.append(index)
            else:
                symptoms[index] = [self._crash(difference)]
        for options, places in texts.items():
            # What the file's keys put right is its fault as a whole, and needs no cores.
            whole = self.judge.file_or_view([Case(differences[i]) for i in places if self.judge.has_suspects])
            files = {places[at]: verdict for at, verdict in whole.items() if verdict.blame == "file"}
            for index, verdict in files.items():
                causes[index].append(_cause(Symptom(Case(differences[index]), {"check": "encode"}), verdict))
            rest = [index for index in places if index not in files]
            symptoms.update(zip(rest, self._encode([differences[index] for index in rest], options), strict=True))
        decoded = sequence_symptoms(self.probe, [differences[index] for index in sequences])
        symptoms.update(zip(sequences, decoded, strict=True))
        distinct = {id(symptom): symptom for found in symptoms.values() for symptom in found if symptom}
        verdicts = self.judge.verdicts([case for case, _ in distinct.values()])
        judged = {key: [_cause(distinct[key], v) for v in found] for key, found in zip(distinct, verdicts, strict=True)}
        for index, found in symptoms.items():
            for symptom in found or [None]:
                causes[index] += judged[id(symptom)] if symptom else [_unclassified(differences[index])]
        return causes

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


def _cause(symptom: Symptom, verdict: Verdict) -> Cause:
    return Cause(_signature(tuple(symptom.features.items()), verdict), symptom.case.difference)


@lru_cache(maxsize=4096)
def _signature(items: Signature, verdict: Verdict) -> Signature:
    features = dict(items)
    if verdict.blame == "file":
        features = {"check": features["check"], "key": " ".join(verdict.keys)}
    return signature(**features, blame=verdict.blame, view=verdict.view)
