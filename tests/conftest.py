import pytest
from hypothesis import settings

import tokparity
from support import Outcome
from tokparity.cli import main
from tokparity.corpus import documents

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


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
