"""The keys that list tokens: pieces and types, special ids, added tokens and chat templates."""

import json
import re
from collections import Counter
from typing import Any

from tokparity.core.errors import UnsupportedError
from tokparity.reference import Facts
from tokparity.tokenizer.builtin.normalizer import build_normalizer
from tokparity.tokenizer.builtin.pairs import keys_giving
from tokparity.tokenizer.builtin.pre_tokenizer import build_split
from tokparity.tokenizer.builtin.stops import keys_for
from tokparity.tokenizer.convert.components import normalizer_steps, split_steps
from tokparity.vocab import TEXT, TokenType, Vocab, keys
from tokparity.vocab.data import DEFAULT_CLS, roles_out_of_range
from tokparity.vocab.pieces import from_byte_chars, padding, restore_wordpiece, store_wordpiece
from tokparity.vocab.walk import MAX_STRINGS


def piece_keys(facts: Facts, family: str) -> dict[str, Any]:
    size = max(len(facts.pieces), facts.config_size)
    if size > MAX_STRINGS // 2:
        raise UnsupportedError(f"it claims {size:,} tokens, and the limit is {MAX_STRINGS // 2:,}")
    types = [*facts.types, *[TokenType.UNUSED] * (size - len(facts.pieces))]
    tokens = [padding(token_id) if piece is None else piece for token_id, piece in enumerate(facts.pieces)]
    tokens += map(padding, range(len(tokens), size))
    for token_id, piece in enumerate(facts.pieces if family == "bert" else ()):
        if piece is not None:
            tokens[token_id] = store_wordpiece(piece, types[token_id])
            if restore_wordpiece(tokens[token_id], types[token_id]) != piece:
                raise UnsupportedError(f"its WordPiece model has the piece {piece!r}, which GGUF cannot spell")
    if len(set(tokens)) < size:
        twice = next(piece for piece, count in Counter(tokens).items() if count > 1)
        raise UnsupportedError(
            f"its {facts.model['type']} model has two tokens that would both be stored as {twice!r}, "
            "and llama.cpp aborts on that"
        )
    return {keys.TOKENS: tokens, keys.TOKEN_TYPE: list(map(int, types))}


def special_keys(facts: Facts, family: str) -> dict[str, Any]:
    ids, flags = dict(facts.special_ids), dict[str, Any]()
    if family == "bert":
        plain = len(facts.prefix) == len(facts.suffix) == 1
        if "unk" in ids:
            ids = dict.fromkeys(roles_out_of_range(family, len(facts.pieces)), ids["unk"]) | ids
        # llama.cpp reads CLS from the BOS key and defaults it to 101, so any other id must be stated there.
        if "bos" in ids or ids.get("cls", DEFAULT_CLS) != DEFAULT_CLS:
            ids["bos"] = ids.get("cls", ids.get("bos", DEFAULT_CLS))
    else:
        flags |= {keys.ADD_BOS: bool(facts.prefix), keys.ADD_EOS: bool(facts.suffix)}
        plain = len(facts.prefix) <= 1 and len(facts.suffix) <= 1
    template = None if plain else [*facts.prefix, TEXT, *facts.suffix]
    # EOS must be the token that is appended, and generation must still stop at the one that the model calls EOS.
    stops = keys_for(facts.stops, ids.get("eos"), facts.pieces, facts.types)
    return {key: ids.get(role) for role, key in keys.SPECIAL_IDS.items()} | flags | stops | {keys.X_TEMPLATE: template}


def pair_keys(facts: Facts, vocab: Vocab) -> dict[str, Any]:
    """Give the keys that join a query and a document, for a model that scores pairs."""
    if not (frame := facts.usage.frame):
        return {}
    return keys_giving(frame, vocab) or {keys.X_PAIR: [number for part in frame for number in part]}


def chat_variable_keys(facts: Facts, vocab: Vocab) -> dict[str, Any]:
    """Give the key for the variables that a template names and that `vocab` would give another value."""
    if not facts.chat_templates:
        return {}
    from tokparity.tokenizer.builtin.templates import token_variables

    named, stated = set(re.findall(r"\w+", " ".join(facts.chat_templates.values()))), token_variables(vocab)
    wanted = {name: facts.chat_variables.get(name) for name in sorted(named & {*facts.chat_variables, *stated})}
    differing = {name: value for name, value in wanted.items() if value != stated.get(name)}
    return {keys.X_CHAT_VARIABLES: json.dumps(differing) if differing else None}


