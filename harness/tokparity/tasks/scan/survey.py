"""What a scan learns of one file: by itself, and beside one candidate model. Both are kept in the cache."""

import os
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from tokparity.audit.audit import audit_file, looks_like_a_fine_tune
from tokparity.audit.describe_model import describe_model
from tokparity.audit.description import Description, describe_file
from tokparity.audit.known import known_to_tokenize_as
from tokparity.audit.loaded_model import LoadedModel
from tokparity.audit.rules import apply_rules
from tokparity.core.errors import DamagedError, NoModelError
from tokparity.decide.scan import Problem
from tokparity.diagnose.guessed_model import spoken_for
from tokparity.run.identify import why_unrelated
from tokparity.run.ollama_model import as_ollama_reads, as_ollama_runs
from tokparity.runtimes.ollama_server import OllamaServer
from tokparity.sources import ollama_store
from tokparity.sources.candidates import Candidate, in_the_header, names_of
from tokparity.sources.discovery import Found
from tokparity.sources.ggufs import GgufFile, is_a_language_model, later_shards, open_gguf
from tokparity.tasks.scan import problems
from tokparity.tasks.scan.setups import setup_problems
from tokparity.vocab import Vocab, keys


class Survey(NamedTuple):
    """What a file says of itself."""

    identity: tuple[object, ...]
    """Files that have this in common compare alike with any model."""
    vocab_hash: str
    will_load: bool
    candidates: list[Candidate]
    """The models that its header points to."""
    names: list[str]
    """The names that its header gives its model, in lower case and without punctuation."""
    organization: str | None

    @classmethod
    def from_plain(cls, values: tuple[Any, ...]) -> "Survey":
        """Rebuild the value from what `to_plain` stored in the cache."""
        plain = cls(*values)
        return plain._replace(candidates=list(map(Candidate._make, plain.candidates)))


class Alone(NamedTuple):
    """What the rules and the catalogue show with no model. It is worked out only if the file's own is not found."""

    problems: list[Problem]
    has_chats: bool
    text_is_as_in: str | None
    """All that decides the ids of a text is as in the known vocabulary of this name."""

    @classmethod
    def from_plain(cls, values: tuple[Any, ...]) -> "Alone":
        """Rebuild the value from what `to_plain` stored in the cache."""
        plain = cls(*values)
        return plain._replace(problems=list(map(Problem._make, plain.problems)))


class Compared(NamedTuple):
    """What a file shows beside a model that has its vocabulary."""

    rule_problems: list[Problem]
    key_problems: list[Problem]
    """The differences from the model: in keys, and in the prompts that Ollama writes."""
    certain: list[Problem]
    """Those of the key problems that hold even if the model is only a relative."""
    text_was_compared: bool
    chats_were_compared: bool
    is_base_model: bool
    """The file looks like a fine-tune of this model."""

    @classmethod
    def from_plain(cls, values: tuple[Any, ...]) -> "Compared":
        """Rebuild the value from what `to_plain` stored in the cache."""
        return cls(*(list(map(Problem._make, value)) if isinstance(value, list) else value for value in values))  # type: ignore[arg-type]

    @property
    def agrees(self) -> bool:
        """Tell whether both text and chats were compared, and nothing differs. Rule problems do not count."""
        return self.text_was_compared and self.chats_were_compared and not self.key_problems


def to_plain(value: Any) -> Any:
    """Turn named tuples into plain ones, which the cache can hold."""
    if isinstance(value, tuple):
        return tuple(map(to_plain, value))
    return list(map(to_plain, value)) if isinstance(value, list) else value


