"""One finding for each cause, and one for each fault of the file with all its effects."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tokparity.checks.registry import ASKING, case_of
from tokparity.core.differences import BLAMES, KINDS, Difference
from tokparity.diagnose import sentences
from tokparity.diagnose.cause import LONG, MAX_PINS, Cause, features_of
from tokparity.diagnose.inquiry import Explanation
from tokparity.diagnose.tally import smallest
from tokparity.diagnose.twin import Deviation
from tokparity.diagnose.twin.deviation import KeyDeviation
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey
from tokparity.diagnose.verdicts import Judge, Verdict
from tokparity.inputs.generators import SUITE_REVISION
from tokparity.reference.views import REPAIRED_SPLIT
from tokparity.report.results import Effect, Finding
from tokparity.runtimes.spec import takes_files
from tokparity.vocab import Vocab, keys

_MAX_PIECES = 400
_MORE_EXAMPLES = 40
_REPAIRED = f"transformers calls this tokenizer's own split wrong, and gives these ids with {REPAIRED_SPLIT}=True"


class Found(NamedTuple):
    finding: Finding
    causes: frozenset[Cause]


def digest_of(names: Iterable[str], *vocabs: Vocab | None) -> str:
    """So that knowing one wrong value of a key excuses no other."""
    stated = [Vocab({key: vocab.fields[key] for key in names if key in vocab.fields}) for vocab in vocabs if vocab]
    return "".join(vocab.hash[:12] for vocab in stated)


def findings_of(explanation: Explanation, judge: Judge) -> list[Found]:
    """The file's own faults first, then by how common they are."""
    writer, found, faults = _Writer(explanation, judge), [], dict[str, dict[Cause, Verdict]]()
    for cause in explanation.tally.causes:
        verdict = judge.verdict(cause, writer.example(cause), writer.more(cause))
        if verdict.blame == "file":
            faults.setdefault(judge.suspects.fault_of(verdict.keys[0]), {})[cause] = verdict
        else:
            found.append(Found(writer.of_cause(cause, verdict), frozenset({cause})))
    found += [Found(writer.of_fault(key, causes), frozenset(causes)) for key, causes in faults.items()]

    def order(one: Found) -> tuple[Any, ...]:
        finding = one.finding
        kind = "decode" if finding.check == "detokenize" else finding.check
        return BLAMES.index(finding.blame), KINDS.index(kind), -finding.count, repr(finding.signature)

    return sorted(found, key=order)


