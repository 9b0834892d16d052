"""The pytest plugin at work: one test for each model, implementation and check."""

import hashlib
import itertools
import shutil
import tempfile
from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import pytest
from filelock import FileLock

from tokparity.checks.registry import CHECKS
from tokparity.core.differences import BLAMES
from tokparity.core.errors import TokparityError
from tokparity.inputs.stored.records import Layout
from tokparity.report.formats import require_report_path, write_report
from tokparity.report.outcome import outcome
from tokparity.report.results import Report, merge_reports
from tokparity.run import Options, run
from tokparity.run.options import default_impl, versions
from tokparity.sources.models import select_models


def _setting(config: pytest.Config, name: str, path: bool = False) -> list[str]:
    """Read a setting. A path in the configuration starts at its file, and one on the command line here."""
    if given := config.getoption(f"tokparity_{name}"):
        return list(given)
    values = config.getini(f"tokparity_{name}")
    base = config.inipath.parent if config.inipath else config.rootpath
    return [
        str(base / value) if path or (name in ("model", "gguf") and (base / value).exists()) else value
        for value in values
    ]


def _options(config: pytest.Config) -> Options:
    def words(name: str) -> list[str]:
        return [word for line in _setting(config, name) for word in line.replace(",", " ").split()]

    def path(name: str) -> Path | None:
        return next(map(Path, _setting(config, name, path=True)), None)

    seed = [*words("seed"), "0"][0]
    if not seed.isdecimal():
        raise TokparityError(f"tokparity_seed is {seed!r}. Give a number.")
    options = Options(
        models=_setting(config, "model"),
        models_file=path("models_file"),
        ggufs=_setting(config, "gguf"),
        impls=_setting(config, "impl") or [default_impl(_setting(config, "gguf"))],
        checks=words("checks") or CHECKS,
        checks_named=bool(words("checks")),
        suite=[*words("suite"), "quick"][0],
        suite_named=bool(words("suite")),
        corpora=list(map(Path, _setting(config, "corpus", path=True))),
        layout=Layout(format=next(iter(words("corpus_format")), None), fields=tuple(_setting(config, "field"))),
        severity=[*words("severity"), "low"][0],
        seed=int(seed),
        reference=[*words("reference"), "auto"][0],
        known=path("known"),
        fail_on=words("fail_on") or BLAMES,
        vocab_dir=path("vocab_dir"),
        trust_remote_code=config.getoption("tokparity_trust_remote_code"),
    )
    options.validate()
    return options


def _subjects(options: Options) -> dict[str, Options]:
    """Give the options for each model or file, by the name that its tests carry."""
    if options.ggufs:
        names = [PurePath(gguf).name for gguf in options.ggufs]
        pairs = zip(names, options.ggufs, strict=True)
        return {name if names.count(name) == 1 else gguf: replace(options, ggufs=[gguf]) for name, gguf in pairs}
    models = select_models(options.models, options.models_file)
    listed = {model.name for model in select_models([], options.models_file)} | set(options.models)
    return {m.name: replace(options, models=[m.name if m.name in listed else m.source]) for m in models}


class Parity:
    """Workers of `pytest -n` share a folder of reports: whichever comes to a model first checks it for all."""

    def __init__(self, config: pytest.Config) -> None:
        try:
            self.options = _options(config)
            self.subjects = _subjects(self.options)
            self._reports = list(map(Path, _setting(config, "report", path=True)))
            for path in self._reports:
                require_report_path(path, self.options.input_files(), force=False)
        except TokparityError as error:
            raise pytest.UsageError(f"tokparity: {error}") from error
        shared = getattr(config, "workerinput", {}).get("tokparity_folder")
        self._in_charge = shared is None
        self._folder = Path(shared or tempfile.mkdtemp(prefix="tokparity-"))

    def _saved(self, subject: str) -> Path:
        return self._folder / f"{hashlib.sha256(ascii(subject).encode()).hexdigest()[:16]}.json"

    def report(self, subject: str, session: pytest.Session) -> Report:
        """Check a model or file once, in only the runtimes and checks that `-k` has left."""
        saved = self._saved(subject)
        with FileLock(saved.with_suffix(".lock")):
            if not saved.exists():
                items = [item for item in session.items if isinstance(item, ParityTest) and item.subject == subject]
                impls = [impl for impl in self.options.impls if any(item.impl == impl for item in items)]
                checks = [check for check in CHECKS if any(item.check == check for item in items)]
                write_report(run(replace(self.subjects[subject], impls=impls, checks=checks)), saved)
        return Report.read(saved)

    def pytest_report_header(self) -> str:
        libraries = ", ".join(f"{name} {version}" for name, version in versions().items())
        suite = self.options.suited_to(self.options.impls[:1]).suite
        return f"{libraries}; suite {suite}, seed {self.options.seed}, in {', '.join(self.options.impls)}"

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["tokparity_folder"] = str(self._folder)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> Generator[None]:
        # Someone who names test files wants just those.
        if all((session.config.invocation_params.dir / arg).is_dir() for arg in session.config.args):
            items += session.genitems(
                ParityTests.from_parent(session, name="tokparity", nodeid="tokparity", parity=self)
            )
        return (yield)

    def pytest_sessionfinish(self) -> None:
        done = [Report.read(path) for path in map(self._saved, self.subjects) if self._in_charge and path.exists()]
        for path in self._reports if done else ():
            write_report(merge_reports(done), path)

    def pytest_unconfigure(self) -> None:
        if self._in_charge:
            shutil.rmtree(self._folder, ignore_errors=True)


class ParityTests(pytest.Collector):
    def __init__(self, *, parity: Parity, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._parity = parity

    def collect(self) -> Iterator["ParityTest"]:
        parity = self._parity
        for case in itertools.product(parity.subjects, parity.options.impls, parity.options.checks):
            yield ParityTest.from_parent(self, name=f"parity[{'-'.join(case)}]", parity=parity, case=case)


class ParityTest(pytest.Item):
    def __init__(self, *, parity: Parity, case: tuple[str, str, str], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._parity = parity
        self.subject, self.impl, self.check = case
        self.add_marker("tokparity")

    def runtest(self) -> None:
        try:
            report = self._parity.report(self.subject, self.session)
        except TokparityError as error:
            pytest.fail(str(error), pytrace=False)
        outcomes = [outcome(checked, self.check) for checked in report.runs if checked.impl == self.impl]
        if not outcomes:
            pytest.fail("nothing was checked", pytrace=False)
        if failed := [text for kind, text in outcomes if kind not in ("pass", "known", "inapplicable")]:
            pytest.fail("\n".join(failed), pytrace=False)
        if known := [text for kind, text in outcomes if kind == "known"]:
            pytest.xfail(known[0])
        if all(kind == "inapplicable" for kind, _ in outcomes):
            pytest.skip(outcomes[0][1])

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if isinstance(excinfo.value, pytest.fail.Exception) else super().repr_failure(excinfo)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
