"""All that a scan learns from one file alone. It is kept in the cache until the file changes."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from tokparity.core.errors import NoModelError
from tokparity.diagnose.alone import Flaw, flaws_of
from tokparity.reference.answers import Answers
from tokparity.run.ollama_model import as_ollama_reads
from tokparity.sources import ollama_store
from tokparity.sources.discovery import Found
from tokparity.sources.ggufs import is_accessory, later_shards, open_gguf
from tokparity.sources.nominees import Nominee, in_the_header


class Survey(NamedTuple):
    damage: str | None
    """This says how the file is not whole, if it is not."""
    misfit: str | None
    identity: tuple[object, ...]
    """Files that have this in common get the same answers from a check."""
    flaws: list[Flaw]
    nominees: list[Nominee]


def _stamps(found: Found) -> list[tuple[object, ...]] | None:
    """Describe the file and its shards so that any change to them shows. A remote file has no such description."""
    with suppress(OSError):
        paths = [Path(found.path), *later_shards(Path(found.path))]
        stated = zip(paths, map(os.stat, paths), strict=True)
        return [(str(path.absolute()), s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in stated]
    return None


class Surveyor:
    def __init__(self, is_in_a_runtime: bool) -> None:
        self._is_in_a_runtime, self._cache = is_in_a_runtime, Answers(None)
        self._flaws: dict[tuple[str, bool], list[Flaw]] = {}

    def survey(self, found: Found) -> Survey:
        """Raise `NoModelError` for a projector, an adapter and the like."""
        stored = ollama_store.find(found.source) if found.source.startswith(ollama_store.SCHEME) else None
        stamps = _stamps(found)
        question = ("survey", found.source, stamps, ascii(stored), self._is_in_a_runtime)
        plain = self._cache.get(question, lambda: self._read(found, stored)) if stamps else self._read(found, stored)
        if plain is None:
            raise NoModelError(f"{found.name} has no tokenizer to check")
        damage, misfit, identity, flaws, nominees = plain
        return Survey(damage, misfit, identity, list(map(Flaw._make, flaws)), list(map(Nominee._make, nominees)))

    def _read(self, found: Found, stored: ollama_store.StoredModel | None) -> tuple[Any, ...] | None:
        gguf = open_gguf(found.source)
        if is_accessory(gguf.header):
            return None
        identity = (*gguf.identity(self._is_in_a_runtime), stored and stored.has_own_template)
        if stored:
            identity += (ascii(gguf.header.get("general.architecture")),)
            gguf = as_ollama_reads(gguf)
        # Ollama has stop words of its own, so what the file's template shows says nothing of it there.
        if (key := (gguf.vocab.hash, not stored)) not in self._flaws:
            self._flaws[key] = flaws_of(gguf.vocab, with_template=not stored)
        flaws, nominees = list(map(tuple, self._flaws[key])), list(map(tuple, in_the_header(gguf)))
        return gguf.damage or None, gguf.misfit, identity, flaws, nominees
