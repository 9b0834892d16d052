"""The functions of the public Python API. docs/formats.md describes it.

Each imports what it alone needs, since every worker of an adapter that calls `load_tokenizer` would wait for the rest.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from tokparity.core.differences import BLAMES

if TYPE_CHECKING:
    from tokparity.report.results import Report
from tokparity.sources.ggufs import open_gguf
from tokparity.tokenizer.builtin import Tokenizer

PathLike = str | os.PathLike[str]


def _strings(given: PathLike | Iterable[PathLike] | None) -> list[str]:
    """Make a list of strings, in which one value stands for a list of one."""
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)]
    return [os.fspath(item) for item in given or ()]


def check(
    model: PathLike | Iterable[PathLike] | None = None,
    *,
    gguf: PathLike | Iterable[PathLike] | None = None,
    impl: str | Iterable[str] | None = None,
    suite: str | None = None,
    corpus: PathLike | Iterable[PathLike] | None = None,
    texts: str | Iterable[str] = (),
    checks: str | Iterable[str] | None = None,
    seed: int = 0,
    reference: str = "auto",
    known: PathLike | None = None,
    fail_on: str | Iterable[str] = BLAMES,
    trust_remote_code: bool = False,
    severity: str = "low",
    field: str | Iterable[str] = (),
    corpus_format: str | None = None,
    group_by: str | None = None,
    harm: bool = False,
) -> "Report":
    """Do as `tokparity check` does. Parity is `exit_code == 0`, and what cannot be checked is a run with an `error`."""
    from tokparity.checks.registry import CHECKS
    from tokparity.inputs.files import corpus_paths
    from tokparity.inputs.stored.records import Layout
    from tokparity.run import Options, run
    from tokparity.run.options import default_impl

    with corpus_paths(_strings(corpus)) as corpora:
        options = Options(
            models=_strings(model),
            ggufs=_strings(gguf),
            impls=[default_impl(_strings(gguf))] if impl is None else _strings(impl),
            suite="quick" if suite is None else suite,
            suite_named=suite is not None,
            corpora=corpora,
            layout=Layout(format=corpus_format, fields=tuple(_strings(field)), group_by=group_by),
            texts=_strings(texts),
            checks=CHECKS if checks is None else _strings(checks),
            checks_named=checks is not None,
            seed=seed,
            reference=reference,
            known=None if known is None else Path(known),
            fail_on=_strings(fail_on),
            severity=severity,
            harm=harm,
            remembers=model is not None,
            trust_remote_code=trust_remote_code,
        )
        return run(options)


def convert_model(
    model: PathLike, output: PathLike, *, pre: str | None = None, trust_remote_code: bool = False, force: bool = False
) -> list[str]:
    """Do as `tokparity convert` does, and return the warnings."""
    from tokparity.run import LastModel, Options
    from tokparity.sources.outputs import VOCABULARY, require_writable
    from tokparity.tokenizer.convert import convert

    options = Options(models=_strings(model), trust_remote_code=trust_remote_code)
    require_writable(Path(output), VOCABULARY, options.input_files(), force)
    loaded = LastModel().only(options)
    conversion = convert(loaded.reference, pre)
    conversion.write(Path(output))
    return loaded.warnings_on(conversion)


def load_tokenizer(gguf: PathLike, *, standard: bool = False) -> Tokenizer:
    """Load the built-in tokenizer of a GGUF. With `standard`, it ignores tokparity's extension keys."""
    vocab = open_gguf(os.fspath(gguf)).vocab
    return Tokenizer(vocab.standard() if standard else vocab)