class _Writer:
    def __init__(self, explanation: Explanation, judge: Judge) -> None:
        self._explanation, self._tally, self._judge, self._suspects = (
            explanation,
            explanation.tally,
            judge,
            judge.suspects,
        )

    def example(self, cause: Cause) -> Difference:
        features = features_of(cause)
        if features.get("varies") and (unsteady := self._explanation.unsteady.get(features["check"])):
            check, (case, answer) = ASKING[features["check"]], unsteady.seen
            ((expected, _),) = check.wrong(self._judge.reference, [case.given], case.options, [answer]).values()
            return check.difference(case, expected, answer)
        rows = list(self._tally.of([cause]))
        example = smallest(self._explanation.examples.get(cause, {}).values() or (row.smallest for _, row in rows))
        if (
            example.check == "decode"
            and len(example.ids or ()) == 1
            and any(key.kind == "detokenize" for key, _ in rows)
        ):
            return replace(example, check="detokenize", token_id=(example.ids or [])[0], ids=None)
        return example

    def more(self, cause: Cause) -> list[Difference]:
        some = [difference for _, row in self._tally.of([cause]) for difference in row.sample]
        return some[:: len(some) // _MORE_EXAMPLES + 1]

    def _counted(self, example: Difference, causes: Sequence[Cause], blame: str) -> Finding:
        tally, pieces = self._tally, self._judge.reference.facts.pieces
        case = case_of(example)
        sides = (example.expected, example.result, list(case.given) if case else example.token_id)
        ids = [i for side in sides if case and isinstance(side, list) for i in side if isinstance(i, int)]
        known = [i for i in dict.fromkeys([*ids, example.token_id]) if i is not None and 0 <= i < len(pieces)]
        return Finding(
            **vars(example),
            blame=blame,
            count=tally.count(causes),
            corpus_count=tally.most(causes, lambda origin: origin.own),
            corpus_extent=tally.count(causes, lambda key: key.origin.own),
            extent=tally.extent(causes, SUITE_REVISION),
            checks=sorted({key.check for key, _ in tally.of(causes)}),
            prompts=self._prompts(example),
            pieces={str(i): pieces[i] or "" for i in known[:_MAX_PIECES]},
        )

    def _prompts(self, example: Difference) -> list[str]:
        reference, sides = self._judge.reference, [example.expected, example.result]
        size = len(reference.facts.pieces)
        if example.messages is None or not all(type(ids) is list and all(0 <= i < size for i in ids) for ids in sides):
            return []
        return reference.decode(sides, cleaned=False).texts

    def _stage(self, example: Difference) -> str:
        """For an answer that is built on that to a text: which of the two steps goes wrong."""
        reference, runtimes, case = self._judge.reference, self._judge.runtimes, case_of(example)
        text = ASKING[case.operation].as_text(case, reference) if case and not example.is_unanswered else None
        client = runtimes.under_test if text else None
        if not (text and client and "encode" in client.greeting.answers and client.allows(text.options)):
            return ""
        (answer,) = runtimes.ask([text])
        if answer == example.result:
            return ". In the example the tokenizing differs: the right prompt gets the same wrong ids"
        return (
            ". In the example the rendering differs: the right prompt gets the right ids"
            if answer == example.expected
            else ""
        )

    def of_cause(self, cause: Cause, verdict: Verdict) -> Finding:
        example = self.example(cause)
        finding = self._counted(example, [cause], verdict.blame)
        if isinstance(cause, Deviation):
            self._describe_deviation(finding, cause)
        else:
            self._describe_observation(finding, cause)
        if verdict.view:
            finding.signature["view"] = verdict.view
        if verdict.view == REPAIRED_SPLIT:
            finding.cause = _REPAIRED
        finding.advice = self._advice(cause, verdict)
        return finding

    def _describe_deviation(self, finding: Finding, deviation: Deviation) -> None:
        assert self._suspects.twins is not None
        case = case_of(finding)
        finding.signature = {"blame": finding.blame, "check": case and case.operation}
        finding.proven = deviation not in self._explanation.overreaching
        if isinstance(deviation, WrongKey):
            finding.cause = sentences.of_file(deviation.keys, finding, self._suspects)
            digest = digest_of(deviation.keys, self._suspects.theirs, self._suspects.good)
            finding.signature |= {"key": " ".join(deviation.keys), "digest": digest}
        else:
            finding.cause = sentences.of_deviation(deviation, finding, self._suspects.twins)
            finding.deviation = deviation.to_plain()
            finding.signature["deviation"] = json.dumps(finding.deviation)
        if "chat" not in deviation.operations and not isinstance(deviation, WrongKey):
            finding.cause += self._stage(finding)
        if not finding.proven:
            finding.cause += " (as accepted; it does not hold for every input)"

    def _describe_observation(self, finding: Finding, cause: Cause) -> None:
        features, explanation = features_of(cause), self._explanation
        finding.signature = {name: value for name, value in features.items() if name != "new"}
        if digest := explanation.digests.get(tuple(features.items())):
            finding.signature["digest"] = digest
        unsteady = explanation.unsteady.get(features["check"]) if features.get("varies") else None
        finding.proven = bool(unsteady and unsteady.after)
        if unsteady:
            finding.cause = sentences.of_unsteady(unsteady)
        elif "stops" in features:
            finding.cause = sentences.of_stops(features["stops"], finding, self._judge.reference.facts)
            if features["stops"] != "fails":  # Every id was asked, so nothing is left to predict.
                finding.proven, finding.deviation = True, {"kind": "stop", "stops": features["stops"]}
        else:
            finding.cause = sentences.of_observation(features, finding, self._suspects.twins is not None)
            finding.cause += self._stage(finding) if features.get("unexplained") else ""
        finding.pins = [pin for _, row in self._tally.of([cause]) for pin in row.pins][:MAX_PINS]
        if features.get("unexplained") and (case := case_of(finding)):
            cores = dict.fromkeys([case.given, *explanation.theories[case.operation].cores])
            alike = [core for core in cores if (len(core) >= LONG) == bool(features.get("long"))]
            finding.cores = [core if isinstance(core, str) else list(core) for core in alike]

    def _advice(self, cause: Cause, verdict: Verdict) -> str:
        ours = self._suspects.ours
        if verdict.view == REPAIRED_SPLIT:
            return "Leave the file as it is: the model's makers can tell which split it was trained with."
        if verdict.view:
            name = self._judge.reference.name
            return f"Hugging Face's view `{verdict.view}` gives this result too, and `{name}` the expected one."
        if verdict.blame == "format" and ours:
            needed = cause.keys if isinstance(cause, KeyDeviation) else features_of(cause).get("needs", "").split()
            needed = needed or ours.extension_keys
            return f"GGUF has no key for {' or '.join(keys.BEHAVIOURS[key] for key in needed)}."
        if verdict.blame == "implementation" and verdict.keys and self._suspects.good:
            values = " and ".join(sentences.with_our(key, self._suspects.good) for key in verdict.keys)
            flags = " ".join(f"--key {key}" for key in verdict.keys)
            return (
                f"A workaround: this runtime gets that input right {values}. `tokparity fix` writes that with {flags}."
            )
        return ""

    def of_fault(self, key: str, verdicts: dict[Cause, Verdict]) -> Finding:
        suspects, causes = self._suspects, list(verdicts)
        guilty = [key, *(other for verdict in verdicts.values() for other in verdict.keys)]
        guilty = list(
            dict.fromkeys([*guilty, *(other for other in suspects.blamable if suspects.fault_of(other) == key)])
        )
        effects = self._effects(key, causes)
        finding = self._counted(effects[0].as_difference(), causes, "file")
        finding.key = finding.key or key
        finding.keys, finding.effects, finding.proven = guilty, effects, True
        together = dict.fromkeys([key, *(other for other in suspects.differing if suspects.fault_of(other) == key)])
        digest = digest_of(together, suspects.theirs, suspects.good)
        finding.signature = {"blame": "file", "check": finding.check, "key": " ".join(guilty), "digest": digest}
        finding.cause = sentences.of_file(guilty, finding, suspects)
        if finding.check == "stop":
            way = "never" if finding.expected else "wrongly"
            finding.cause += f", so {sentences.of_stops(way, effects[0], self._judge.reference.facts)}"
        finding.prompts = next(filter(None, map(self._prompts, effects)), [])
        if not takes_files(self._judge.runtimes.spec) and any(case_of(effect) for effect in effects):
            finding.advice = (
                "This runtime cannot be given another file, so whether it has faults of its own here is not known."
            )
        return finding

    def _effects(self, key: str, causes: Sequence[Cause]) -> list[Effect]:
        effects = []
        for kind in KINDS:
            rows = [row for its, row in self._tally.of(causes) if its.kind == kind]
            shrunk = (d for cause in causes for d in self._explanation.examples.get(cause, {}).values())
            examples = [d for d in (*shrunk, *(row.smallest for row in rows)) if d.check == kind]
            if rows:
                example = smallest(sorted(examples, key=lambda d: d.key != key))
                effects.append(Effect(**vars(example), count=sum(row.count for row in rows)))
        return effects
