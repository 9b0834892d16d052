"""`ollama@VERSION`, which is started on a stand-in model, and `ollama:URL`, whose store is only read."""

import base64
import itertools
import json
import operator
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

from tokparity.core.answers import EncodeOptions, Ids, as_text
from tokparity.core.cache import cache_dir
from tokparity.core.errors import UnaskedError, UnavailableError
from tokparity.core.notation import listing, show
from tokparity.runtimes.installs.folder import Found, Say, age_note, installed, is_installed
from tokparity.runtimes.ollama_api import OllamaApi
from tokparity.runtimes.ollama_chats import OllamaChats
from tokparity.runtimes.own_ollama import OwnOllama
from tokparity.sources.ollama_store import ORIGIN
from tokparity.vocab import Vocab, keys
from tokparity.vocab.data import to_float32
from tokparity.vocab.header import Header, read_header
from tokparity.vocab.pieces import piece_bytes
from tokparity.vocab.stand_in import architecture_of

_PROBE = " Hello,\nworld "
_STANDARD = "tokenizer.ggml."
_NO_CHATS = "only a running Ollama renders chats, for a model that --gguf ollama://NAME or ollama:URL?model=NAME names"
_IDS_AT_ONCE = 1000
"""Ollama joins pieces in a time that grows with the square of their number, so a long list is sent in parts."""


def install(version: str, cwd: Path, say: Say) -> Found:
    from tokparity.runtimes.installs import conda

    note, root = "", cache_dir() / "runtimes"
    if not is_installed(root / f"ollama-{version}"):
        versions = conda.versions("ollama")
        if version == "latest" and versions:
            version = list(versions)[-1]
            note = age_note("ollama@latest", f"conda-forge's newest, {version}", versions[version], "use ollama:URL")
        if version not in versions:
            raise UnavailableError(
                f"conda-forge has no CPU build of Ollama {version} for this machine. Its newest are "
                f"{listing(list(versions)[-4:]) or 'none'}; for any other, start it yourself and pass ollama:URL."
            )
    what, fill = f"Ollama {version} from conda-forge", partial(conda.fetch, "ollama", version)
    prefix = installed(root / f"ollama-{version}", what, fill, say)
    return Found(shutil.which("ollama", path=prefix / "bin") or str(prefix / "Library" / "bin" / "ollama.exe"), note)


class _Ollama:
    encode_chats: Callable[[Sequence[dict[str, Any]]], list[Ids | Exception]] | None = None

    def __init__(self, api: OllamaApi, model: str, vocab: Vocab, note: str, asked: Any = operator.call) -> None:
        self._api, self._model, self._vocab, self._asked = api, model, vocab, asked
        self.version, self.notes = api.request("version")["version"], [note]
        self.fixed = {"add_special": False, "parse_special": True}
        self.unanswered_operations = dict.fromkeys(("stop", "stream"), "Ollama has no call for that")
        self.unanswered_operations["chat"] = _NO_CHATS
        rendered = api.rendered(model, _PROBE, [])
        if rendered is None:
            self.decode = None  # type: ignore[assignment]
        elif rendered != _PROBE:
            raise UnavailableError(
                f"Ollama puts more around a prompt for {model} than it is asked to. Pass --impl ollama@VERSION."
            )
        if not api.tokenize(model, _PROBE):
            raise UnavailableError(f"Ollama {self.version} gives no `context`, and so no ids. Use an earlier version.")

    def offer_chats(self) -> None:
        chats = OllamaChats(self._api, self._model, self._vocab)
        self.encode_chats = lambda batch: [self._answer(partial(chats.ids, chat)) for chat in batch]

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids | Exception]:
        return [self._answer(partial(self._api.tokenize, self._model, text)) for text in texts]

    def decode(self, batch: Sequence[Ids]) -> list[bytes | Exception]:
        return [self._answer(partial(self._text, ids)) for ids in batch]

    def _text(self, ids: Ids) -> bytes:
        tokens, types = self._vocab.tokens, self._vocab.types
        if not all(0 <= token_id < len(tokens) for token_id in ids):
            raise ValueError(f"an id is out of range: the vocabulary has {len(tokens):,} tokens")
        pieces = [piece_bytes(self._vocab.family, tokens[i], types[i]) for i in ids]
        if type(as_text(b"".join(pieces))) is bytes:
            raise UnaskedError("Ollama's API cannot show a part of a character")
        starts = [at for at, piece in enumerate(pieces) if piece and not 0x80 <= piece[0] < 0xC0]  # Of a character.
        parts = itertools.pairwise([0, *starts[_IDS_AT_ONCE::_IDS_AT_ONCE], len(ids)])
        # The text of a `context` stands before the prompt.
        texts = (self._api.rendered(self._model, ".", ids[start:end]) or "" for start, end in parts)
        return "".join(text.removesuffix(".") for text in texts).encode()

    def _answer(self, call: Callable[[], Any]) -> Any:
        """Return the call's result or its error, since raising would have the whole batch asked again."""
        try:
            return self._asked(call)
        except (ValueError, UnaskedError) as error:
            return error


