"""What a run has in place of a GGUF for a library, which reads the model's own files."""

import shutil
import tempfile
from pathlib import Path

from tokparity.checks.visit import Stored
from tokparity.reference import Facts, Reference
from tokparity.reference.load import tokenizer_json
from tokparity.runtimes.spec import Runtime
from tokparity.sources.ggufs import GgufFile
from tokparity.tokenizer.convert.tokens import unconverted
from tokparity.tokenizer.gguf_reference import GgufReference
from tokparity.vocab.header import Header


def given_the_model(runtime: Runtime, reference: Reference, scratch: Path) -> Runtime:
    """Tell the runtime the model's folder, if it has one. A lone file is copied into a folder in `scratch`."""
    if isinstance(reference, GgufReference):
        return runtime
    files, folder = reference.files, reference.files.path
    if not folder.is_dir():
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for path in files.files():
            shutil.copyfile(path, folder / ("tokenizer.json" if tokenizer_json(files) else path.name))
    return runtime.with_model(folder, reference.trust_remote_code)


def in_place_of_a_file(facts: Facts) -> GgufFile:
    """Give the checks the model's own pieces and templates. Nothing is written."""
    return GgufFile("", Header(3, "<", 0, dict(unconverted(facts).fields), {}, 0), None)


def without_keys(stored: Stored) -> Stored:
    """Lay a difference on the library, which has no key that could be wrong or missing."""
    return stored._replace(key=None, lacks_a_key=False)
