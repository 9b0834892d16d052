import dataclasses
import functools
import itertools
import os
import re
import types

import pytest
from hypothesis import settings

import tokparity
from homes import move_in
from hubs import repository, use_hub
from support import ROOT, ForkedProcess, InProcessWorker, Outcome, spec_served_by
from tokparity.checks import chat, decode
from tokparity.checks.sides import ThisProcess
from tokparity.cli import main
from tokparity.diagnose import candidates, search
from tokparity.diagnose.twin import set_learning
from tokparity.diagnose.twin.kinds.pattern import PatternEdit
from tokparity.diagnose.twin.kinds.split import OtherSplit
from tokparity.inputs import documents
from tokparity.inputs.generators import LONG_RUNS, suite_sources
from tokparity.reference import Reference
from tokparity.repair import advice
from tokparity.run import context
from tokparity.run import plan as shards
from tokparity.runtimes import client, workers
from tokparity.runtimes.interface import collect_garbage_rarely
from tokparity.tokenizer.builtin import pattern

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# As the command does. The tests already run a process to a core.
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
collect_garbage_rarely()
# A search compiles hundreds of large patterns, and the next test's search needs the same ones.
re._MAXCACHE = 10_000


@pytest.fixture(autouse=True)
def one_job(monkeypatch):
    """The tests take a core each. Those of several workers pass -j."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0}, raising=False)


@pytest.fixture(autouse=True)
def own_work_is_not_shared(monkeypatch, request):
    """Tests patch the suite, the converter and the search, so they share only Hugging Face's answers in the cache."""
    remembered = Reference.remembered

    def apart(self, question, *more):
        is_ours = question[0] in ("texts", "conversion", "explanation")
        return remembered(self, (*question, request.node.nodeid) if is_ours else question, *more)

    monkeypatch.setattr(Reference, "remembered", apart)


@pytest.fixture
def faulty(monkeypatch):
    """Lets `python:faulty:NAME` be found."""
    monkeypatch.chdir(ROOT / "tests")


@pytest.fixture
def cli(capfd):
    """Runs the command line in this process, which spares importing transformers each time."""

    def run(*arguments):
        capfd.readouterr()
        code = main([str(argument) for argument in arguments])
        out, err = capfd.readouterr()
        assert "Traceback" not in err, err
        return Outcome(code, out, err)

    return run


@pytest.fixture(scope="session")
def good(small):
    """Our conversion of a family's small model."""

    def path(family):
        target = small / f"{family}.gguf"
        if not target.exists():
            tokparity.convert_model(small / family, target)
        return target

    return path


@pytest.fixture
def short_documents(monkeypatch):
    """For tests of what follows a difference. The suite's longest documents would take most of their time."""
    monkeypatch.setattr(documents, "LARGEST", 2**12)
    monkeypatch.setattr(documents, "_SIZES", (2**10,))


def _first(count, generate):
    return lambda *arguments: itertools.islice(generate(*arguments), count)


@pytest.fixture
def cut_suite(monkeypatch):
    """Cuts each source of the suite to its first `most` texts, or to as many as `others` says: None is all of them.

    Of those, `keep` may choose. Texts are only ever left out, so what a part catches, the whole does too.
    """

    def cut(most, others, keep=None):
        counts = (
            dict.fromkeys(("documents", "crowded texts", "long chats", "nearly equal texts", LONG_RUNS), 0) | others
        )

        def sources(*arguments):
            for source in suite_sources(*arguments):
                if (count := counts.get(source.name, most)) != 0:
                    texts = _first(count, source.texts)
                    yield dataclasses.replace(
                        source, texts=lambda texts=texts: filter(keep, texts()) if keep else texts()
                    )

        for module in (shards, advice):
            monkeypatch.setattr(module, "suite_sources", sources)

    return cut


@pytest.fixture
def few_texts(cut_suite):
    """For tests of wrong keys, which any few texts show."""
    cut_suite(100, dict.fromkeys(("edge cases", "vocabulary words", "derived texts")))


