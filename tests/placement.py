"""Plant faults in a runtime, turn off the deviations that would prove them, and see where they are placed."""

import gc
import random

import mutants
import tokparity
from tokparity.core.answers import EncodeOptions
from tokparity.core.cases import Case
from tokparity.diagnose import candidates, placing
from tokparity.diagnose.spelling import Speller, ends_of
from tokparity.diagnose.twin.kinds import KINDS
from tokparity.diagnose.twin.kinds.pattern import pattern_edits

EVERY_KIND = [kind.deviation.kind for kind in KINDS]


class Placement:
    """Runs for one model. It needs the fixture `in_process`."""

    def __init__(self, monkeypatch, model, twins, off=EVERY_KIND, **options):
        self.monkeypatch, self.model, self.twins = monkeypatch, model, twins
        self.options = {"suite": "small", "checks": "encode", **options}
        self.splits = {}
        """The two splits that each sentence speaks of."""
        monkeypatch.setattr(candidates, "KINDS", [kind for kind in KINDS if kind.deviation.kind not in off])
        monkeypatch.setattr(placing, "two_splits", self._recorded)

    def _recorded(self, theirs, ours, say=placing.two_splits):
        self.splits[say(theirs, ours)] = theirs, ours
        return say(theirs, ours)

    def run(self, *faults, **options):
        self.monkeypatch.setattr(mutants.Planted, "faults", faults)
        (run,) = tokparity.check(self.model, impl="python:mutants:Planted", **self.options | options).runs
        assert run.error is None
        if len(self.twins.vocab.tokens) > 10_000:  # Garbage is collected rarely, and each run leaves large tables.
            gc.collect()
        return run

    def has_the_right_boundary(self, finding, fault):
        """Every boundary that the finding says is added or lost, is so in the faulty split."""
        theirs, ours = next(splits for said, splits in self.splits.items() if finding.cause.startswith(f"{said}. "))
        case = Case("encode", finding.text, EncodeOptions(parse_special=finding.parse_special is not False))
        true = set(ends_of(word.text for word in Speller(self.twins.twin([fault])).words(case)))
        theirs, ours = set(ends_of(theirs)), set(ends_of(ours))
        return theirs != ours and theirs - ours <= true and true.isdisjoint(ours - theirs)

    def outcome(self, fault):
        """What becomes of a fault in a split pattern, or None if it changes no id of the suite."""
        findings = self.run(fault).findings
        placed = [finding for finding in findings if finding.stage and not finding.proven]
        if not findings:
            return None
        if any(one.stage != "pre-tokenizer" or not self.has_the_right_boundary(one, fault) for one in placed):
            return "misplaced"
        if placed:
            return "placed"
        return "proven" if all(one.proven and one.stage == "pre-tokenizer" for one in findings) else "unplaced"


def pattern_faults(twins, seed):
    """Every single edit of the split's patterns, in a random order."""
    edits = [edit for step in twins.sound.design.split if step[0] == "split" for edit in pattern_edits(step[1])]
    random.Random(seed).shuffle(edits)
    return edits
