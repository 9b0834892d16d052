import dataclasses
import itertools
import os

import pytest
from hypothesis import settings

import tokparity
from support import ROOT, Outcome
from tokparity.cli import main
from tokparity.inputs import documents
from tokparity.inputs.generators import LONG_RUNS, suite_sources
from tokparity.repair import advice
from tokparity.run import plan as shards
from tokparity.runtimes.interface import collect_garbage_rarely

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# As the command does. The tests already run a process to a core.
os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")
collect_garbage_rarely()


@pytest.fixture(autouse=True)
def one_job(monkeypatch):
    """The tests take a core each. Those of several workers pass -j."""
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0}, raising=False)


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


@pytest.fixture
def few_texts(monkeypatch):
    """For tests of wrong keys, which any few texts show. What this part of the suite catches, the whole does too."""

    def sources(*arguments):
        for source in suite_sources(*arguments):
            if source.name in ("edge cases", "vocabulary words", "derived texts"):
                yield source
            elif source.name not in ("documents", "crowded texts", "long chats", "nearly equal texts", LONG_RUNS):
                yield dataclasses.replace(source, texts=lambda texts=source.texts: itertools.islice(texts(), 100))

    for module in (shards, advice):
        monkeypatch.setattr(module, "suite_sources", sources)