@pytest.fixture
def fewest_inputs(cut_suite, monkeypatch):
    """Leaves of the suite some edge cases, added tokens and id sequences, and the conversations and single ids."""
    cut_suite(0, {"edge cases": 60, "added tokens": 10, "chat templates": 2})
    monkeypatch.setattr(decode, "random_sequences", _first(50, decode.random_sequences))
    monkeypatch.setattr(decode, "long_sequences", _first(0, decode.long_sequences))
    monkeypatch.setattr(decode, "everyday_texts", _first(5, decode.everyday_texts))
    monkeypatch.setattr(decode, "wider_texts", _first(0, decode.wider_texts))


@pytest.fixture
def short_sample(monkeypatch):
    """The everyday sample has only its first few texts."""
    monkeypatch.setattr(shards, "everyday_texts", _first(5, shards.everyday_texts))
    monkeypatch.setattr(shards, "wider_texts", _first(0, shards.wider_texts))


@pytest.fixture
def few_chats(monkeypatch):
    """The suite has only its first few conversations."""
    for name in ("everyday_chats", "odd_chats"):
        monkeypatch.setattr(chat, name, _first(4, getattr(chat, name)))


@pytest.fixture
def few_characters(monkeypatch):
    """A search for a set of characters starts from Latin-1 and a hundredth of its other probes."""
    points = set_learning._boundaries()
    monkeypatch.setattr(set_learning, "_boundaries", lambda: points[:0x100] + points[0x100::100])


@pytest.fixture
def short_search(monkeypatch, few_characters):
    """The search tries no other pattern for the split and no pair of deviations, and gives up sooner."""
    kinds = [kind for kind in candidates.KINDS if kind.deviation not in (PatternEdit, OtherSplit)]
    monkeypatch.setattr(candidates, "KINDS", kinds)
    monkeypatch.setattr(candidates, "_PAIRED", 0)
    monkeypatch.setattr(search, "_MAX_FAILURES", 3)


@functools.cache
def _translated(source, translator=pattern._Translator):
    parts = (one := translator(source)).translate()
    return types.SimpleNamespace(translate=lambda: parts, sites=one.sites)


@pytest.fixture
def patterns_read_once(monkeypatch):
    """Each conversion and each tokenizer would read the same few large patterns anew."""
    monkeypatch.setattr(pattern, "_Translator", _translated)


@pytest.fixture
def in_process(monkeypatch, patterns_read_once):
    """No interpreter is started for the built-in tokenizer or an adapter of these tests, and the run does not fork.

    An adapter whose name starts with Crashes is served by a fork. This is not for tests of hangs, memory or `-j`.
    """
    start = workers.start

    def worker(launch, limits, origin):
        spec = spec_served_by(launch)
        return InProcessWorker(spec) if spec and ":Crashes" not in spec else workers.Worker(launch, limits, origin)

    def forked(launch, **streams):
        spec = spec_served_by(launch)
        return ForkedProcess(spec, streams["stderr"]) if spec else start(launch, **streams)

    monkeypatch.setattr(client, "Worker", worker)
    monkeypatch.setattr(client, "CAN_FORK", False)
    monkeypatch.setattr(workers, "start", forked)
    monkeypatch.setattr(context, "local_workers", lambda sides, *_: ThisProcess(sides))


@pytest.fixture
def quickly(in_process, fewest_inputs, short_sample, few_chats, short_search):
    """All the savings at once, for a test of what a run concludes and not of how much it tries."""


@pytest.fixture
def hub(tmp_path, monkeypatch, small):
    """A mock of the hub that has the small byte-level model as `o/r`, and an empty home and cache."""
    with repository() as server:
        use_hub(monkeypatch, server.url, tmp_path)
        monkeypatch.setenv("TOKPARITY_CACHE", str(tmp_path / "cache"))
        server.home = move_in(tmp_path / "home", monkeypatch)
        server.push({path.name: path for path in (small / "gpt2").iterdir()})
        yield server
