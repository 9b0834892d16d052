"""Look for an input that `builtin:standard` gets wrong with a file's keys, and right with ours.

Only the inputs that the differing keys can touch are asked, so keys that mean the same cost no tokenizing.
"""

import itertools
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from tokparity.audit.comparison import Comparison
from tokparity.audit.description import Description
from tokparity.checks.chat import Chats
from tokparity.checks.decode import Decode
from tokparity.checks.encode import Encode
from tokparity.checks.visit import Stored
from tokparity.core.added_texts import added_token_texts
from tokparity.core.answers import EncodeOptions, Failure, as_text
from tokparity.core.cases import Origin, Shard
from tokparity.core.chats import Chat
from tokparity.core.differences import Difference
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.core.errors import RefusedError, UnsupportedError
from tokparity.inputs.chats import everyday_chats, odd_chats, role_chats
from tokparity.inputs.everyday import everyday_texts, wider_texts
from tokparity.inputs.generators import suite_sources
from tokparity.inputs.material import material_of
from tokparity.reference import Reference
from tokparity.reference.chats import chat_ids
from tokparity.tokenizer.builtin import Tokenizer
from tokparity.tokenizer.builtin.normalizer import build_normalizer
from tokparity.tokenizer.builtin.stages import stages_of, template_of
from tokparity.tokenizer.builtin.tokenizer import cleaning_of
from tokparity.vocab import SPECIAL_TYPES, TokenType, Vocab, keys
from tokparity.vocab.pieces import is_bracketed

_AS_CONTROL: dict[int, int] = dict.fromkeys(SPECIAL_TYPES, TokenType.CONTROL.value)
_MAX_CONFIRMED = 40
"""At most this many of the texts that the keys change are checked against the reference."""
_MAX_NAMED_TOKENS = 2000
_DEFAULT_OPTIONS = EncodeOptions(add_special=True, parse_special=True)
_WORD = re.compile(r"\s?\S{1,12}")
_RARE_SOURCES = ("edge cases", "added tokens", "derived texts", "vocabulary words")

# Where a witness comes from: our everyday sample, the user's inputs, or our edge cases.
EVERYDAY = Origin(fixed=True, sample=True)
OWN = Origin(own=True)
RARE = Origin(fixed=True)


class Witness(NamedTuple):
    """An input that is wrong with the file's keys and right with ours, and the set of inputs that it came from."""

    difference: Difference
    origin: Origin

    @property
    def is_everyday(self) -> bool:
        """Tell whether the model gets other ids for an input of the user's, or for an everyday one that is in NFC."""
        in_nfc = unicodedata.is_normalized("NFC", self.difference.text or "")
        return self.difference.check != Decode.name and (self.origin.own or (self.origin.is_everyday and in_nfc))


class _Reader:
    """The built-in tokenizer on a GGUF's standard keys. It can run in this process, since without extension keys it
    runs no untrusted regex.
    """

    def __init__(self, vocab: Vocab) -> None:
        self.vocab = vocab.standard()
        self.description = Description(vocab=self.vocab)

    @cached_property
    def tokenizer(self) -> Tokenizer:
        return Tokenizer(self.vocab)

    @cached_property
    def normalize(self) -> Callable[[str], str]:
        return build_normalizer(stages_of(self.vocab).normalizer, self.vocab.get(keys.CHARSMAP, b""))

    @cached_property
    def types(self) -> tuple[int, ...]:
        """Give the tokens' types, with one for all that are special."""
        return tuple(map(_AS_CONTROL.get, self.vocab.types, self.vocab.types))

    def settings(self) -> tuple[object, ...]:
        """Give all that decides a text's ids, but for the normalizer and for what is stated token by token."""
        vocab = self.vocab
        stages = replace(stages_of(vocab), normalizer=(), decoder=())
        unknown = None if stages.unknown == "drop" else vocab.special_id("unk")
        return stages, template_of(vocab), unknown, *map(vocab.get, (keys.MODEL, keys.MERGES, keys.CHARSMAP))

    def after_normalizing(self) -> tuple[object, ...]:
        """Return everything that decides the ids of a text that is already normalized."""
        return self.settings(), self.vocab.tokens, self.types, self.vocab.get(keys.SCORES)

    def entries(self) -> Iterator[tuple[object, ...]]:
        """Yield each token's spelling, type and score."""
        return itertools.zip_longest(self.vocab.tokens, self.types, self.vocab.get(keys.SCORES, ()))

    def encoding_key(self) -> tuple[object, ...]:
        """Return a value that is equal for two readers only if they encode every text alike."""
        return stages_of(self.vocab).normalizer, *self.after_normalizing()

    def decoding_key(self) -> tuple[object, ...]:
        """Return a value that is equal for two readers only if they decode all ids alike."""
        return stages_of(self.vocab).decoder, cleaning_of(self.vocab), self.types, self.vocab.tokens

    def encode(self, text: str, options: EncodeOptions) -> list[int] | Failure:
        tokenizer = self.tokenizer
        try:
            return tokenizer.encode(text, add_special=options.add_special, parse_special=options.parse_special)
        except ValueError as error:  # The merges make a token that the file lacks.
            return Failure("error", str(error))


