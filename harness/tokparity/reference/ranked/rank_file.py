"""A tiktoken rank file. It holds neither the pattern nor the special tokens, so those are looked for beside it."""

import base64
import hashlib
from contextlib import suppress
from dataclasses import replace
from importlib import metadata
from pathlib import Path
from typing import Any
from unittest import mock

from tokparity.core.errors import TokparityError
from tokparity.core.textfile import read_lines
from tokparity.reference.facts import flatten
from tokparity.reference.load import has_own_code, load_tokenizer, read_json, tokenizer_json
from tokparity.reference.ranked.ranks import Ranks, extra, template_in
from tokparity.sources.hub import ModelFiles
from tokparity.vocab.steps import GPT2_PATTERN

Added = dict[int, tuple[str, bool]]

_PATTERN_KEYS = ("pat_str", "pattern", "pretokenize_regex")
_ROLES = ("bos_token", "eos_token", "unk_token", "pad_token")


class NoEncodingError(TokparityError):
    """The model's own class does not hold its ranks as tiktoken does."""


def _ids(path: Path) -> dict[bytes, int]:
    """Read a rank file. tiktoken's own reader keeps a copy of a file by its path, and would not see it change."""
    ids = {}
    for number, line in enumerate(read_lines(path), 1):
        try:
            if line.strip():
                token, rank = line.split()
                ids[base64.b64decode(token)] = int(rank)
        except ValueError as error:
            raise TokparityError(
                f"{path}, line {number}, is not a token in base64 and its rank. Download it again."
            ) from error
    if any(bytes([byte]) not in ids for byte in range(256)) or len(set(ids.values())) < len(ids):
        raise TokparityError(f"{path} lacks some of the 256 bytes, or has a rank twice. Download it again.")
    return ids


def _published(ids: dict[bytes, int]) -> dict[str, Any]:
    """Return tiktoken's own definition of these ranks, if they are one of OpenAI's. Nothing is downloaded."""
    from tiktoken_ext import openai_public

    lines = (b"%s %d\n" % (base64.b64encode(token), rank) for token, rank in ids.items())
    digest = hashlib.sha256(b"".join(lines)).hexdigest()

    def load(_: str, expected_hash: str | None = None) -> dict[bytes, int]:
        return {digest: ids}[expected_hash or ""]

    with mock.patch.object(openai_public, "load_tiktoken_bpe", load):
        for name, describe in openai_public.ENCODING_CONSTRUCTORS.items():
            with suppress(KeyError):
                if name.endswith("_base"):
                    return dict(describe())
    return {}


def _pattern_in(file: dict[str, Any]) -> str | None:
    """Return the pattern of a `tokenizer.json`, if it splits by just one."""
    parts = list(flatten(file.get("pre_tokenizer")))
    patterns = [part["pattern"].get("Regex") if part["type"] == "Split" else None for part in parts[:-1]]
    patterns += [GPT2_PATTERN] if parts and parts[-1].get("use_regex", True) else []
    return patterns[0] if len(patterns) == 1 and parts[-1]["type"] == "ByteLevel" else None


def _stated(files: ModelFiles) -> tuple[str | None, Added, dict[str, Any]]:
    """Read the pattern, the added tokens and the settings from the JSON files beside a rank file."""
    config = read_json(files.folder / "special_tokens_map.json") | read_json(files.folder / "tokenizer_config.json")
    file = read_json(path) if (path := tokenizer_json(files)) else {}
    plain = read_json(files.folder / "added_tokens.json")
    if isinstance(config.get("special_tokens"), dict):
        plain |= config["special_tokens"]
    listed = {i: {"content": text} for text, i in plain.items()} | config.get("added_tokens_decoder", {})
    listed |= {token["id"]: token for token in file.get("added_tokens", ())}
    added = {int(i): (token["content"], token.get("special", True)) for i, token in listed.items()}
    settings = {key: value.get("content") if isinstance(value, dict) else value for key, value in config.items()}
    settings = {key: settings[key] for key in (*_ROLES, "add_bos_token", "add_eos_token") if key in settings}
    settings["chat_template"] = template_in(files.folder)
    return next(filter(None, map(config.get, _PATTERN_KEYS)), None) or _pattern_in(file), added, settings


def _ranks_of(ids: dict[bytes, int], pattern: str, added: Added, settings: dict[str, Any]) -> Ranks:
    import tiktoken

    special = {text: i for i, (text, _) in added.items()}
    encoding = tiktoken.Encoding("ranks", pat_str=pattern, mergeable_ranks=ids, special_tokens=special)
    library = f"tiktoken {metadata.version('tiktoken')}"
    return Ranks(library, ids, pattern, added, encoding.encode_ordinary, encoding.decode, settings)


def _from_code(files: ModelFiles, tiktoken: Any) -> Ranks:
    tokenizer, _ = load_tokenizer(replace(files, path=files.folder), trust_remote_code=True)
    encoding = next((value for value in vars(tokenizer).values() if isinstance(value, tiktoken.Encoding)), None)
    if encoding is None:
        raise NoEncodingError(
            f"the tokenizer class of {files.label} holds no tiktoken.Encoding. Leave out --reference."
        )
    ids, ordinary = encoding._mergeable_ranks, set(encoding._mergeable_ranks.values())
    added = {i: (text, True) for text, i in encoding._special_tokens.items()}
    added |= {i: (t.content, t.special) for i, t in tokenizer.added_tokens_decoder.items() if i not in ordinary}
    settings = {role: str(getattr(tokenizer, role, None)) for role in _ROLES}
    bare, whole = tokenizer.encode("a", add_special_tokens=False), tokenizer.encode("a")
    start = whole.index(bare[0])
    return replace(
        _ranks_of(ids, encoding._pat_str, added, settings | {"chat_template": tokenizer.chat_template}),
        around=(whole[:start], whole[start + len(bare) :]),
        composes=tokenizer.encode("e\u0301") == tokenizer.encode("\xe9"),
        own_class=tokenizer,
    )


def read_rank_file(path: Path, files: ModelFiles, trust_remote_code: bool) -> Ranks:
    tiktoken = extra("tiktoken", "tiktoken", f"reading {path.name}")
    ids = _ids(path)
    try:
        pattern, added, settings = _stated(files)
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise TokparityError(f"the settings beside {path} are damaged ({error!r}). Download them again.") from error
    has_code = has_own_code(read_json(files.folder / "tokenizer_config.json"))
    if has_code and trust_remote_code:
        return _from_code(files, tiktoken)
    if has_code and not (pattern and added):
        raise TokparityError(
            f"the {'special tokens' if pattern else 'pattern'} for {path.name} can only be had from the Python code of "
            f"{files.label}. Read that code, then pass --trust-remote-code to run it."
        )
    if not pattern and (published := _published(ids)):
        pattern = published["pat_str"]
        added = added or {i: (text, True) for text, i in published["special_tokens"].items()}
        settings = {"eos_token": "<|endoftext|>", **settings}
    if not pattern:
        raise TokparityError(
            f"nothing beside {path} states its pattern, and a guess would give wrong ids. "
            'Put it into tokenizer_config.json as "pat_str", with any special tokens as "added_tokens_decoder".'
        )
    try:
        return _ranks_of(ids, pattern, added, settings)
    except (ValueError, TypeError) as error:
        raise TokparityError(f"tiktoken cannot use the pattern of {files.label} ({error}). Correct it.") from error
