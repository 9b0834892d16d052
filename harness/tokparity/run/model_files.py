"""What a run has in place of a GGUF for a library, which reads the model's own files."""

import shutil
import tempfile
from pathlib import Path

from tokparity.checks.visit import Stored
from tokparity.reference import Facts, Reference
from tokparity.reference.load import tokenizer_json
from tokparity.runtimes.spec import Runtime
from tokparity.sources.ggufs import GgufFile
from tokparity.tokenizer.convert.tokens import chat_template_keys
from tokparity.tokenizer.gguf_reference import GgufReference
from tokparity.vocab import Vocab, keys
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


def unconverted(facts: Facts) -> GgufFile:
    """Hold the model's pieces and templates as they are, for the checks to read. Any model has those.

    Nothing is written, and no runtime is given it. Its family only says that pieces are spelled as the model's are.
    """
    pieces = {keys.MODEL: "gpt2", keys.TOKENS: [piece or "" for piece in facts.pieces], keys.TOKEN_TYPE: facts.types}
    return GgufFile("", Header(3, "<", 0, dict(Vocab.of(pieces | chat_template_keys(facts)).fields), {}, 0), None)


def without_keys(stored: Stored) -> Stored:
    """Lay a difference on the library, which has no key that could be wrong or missing."""
    return stored._replace(key=None, lacks_a_key=False)
