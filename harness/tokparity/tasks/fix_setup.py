"""`fix --modelfile`: write the Modelfile by which Ollama gives a stored model the right prompts."""

import itertools
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tokparity.audit.loaded_model import LoadedModel
from tokparity.audit.served import ServedPrompts, WrongPrompt
from tokparity.core.answers import EncodeOptions
from tokparity.core.atomic import write_text
from tokparity.core.errors import TokparityError, UnaskedError
from tokparity.core.notation import shell_command, show
from tokparity.repair.modelfile import Modelfile, right_modelfile
from tokparity.run import LastModel, Observer, Options
from tokparity.run.identify import infer_model
from tokparity.run.ollama_model import as_ollama_reads
from tokparity.runtimes.ollama_prompts import CONTEXT, prompts_under
from tokparity.runtimes.ollama_server import OllamaServer, ollama_program, serving
from tokparity.sources import ollama_store
from tokparity.sources.ggufs import GgufFile, open_gguf
from tokparity.sources.outputs import FileKind, local_ggufs, require_writable
from tokparity.tokenizer.builtin import Tokenizer
from tokparity.vocab import Vocab, keys

_NEVER_REPLACED = FileKind("empty", lambda _: False)


class WrittenModelfile(NamedTuple):
    followed: str
    """Whose chat template it follows."""
    not_covered: list[str]
    command: str


def write_modelfile(
    source: str, output: Path, spec: str | None, options: Options, observer: Observer
) -> WrittenModelfile:
    if not source.startswith(ollama_store.SCHEME):
        raise TokparityError(f"--modelfile is for a model of Ollama's store. Name one as ollama://NAME, not {source}.")
    require_writable(output, _NEVER_REPLACED, [*local_ggufs(source), *options.input_files()], options.force)
    stored, gguf = ollama_store.find(source), open_gguf(source)
    program = ollama_program(spec, observer.say)
    if program is None:
        raise TokparityError("a Modelfile is tried in Ollama, and there is none on the PATH. Add --impl ollama@latest.")
    model, file = _model_of(gguf, options), as_ollama_reads(gguf).vocab
    right = model.conversion().vocab if model else file
    followed = model.reference.files.label if model else "the file itself"
    if not right.get(keys.CHAT_TEMPLATE):
        raise TokparityError(f"{followed} has no chat template to follow. Name the chat model with --model.")
    with serving(program) as server:
        try:
            modelfile = right_modelfile(server, right, file, stored.setup)
            _require_the_right_ids(server, modelfile, right, gguf, model)
        except TokparityError as error:
            raise TokparityError(f"no Modelfile was written for {source}, because {error}") from error
    write_text(output, modelfile.text(stored.name))
    command = shell_command(["ollama", "create", _free_name(source, stored.name), "-f", str(output)])
    return WrittenModelfile(followed, list(modelfile.not_covered), command)


def _model_of(gguf: GgufFile, options: Options) -> LoadedModel | None:
    """Load the model that was named, else the file's own if that can be found."""
    models = LastModel()
    if options.models:
        return models.only(options)
    try:
        found = infer_model(gguf, partial(models.load, options=options))
        return models.load(found.model, options) if found.is_own else None
    except TokparityError:
        return None


def _require_the_right_ids(
    server: OllamaServer, modelfile: Modelfile, right: Vocab, gguf: GgufFile, model: LoadedModel | None
) -> None:
    """Have Ollama tokenize the plain chats' prompts with the file's own vocabulary."""
    file = as_ollama_reads(gguf).vocab
    api, stand_in = server.api(CONTEXT), server.store(file, gguf.header.get("general.name"), modelfile.setup)
    prompts = ServedPrompts(right, file, modelfile.setup, prompts_under(server, file, modelfile.setup))
    texts = [
        prompt
        for chat in prompts.everyday_chats()
        if isinstance(prompt := prompts.expected(chat), str) and WrongPrompt(chat, prompt, prompt).is_plain
    ]
    if model:
        expected = model.reference.encode(texts, EncodeOptions(add_special=False))
    else:
        expected = list(map(partial(Tokenizer(file.standard()).encode, add_special=False), texts))
    for text, ids in zip(texts, expected, strict=True):
        try:
            is_right = api.tokenize(stand_in, text) == ids
        except (ValueError, UnaskedError) as error:
            raise TokparityError(f"Ollama does not load its tokenizer ({error}).") from error
        if not is_right:
            raise TokparityError(f"even the right prompt {show(text)} gets wrong ids. `tokparity check` says why.")


def _free_name(source: str, name: str) -> str:
    def is_free(other: str) -> bool:
        try:
            ollama_store.find(source.replace(source.partition("?")[0], ollama_store.SCHEME + other, 1))
        except TokparityError:
            return True
        return False

    numbered = (f"{name}-fixed-{number}" for number in itertools.count(2))
    return next(filter(is_free, itertools.chain([f"{name}-fixed"], numbered)))
