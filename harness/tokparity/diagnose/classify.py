"""Give each difference its causes. The work is bounded by a constant multiple of the inputs'."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tokparity.diagnose.blame import Case, Judge, Verdict
from tokparity.diagnose.cores import CoreFinder, run_searches
from tokparity.diagnose.crashes import shrink_crash
from tokparity.diagnose.decode_symptoms import Edit, edits
from tokparity.diagnose.encode_symptoms import LONG, EncodeSymptoms, char_class
from tokparity.diagnose.probe import Cause, Probe, ids_of, signature
from tokparity.results import Difference, EncodeOptions
from tokparity.vocab import keys
from tokparity.vocab.data import type_name

_BASE_BUDGET = 20_000
_BUDGET_PER_TEXT = 20
_MAX_HALVINGS = 20

Symptom = tuple[Case, dict[str, Any]]


def _unclassified(difference: Difference) -> Cause:
    return Cause(signature(check=difference.check, blame="unknown", unclassified=True), difference)


class Classifier:
    """Safe to share between threads."""

    def __init__(self, probe: Probe, enabled: bool = True) -> None:
        self._enabled = enabled
        self.probe, self.judge = probe, Judge(probe)
        self._symptoms = EncodeSymptoms(probe.reference)
        self._crashes: list[Difference] = []

    def classify(self, differences: Sequence[Difference]) -> list[list[Cause]]:
        """Every difference gets at least one cause."""
        if not self._enabled:
            return [[_unclassified(difference)] for difference in differences]
        causes: list[list[Cause]] = [[] for _ in differences]
        symptoms: dict[int, list[Symptom | None]] = {}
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
                causes[index].append(_cause((Case(differences[index]), {"check": "encode"}), verdict))
            rest = [index for index in places if index not in files]
            symptoms.update(zip(rest, self._encode([differences[index] for index in rest], options), strict=True))
        symptoms.update(zip(sequences, self._decode([differences[index] for index in sequences]), strict=True))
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

    def _crash(self, crash: Difference) -> Symptom | None:
        """None for one that does not happen again, which no experiment can blame."""

        def holds(core: Difference) -> bool:
            if core.text is None or crash.text is None:
                return core.text == crash.text and set(ids_of(core)) <= set(ids_of(crash))
            return core.text in crash.text

        alike = (
            c
            for c in list(self._crashes)
            if (c.check, c.signal, c.parse_special) == (crash.check, crash.signal, crash.parse_special)
        )
        core = next(filter(holds, alike), None)
        if core is None:
            core = shrink_crash(self.probe, crash)
            if core is crash and not any(d and d.check == crash.check for d in self.probe.again([crash])):
                return None
            self._crashes.append(core)
        size = len(ids_of(core) if core.text is None else core.text)
        trigger = "long" if size >= LONG else str(ids_of(core)) if core.text is None else core.text
        if core.text and size >= LONG:
            trigger += " " + char_class(Counter(core.text).most_common(1)[0][0], finely=False)
        operation = "decode" if core.text is None else "encode"
        return Case(core), {"check": core.check, "signal": core.signal, "operation": operation, "input": trigger}

    def _encode(self, failing: list[Difference], options: EncodeOptions) -> list[list[Symptom | None]]:
        bare = options._replace(add_special=False)
        if options == bare or not failing or not self.probe.side.allows(bare):
            return self._cores(failing, options)
        texts = [difference.text or "" for difference in failing]
        (around,) = self.probe.encode([""], options)
        without = self.probe.encode(texts, bare)
        cores = iter(self._cores([d for d in without if d and d.check == "encode"], bare))
        template = (
            (Case(around), {"check": "encode", "stage": "post-processor"})
            if around and around.check == "encode"
            else None
        )
        wrapper = around.result if around else self.probe.reference.encode([""], options)[0]
        found = []
        for difference, inner in zip(failing, without, strict=True):
            symptoms = next(cores) if inner and inner.check == "encode" else []
            body = (
                inner.result
                if inner
                else _unwrapped(
                    difference.expected, self.probe.reference.facts.prefix, self.probe.reference.facts.suffix
                )
            )
            if _wraps(difference.result, wrapper, body):
                found.append(symptoms + [template] * bool(template))
            else:
                found.append(
                    [*symptoms, (Case(difference), {"check": "encode", "stage": "post-processor", "action": "varies"})]
                )
        return found

    def _cores(self, failing: list[Difference], options: EncodeOptions) -> list[list[Symptom | None]]:
        def ask(texts: Sequence[str]) -> list[Difference | None]:
            return [d if d and d.check == "encode" else None for d in self.probe.encode(texts, options)]

        finder = CoreFinder(self._symptoms.manner)
        budget = _BASE_BUDGET + _BUDGET_PER_TEXT * len(failing) + sum(len(d.text or "") for d in failing)
        found = [cores or [None] for cores in run_searches([finder.cores(d) for d in failing], ask, budget)]
        distinct = list({core.text: core for cores in found for core in cores if core}.values())
        # A flag belongs to the cause only if the core needs it.
        parsed = (
            distinct if options.parse_special else self.probe.again([replace(d, parse_special=True) for d in distinct])
        )
        symptoms: dict[str | None, Symptom] = {}
        for core, other in zip(distinct, parsed, strict=True):
            kept = other if other and (other.expected, other.result) == (core.expected, core.result) else core
            flag = {} if kept.parse_special else {"parse_special": False}
            symptoms[core.text] = (Case(kept), {"check": "encode", **self._symptoms.features(kept), **flag})
        return [[symptoms[core.text] if core else None for core in cores] for cores in found]

    def _decode(self, failing: list[Difference], depth: int = 0) -> list[list[Symptom | None]]:
        facts = self.probe.reference.facts
        found: list[dict[Edit, Difference]] = [dict.fromkeys(sorted(edits(d, facts)), d) for d in failing]
        # Two edits of text look like one that spans all between them, so such ids are tried in halves.
        vague = [
            i
            for i, d in enumerate(failing)
            if len(d.ids or ()) > 1 and depth < _MAX_HALVINGS and any(map(_is_vague, found[i]))
        ]
        halves = [
            ids[start:end]
            for i in vague
            for ids in [ids_of(failing[i])]
            for start, end in ((0, len(ids) // 2), (len(ids) // 2, None))
        ]
        tried = [d if d and d.check == "decode" else None for d in self.probe.decode(halves)] if halves else []
        inner = iter(self._decode(list(filter(None, tried)), depth + 1) if tried else [])
        parts = [next(inner) if difference else [] for difference in tried]
        symptoms: list[list[Symptom | None]] = [
            [(Case(d, edit), {"check": "decode", **edit.features()}) for edit, d in own.items()] for own in found
        ]
        for at, index in enumerate(vague):
            both = parts[2 * at] + parts[2 * at + 1]
            in_halves = [symptom[0].edit for symptom in both if symptom and symptom[0].edit]
            spanning = any(edit.action == "replaces" for edit in found[index])
            if any(_is_vague(edit) or (spanning and edit.of == "text") for edit in in_halves):
                symptoms[index] = [s for s in symptoms[index] if s and s[0].edit and not _is_vague(s[0].edit)] + both
        return symptoms


def _is_vague(edit: Edit) -> bool:
    return edit.of != "space" and not edit.place.startswith(("'", '"'))


def _unwrapped(ids: list[int], prefix: list[int], suffix: list[int]) -> list[int]:
    return ids[len(prefix) : len(ids) - len(suffix)]


def _wraps(whole: Any, wrapper: Any, body: Any) -> bool:
    """Whether `add_special` did to this text just what it does to an empty one."""
    if not all(isinstance(value, list) for value in (whole, wrapper, body)):
        return whole in (body, wrapper)
    return any(wrapper[:cut] + body + wrapper[cut:] == whole for cut in range(len(wrapper) + 1))


def _cause(symptom: Symptom, verdict: Verdict) -> Cause:
    case, features = symptom
    if verdict.blame == "file":
        features = {"check": features["check"], "key": " ".join(verdict.keys)}
    return Cause(signature(**features, blame=verdict.blame, view=verdict.view), case.difference)
