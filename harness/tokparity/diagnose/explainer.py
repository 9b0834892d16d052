"""Find and test the deviations of each operation, then count each difference under its tags.

A twin is the built-in tokenizer with some deviations (small edits), and the `sound` twin has none. A hypothesis holds
the deviations that the runtime is taken to have. A tag is what a difference is counted under: a deviation, or a
signature of what was observed. A `Stored` difference lies in the file's keys or tokens, or in how the runtime reads
them, so it has no input to shrink. An origin says where inputs came from. A death is a crash or a timeout. `prior` is
what the baseline knows, and `record` holds the run's answers.
"""

import hashlib
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from tokparity.checks.readers import Runtimes
from tokparity.checks.recording import Recording
from tokparity.checks.registry import ASKING, OPERATIONS, ask, case_of, differences_in, found_by
from tokparity.checks.sides import Sides, ThisProcess, Workers
from tokparity.checks.visit import Stored
from tokparity.core.answers import EncodeOptions, is_failure
from tokparity.core.cases import Answer, Case, Origin, Seen, is_death, is_unasked
from tokparity.core.differences import Difference
from tokparity.core.shrinker import rank
from tokparity.diagnose import prediction
from tokparity.diagnose.advisories import Advisory, advisories_for
from tokparity.diagnose.blame import Evidence, Gives, blame
from tokparity.diagnose.cause import Shown
from tokparity.diagnose.crashes import Crashes
from tokparity.diagnose.examples import smaller_examples
from tokparity.diagnose.key_twins import KeyTwins
from tokparity.diagnose.prediction import Attributed, Hypothesis, Tagger, Tested, Wrong
from tokparity.diagnose.search import SHORT, Prober, Search
from tokparity.diagnose.signature import LONG, WAY, Prior, Signature, Tag, pin
from tokparity.diagnose.tally import Tally, smallest
from tokparity.diagnose.twin import Deviation
from tokparity.diagnose.twin.deviation import KeyDeviation
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey
from tokparity.diagnose.unsteady import Unsteady
from tokparity.inputs.code_points import char_in
from tokparity.inputs.generators import CODE_POINTS
from tokparity.reference import Reference

_EXPLORING_ROUNDS = 5
_MAX_KEY_TRIALS = 30
_MAX_LEFT_OUT = 12
"""A hypothesis that misses answers in more batches than this is likely to change, so counting under it stops."""


@dataclass
class Explanation:
    """What a search has found, before it is put into words."""

    tally: Tally
    digests: dict[Signature, str]
    """For each tag of differences in keys or tokens, a digest of all of them."""
    hypotheses: dict[str, Hypothesis] = field(default_factory=dict)
    examples: dict[Tag, dict[str, Difference]] = field(default_factory=dict)
    """A tag has one example for each operation that it touches."""
    replays: dict[Case, Shown | None] = field(default_factory=dict)
    """Each example of the baseline that could be asked, with None if it is right now."""
    unsteady: dict[str, Unsteady] = field(default_factory=dict)
    """By operation, an answer that did not repeat."""
    overreaching: set[Deviation] = field(default_factory=set)
    """Deviations from the baseline that predict a wrong answer where the runtime is right."""


def tag_of_stored(stored: Stored) -> Signature:
    """Return the signature, with its blame, of a difference in the file's data or in how the runtime reads it.

    The blame is "file" if it names a wrong key, "format" if GGUF lacks a key for it, and else "implementation".
    """
    gives = Gives.SAME if stored.lacks_a_key else Gives.RIGHT
    who = blame(
        Evidence(on_file=gives, on_ours=gives, in_the_file=bool(stored.key), extensions_cure=stored.lacks_a_key)
    )
    if stored.key:
        return Signature(check=stored.difference.check, blame=who, key=stored.key)
    return replace(Signature.of({"check": stored.difference.check, **stored.features}), blame=who)


def _grouping_key(stored: Stored) -> tuple[object, ...]:
    """Return what stored differences must share to be counted together: all but their own inputs and values."""
    kind = stored.difference.check
    check = found_by(stored.difference)
    return stored.key, stored.origin, stored.features, stored.lacks_a_key, kind, check


