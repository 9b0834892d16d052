"""Builds a small tokenizer of each family, and hands them to tokparity's own pytest plugin."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest_plugins = ["pytester"]

FOLDER = pytest.StashKey[Path]()


def pytest_configure(config):
    import recipes

    folder = config.stash[FOLDER] = Path(tempfile.mkdtemp(prefix="tokparity-tests-"))
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    os.environ["TOKPARITY_CACHE"] = str(folder / "cache")
    models = [str(recipe(folder / family)) for family, recipe in recipes.FAMILIES.items()]
    if not config.option.tokparity_model:
        config.option.tokparity_model = models
        config.option.tokparity_suite = config.option.tokparity_suite or ["small"]


@pytest.fixture(scope="session")
def small(pytestconfig):
    """The folder that holds each family's model, as `small / "bert"`."""
    return pytestconfig.stash[FOLDER]
