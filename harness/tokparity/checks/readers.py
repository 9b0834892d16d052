"""The runtimes that the main process asks: the one under test, and the other pairings that blame and repair try."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tokparity.checks.registry import ask
from tokparity.checks.transcript import Transcript, digest_of
from tokparity.core.cases import Answer, Case
from tokparity.core.errors import RefusedError, TokparityError, UnsupportedError
from tokparity.runtimes.client import Client
from tokparity.runtimes.spec import Runtime, is_llama_cpp, reads_model, resolve, takes_files
from tokparity.runtimes.workers import Limits
from tokparity.sources.ggufs import GgufFile
from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field, Kind

STANDARD = "builtin:standard"
_NO_FAMILY = "no-such-family"


class Runtimes(ExitStack):
    """Starts and caches the clients of one run. Leaving the context closes them."""

    def __init__(self, runtime: Runtime, gguf: GgufFile, scratch: Path, limits: Limits) -> None:
        super().__init__()
        self.spec = runtime.spec
        self.runtime, self._gguf, self._scratch, self.limits = runtime, gguf, scratch, limits
        self._others: dict[tuple[str | None, frozenset[object]], tuple[Vocab, Client | None]] = {}
        self._transcript: Transcript | None = None
        self._warmed: dict[str, Client] = {}

    def start(self) -> Client:
        """Give the runtime under test with new workers, for a caller that closes it."""
        return self.under_test.another()

    def _client(self, runtime: Runtime, vocab: Vocab | None, meanwhile: Callable[[], object] = bool) -> Client:
        """Start `runtime` on the file, or on `vocab` if given, and call `meanwhile` while it loads."""
        gguf = None if reads_model(runtime.spec) and runtime.model else self._gguf.loadable(self._scratch, vocab)
        return Client(runtime, gguf, self.limits, scratch=self._scratch, meanwhile=meanwhile)

    def load(self, meanwhile: Callable[[], object]) -> Client:
        """Start the runtime under test, and do other work while it loads the file."""
        self.under_test = self.enter_context(self._client(self.runtime, None, meanwhile))
        return self.under_test

    @cached_property
    def under_test(self) -> Client:
        """Return the client of the runtime under test, which is started on first use."""
        return self.enter_context(self._client(self.runtime, None))

    @cached_property
    def _for_experiments(self) -> Client:
        """Return a second client of the runtime under test, which the search's inputs and crashes have not touched."""
        return self.enter_context(self.start())

    def our_reader(self, vocab: Vocab) -> Client | None:
        """Start the built-in tokenizer on these keys. It reads extension keys only if the file under test has some."""
        return self.other("builtin" if self._gguf.vocab.extension_keys else STANDARD, vocab)

    def ask(self, cases: Sequence[Case]) -> list[Answer]:
        """Return the answer of the runtime under test to each case."""
        answers: dict[int, Answer] = {}
        for operation in dict.fromkeys(case.operation for case in cases):
            places = [at for at, case in enumerate(cases) if case.operation == operation]
            answers.update(zip(places, ask(self.serving(operation), [cases[at] for at in places]), strict=True))
        return self._record(cases, [answers[at] for at in range(len(cases))])

    def serving(self, operation: str) -> Client:
        """Return the client of the runtime under test for an operation: the one that was warmed up for it, if any."""
        return self._warmed.get(operation) or self.under_test

    def warm_up(self, operation: str, question: Callable[[Client], object]) -> None:
        """Have a worker of its own start the server for `operation`, by a `question` that is asked in the background.

        Its answer is dropped. If the server fails, so will the question that counts.
        """

        def ask_quietly() -> None:
            with suppress(TokparityError):
                question(client)

        greeting = self.under_test.greeting
        if greeting.forks and is_llama_cpp(self.spec) and operation in greeting.answers:
            thread = threading.Thread(target=ask_quietly, daemon=True)
            self.callback(thread.join)  # The client is closed first, which ends the question.
            client = self._warmed[operation] = self.enter_context(self.start())
            thread.start()

    def ask_afresh(self, cases: Sequence[Case]) -> list[Answer]:
        """Put the cases, one after another, to a worker that has been asked nothing else."""
        with self.start() as client:
            return self._record(cases, [answer for case in cases for answer in ask(client, [case])])

    def _record(self, cases: Sequence[Case], answers: list[Answer]) -> list[Answer]:
        """Add the answers to the transcript if one is open, and return them unchanged."""
        if self._transcript:
            self._transcript.add(cases, answers)
        return answers

    @contextmanager
    def listening(self) -> Iterator[Transcript]:
        """Yield a transcript that records the answers of `ask` and `ask_afresh` within the block."""
        self._transcript = Transcript()
        try:
            yield self._transcript
        finally:
            self._transcript = None

    def repeats(self, heard: Mapping[Case, bytes]) -> bool:
        """Tell whether the runtime gives every answer of a transcript again."""
        return list(map(digest_of, self.ask(list(heard)))) == list(heard.values())

    def forget(self) -> None:
        """Replace the worker that `ask` uses with a new one."""
        self.under_test.close()
        del self.under_test
        self._warmed.clear()
        vars(self).pop("_for_experiments", None)  # Its workers were forked by the client that is now closed.

    def other(self, spec: str | None, vocab: Vocab, meanwhile: Callable[[], object] = bool) -> Client | None:
        """Start `spec`, or else the runtime under test, on other keys. Give None if it cannot or will not load them.

        `meanwhile` is called while it loads, and not at all if there is nothing to wait for.
        """
        spec = None if spec == self.spec else spec
        if spec is None and not takes_files(self.spec):
            return None
        if spec is None and vocab is self._gguf.vocab:
            with suppress(RefusedError, UnsupportedError):
                return self._for_experiments
        # Vocabularies put together from the same files share their arrays, which spares hashing megabytes.
        values = {name: field.value for name, field in vocab.fields.items()}
        key = (spec, frozenset((name, id(one) if type(one) is tuple else one) for name, one in values.items()))
        if key not in self._others:
            self._others[key] = (vocab, self._open(resolve(spec) if spec else self.runtime, vocab, meanwhile))
        return self._others[key][1]

    def lacks_the_family(self, vocab: Vocab) -> bool:
        """Return whether the runtime refuses `vocab` with the same error as an unknown tokenizer family."""

        def refusal(family: str) -> str | None:
            try:
                self._client(self.runtime, vocab.with_values({keys.MODEL: family})).close()
            except (RefusedError, UnsupportedError) as error:
                return str(error).replace(family, _NO_FAMILY)
            return None

        # A refusal that does not name the family may be that of any file.
        if not takes_files(self.spec):
            return False
        unknown_refusal = refusal(_NO_FAMILY) or ""
        return _NO_FAMILY in unknown_refusal and refusal(vocab.family) == unknown_refusal

    @property
    def name(self) -> str:
        """Return the GGUF's `general.name`, or ""."""
        return str(self._gguf.header.get("general.name") or "")

    def renamed(self, name: str) -> "Runtimes":
        """Give the runtimes on a copy of the file with another `general.name`, for a caller that closes them."""
        header = self._gguf.header
        header = replace(header, fields={**header.fields, "general.name": Field(Kind.STRING, name)})
        return Runtimes(self.runtime, replace(self._gguf, header=header, path=None), self._scratch, self.limits)

    def with_env(self, env: Mapping[str, str]) -> Client:
        """Start the runtime under test with these variables, for a caller that closes it."""
        return self._client(self.runtime.with_env(env), None)

    def _open(self, runtime: Runtime, vocab: Vocab, meanwhile: Callable[[], object]) -> Client | None:
        """Return a client of `runtime` on `vocab`, or None if it refuses or cannot load that."""
        try:
            return self.enter_context(self._client(runtime, vocab, meanwhile))
        except (RefusedError, UnsupportedError):
            return None