def _count_stored(stored: Iterable[Stored], max_errors: int) -> Explanation:
    """Return an explanation that counts only the differences in keys or tokens, with a digest for each tag.

    The digest lets a baseline notice a change. It covers each difference's token id, expected value and result.
    """
    tally = Tally(max_errors)
    chains: dict[Signature, bytes] = {}
    for _, group in itertools.groupby(stored, _grouping_key):
        alike = list(group)
        tag = tag_of_stored(alike[0])
        differences = [one.difference for one in alike]
        tally.add(differences, [tag], alike[0].origin)
        # The feature `WAY` names a fault that the check recognized, and from which each wrong answer follows.
        # Only the features are digested then, so that the digest does not depend on which inputs were run.
        if WAY in alike[0].features:
            chains[tag] = hashlib.sha256(ascii(tag.features).encode()).digest()
            continue
        for d in differences:
            values = ascii((d.token_id, d.expected, d.result)).encode()
            chains[tag] = hashlib.sha256(chains.get(tag, b"") + values).digest()
    return Explanation(tally, {tag: chain.hex()[:12] for tag, chain in chains.items()})


def _count(tally: Tally, batches: Iterable[Attributed], tag_of: Callable[[Seen], Signature]) -> None:
    """Add the workers' counts to `tally`, and each crash under the signature that `tag_of` gives it."""
    for batch in batches:
        tally.merge(batch.rows, batch.span)
        for death in batch.deaths:
            difference = ASKING[batch.check].difference(death.case, None, death.answer)  # None: no expected value.
            digest = pin(death.case, death.answer)
            tally.add([difference], [tag_of(death)], batch.origin, pins=[digest])


@dataclass
class _Counted:
    """The differences of the batches that a hypothesis predicted in full, counted while it was tested."""

    hypothesis: Hypothesis
    tally: Tally
    with_crashes: list[Attributed] = field(default_factory=list)
    """Tagging a crash needs the runtime, so that waits until the hypothesis is final."""
    left_out: dict[int, int] = field(default_factory=dict)
    """The other batches by their numbers, each with the number of differences before it."""

    def add(self, batch: Attributed, start: int) -> None:
        """Add a batch that has `start` differences before it."""
        self.tally.insert(batch.rows, start)
        if batch.deaths:
            self.with_crashes.append(batch._replace(rows={}, span=0))

    def holds_for(self, hypothesis: Hypothesis) -> bool:
        """Tell whether a later hypothesis would count the same. It may add the first unexplained inputs."""
        return replace(hypothesis, cores=()) == self.hypothesis or hypothesis == self.hypothesis