class WitnessSearch:
    """The search in one file. `own_shards` yields the user's texts and conversations anew for each fault."""

    def __init__(self, reference: Reference, comparison: Comparison, own_shards: Callable[[], Iterable[Shard]]) -> None:
        assert comparison.good is not None
        self._reference = reference
        self._comparison = comparison
        self._own_shards = own_shards
        self._file = _Reader(comparison.theirs)
        self._good = _Reader(comparison.good)

    @cached_property
    def can_run(self) -> bool:
        """Tell whether the built-in tokenizer knows the file's family and its `pre` name."""
        with suppress(UnsupportedError):
            return bool(stages_of(self._file.vocab))
        return False

    def loads_with(self, wrong_keys: Sequence[str]) -> bool:
        """Tell whether the built-in tokenizer loads the file once these keys have our values."""
        with suppress(RefusedError):
            return bool(_Reader(self._comparison.mended(wrong_keys)).tokenizer)
        return False

    def witness(self, wrong_keys: Sequence[str], lines: Sequence[Stored]) -> Witness | None:
        """Find the worst witness of these keys. `lines` are what the checks say of them with no runtime.

        This raises `RefusedError` if the file, or the file with our values for only these keys, does not load.
        """
        mended = _Reader(self._comparison.mended(wrong_keys))
        found = [self._in_chats(mended)]
        if self.can_run and not all(map(keys.is_template, wrong_keys)):
            with suppress(UnsupportedError):  # With our family alone, the file's `pre` may mean nothing.
                found.insert(0, self._in_texts(mended, lines) or self._in_decoding(mended))
        return max(filter(None, found), key=lambda one: (one.is_everyday, one.origin.is_weighed), default=None)

    def _in_chats(self, mended: _Reader) -> Witness | None:
        """Return the first chat that the file renders wrongly. `mended` is the file with our values for the keys."""
        templates = self._reference.facts.chat_templates
        if Chats().why_inapplicable(self._reference, mended.vocab) or not _may_render_otherwise(self._file, mended):
            return None
        added = [token.content for token in self._reference.facts.added.values()]
        usual = [*everyday_chats(templates), *role_chats(templates, mended.description.prompt)]
        own = (Chat.of(parts) for shard in self._own_shards() if shard.only == Chats.name for parts in shard.inputs)
        groups = (
            (EVERYDAY, [chat for chat in usual if chat.add_generation_prompt]),
            (OWN, own),
            (RARE, [*(chat for chat in usual if not chat.add_generation_prompt), *odd_chats(templates, added)]),
        )
        for origin, chats in groups:
            for chat in chats:
                if difference := self._chat_difference(chat, mended):
                    return Witness(difference, origin)
        return None

    def _chat_difference(self, chat: Chat, mended: _Reader) -> Difference | None:
        """Compare the prompts. Both get their ids from the reference, so that only the rendering can differ."""
        given = self._file.description.prompt(chat)
        right = mended.description.prompt(chat)
        if given == right or not isinstance(right, str):
            return None
        (expected,) = chat_ids(self._reference, [chat.parts])
        bare = EncodeOptions(add_special=False)
        result = self._reference.encode([given], bare)[0] if isinstance(given, str) else Failure("error", str(given))
        if isinstance(expected, Failure) or result == expected:
            return None
        return Chats().difference(Chats().case(chat.parts), expected, result)

    def _in_texts(self, mended: _Reader, lines: Sequence[Stored]) -> Witness | None:
        """Return a text that the file encodes wrongly, trying everyday and user texts before rare ones."""
        if self._file.encoding_key() == mended.encoding_key():
            return None
        sample = [text for text, _ in (*everyday_texts(self._reference.facts.chats), *wider_texts())]
        in_nfc = [text for text in sample if unicodedata.is_normalized("NFC", text)]
        # `origin.again` marks a shard that repeats earlier texts under other flags.
        own = (shard.texts for shard in self._own_shards() if not shard.origin.again)
        groups = itertools.chain(
            [(EVERYDAY, in_nfc, _DEFAULT_OPTIONS)],
            ((OWN, texts, _DEFAULT_OPTIONS) for texts in own),
            [(EVERYDAY, [text for text in sample if text not in in_nfc], _DEFAULT_OPTIONS)],
            ((RARE, texts, options) for texts, options in self._rare_texts(lines)),
        )
        may_differ = _may_differ_filter(self._file, mended)
        for origin, texts, options in groups:
            options = self._reference.nearest(options)
            if difference := self._text_difference(list(filter(may_differ, texts)), options, mended):
                words = _WORD.findall(difference.text or "")
                return Witness(self._text_difference(words, options, mended) or difference, origin)
        return None

    def _rare_texts(self, lines: Sequence[Stored]) -> Iterator[tuple[Sequence[str], EncodeOptions]]:
        """Yield the texts of the tokens that differ, then edge cases, and only then the whole vocabulary."""
        named = self._texts_of_tokens(lines)
        yield named, _DEFAULT_OPTIONS
        yield named, EncodeOptions(add_special=True, parse_special=False)
        yield EDGE_CASES, _DEFAULT_OPTIONS
        material = material_of(self._reference, self._comparison.theirs, "small")
        for source in suite_sources("quick", seed=0, material=material):
            if source.name in _RARE_SOURCES:
                yield list(source.texts()), _DEFAULT_OPTIONS
        yield list(material.tokens()), _DEFAULT_OPTIONS

    def _texts_of_tokens(self, lines: Sequence[Stored]) -> list[str]:
        """Spell the tokens that the lines name, in the model and in the file, and those that no merge makes."""
        facts = self._reference.facts
        theirs = self._comparison.theirs
        named = [line.difference.token_id for line in lines if line.difference.token_id is not None]
        named += range(len(theirs.tokens), len(facts.pieces))
        merges = [line.difference for line in lines if line.key == keys.MERGES]
        merged = {str(side).replace(" ", "") for one in merges for side in (one.expected, one.result)}
        for token_id, piece in enumerate(facts.pieces if facts.merges else ()):
            if piece in merged or (piece and len(piece) > 1 and piece not in facts.merged):
                named.append(token_id)
        ids = list(dict.fromkeys(named))[:_MAX_NAMED_TOKENS]
        in_the_model = [[token_id] for token_id in ids if any(facts.pieces[token_id : token_id + 1])]
        stored = [theirs.tokens[token_id] for token_id in ids if token_id < len(theirs.tokens)]
        texts = [
            *self._reference.decode(in_the_model).texts,
            *(text.encode(errors="replace").decode() for text in stored),
        ]
        return list(dict.fromkeys([*texts, *added_token_texts(texts[:20], thorough=False)]))

    def _text_difference(self, texts: Sequence[str], options: EncodeOptions, mended: _Reader) -> Difference | None:
        """Return the difference on the shortest text that the file gets wrong and our keys get right, or None."""
        file = self._file
        texts = sorted(texts, key=len)
        changed = (text for text in texts if file.encode(text, options) != mended.encode(text, options))
        for text in itertools.islice(changed, _MAX_CONFIRMED):
            (expected,) = self._reference.encode([text], options)
            result = file.encode(text, options)
            # Another key may be wrong too, so that only all of ours together make the text right.
            if result != expected and any(one.encode(text, options) == expected for one in (mended, self._good)):
                return Encode().difference(Encode().case(text, options), expected, result)
        return None

    def _in_decoding(self, mended: _Reader) -> Witness | None:
        """Return ids that the file decodes wrongly and `mended` decodes rightly, if any are found."""
        if self._file.decoding_key() == mended.decoding_key():
            return None
        sample = [text for text, _ in everyday_texts(chats=())]
        for origin, texts in ((EVERYDAY, sample), (RARE, EDGE_CASES)):
            for ids in sorted(self._reference.encode(texts), key=len):
                if any(token_id >= len(self._file.vocab.tokens) for token_id in ids):
                    continue
                result, right = (as_text(one.tokenizer.decode(ids)) for one in (self._file, mended))
                if result != right and (expected := self._reference.decode([ids])).accepts(0, right):
                    return Witness(Decode().difference(Decode().case(ids), expected.texts[0], result), origin)
        return None


