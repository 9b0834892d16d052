"""Run the table's experiments on a cause's example."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import ask, case_of, judge
from tokparity.core.answers import unportable
from tokparity.core.cases import Case, Seen, is_death
from tokparity.core.differences import Difference
from tokparity.diagnose.blame import Evidence, Gives, blames
from tokparity.diagnose.cause import Cause, features_of
from tokparity.diagnose.experiments import fewest_keys, in_our_tokenizer, views_agreeing
from tokparity.diagnose.suspects import Suspects
from tokparity.diagnose.twin import Deviation
from tokparity.diagnose.twin.kinds.ignored_key import IgnoredKey
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey
from tokparity.reference import Reference
from tokparity.runtimes.spec import takes_files
from tokparity.vocab import keys


class Verdict(NamedTuple):
    blame: str
    keys: tuple[str, ...] = ()
    """Under `file`, those at fault. Under `implementation`, those of ours with which the runtime is right."""
    view: str | None = None


@dataclass(frozen=True)
class Judge:
    reference: Reference
    suspects: Suspects
    runtimes: Runtimes

    def refusal(self) -> Verdict:
        def loads(taken: Sequence[str]) -> bool:
            return self.runtimes.other(None, self.suspects.mended(taken)) is not None

        if guilty := fewest_keys([key for key in self.suspects.blamable if not keys.is_template(key)], loads):
            return Verdict("file", guilty)
        twins = self.suspects.twins
        return Verdict("implementation" if twins and twins.twin(self.suspects.ignored).runs else "unknown")

    def verdict(self, cause: Cause, example: Difference, more: Sequence[Difference]) -> Verdict:
        """`more` are other differences of that cause."""
        features, case = features_of(cause), case_of(example)
        stated = Verdict(features.get("blame", ""), tuple(features.get("key", "").split()), features.get("view"))
        if case is None or stated.view or features.keys() & {"unclassified", "varies", "token", "key"}:
            return stated
        if not isinstance(cause, Deviation):
            # Workers have blamed each of its differences, as far as they could without the runtime.
            cure = self._cure(case, example)
            if cure and self.suspects.on_file is None and set(cure) <= set(self.suspects.blamable):
                return Verdict(blames(Evidence(runtime_is_cured=True))[0], cure)
            return stated._replace(keys=cure if stated.blame == "implementation" else ())
        if view := self._view(cause, [case, *filter(None, map(case_of, more))]):
            return Verdict(blames(Evidence(view=view))[0], view=view)
        if isinstance(cause, WrongKey):
            return Verdict(blames(Evidence(Gives.SAME, curing_keys=cause.keys))[0], cause.keys)
        if isinstance(cause, IgnoredKey):
            return Verdict(blames(Evidence(Gives.SAME, Gives.SAME, extensions_cure=True))[0])
        verdict = self._of_the_runtime(cause, case, example)
        # A runtime may share one wrong answer with `builtin:standard`, and have a fault of its own all the same.
        others = (
            self._of_the_runtime(cause, its, d)
            for d in more
            if verdict.blame != "implementation" and (its := case_of(d))
        )
        return next((other for other in others if other.blame == "implementation"), verdict)

    def _of_the_runtime(self, deviation: Deviation, case: Case, example: Difference) -> Verdict:
        assert self.suspects.twins is not None
        # The example may have other causes too, which are not on trial here.
        alone = self.suspects.twins.twin([deviation])
        answer = (
            unportable(example.result) if self.suspects.is_right(alone, case, example.expected) else alone.answer(case)
        )
        evidence, cure = in_our_tokenizer(self.suspects, case, example.expected, answer), self._cure(case, example)
        if takes_files(self.runtimes.spec):
            at_fault = cure and set(cure) <= set(self.suspects.blamable)
            evidence = replace(evidence, runtime_is_cured=bool(at_fault))
        blame = blames(evidence)[0]
        return Verdict(blame, cure or evidence.curing_keys if blame == "file" else cure)

    def _cure(self, case: Case, example: Difference) -> tuple[str, ...]:
        def cures(taken: Sequence[str]) -> bool:
            if (client := self.runtimes.other(None, self.suspects.mended(taken))) is None:
                return False
            answers = ask(client, [case])
            if example.check in ("crash", "timeout"):
                return not is_death(answers[0])
            return judge(self.reference, [case], answers) == [None]

        return fewest_keys([key for key in self.suspects.active if WrongKey((key,)).bears_on(case.operation)], cures)

    def _view(self, deviation: Deviation, cases: Sequence[Case]) -> str | None:
        """One that does as the deviation does: on the example, and on most of the others."""
        assert self.suspects.twins is not None
        twins = self.suspects.twins
        alone = twins.twin([deviation])
        seen = [Seen(case, alone.answer(case)) for case in cases]
        seen = [seen[0], *(one for one in seen[1:] if not twins.sound.gives(*one))]
        for view, agrees in () if twins.sound.gives(*seen[0]) else views_agreeing(self.reference, seen).items():
            if agrees.get(0) and 2 * sum(agrees.values()) > len(agrees):
                return view
        return None