def added_token_keys(facts: Facts) -> dict[str, Any]:
    added = facts.added
    values: dict[str, Any] = {
        keys.X_LSTRIP: [i for i, token in added.items() if token.lstrip] or None,
        keys.X_RSTRIP: [i for i, token in added.items() if token.rstrip] or None,
        keys.X_SINGLE_WORD: [i for i, token in added.items() if token.single_word] or None,
        keys.X_IN_MODEL: _matched_as_words(facts) or None,
    }
    late = [i for i, token in added.items() if token.normalized]
    steps = normalizer_steps(facts)
    if late and (steps or _passes_interfere(facts)):
        normalize = build_normalizer(steps, facts.charsmaps[0] if facts.charsmaps else b"")
        forms = [normalize(added[i].content) for i in late]
        if "" in forms:
            erased = added[late[forms.index("")]].content
            raise UnsupportedError(f"its normalizer erases the AddedToken {erased!r}, which Hugging Face cannot run")
        values[keys.X_NORMALIZED] = late
        values[keys.X_NORMALIZED_FORMS] = None if forms == [facts.pieces[i] for i in late] else forms
    return values


def added_words(facts: Facts) -> list[int]:
    """List the added tokens whose spelling the split may leave in one word."""
    steps = split_steps(facts)
    split = build_split(steps)
    # Where the split counts characters, a word starts only after just so many.
    counts = {int(count) for step in steps for count in re.findall(r"(?<=[{,])\d{1,4}(?=[,}])", str(step[1:2]))}
    lengths = {1, *counts, *(count - 1 for count in counts)}
    openings = dict.fromkeys(["", *(char * length for length in sorted(lengths) for char in "a1.\n")])

    def stays_whole(piece: str) -> bool:
        text = from_byte_chars(piece).decode(errors="replace") if facts.byte_level else piece
        return any(piece in split(before + text, 0) for before in openings)

    return [i for i, token in facts.added.items() if stays_whole(token.content)]


def _matched_as_words(facts: Facts) -> list[int]:
    """List the added tokens that WordPiece or `ignore_merges` finds when it looks a whole word up."""
    if facts.model["type"] != "WordPiece" and not facts.model.get("ignore_merges"):
        return []
    found = [i for i in added_words(facts) if facts.added[i].in_model]
    for token_id in found:
        content, stored = facts.added[token_id].content, facts.pieces[token_id] or ""
        if content != stored and content in stored:
            raise UnsupportedError(
                f"its AddedToken {content!r} is {stored!r} once normalized, and GGUF has one spelling"
            )
    return [i for i in found if facts.added[i].content == facts.pieces[i]]


def _passes_interfere(facts: Facts) -> bool:
    """Whether normalized and other added tokens can meet, so that matching in two passes differs from one."""
    early = [token for token in facts.added.values() if not token.normalized]
    late = [token for token in facts.added.values() if token.normalized]
    if not early:
        return False
    if any(token.single_word for token in late):
        return True
    for first, second in ((early, late), (late, early)):
        if any(t.lstrip or t.rstrip for t in first) and any(t.content != t.content.strip() for t in second):
            return True
        starts = {token.content[:end] for token in second for end in range(1, len(token.content))}
        inside = "\0".join(token.content for token in second)
        if any(t.content in inside or any(t.content[at:] in starts for at in range(len(t.content))) for t in first):
            return True
    return False


def chat_template_keys(facts: Facts) -> dict[str, Any]:
    values: dict[str, Any] = {keys.template_key(name): text for name, text in sorted(facts.chat_templates.items())}
    named = [key.removeprefix(keys.CHAT_TEMPLATE + ".") for key in values if key != keys.CHAT_TEMPLATE]
    return values | {keys.CHAT_TEMPLATE_NAMES: named or None}


def unconverted(facts: Facts) -> Vocab:
    """Hold a model's pieces and templates as they are, which any model has, for checks and rules to read.

    No runtime is given it. Its family only says that pieces are spelled as the model's are.
    """
    pieces = {keys.MODEL: "gpt2", keys.TOKENS: [piece or "" for piece in facts.pieces], keys.TOKEN_TYPE: facts.types}
    return Vocab.of(pieces | chat_template_keys(facts))