def _may_differ_filter(one: _Reader, other: _Reader) -> Callable[[str], bool]:
    """Make a quick test that lets through at least the texts to which the two give other ids."""
    if one.after_normalizing() == other.after_normalizing():
        return lambda text: one.normalize(text) != other.normalize(text)
    if one.settings() == other.settings() and stages_of(one.vocab).normalizer == stages_of(other.vocab).normalizer:
        pairs = itertools.zip_longest(one.entries(), other.entries())
        entries = [entry for pair in pairs if pair[0] != pair[1] for entry in pair if entry]
        if all(kind != TokenType.NORMAL and is_bracketed(str(piece)) for piece, kind, _ in entries):
            markers = re.compile("|".join(re.escape(str(piece)) for piece, _, _ in entries))
            has_bytes = any(kind == TokenType.BYTE for _, kind, _ in entries)
            return lambda text: has_bytes or bool(markers.search(text))
    return lambda _: True


def _may_render_otherwise(one: _Reader, other: _Reader) -> bool:
    """Tell whether the two have other templates, or other tokens for a name that a template uses."""
    first, second = (
        {key: it.vocab.get(key) for key in filter(keys.is_template, it.vocab.fields)} for it in (one, other)
    )
    used = [role for role in keys.SPECIAL_IDS if any(f"{role}_token" in template for template in first.values())]
    return first != second or any(_piece(one.vocab, role) != _piece(other.vocab, role) for role in used)


def _piece(vocab: Vocab, role: str) -> tuple[str, ...]:
    """Return the spelling of a role's token in a 1-tuple, or an empty tuple if there is no such token."""
    token_id = vocab.special_id(role)
    return () if token_id is None else vocab.tokens[token_id : token_id + 1]
