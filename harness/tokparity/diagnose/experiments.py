"""The experiments that gather evidence for a blame: in other views, in twins, and in the runtime on other keys.

A blame is "file", "implementation" (the runtime), "reference", "format" (GGUF) or "unknown". A view is one way to load
the model's own tokenizer. A twin is the built-in tokenizer with some deviations (small edits), and the `sound` twin has
none. In `key_twins`, `theirs` is the user's file, and `mended(keys)` is that file with our conversion's values for
those keys. Its `active` keys differ from ours and can affect an answer; the `blamable` ones are also not allowed to
differ. A foreign file has a tokenizer family that we cannot run.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from tokparity.checks.readers import Runtimes
from tokparity.checks.registry import ASKING, Mark, ask, case_of, is_right, judge
from tokparity.core.answers import Failure, unportable
from tokparity.core.cases import Answer, Case, Seen, is_death
from tokparity.core.differences import HUGGING_FACE, Difference
from tokparity.core.errors import TokparityError, UnsupportedError
from tokparity.diagnose.blame import Evidence, Gives, blame
from tokparity.diagnose.key_twins import KeyTwins
from tokparity.diagnose.signature import LONG, Signature, Tag
from tokparity.diagnose.twin import Deviation, Twin
from tokparity.diagnose.twin.kinds.ignored_key import IgnoredKey
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey
from tokparity.reference import Reference
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import takes_files
from tokparity.vocab import keys
from tokparity.vocab.data import FAMILIES, OTHER_FAMILIES


def views_agreeing(reference: Reference, seen: Sequence[Seen]) -> dict[str, dict[int, bool]]:
    """Return {view name: {index in `seen`: whether that view gives the runtime's answer}} for the other views.

    An index is left out if the answer is an error, or if the view is not trusted on that input.
    """
    found = {}
    for view in reference.other_views() if seen else ():
        try:
            places = [
                at
                for at, (case, answer) in enumerate(seen)
                if type(answer) is not Failure and ASKING[case.operation].believes(view, reference.facts, case)
            ]
            marks = judge(view, [seen[at].case for at in places], [seen[at].answer for at in places])
        except UnsupportedError:
            continue
        found[view.name] = {at: mark is Mark.RIGHT for at, mark in zip(places, marks, strict=True)}
    return found


def in_our_tokenizer(key_twins: KeyTwins, case: Case, expected: Answer, answer: Answer) -> Evidence:
    """Return the evidence from running the case in the built-in tokenizer. `answer` is the runtime's wrong one.

    It says whether that tokenizer gives `expected`, `answer` or neither on the file's standard keys. If it is not right
    there, it also says the same for our conversion, which wrong keys spoil the case, and whether only extension keys
    cure it. If the runtime reads the model's own files and no GGUF, the evidence says only that.
    """

    def gives(twin: Twin | None) -> Gives:
        if twin is None:
            return Gives.NOTHING
        if key_twins.is_right(twin, case, expected):
            return Gives.RIGHT
        return Gives.SAME if twin.gives(case, answer) else Gives.OTHER

    if key_twins.reads_model:
        return Evidence(reads_model=True)
    on_file = gives(key_twins.on_file)
    twins = key_twins.twins
    if on_file is Gives.RIGHT or twins is None:
        return Evidence(on_file=on_file)
    on_ours = gives(twins.twin(key_twins.ignored))  # Our conversion, less the extension keys that are ignored.
    curing = tuple(
        key for fault in key_twins.wrong_keys if key_twins.spoils(fault, case, expected) for key in fault.keys
    )
    extensions_cure = on_ours is not Gives.RIGHT and gives(twins.sound) is Gives.RIGHT
    return Evidence(on_file=on_file, on_ours=on_ours, curing_keys=curing, extensions_cure=extensions_cure)


def fewest_keys(among: Sequence[str], cure: Callable[[Sequence[str]], bool]) -> tuple[str, ...]:
    """Return a minimal subset of `among` for which `cure` holds, or () if it does not hold for all together."""
    if not among or not cure(among):
        return ()
    needed = list(among)
    for key in among:
        fewer = [other for other in needed if other != key]
        if fewer and cure(fewer):
            needed = fewer
    return tuple(needed)


def plain_view_of(reference: Reference, example: Difference) -> str | None:
    """Name the library that gives the expected value with no correction of ours, so that anyone can repeat it."""
    case = case_of(example)
    if case is None or example.expected is None or reference.facts.expected_from != HUGGING_FACE:
        return None
    present = ("transformers", *(view.name for view in (reference, *reference.other_views())))
    for name in ("transformers", "tokenizers"):
        with suppress(TokparityError):
            if name in present and is_right(reference.under(name), case, unportable(example.expected)):
                return name
    return None


class Blamed(NamedTuple):
    """A blame, with the keys or the view that it rests on."""

    blame: str
    keys: tuple[str, ...] = ()
    """Under `file` these are at fault. Under `implementation`, the runtime is right with our values for them."""
    view: str = ""
    family: str = ""
    """The runtime refuses the file because it does not know this family."""


@dataclass(frozen=True)
class Trials:
    """Runs the experiments that decide who is to blame for a difference."""

    reference: Reference
    key_twins: KeyTwins
    runtimes: Runtimes

    def of_refusal(self) -> Blamed:
        """Blame the runtime's refusal to load the file. The first outcome that applies is returned:

        - It reads the model's own files and no GGUF: "implementation".
        - It lacks the file's tokenizer family: "implementation" if llama.cpp knows that family, or else "unknown".
        - It loads the file once some keys have our values: "file", with the fewest such keys.
        - The file is not foreign, and the built-in tokenizer runs our conversion's standard keys: "implementation".
        - Otherwise: "unknown".
        """

        def loads(taken: Sequence[str]) -> bool:
            return self._runtime_with_our(taken) is not None

        if self.key_twins.reads_model:
            return Blamed(blame(Evidence(reads_model=True)))
        theirs = self.key_twins.theirs
        if self.runtimes.lacks_the_family(theirs):
            is_too_old = theirs.family in (*FAMILIES, *OTHER_FAMILIES)
            return Blamed(blame(Evidence(is_too_old=is_too_old)), family=theirs.family)
        curing_keys = fewest_keys([key for key in self.key_twins.blamable if not keys.is_template(key)], loads)
        twins = self.key_twins.twins
        without_extension_keys = self.key_twins.ignored
        our_conversion_runs = twins is not None and twins.twin(without_extension_keys).runs
        # There is no input here, so to load the keys is to give the right answer.
        on_ours = Gives.RIGHT if our_conversion_runs and not theirs.is_foreign else Gives.NOTHING
        return Blamed(blame(Evidence(on_ours=on_ours, runtime_is_cured=bool(curing_keys))), curing_keys)

    def of(self, tag: Tag, example: Difference, more: Sequence[Difference]) -> Blamed:
        """Blame the differences under one tag, given their example and a few `more` of them.

        A signature (what was observed, where no deviation fits) carries its own blame, which may be revised to "file".
        A deviation is blamed on the "reference" if another view answers as it does, on the "file" if it is a wrong key,
        and on the "format" if it is an ignored extension key. Any other is tried on each difference: the blame is
        "implementation" if any trial says so, and else that of the example.
        """
        case = case_of(example)
        if isinstance(tag, Signature):
            return self._of_observed(tag, case, example)
        assert case is not None
        if view := self._view(tag, [example, *more]):
            return Blamed(blame(Evidence(view=view)), view=view)
        if isinstance(tag, WrongKey):
            return Blamed(blame(Evidence(on_file=Gives.SAME, curing_keys=tag.keys)), tag.keys)
        if isinstance(tag, IgnoredKey):
            return Blamed(blame(Evidence(on_file=Gives.SAME, on_ours=Gives.SAME, extensions_cure=True)))
        first = self._of_the_runtime(tag, case, example)
        if first.blame == "implementation":
            return first
        # A runtime may share one wrong answer with `builtin:standard`, and have a fault of its own all the same.
        others = (self._of_the_runtime(tag, its, d) for d in more if (its := case_of(d)))
        return next((other for other in others if other.blame == "implementation"), first)

    def _runtime_with_our(self, taken: Sequence[str]) -> Client | None:
        """Start the runtime under test on the file with our values for the keys `taken`. None if it cannot load it."""
        return self.runtimes.other(spec=None, vocab=self.key_twins.mended(taken))

    def _of_observed(self, tag: Signature, case: Case | None, example: Difference) -> Blamed:
        """Return the tag's own blame, revised if the runtime is right with our values for some keys.

        It becomes "file" if the built-in tokenizer cannot run the file and those keys are all blamable. Under
        "implementation" they are returned as a workaround. No keys are tried if there is no input to ask, or if the tag
        names a view, keys or features, was only counted, or has answers that vary.
        """
        if case is None or tag.view or tag.unclassified or tag.varies or tag.key or tag.features:
            return Blamed(tag.blame, tag.keys, tag.view)
        cure = self._cure(case, example)
        if cure and self.key_twins.on_file is None and set(cure) <= set(self.key_twins.blamable):
            return Blamed(blame(Evidence(runtime_is_cured=True)), cure)
        return Blamed(tag.blame, cure if tag.blame == "implementation" else ())

    def _of_the_runtime(self, deviation: Deviation, case: Case, example: Difference) -> Blamed:
        """Blame a deviation by what the built-in tokenizer answers, and by whether our keys cure the runtime.

        The blame is "file" if wrong keys explain the answer, and "format" if only extension keys cure it. It is
        "implementation" if the runtime reads no GGUF, if the built-in tokenizer answers otherwise on the file, or if
        the runtime stays wrong with keys that make that tokenizer right. Otherwise it is "unknown".
        """
        assert self.key_twins.twins is not None
        # The example may have other causes too, which are not on trial here.
        alone = self.key_twins.twins.twin([deviation])
        harmless = self.key_twins.is_right(alone, case, example.expected)
        answer = unportable(example.result) if harmless else alone.answer(case)
        evidence = in_our_tokenizer(self.key_twins, case, example.expected, answer)
        active = self.key_twins.active
        # Trying keys on a chat starts a server, and only those of templates can change how one is rendered.
        only_renders = deviation.operations == ("chat",) and not deviation.may_be_stored
        is_futile = only_renders and evidence.on_file is Gives.RIGHT and not any(map(keys.is_template, active))
        cure = () if is_futile else self._cure(case, example)
        if self.key_twins.theirs.is_foreign and deviation.may_be_stored:
            evidence = Evidence()  # The cause may lie in data that we cannot read.
        if takes_files(self.runtimes.spec):
            evidence = replace(evidence, runtime_is_cured=bool(cure) and set(cure) <= set(self.key_twins.blamable))
        who = blame(evidence)
        if who == "file":
            return Blamed(who, cure or evidence.curing_keys)
        return Blamed(who, cure)

    def _cure(self, case: Case, example: Difference) -> tuple[str, ...]:
        """Return the fewest keys for which our values make the runtime right on the case, or ().

        For a crash, it is enough that the runtime survives.
        """

        def cures(taken: Sequence[str]) -> bool:
            if (client := self._runtime_with_our(taken)) is None:
                return False
            (answer,) = ask(client, [case])
            return not is_death(answer) if example.is_death else is_right(self.reference, case, answer)

        bearing = [key for key in self.key_twins.active if WrongKey((key,)).bears_on(case.operation)]
        if example.is_death and len(case.given) >= LONG:  # If such a flag mattered, short inputs would show it.
            bearing = [key for key in bearing if not self.key_twins.changes_no_stage(key)]
        # Each set of keys costs a load. The runtime has mostly been started with the deciding ones before.
        deciding = [key for key in bearing if key in self.key_twins.deciding]
        if len(deciding) == 1 and cures(deciding):
            return tuple(deciding)
        return fewest_keys(bearing, cures)

    def _view(self, deviation: Deviation, differences: Sequence[Difference]) -> str | None:
        """Name a view of the model that answers as the deviation does on the first input and most others, or None."""
        assert self.key_twins.twins is not None
        twins = self.key_twins.twins
        given = [Seen(case, unportable(one.result)) for one in differences if (case := case_of(one))]
        seen = [Seen(case, twins.twin([deviation]).answer(case)) for case, _ in given]
        # Where it shows only beside another deviation, a view must give the runtime's own answers.
        seen = given if twins.sound.gives(*seen[0]) else [one for one in seen if not twins.sound.gives(*one)]
        found = views_agreeing(self.reference, seen).items()
        return next((view for view, agrees in found if agrees.get(0) and 2 * sum(agrees.values()) > len(agrees)), None)
