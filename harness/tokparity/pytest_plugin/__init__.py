"""The pytest plugin's entry point. Until a model or a GGUF is configured it does nothing, and imports nothing."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytest

SETTINGS = {
    "model": "models: hub ids, folders, or names in the models file",
    "models_file": "a TOML list of models",
    "gguf": "GGUFs to check instead of converting",
    "impl": "implementations (builtin)",
    "checks": "the checks to run, such as metadata and encode (all that apply)",
    "suite": "quick (the default), full, small, tiny or none",
    "corpus": "texts of your own",
    "field": "the fields or columns of the corpus to read",
    "corpus_format": "its format (by the file's name)",
    "seed": "for the random texts (0)",
    "reference": "Hugging Face's view (auto)",
    "known": "a file of known differences, which become strict xfails",
    "fail_on": "the blames that fail a test (all)",
    "severity": "the least that fails a test: high, medium or low (the default)",
    "report": "reports to write: .json, .xml, .md or .html",
    "vocab_dir": "where conversions go (the cache)",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tokparity", "tokenizer parity; each flag overrides the setting tokparity_NAME")
    for name, meaning in SETTINGS.items():
        parser.addini(f"tokparity_{name}", meaning, type="linelist")
        group.addoption(f"--tokparity-{name.replace('_', '-')}", action="append", metavar="VALUE", help=meaning)
    group.addoption("--tokparity-trust-remote-code", action="store_true", help="let models run their own Python code")


@contextmanager
def _without_rewriting(config: pytest.Config) -> Iterator[None]:
    """Import modules as they are. pytest rewrites the asserts of a plugin's whole package, which takes seconds."""
    hook: Any = config.pluginmanager.rewrite_hook
    if hook not in sys.meta_path:  # As with --assert=plain.
        yield
        return
    place = sys.meta_path.index(hook)
    sys.meta_path.remove(hook)
    try:
        yield
    finally:
        sys.meta_path.insert(place, hook)


@pytest.hookimpl(trylast=True)
def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tokparity: a tokenizer parity test")
    subjects = ("tokparity_model", "tokparity_models_file", "tokparity_gguf")
    if any(config.getoption(name) or config.getini(name) for name in subjects):
        with _without_rewriting(config):
            from tokparity.pytest_plugin.parity import Parity

        config.pluginmanager.register(Parity(config), "tokparity-parity")
