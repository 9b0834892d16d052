"""A model under check: its reference, and our conversion of it."""

import threading
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tokparity.audit.allowed import Allowance, allowances, reading_of
from tokparity.core.added_texts import added_token_texts
from tokparity.core.cache import cache_dir
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.core.errors import UnsupportedError
from tokparity.core.notation import show
from tokparity.reference import Reference
from tokparity.reference.disagreement import view_warnings
from tokparity.reference.views import REPAIRED_SPLIT
from tokparity.sources.ggufs import GgufFile
from tokparity.sources.models import Model
from tokparity.sources.outputs import VOCABULARY, require_writable
from tokparity.tokenizer.builtin.stages import merges_characters, pre_name
from tokparity.tokenizer.convert import Conversion, convert
from tokparity.tokenizer.convert.equal_names import Names
from tokparity.tokenizer.convert.restate import Form, restated
from tokparity.tokenizer.gguf_reference import GgufReference
from tokparity.vocab import Vocab, keys


class LoadedModel:
    """A model's reference tokenizer, and our conversion of it to GGUF keys, which is made on first use."""

    def __init__(
        self, entry: Model, reference: Reference, plain: "LoadedModel | None" = None, form: Form | None = None
    ) -> None:
        """For a variant made by `read_as`, `plain` is the unmodified model, and `form` is the family and `pre` name in
        which the conversion is to be written.
        """
        self.entry = entry
        self.reference = reference
        self._form = form
        self.plain = plain or self
        self._lock = threading.Lock()
        self._variants = {(reference.reading, form): self}

    @property
    def is_a_gguf(self) -> bool:
        """Tell whether the reference is itself a GGUF, and not the model's own files."""
        return isinstance(self.reference, GgufReference)

    def read_as(self, vocab: Vocab) -> "LoadedModel":
        """Return a variant of the model that adopts this GGUF's choices where the model leaves a value open."""
        plain = self.plain
        if self.is_a_gguf:
            return plain
        reading = reading_of(plain.reference.under("auto"), vocab)
        form = Form(vocab.family, vocab.get(keys.PRE)) if merges_characters(vocab) else None
        if (reading, form) not in plain._variants:
            reference = plain.reference if reading == plain.reference.reading else plain.reference.read_as(reading)
            plain._variants[reading, form] = LoadedModel(self.entry, reference, plain, form)
        return plain._variants[reading, form]

    def allowances(self, vocab: Vocab) -> list[Allowance]:
        """List the allowed differences between this GGUF and the model, each with its warning."""
        return allowances(self.plain.reference.under("auto"), self.reference.under("auto"), vocab)

    @cached_property
    def names(self) -> Names | None:
        """Return a lookup of llama.cpp's pre-tokenizer names (`tokenizer.ggml.pre`) that give this model's ids.

        It is None unless the model is a byte-level BPE that can be converted.
        """
        ours = self.vocab_if_convertible()
        has_names = ours and ours.family == "gpt2" and not (self.is_a_gguf or merges_characters(ours))
        return Names(self.reference.under("auto").facts) if has_names else None

    def allowed_keys(self, vocab: Vocab) -> set[str]:
        """Find the keys that differ from our conversion's, and that are not to be blamed or replaced."""
        settled = {key for allowance in self.allowances(vocab) for key in allowance.settles}
        name = pre_name(vocab)
        ours = self.vocab_if_convertible()
        if self.names and name and ours and name != ours.get(keys.PRE):
            readings = [self.names]
            if self.reference.under("auto").facts.doubts_its_split:
                readings.append(Names(self.reference.under(REPAIRED_SPLIT).facts))
            if any(names.gives_the_ids(name) for names in readings):
                settled.add(keys.PRE)
        return settled

    @cached_property
    def _converted(self) -> Conversion | UnsupportedError:
        """The conversion, or the error that prevents it, so that a failure is cached too."""
        if isinstance(self.reference, GgufReference):
            return Conversion(self.reference.vocab, warnings=[], repo=None)
        try:
            ours = convert(self.reference)
        except UnsupportedError as error:
            return error
        facts = self.reference.under("auto").facts
        return replace(ours, vocab=restated(ours.vocab, facts, self._form)) if self._form else ours

    def conversion(self) -> Conversion:
        """Return our conversion to GGUF keys. Raise `UnsupportedError` if the model cannot be converted."""
        with self._lock:
            converted = self._converted
        if isinstance(converted, UnsupportedError):
            raise converted
        return converted

    def vocab_if_convertible(self) -> Vocab | None:
        try:
            return self.conversion().vocab
        except UnsupportedError:
            return None

    def write(self, folder: Path | None, force: bool = False) -> GgufFile:
        """Write our conversion into `folder`, or else into the cache under its hash, and return the written file."""
        conversion = self.conversion()
        path = (folder or cache_dir() / "vocabs" / conversion.vocab.hash[:12]) / f"ggml-vocab-{self.entry.name}.gguf"
        if folder:
            require_writable(path, VOCABULARY, force=force)
        return GgufFile(str(path), conversion.write(path), path)

    def warnings_on(self, conversion: Conversion) -> list[str]:
        """List the warnings that go with a conversion which is written for the user."""
        return conversion.warnings + self.warnings + extension_warnings(conversion.vocab)

    @cached_property
    def warnings(self) -> list[str]:
        """Warnings about the reference itself, such as where its views (transformers, tokenizer.json) disagree."""
        facts = self.reference.facts
        added = [token.content for token in facts.added.values()]
        found = facts.warnings + view_warnings(
            self.reference, [*EDGE_CASES, *added_token_texts(added[:4] + added[-4:], thorough=False)]
        )
        if self.entry.untested:
            found.append(f"{self.entry.name} is marked untested in the list of models")
        if self.reference.name == "sentencepiece":
            found.append(
                "sentencepiece knows no added tokens: parse_special is off throughout, and decoding is as in `auto`"
            )
        if self.reference.name == "mistral":
            found.append("mistral-common reads special tokens in a text as plain text: parse_special is off throughout")
        if self.reference.name in ("auto", "sentencepiece"):
            for token_id, text in facts.garbled.items():
                found.append(
                    f"detokenize=True id={token_id} reference={show(text)} added_token={show(facts.pieces[token_id])}"
                )
        return found


def extension_warnings(vocab: Vocab) -> list[str]:
    """Return a warning if the file has keys that only tokparity reads, or else an empty list."""
    missed = "; ".join(keys.BEHAVIOURS.get(key, key) for key in vocab.extension_keys)
    return [f"this file relies on tokparity's extension keys; other runtimes will miss: {missed}"] if missed else []
