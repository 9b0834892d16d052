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
    """Return the runtime with the model's folder set, if there is one. A lone file is copied into `scratch` first."""
    if isinstance(reference, GgufReference):
        return runtime
    files = reference.files
    folder = reference.files.path
    if not folder.is_dir():
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for path in files.files():
            shutil.copyfile(path, folder / ("tokenizer.json" if tokenizer_json(files) else path.name))
    return runtime.with_model(folder, reference.trust_remote_code)


def in_place_of_a_file(facts: Facts) -> GgufFile:
    """Return an in-memory stand-in for a GGUF, with the model's own tokens and templates."""
    header = Header(version=3, byte_order="<", tensor_count=0, fields=dict(unconverted(facts).fields), spans={}, end=0)
    return GgufFile("", header, path=None)


def without_keys(stored: Stored) -> Stored:
    """Return the difference with no GGUF key blamed, since a library reads none."""
    return stored._replace(key=None, lacks_a_key=False)