class ScannedGguf:
    """One file of a scan. Its header is read only if the cache cannot answer."""

    def __init__(self, found: Found, is_in_a_runtime: bool, ollama: OllamaServer | None) -> None:
        self._ollama = ollama
        self.found = found
        self._is_in_a_runtime = is_in_a_runtime
        self.is_in_ollama = found.source.startswith(ollama_store.SCHEME)

    @cached_property
    def _gguf(self) -> GgufFile:
        return replace(open_gguf(self.found.source), shards=self.found.shards)

    @cached_property
    def _stored(self) -> ollama_store.StoredModel | None:
        """The model's entry in Ollama's store, or None for any other file."""
        return ollama_store.find(self.found.source) if self.is_in_ollama else None

    @property
    def _has_ollamas_template(self) -> bool:
        return bool(self._stored and self._stored.has_own_template)

    @property
    def _setup_stamp(self) -> tuple[object, ...]:
        """Describe all that decides Ollama's prompts: the model's setup, and the program that is asked."""
        if self._stored is None:
            return ()
        program = self._ollama.program.stat() if self._ollama else None
        return self._stored.setup.digest, program and (program.st_size, program.st_mtime_ns)

    def _setup_problems(self, right: Vocab | None) -> list[Problem] | None:
        """Compare Ollama's prompts with those of this template. Give None if that cannot be done."""
        if not (self._stored and self._ollama and right and right.get(keys.CHAT_TEMPLATE)):
            return None
        return setup_problems(self._ollama, right, self._described.vocab, self._stored.setup)

    def stamps(self) -> tuple[object, ...] | None:
        """Return a cache key that changes with the file, its shards or its Ollama setup. A remote file has None."""
        with suppress(OSError):
            paths = [Path(self.found.path), *map(Path, self.found.shards), *later_shards(Path(self.found.path))]
            stated = zip(paths, map(os.stat, paths), strict=True)
            files = [(str(path.absolute()), s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stated]
            return self.found.source, files, self._setup_stamp, self._is_in_a_runtime
        return None

    def survey(self) -> Survey:
        """Return what the header says. Raise `NoModelError` for a file that needs no tokenizer, such as a projector,
        and `DamagedError` for a language model that lacks one.
        """
        header = self._gguf.header
        if keys.TOKENS not in header.fields or keys.MODEL not in header.fields:
            if is_a_language_model(self._gguf):
                raise DamagedError("it is a language model that has lost its tokenizer, so it will not load")
            raise NoModelError("it holds no tokenizer, as a projector, an adapter or an image or speech model does not")
        file = self._described
        organization = header.get("general.organization")
        in_ollama = (self._setup_stamp, ascii(header.get("general.architecture"))) if self.is_in_ollama else ()
        return Survey(
            identity=(*self._gguf.identity(self._is_in_a_runtime), file.beside_the_tokenizer, in_ollama),
            vocab_hash=self._gguf.vocab.hash,
            will_load=file.file is not None and file.file.will_load,
            candidates=in_the_header(self._gguf),
            names=names_of(self._gguf),
            organization=organization if isinstance(organization, str) else None,
        )

    @cached_property
    def _described(self) -> Description:
        gguf = as_ollama_reads(self._gguf) if self.is_in_ollama else self._gguf
        return describe_file(gguf, serves_its_template=not self.is_in_ollama)

    def alone(self) -> Alone:
        """Apply the rules with no model, and compare Ollama's prompts with the file's own template."""
        file = self._described
        found = problems.of_rules(apply_rules(file), file)
        if self._has_chats(file):
            found += [problem for problem in self._setup_problems(file.vocab) or () if problem.breaks_use]
        return Alone(found, self._has_chats(file), known_to_tokenize_as(file))

    def _has_chats(self, file: Description) -> bool:
        has_a_template = bool(file.vocab.get(keys.CHAT_TEMPLATE)) or self._has_ollamas_template
        return has_a_template and not (file.is_embedder or file.is_reranker or file.vocab.family == "bert")

    def compare(self, candidate: Candidate, model: LoadedModel) -> Compared | None:
        """Audit the file against a model, or return None if that has another vocabulary."""
        if why_unrelated(candidate, model, self._gguf.vocab):
            return None
        gguf, _ = as_ollama_runs(self._gguf, model.reference)
        model = model.read_as(gguf.vocab)
        file = describe_file(gguf, describe_model(model), serves_its_template=not self.is_in_ollama)
        audit = audit_file(model, file)
        facts = model.reference.facts
        key_problems = problems.of_keys(audit, model.reference)
        if lacking := gguf.lacking(facts.usage.head if facts.usage.embeds else ()):
            message = f"it lacks {len(lacking)} of the model's last layers, so its vectors are not the model's"
            key_problems.append(Problem(message, breaks_use=False))
        shared_with_related_models = spoken_for(model.vocab_if_convertible(), gguf.vocab) if key_problems else set()
        has_chats = self._has_chats(file) or (bool(facts.chat_templates) and facts.decodes)
        of_the_setup = self._setup_problems(model.vocab_if_convertible()) if has_chats else None
        can_compare_chats = of_the_setup is not None if self.is_in_ollama else bool(facts.chat_templates)
        return Compared(
            rule_problems=problems.of_rules(audit.rule_hits, file),
            key_problems=[*key_problems, *(of_the_setup or ())],
            certain=[
                problem for problem in key_problems if problem.keys and problem.keys[0] in shared_with_related_models
            ],
            text_was_compared=audit.could_read_text,
            chats_were_compared=not has_chats or can_compare_chats,
            is_base_model=looks_like_a_fine_tune(model, file),
        )