@dataclass
class Explainer:
    """The search for one run's deviations. `workers` are started only if there is something to search for."""

    reference: Reference
    key_twins: KeyTwins
    runtimes: Runtimes
    record: Recording
    workers: Callable[[], Workers]
    prior: Prior
    progress: Callable[[str, float], None]
    max_errors: int
    read_keys: list[tuple[tuple[str, ...], list[Seen], bool]] = field(default_factory=list)
    """These are the arguments and the result of each call of `is_read`."""
    _unread: dict[str, tuple[WrongKey, ...]] = field(default_factory=dict)
    """For each operation, the keys that differ from ours and that the runtime was seen to ignore."""
    _counts: dict[str, _Counted] = field(default_factory=dict)
    """For each operation, what was counted while its last hypothesis was tested."""

    @cached_property
    def advisories(self) -> list[Advisory]:
        """The runtime's known bugs that can touch this tokenizer."""
        return advisories_for(self.runtimes.spec, self.key_twins.theirs.family)

    def count_only(self, stored: Iterable[Stored]) -> Explanation:
        """Count the differences as unclassified, with no question to either side."""
        found = _count_stored(stored, self.max_errors)
        sides = Sides(self.reference, self.key_twins.theirs, self.runtimes.start)
        counting = partial(ThisProcess(sides).map, prediction.attribute, Tagger(None, max_errors=self.max_errors))
        batches = self.record.through(counting, OPERATIONS, only_wrong=True)
        _count(found.tally, batches, lambda death: prediction.unclassified(death.answer.kind))
        return found

    def explain(self, stored: Iterable[Stored]) -> Explanation:
        """Search each operation for deviations, count every difference under its tags, and pick examples."""
        found = _count_stored(stored, self.max_errors)
        replays = self._replayed()
        searches: dict[str, Search | None] = {}
        for operation in OPERATIONS:
            earlier = [one for search in searches.values() if search for one in search.found]
            searches[operation] = self._prove(operation, replays, earlier)
        found.hypotheses = {
            operation: self._hypothesis(operation, search) if search else Hypothesis()
            for operation, search in searches.items()
        }
        tagger = Tagger(self.key_twins, found.hypotheses, self.prior.pins, self.max_errors)
        crashes = Crashes(self.runtimes, ours_runs=bool(self.key_twins.twins or self.key_twins.on_file))
        self.progress("counting each cause", 1.0)
        left = []
        for operation, hypothesis in found.hypotheses.items():
            if (counted := self._counts.get(operation)) and counted.holds_for(hypothesis):
                self._count_the_rest(operation, counted, tagger)
                found.tally.merge(counted.tally.rows, counted.tally.span)
                _count(found.tally, counted.with_crashes, crashes.tag_of)
            else:
                left.append(operation)
        counting = partial(self.workers().map, prediction.attribute, tagger)
        _count(found.tally, self.record.through(counting, left, only_wrong=True), crashes.tag_of)

        found.replays = self._shown(tagger, crashes, replays)
        for shown in filter(None, found.replays.values()):
            if unseen := shown.tags.difference(found.tally.tags):
                found.tally.add([shown.difference], unseen, Origin())
        shown_by = [Shown(row.smallest, key.tags) for key, row in found.tally.rows.items()]
        shrunk_crashes = {crash.case: crash.answer for crash, _ in crashes.cores}
        shown_by += filter(None, self._shown(tagger, crashes, shrunk_crashes).values())
        for operation, search in searches.items():
            if search:
                smaller = dict(self._prober(operation).answers(self._smaller(operation, search, found.tally)))
                shown_by += filter(None, self._shown(tagger, crashes, smaller).values())
                found.overreaching |= search.overreaching
                if search.unsteady:
                    found.unsteady[operation] = search.unsteady
        found.examples = _best_examples([*shown_by, *filter(None, found.replays.values())])
        return found

    def _prober(self, operation: str) -> Prober:
        """Return the object through which a search of this operation asks the reference, the runtime and twins."""
        twins = self.key_twins.twins
        asked_before = self.record.asked_before
        return Prober(ASKING[operation], self.reference, self.runtimes, twins, asked_before, lambda: self._in_context)

    def _replayed(self) -> dict[Case, object]:
        """Return the runtime's present answer to each example of the baseline that can be asked."""
        cases = filter(None, map(case_of, self.prior.examples))
        fair = [case for case in dict.fromkeys(cases) if self._prober(case.operation).is_fair(case)]
        answers = {case: self.runtimes.ask([case])[0] for case in fair}
        return {case: answer for case, answer in answers.items() if not is_unasked(answer)}

    def _shown(self, tagger: Tagger, crashes: Crashes, answers: Mapping[Case, object]) -> dict[Case, Shown | None]:
        """Map each case to its difference and tags, or to None if its answer is right."""
        differences = differences_in(self.reference, answers.items())
        wrongs = [Wrong(c, d.expected, answers[c]) for c, d in differences.items() if not is_death(answers[c])]
        tags: dict[Case, frozenset[Tag]] = {}
        for operation in OPERATIONS:
            alike = [wrong for wrong in wrongs if wrong.case.operation == operation]
            for its, places in prediction.tags_of(tagger, self.reference, alike).items():
                tags |= {alike[at].case: its for at in places}
        return dict.fromkeys(answers) | {
            case: Shown(d, tags.get(case) or frozenset({crashes.tag_of(Seen(case, answers[case]))}))
            for case, d in differences.items()
        }

    def _prove(self, operation: str, replays: Mapping[Case, object], earlier: Sequence[Deviation]) -> Search | None:
        """Return the finished search of one operation, or None if nothing is wrong in it.

        It starts from the file's wrong keys, the baseline's deviations and those proven `earlier` in other operations,
        and is tested on all recorded answers until its deviations stop changing.
        """
        replayed = [Seen(*pair) for pair in replays.items() if pair[0].operation == operation and not is_death(pair[1])]
        judged = differences_in(self.reference, replayed)
        wrong = [seen for seen in replayed if seen.case in judged]
        recorded = [seen for seen in self.record.wrong if seen.case.operation == operation]
        wrong_prompts = [seen for seen in self._wrong_prompts if seen.case.operation == operation]
        if not (wrong or wrong_prompts) and not self.record.differs(operation):
            return None
        self.progress(f"finding the causes in {operation}", 1.0)
        known = {one: example for one, example in self.prior.deviations.items() if one.bears_on(operation)}
        kept = []  # The baseline's deviations whose examples still get the same wrong answer.
        for one, example in known.items():
            case = case_of(example)
            if case and case in judged and judged[case].result == example.result:
                kept.append(one)
        keyed = [fault for fault in self.key_twins.wrong_keys if fault.bears_on(operation)]
        faults = [fault for fault in keyed if self._runtime_reads(fault, [*wrong, *recorded, *wrong_prompts])]
        ignored = [one for one in self.key_twins.ignored if one.bears_on(operation)]
        inherited = [one for one in earlier if one.bears_on(operation) and not isinstance(one, KeyDeviation)]
        search = Search(self._prober(operation), [*faults, *ignored, *known, *inherited], kept)
        self._unread[operation] = tuple(fault for fault in keyed if fault not in faults)
        right = [seen for seen in self.record.right if seen.case.operation == operation]
        # These mostly explain everything, and the test below takes the long inputs on all cores.
        if faults or (self.advisories and self.key_twins.twins):
            recorded = [seen for seen in recorded if len(seen.case.given) <= SHORT]
        wrong += recorded + wrong_prompts
        search.learn(
            wrong, [*right, *(seen for seen in replayed if seen.case not in judged)], advisories=self.advisories
        )
        if self.key_twins.twins and search.found and search.has_explored and not faults and operation == "encode":
            # Rare causes mostly show in brief texts, and each that is found only later costs another whole test.
            trying = partial(
                self.workers().map,
                prediction.missed_among_brief,
                self._tagger(operation, self._hypothesis(operation, search)),
            )
            if missed := [seen for some in self.record.through(trying, [operation], only_wrong=True) for seen in some]:
                search.learn(missed, [])
        rounds = 0
        tested = None
        while self.key_twins.twins and search.found != tested:
            rounds += 1
            tested = search.found
            self.progress(f"testing the causes in {operation}", 1.0)
            missed, broken = self._test(operation, self._hypothesis(operation, search))
            if missed or broken:
                search.learn(missed, broken, exploring=rounds < _EXPLORING_ROUNDS)
        return search

    def _hypothesis(self, operation: str, search: Search) -> Hypothesis:
        """Return the search's hypothesis, with the wrong keys that the runtime ignores."""
        return replace(search.hypothesis, unread=self._unread[operation])

    def _tagger(self, operation: str, hypothesis: Hypothesis) -> Tagger:
        """Return what a worker needs to tag the differences of one operation under this hypothesis."""
        return Tagger(self.key_twins, {operation: hypothesis}, self.prior.pins, self.max_errors)

    def _test(self, operation: str, hypothesis: Hypothesis) -> tuple[list[Seen], list[Seen]]:
        """Return samples of the wrong answers that the hypothesis misses, and of the right ones that it breaks.

        Unless there are many, the differences counted in the same pass are saved in `_counts`.
        """
        tagger = self._tagger(operation, hypothesis)
        missed: list[Seen] = []
        broken: list[Seen] = []
        self._counts[operation] = counted = _Counted(hypothesis, Tally(self.max_errors))

        def testing(batches: Iterable[bytes]) -> Iterator[Tested]:
            items = ((data, operation in self._counts) for data in batches)
            return self.workers().map(prediction.put_to_the_test, tagger, items)

        for number, tested in enumerate(self.record.through(testing, [operation], only_wrong=False)):
            missed += tested.missed
            broken += tested.broken
            if tested.missed:
                counted.left_out[number] = counted.tally.span
            elif tested.attributed:
                counted.add(tested.attributed, start=counted.tally.span)
            counted.tally.span += tested.differences
            if broken or len(counted.left_out) > _MAX_LEFT_OUT:
                self._counts.pop(operation, None)
        return missed, broken

    def _count_the_rest(self, operation: str, counted: _Counted, tagger: Tagger) -> None:
        """Count the batches that were left out of `counted`, each in its place among the others."""
        batches = self.record.numbered(operation, counted.left_out)
        results = self.workers().map(prediction.attribute, tagger, batches)
        for attributed, start in zip(results, counted.left_out.values(), strict=True):
            counted.add(attributed, start)

    @cached_property
    def _in_context(self) -> dict[str, Answer | None]:
        """Map each character of the code point sweep to the runtime's wrong answer on its text, or to None."""
        found: dict[str, Answer | None] = {}
        for batch in self.record.of_source(CODE_POINTS):
            if batch.check == "encode" and batch.options == EncodeOptions():
                wrong_answers = {at: answer for at, (_expected, answer) in batch.wrong.items()}
                chars = ((at, char) for at, text in enumerate(batch.inputs) if (char := char_in(text)))
                found |= {char: wrong_answers.get(at) for at, char in chars}
        return found

    @cached_property
    def _wrong_prompts(self) -> list[Seen]:
        """Encode the prompt of each wrong chat as plain text in the runtime, and list the answers that are wrong."""
        texts = filter(
            None, (ASKING[one.case.operation].as_text(one.case, self.reference) for one in self.record.wrong)
        )
        asked = [case for case in texts if case.operation in self.runtimes.under_test.greeting.answers]
        seen = self._prober(asked[0].operation).answers(asked) if asked else []
        wrong = differences_in(self.reference, seen)
        return [one for one in seen if one.case in wrong]

    def _runtime_reads(self, fault: WrongKey, wrong: Sequence[Seen]) -> bool:
        """Tell whether the runtime reads the fault's keys, by trying inputs they affect. Log that in `read_keys`."""
        assert self.key_twins.twins is not None
        twins, background = self.key_twins.twins, self.key_twins.background
        having, without = twins.twin((*background, fault)), twins.twin(background)
        short = (seen for seen in wrong if len(seen.case.given) < LONG)
        touched = [seen for seen in short if having.answer(seen.case) != without.answer(seen.case)]
        touched = touched[:: len(touched) // _MAX_KEY_TRIALS + 1]
        is_read = self.is_read(fault.keys, touched)
        self.read_keys.append((fault.keys, touched, is_read))
        return is_read

    def is_read(self, keys: Sequence[str], touched: Sequence[Seen]) -> bool:
        """Tell whether our values for `keys` change the runtime's answers to `touched`. True if that is untestable."""
        # This starts the runtime under test on the file with our values for `keys`, and is None if it cannot.
        mended = self.runtimes.other(spec=None, vocab=self.key_twins.mended(keys)) if touched else None
        return mended is None or ask(mended, [seen.case for seen in touched]) != [seen.answer for seen in touched]

    def _smaller(self, operation: str, search: Search, tally: Tally) -> Iterable[Case]:
        """Yield inputs that may make better examples: the unexplained ones, and shrunk ones for each deviation."""
        yield from search.unexplained
        names = [name for name, check in ASKING.items() if check.operation == operation]
        for tag in tally.tags:
            rows = [row for key, row in tally.reach([tag]).rows.items() if key.check in names]
            if isinstance(tag, Deviation) and rows and (seen := case_of(smallest(row.smallest for row in rows))):
                known = case_of(self.prior.deviations[tag]) if tag in self.prior.deviations else None
                shrunk = search.clues.get(tag, known if known and known.operation == operation else None)
                yield from smaller_examples(self._prober(operation), self.key_twins, search.found, tag, seen, shrunk)


def _best_examples(shown: Iterable[Shown]) -> dict[Tag, dict[str, Difference]]:
    """Pick the smallest example of each tag and operation, though a short one with no other tag goes first."""
    asked = [(case, one) for one in shown if (case := case_of(one.difference))]
    asked.sort(key=lambda pair: (len(pair[1].tags) > 1 or len(pair[0].given) >= LONG, rank(pair[0])))
    asked.sort(key=lambda pair: is_failure(pair[1].difference.expected))  # One with right ids shows more.
    best: dict[Tag, dict[str, Difference]] = {}
    for case, one in asked:
        for tag in one.tags:
            best.setdefault(tag, {}).setdefault(case.operation, one.difference)
    return best
