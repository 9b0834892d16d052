"""Causes, coverage and baselines as plain values, for the tests of `decide`."""

from dataclasses import replace

from tokparity.checks.coverage import Coverage, Covered, Pairing, State
from tokparity.checks.registry import CHECKS, case_of
from tokparity.core.cases import Origin
from tokparity.core.differences import Difference
from tokparity.decide.baseline import Baseline, Entry
from tokparity.decide.decide import decide
from tokparity.decide.outcome import Policy
from tokparity.diagnose.cause import Diagnosis, Example, FileFault, Refusal, Unexplained
from tokparity.diagnose.signature import Signature
from tokparity.diagnose.tally import Reach

DONE = Covered(State.DONE, asked=100)
RARE, EVERYDAY, OWN = Origin(fixed=True), Origin(sample=True), Origin(own=True)
LINES = {
    "metadata": Difference(check="metadata", key="tokenizer.ggml.pre", expected="a", result="b"),
    "encode": Difference(check="encode", text="a", expected=[1], result=[2]),
    "decode": Difference(check="decode", ids=[1, 2], expected="a", result="b"),
    "chat": Difference(check="chat", messages=[{"role": "user", "content": "a"}], expected=[1], result=[2]),
    "stop": Difference(check="stop", token_id=1, expected=True, result=False),
    "stream": Difference(check="stream", ids=[1], expected="a", result="b"),
    "crash": Difference(check="crash", during="encode", text="m" * 1000, signal="SIGSEGV"),
    "load": Difference(check="load", result="no"),
    "file": Difference(check="file", result="m.gguf is cut off"),
}


def cause(kind="encode", origin=RARE, blame="implementation", line=None, **features):
    line = line or LINES[kind]
    signature = Signature(blame=blame, check=kind, **features)
    shared = {"signature": signature, "sentence": kind, "example": Example(line)}
    shared["reach"] = Reach.of_one(line, signature, origin)
    if blame == "file":
        return FileFault(**shared, keys=[] if kind == "file" else ["tokenizer.ggml.pre"])
    return Refusal(**shared) if kind == "load" else Unexplained(**shared)


def entry_for(one):
    extent = {"quick-3": one.reach.extent()}
    return Entry(one.signature, one.difference, extent=extent)


def covering(**states):
    return Coverage(Pairing(model="m", impl="llama.cpp@9222"), dict.fromkeys(CHECKS, DONE) | states)


def decided(*causes, coverage=None, entries=(), revision=3, accepted_checks=(), **policy):
    """Every example of the baseline that is not among the causes is replayed, and is right."""
    ended = (case_of(entry.example) for entry in entries)
    diagnosis = Diagnosis(causes, dict.fromkeys(filter(None, ended)))
    return decide(coverage or covering(), diagnosis, Baseline(entries, revision, accepted_checks), Policy(**policy))


def refused(coverage):
    unloaded = dict.fromkeys(CHECKS[1:], Covered(State.BROKE, "the implementation did not load the file"))
    return replace(coverage, checks={**coverage.checks, **unloaded})
