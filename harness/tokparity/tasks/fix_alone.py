"""Repair a GGUF with no model: only what the file itself and the known vocabularies prove."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from tokparity.audit.description import describe_file
from tokparity.audit.rules import RuleHit, apply_rules
from tokparity.checks.readers import STANDARD, Runtimes
from tokparity.core.errors import TokparityError
from tokparity.decide.exit import status_of
from tokparity.diagnose.sentences import wrong_key
from tokparity.repair.by_rules import cures, repaired_by
from tokparity.run import Observer, Options
from tokparity.run.ollama_model import as_ollama_reads
from tokparity.runtimes.spec import resolve
from tokparity.sources.ggufs import GgufFile
from tokparity.sources.ollama_store import SCHEME
from tokparity.tasks.fix import Fixed, open_for_repair, require_output, write_repaired
from tokparity.vocab import Vocab
from tokparity.vocab.graft import differing_keys


class FixerWithoutModel:
    def __init__(self, spec: str | None, options: Options, observer: Observer) -> None:
        self._spec, self.options, self._observer = spec, options, observer

    def fix(self, source: str, output: Path) -> Fixed:
        gguf, path = open_for_repair(source)
        require_output(output, source, self.options)
        is_in_ollama = source.startswith(SCHEME)
        describe = partial(describe_file, serves_its_template=not is_in_ollama)
        file = describe(as_ollama_reads(gguf) if is_in_ollama else gguf)
        hits = apply_rules(file)
        # A note's repair would change a value that may well be right, and only the model can tell.
        taken = [one for one in hits if one.hit.severity and cures(one, file)]
        repaired = repaired_by(taken, gguf.vocab)
        if not taken:
            raise TokparityError(f"{_why_nothing(source, hits)} Nothing was written. Name its model with --model.")
        self._require_loads(gguf, repaired)
        write_repaired(gguf, path, repaired, output, self._observer)
        fields = {**gguf.header.fields, **repaired_by(taken, file.vocab).fields}
        after = describe(replace(file.file or gguf, header=replace(gguf.header, fields=fields)))
        left = [one for one in apply_rules(after) if one.hit.severity]
        return Fixed(
            changed=[
                wrong_key(key, gguf.vocab, repaired, repaired=True) for key in differing_keys(repaired, gguf.vocab)
            ],
            left=[f"{one.rule.name}: {one.hit.message}. {one.rule.remedy}" for one in left],
            warnings=[*gguf.warnings, *(f"with no model to ask, it was assumed {one.hit.assumption}" for one in taken)],
            split=gguf.header.get("split.count") not in (None, 0, 1),
            statuses=[status_of(undone=False, failing=left)],
        )

    def _require_loads(self, gguf: GgufFile, repaired: Vocab) -> None:
        spec = self._spec or STANDARD
        with (
            tempfile.TemporaryDirectory(prefix="tokparity-") as scratch,
            Runtimes(resolve(spec, self._observer.say), gguf, Path(scratch), self.options.limits) as runtimes,
        ):
            if runtimes.other(None, repaired) is None:
                raise TokparityError(
                    f"{spec} would not load the repaired copy, so nothing was written. Try another --impl."
                )


def _why_nothing(source: str, hits: list[RuleHit]) -> str:
    if fault := next((one for one in hits if one.hit.severity), None):
        return f"{source} cannot be repaired without its model: {fault.hit.message}."
    return f"{source} shows no fault by itself."
