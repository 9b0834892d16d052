"""Turn a run's tags into causes: one for each tag, and one for each fault of the file with all its effects.

A tag is what differences are counted under: a deviation, or a signature of what was observed. Its `reach` is the
tally's rows that have it. In `key_twins`, `theirs` is the user's file, `ours` is our conversion, and `good` is that
conversion with extension keys only if the file has some. `fault_of(key)` names the key under which keys that are wrong
together are reported. A core is a shrunk failing input. A death is a crash or a timeout.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from tokparity.audit.audit import KeyFault
from tokparity.checks.registry import ASKING, KINDS, case_of, check_named, check_of, found_by
from tokparity.core.differences import BLAMES, Difference, Effect
from tokparity.core.notation import listing, show
from tokparity.diagnose import sentences
from tokparity.diagnose.cause import Cause, Crash, Deviates, Example, FileFault, Refusal, Unexplained, Varies
from tokparity.diagnose.everyday_words import everyday_difference
from tokparity.diagnose.experiments import Blamed, Trials
from tokparity.diagnose.explainer import Explanation, tag_of_stored
from tokparity.diagnose.placing import Placer
from tokparity.diagnose.signature import LONG, WAY, Signature, Tag, digest_of, observed
from tokparity.diagnose.stages import (
    ADDED_TOKENS,
    MODEL,
    POST_PROCESSOR,
    stage_of_check,
    stage_of_deviation,
    stage_of_keys,
    stage_of_way,
)
from tokparity.diagnose.tally import Reach, Tally, smallest
from tokparity.diagnose.twin import Deviation
from tokparity.diagnose.twin.deviation import KeyDeviation
from tokparity.diagnose.twin.kinds.wrong_key import WrongKey
from tokparity.reference.views import REPAIRED_SPLIT
from tokparity.runtimes.spec import takes_files
from tokparity.vocab import ADDED_TYPES, keys
from tokparity.vocab.pieces import piece_text

_MAX_PIECES = 400
_MORE_EXAMPLES = 40
_AROUND_A_TEXT = [keys.SPECIAL_IDS[name] for name in ("bos", "eos", "cls", "sep")]
_REPAIRED = f"transformers calls this tokenizer's own split wrong, and gives these ids with {REPAIRED_SPLIT}=True"
_RENDERING = "In the example the rendering differs: the right prompt gets the right ids"
_ONE_FILE_ONLY = "This runtime cannot be given another file, so whether it has faults of its own here is not known."


def causes_in(explanation: Explanation, trials: Trials, audited: Sequence[KeyFault]) -> list[Cause]:
    """List the causes, the file's own faults first, and then by how common they are."""
    writer = _Writer(explanation, trials)
    tally = explanation.tally
    causes: list[Cause] = []
    faults: dict[str, dict[Tag, Blamed]] = {}
    for tag, counted_as in _without_suspects(tally.tags).items():
        reach = tally.reach(counted_as)
        example = writer.example(tag, reach)
        samples = [one for row in reach.rows.values() for one in row.sample]
        blamed = trials.of(tag, example, samples[:: len(samples) // _MORE_EXAMPLES + 1])
        if blamed.blame == "file":
            faults.setdefault(trials.key_twins.fault_of(blamed.keys[0]), {}).update(dict.fromkeys(counted_as, blamed))
        else:
            causes += writer.placed(tag, reach) or [writer.of_tag(tag, blamed, example, reach)]
    for fault in audited:
        _add_unseen(fault, tally, faults.setdefault(fault.keys[0], {}))
    causes += [writer.of_fault(key, blamed) for key, blamed in faults.items()]
    return sorted(causes, key=_order)


def _without_suspects(tags: Sequence[Tag]) -> dict[Tag, list[Tag]]:
    """Group the tags that differ only in the stage that is suspected."""
    groups: dict[Tag, list[Tag]] = {}
    for tag in tags:
        groups.setdefault(replace(tag, suspect=None) if isinstance(tag, Signature) else tag, []).append(tag)
    return groups


def _add_unseen(fault: KeyFault, tally: Tally, blamed: dict[Tag, Blamed]) -> None:
    """Add the audit's differences for a fault to `tally` and `blamed`, where the run missed them.

    If the run saw the fault, only those on everyday or user inputs are added, and only in checks that showed none.
    """
    seen = tally.reach(blamed).checks
    for line in fault.lines:
        if not seen or (line.origin.is_weighed and found_by(line.difference) not in seen):
            tag = tag_of_stored(line)
            tally.add([line.difference], [tag], line.origin)
            blamed[tag] = Blamed(tag.blame, tag.keys)


def _order(cause: Cause) -> tuple[int, int, int, str]:
    """The sort key: by blame, by kind of difference, and then the most frequent first."""
    case = None if cause.difference.is_death else case_of(cause.difference)
    kind = case.operation if case else cause.difference.check
    return BLAMES.index(cause.blame), KINDS.index(kind), -cause.reach.count(), repr(cause.signature.to_plain())


@dataclass(frozen=True)
class _Writer:
    """Builds `Cause` objects, with their examples, sentences and advice, from the search's result."""

    explanation: Explanation
    trials: Trials

    def example(self, tag: Tag, reach: Reach) -> Difference:
        """Return the difference to show for a tag: the traced one if answers vary, or else the smallest."""
        if observed(tag).varies and (unsteady := self.explanation.unsteady.get(observed(tag).check)):
            check = ASKING[observed(tag).check]
            case, answer = unsteady.seen
            ((expected, _),) = check.wrong(self.trials.reference, [case.given], case.options, [answer]).values()
            return check.difference(case, expected, answer)
        shrunk = self._shrunk(reach)
        example = smallest(shrunk or (row.smallest for row in reach.rows.values()))
        for name in {key.check for key in reach.rows if key.check in ASKING and key.kind == ASKING[key.check].kind}:
            example = check_named(name).restated(example)
        return example

    def _shrunk(self, reach: Reach) -> list[Difference]:
        """List the search's own examples of some tags."""
        examples = self.explanation.examples
        return [one for tag in examples if tag in reach.tags for one in examples[tag].values()]

    def placed(self, tag: Tag, whole: Reach) -> list[Cause]:
        """Part an unexplained cause into one for each place and one for the rest. Return [] if nothing is placed."""
        tally, twins, signature = self.explanation.tally, self.trials.key_twins.twins, observed(tag)
        groups = {suspect: tally.reach([one]) for one in whole.tags if (suspect := observed(one).suspect)}
        if not groups or twins is None:
            return []
        inputs = {}
        for suspect in sorted(groups, key=lambda one: (not groups[one].weighed_in, -groups[one].count(), one)):
            samples = (one for row in groups[suspect].rows.values() for one in (row.smallest, *row.sample))
            inputs[suspect] = list(filter(None, map(case_of, (*self._shrunk(groups[suspect]), *samples))))
        found = self.explanation.hypotheses[signature.check].found
        placer = Placer(self.trials.reference, self.trials.runtimes, twins, found)
        causes = []
        left = set(whole.tags)
        # A smaller text may be one that the baseline accepts, or one on which the view does not side with the runtime.
        for place in placer.places(inputs, shrinks=not (signature.new or signature.view)):
            reach = tally.reach([replace(signature, suspect=suspect) for suspect in place.suspects])
            left -= reach.tags
            cause = self._part(signature, placer.difference(place), reach, whole)
            sentence, illustration = sentences.of_placed(place.sentence, place.reason, cause.sentence, signature)
            causes.append(replace(cause, stage=place.stage, sentence=sentence, illustration=illustration))
        if causes and left:
            rest = tally.reach(left)
            causes.append(self._part(signature, self.example(tag, rest), rest, whole))
        return causes

    def _part(self, tag: Signature, example: Difference, reach: Reach, whole: Reach) -> Cause:
        """Build the cause for a part of a tag's differences. It has the tag's blame, and a workaround of its own."""
        blamed = self.trials.of(tag, example, ())
        if blamed.blame != tag.blame:
            blamed = Blamed(tag.blame, view=tag.view)
        return replace(self.of_tag(tag, blamed, example, reach), whole=whole)

    def _for_display(self, example: Difference, reach: Reach) -> Example:
        """Return the difference with the everyday word, tokens and prompts that a report needs to display it."""
        facts = self.trials.reference.facts
        pieces = facts.pieces
        everyday = self._on_an_everyday_word(reach)
        case = case_of(example)
        sides = (example.expected, example.result, list(case.given)) if case else ()
        ids = [i for side in sides if isinstance(side, list) for i in side if isinstance(i, int)]
        if everyday:
            ids = [*everyday.expected, *everyday.result, *ids]
        known = [i for i in dict.fromkeys([*ids, example.token_id]) if i is not None and 0 <= i < len(pieces)]
        spelled = {i: pieces[i] or "" for i in known[:_MAX_PIECES]}
        family = (self.trials.key_twins.ours or self.trials.key_twins.theirs).family
        return Example(
            example,
            pieces={str(i): piece for i, piece in spelled.items()},
            prompts=self._prompts(example),
            everyday=everyday,
            token_texts={str(i): piece_text(family, piece, facts.types[i]) for i, piece in spelled.items()},
        )

    def _on_an_everyday_word(self, reach: Reach) -> Difference | None:
        """Return a word's difference for a deviation that changes the ids of everyday text, or None."""
        twins = self.trials.key_twins.twins
        if not twins or not any(key.check == "encode" and key.origin.sample for key in reach.rows):
            return None
        found = self.explanation.hypotheses["encode"].found if "encode" in self.explanation.hypotheses else ()
        for tag in self.explanation.tally.tags:
            if tag in reach.tags and isinstance(tag, Deviation):
                difference = everyday_difference(tag, found, twins, self.trials.reference, self.trials.runtimes)
                if difference and not difference.is_unanswered:
                    return difference
        return None

    def _prompts(self, example: Difference) -> list[str]:
        """Return a chat's expected and actual prompts as text, or [] unless both are lists of valid ids."""
        reference = self.trials.reference
        sides = [example.expected, example.result]
        size = len(reference.facts.pieces)
        if example.messages is None or not all(type(ids) is list and all(0 <= i < size for i in ids) for ids in sides):
            return []
        return reference.decode(sides, cleaned=False).texts

    def _faulty_step(self, example: Difference) -> str:
        """Return a sentence on whether a chat's rendering or its tokenizing is wrong, or "" if that is unknown."""
        runtimes = self.trials.runtimes
        case = None if example.is_unanswered else case_of(example)
        text = case and ASKING[case.operation].as_text(case, self.trials.reference)
        if not (text and text.operation in runtimes.under_test.greeting.answers):
            return ""
        answers = runtimes.ask([text]) if runtimes.under_test.allows(text.options) else []
        if answers == [example.result]:
            return "In the example the tokenizing differs: the right prompt gets the same wrong ids"
        return _RENDERING if answers == [example.expected] else ""

    def of_tag(self, tag: Tag, blamed: Blamed, example: Difference, reach: Reach) -> Cause:
        """Build the cause for a tag that is not blamed on the file."""
        shared = {"example": self._for_display(example, reach), "reach": reach, "advice": self._advice(tag, blamed)}
        if isinstance(tag, Deviation):
            cause: Cause = self._of_deviation(tag, blamed, example, shared)
        else:
            signature = replace(tag, new=False, digest=self.explanation.digests.get(tag, ""))
            cause = self._of_observed(signature, example, shared | {"signature": signature})
        if blamed.blame == "implementation" and blamed.keys:
            # For a high-severity cause, the workaround is advised only after a trial on all its inputs.
            cause = replace(cause, workaround=blamed.keys, advice="" if cause.is_high else cause.advice)
        if reach.places.count and (data_note := check_of(example).about_the_data(example, self.trials.reference)):
            cause = replace(cause, advice=f"{data_note} {cause.advice}".strip())
        return replace(cause, sentence=_REPAIRED, illustration="") if blamed.view == REPAIRED_SPLIT else cause

    def _of_deviation(self, tag: Deviation, blamed: Blamed, example: Difference, shared: dict[str, Any]) -> Deviates:
        """Build the cause for a proven deviation. `shared` holds the fields that every `Cause` has."""
        key_twins = self.trials.key_twins
        case = case_of(example)
        plain = None
        assert key_twins.twins and case
        signature = Signature(blame=blamed.blame, check=case.operation, view=blamed.view)
        if isinstance(tag, WrongKey):
            sentence = sentences.of_file(tag.keys, example, key_twins)
            digest = digest_of(tag.keys, key_twins.theirs, key_twins.good)
            signature = replace(signature, key=" ".join(tag.keys), digest=digest)
            more = []
        else:
            beside = self.explanation.hypotheses[case.operation].found
            sentence, on_a_word = sentences.of_deviation(tag, example, key_twins.twins, beside)
            more = [on_a_word, "" if case.operation in tag.operations else self._faulty_step(example)]
            plain = tag.to_plain()
            signature = replace(signature, deviation=json.dumps(plain))
        if overreaches := tag in self.explanation.overreaching:
            sentence += " (as accepted; it does not hold for every input)"
        illustration = ". ".join(filter(None, more))
        return Deviates(
            signature=signature,
            sentence=sentence,
            illustration=illustration,
            deviation=plain,
            overreaches=overreaches,
            stage=stage_of_deviation(tag),
            **shared,
        )

    def _of_observed(self, signature: Signature, example: Difference, shared: dict[str, Any]) -> Cause:
        """Build the cause for differences that no twin predicts. The signature and the example decide its type."""
        explanation = self.explanation
        check = check_of(example)
        if signature.unclassified and signature.operation:
            sentence = "these inputs time out, and the time for shrinking them ran out, so they may have several causes"
            return Unexplained(sentence=sentence, **shared)
        if signature.unclassified:
            return Unexplained(sentence="these differences were counted, and their cause was not looked for", **shared)
        if example.is_refusal:
            return Refusal(sentence=sentences.of_refusal(signature, self.trials.key_twins.reads_model), **shared)
        features = dict(signature.features)
        # The feature `WAY` names a fault that the check recognized by itself, and `ways` has a sentence for each.
        if way := check.ways.get(features.get(WAY, "")):
            named = {"kind": check.name, **features}
            stage = stage_of_way(check.name, features[WAY])
            return Deviates(sentence=way.format_map(features), deviation=named, stage=stage, **shared)
        if signature.digest:  # The check itself blamed the runtime, with no search.
            sentence = check.sentence(
                Effect(**vars(example), count=shared["reach"].count()), self.trials.reference.facts
            )
            if plain := check.deviation(example):
                return Deviates(sentence=sentence, deviation=plain, stage=stage_of_check(check.name), **shared)
            return Unexplained(sentence=sentence, **shared)
        if example.is_death:
            return Crash(sentence=sentences.of_crash(signature, example), **shared)
        if signature.varies:
            unsteady = explanation.unsteady[signature.check]
            return Varies(sentence=sentences.of_unsteady(unsteady), is_traced=bool(unsteady.after), **shared)
        case = case_of(example)
        assert case is not None
        cores = dict.fromkeys([case.given, *explanation.hypotheses[case.operation].cores])
        alike = [
            core if isinstance(core, str) else list(core) for core in cores if (len(core) >= LONG) == signature.long
        ]
        sentence, why = sentences.of_unexplained(signature, example, searched=self.trials.key_twins.twins is not None)
        step = self._faulty_step(example)
        illustration = ". ".join(filter(None, (why, step)))
        # Wrong ids for a chat may come from any stage, unless the right prompt gets the right ones.
        stage = stage_of_check(check.name) if case.operation != "chat" or step == _RENDERING else None
        return Unexplained(sentence=sentence, illustration=illustration, cores=alike, stage=stage, **shared)

    def _advice(self, tag: Tag, blamed: Blamed) -> str:
        """Return the advice that goes with a blame, or "" if there is none."""
        ours, good = self.trials.key_twins.ours, self.trials.key_twins.good
        if blamed.view == REPAIRED_SPLIT:
            if self.trials.key_twins.reads_model:
                return ""
            return "Leave the file as it is: the model's makers can tell which split it was trained with."
        if blamed.view:
            name = self.trials.reference.name
            return f"Hugging Face's view `{blamed.view}` gives this result too, and `{name}` the expected one."
        if blamed.blame == "format" and WAY in dict(observed(tag).features):
            return ""
        if blamed.blame == "format" and ours:
            needed = (
                tag.keys if isinstance(tag, KeyDeviation) else dict(observed(tag).features).get("needs", "").split()
            )
            return f"GGUF has no key for {' or '.join(keys.BEHAVIOURS[key] for key in needed or ours.extension_keys)}."
        if blamed.blame == "implementation" and blamed.keys and good:
            values = " and ".join(sentences.with_our(key, good) for key in blamed.keys)
            flags = " ".join(f"--key {key}" for key in blamed.keys)
            return (
                f"A workaround: this runtime gets that input right {values}. `tokparity fix` writes that with {flags}."
            )
        return ""

    def of_fault(self, key: str, blamed: Mapping[Tag, Blamed]) -> FileFault:
        """Build one cause from all the tags that are blamed on `key`, or on keys that are wrong with it."""
        (who,) = {one.blame for one in blamed.values()}
        key_twins = self.trials.key_twins
        reach = self.explanation.tally.reach(blamed)
        named = [other for one in blamed.values() for other in one.keys]
        wrong_keys = list(
            dict.fromkeys([key, *named, *(k for k in key_twins.blamable if key_twins.fault_of(k) == key)])
        )
        together = dict.fromkeys([key, *(other for other in key_twins.differing if key_twins.fault_of(other) == key)])
        effects = self._effects(key, reach)
        first = effects[0]
        digest = digest_of(together, key_twins.theirs, key_twins.good)
        consequence = "" if first.is_death else check_of(first).consequence(first, self.trials.reference.facts)
        example = self._for_display(replace(first.as_difference(), key=first.key or key), reach)
        return FileFault(
            signature=Signature(blame=who, check=first.check, key=" ".join(wrong_keys), digest=digest),
            sentence=sentences.of_file(wrong_keys, first, key_twins) + consequence,
            example=example._replace(prompts=next(filter(None, map(self._prompts, effects)), [])),
            reach=reach,
            advice=" ".join(self._notes_on_fault(wrong_keys, effects)),
            keys=wrong_keys,
            effects=effects,
            stage=self._stage_of_fault(wrong_keys, effects),
            needs_its_model=bool(key_twins.another_model),
        )

    def _stage_of_fault(self, wrong_keys: Sequence[str], effects: Sequence[Effect]) -> str | None:
        """Return the stage of a fault's keys. For those that serve several, the effects decide."""
        key = wrong_keys[0]
        if key in (keys.TOKENS, keys.TOKEN_TYPE):
            token_id = next((one.token_id for one in effects if one.token_id is not None), None)
            if token_id is not None and token_id in self.trials.reference.facts.added:
                return ADDED_TOKENS
            if token_id is not None and key == keys.TOKENS:
                return MODEL
        if key in _AROUND_A_TEXT and any(one.check == "encode" for one in effects):
            return POST_PROCESSOR
        return stage_of_keys(wrong_keys)

    def _notes_on_fault(self, wrong_keys: Sequence[str], effects: Sequence[Effect]) -> Iterator[str]:
        """Yield notes on a file fault: prompt tokens that the file lost, and a runtime that takes no other file."""
        facts = self.trials.reference.facts
        theirs = self.trials.key_twins.theirs
        if not {keys.TOKENS, keys.TOKEN_TYPE}.isdisjoint(wrong_keys) and not theirs.is_foreign:
            kept = {piece for piece, kind in zip(theirs.tokens, theirs.types, strict=False) if kind in ADDED_TYPES}
            if lost := [show(facts.pieces[i]) for i in sorted(facts.prompted) if facts.pieces[i] not in kept]:
                yield f"The model's own files put {listing(lost[:3])} into prompts."
        if not takes_files(self.trials.runtimes.spec) and any(map(case_of, effects)):
            yield _ONE_FILE_ONLY

    def _effects(self, key: str, reach: Reach) -> list[Effect]:
        """Return the smallest difference of each kind, with a count. Of equals, one that names `key` wins."""
        examples = self.explanation.examples
        shrunk = [d for tag in self.explanation.tally.tags if tag in reach.tags for d in examples.get(tag, {}).values()]
        effects = []
        for kind in KINDS:
            if rows := [row for its, row in reach.rows.items() if its.kind == kind]:
                alike = [d for d in (*shrunk, *(row.smallest for row in rows)) if d.check == kind]
                example = smallest(sorted(alike, key=lambda d: d.key != key))
                effects.append(Effect(**vars(example), count=sum(row.count for row in rows)))
        return effects