def _as_in_the_store(header: Header, gguf: str) -> tuple[Vocab, str | None]:
    """Give a file's keys with none overridden, since that is for Ollama to do, and its model's name if it has one."""
    origin = json.loads(header.get(ORIGIN) or "{}")
    return Vocab.from_header(header, gguf).with_values(origin.get("stored", {})), origin.get("name")


def started(gguf: str, program: str) -> _Ollama:
    header = read_header(Path(gguf))
    vocab, _ = _as_in_the_store(header, gguf)
    own = OwnOllama(Path(program), vocab, header.get("general.name"), architecture_of(header))
    return _Ollama(own.api, own.model, vocab, own.note, own.asked)


def running(gguf: str, address: str) -> _Ollama:
    api, named = OllamaApi.at(address), parse_qs(address.partition("?")[2]).get("model")
    vocab, stored = _as_in_the_store(read_header(Path(gguf)), gguf)
    try:
        model = _model_with(vocab, api, named, stored, Path(gguf).name)
        ollama = _Ollama(api, model, vocab, f"Ollama answers for its model {show(model)}, which has this tokenizer")
        if named or model == stored:  # Models with one tokenizer may have different templates.
            ollama.offer_chats()
        return ollama
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UnavailableError(
            f"the Ollama at {api.url} gives no ids ({error}). Check the URL, and that the model generates text."
        ) from error


def _model_with(vocab: Vocab, api: OllamaApi, named: list[str] | None, stored: str | None, file: str) -> str:
    """Find a local model with this tokenizer: the one named, else one made of this very file, else any."""
    local = [model["name"] for model in api.request("tags")["models"] if not model.get("remote_host")]
    if named:
        local = [name for name in local if name.lower() in (named[0].lower(), f"{named[0].lower()}:latest")]
    elif stored in local:
        local.sort(key=lambda name: name != stored)
    elif file.startswith("sha256-"):
        local = [name for name in local if file in api.request("show", {"model": name})["modelfile"]] or local
    for name in local:
        theirs = api.request("show", {"model": name, "verbose": True}).get("model_info", {})
        stated = {key for key in (*theirs, *vocab.fields) if key.startswith(_STANDARD)}
        if all(_as_stored(key, theirs.get(key)) == vocab.get(key) for key in stated):
            return str(name)
    which = f"no local model {named[0]!r}" if named else "no local model"
    raise UnavailableError(
        f"the Ollama at {api.url} has {which} with this file's tokenizer, and tokparity adds none to your store. "
        "Pass --gguf ollama://NAME, or let tokparity start an Ollama of its own with --impl ollama@VERSION."
    )


def _as_stored(key: str, shown: Any) -> Any:
    if key == keys.CHARSMAP and shown is not None:
        return base64.b64decode(shown) if isinstance(shown, str) else bytes(byte % 256 for byte in shown)
    if isinstance(shown, list):
        return tuple(to_float32(shown) if key == keys.SCORES else shown)
    return shown
