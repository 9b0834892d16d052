"""The stages in Hugging Face's order: added tokens, normalizer, pre-tokenizer, model, post-processor, decoder."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from itertools import compress

from tokparity.core.errors import RefusedError
from tokparity.tokenizer.builtin.added_tokens import AddedToken, AddedTokens
from tokparity.tokenizer.builtin.decoder import CLEAN_TEXT, Decoder, Rules
from tokparity.tokenizer.builtin.lead import build_lead
from tokparity.tokenizer.builtin.memo import Memo
from tokparity.tokenizer.builtin.model import Model, Tables, build_model, safe_cuts
from tokparity.tokenizer.builtin.normalizer import build_normalizer
from tokparity.tokenizer.builtin.pre_tokenizer import build_split
from tokparity.tokenizer.builtin.stages import stages_of, template_of
from tokparity.vocab import ADDED_TYPES, SPECIAL_TYPES, TEXT, Vocab, keys
from tokparity.vocab.pieces import from_byte_chars, restore_wordpiece, to_byte_chars
from tokparity.vocab.steps import BYTES


class Tokenizer:
    """A tokenizer made from a GGUF's keys alone."""

    def __init__(self, vocab: Vocab) -> None:
        self._vocab, self._stages = vocab, stages_of(vocab)
        require_types(vocab)
        self._tables = Tables(vocab, pieces_of(vocab))
        self._raw_added, self._normalized_added = map(AddedTokens, added_tokens_of(vocab))
        self._normalize = build_normalizer(self._stages.normalizer, vocab.get(keys.CHARSMAP, b""))
        self._lead = build_lead(self._stages.normalizer, self._stages.split, vocab.get(keys.CHARSMAP, b""))
        # A last step to bytes is left to the word cache, which then spares most of that work.
        self._to_bytes = self._stages.split[-1:] == (BYTES,)
        self._split = build_split(self._stages.split[: -1 if self._to_bytes else None])
        self._cuts = safe_cuts(vocab, self._stages)
        self._prefix, self._suffix = around_text(vocab)
        self._models = cache(self._build_model)
        self._models(True)

    def encode(self, text: str, *, add_special: bool = True, parse_special: bool = True) -> list[int]:
        """`add_special` adds BOS and EOS, or CLS and SEP. `parse_special` lets control tokens in `text` match."""
        word_ids = self._models(parse_special or self._vocab.family != "t5")[1]
        ids = self._prefix.copy() if add_special else []
        for part in self._words(text, parse_special):
            if isinstance(part, int):
                ids.append(part)
            else:
                for word in part:
                    ids += word_ids[word]
        return ids + self._suffix if add_special else ids

    def decode(self, ids: Sequence[int]) -> bytes:
        """Special tokens are kept. The result is not UTF-8 where the ids stop inside a character."""
        return self._decoder(ids)

    def _stream(self, ids: Sequence[int], show_special: bool) -> bytes:
        return self._decoder.stream(ids, show_special)

    def unknown_characters(self, text: str, *, parse_special: bool = True) -> list[str]:
        """The characters of the normalized text that the vocabulary cannot spell, each whole, in order."""
        model = self._models(True)[0]
        words = [word for part in self._words(text, parse_special) if not isinstance(part, int) for word in part]
        if BYTES not in self._stages.split:
            return [char for word in words for char in word if model.lacks(char)]
        plain = "".join(words) if self._to_bytes else from_byte_chars("".join(words)).decode(errors="replace")
        return [char for char in plain if any(map(model.lacks, to_byte_chars(char)))]

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._stages.decoder, self._tables.pieces, self._vocab.types, cleaning_of(self._vocab))

    def _build_model(self, parse_special: bool) -> tuple[Model, Memo[str, list[int]]]:
        model = build_model(self._tables, self._stages, parse_special)
        return model, Memo((lambda word: model(to_byte_chars(word))) if self._to_bytes else model)

    def _words(self, text: str, parse_special: bool) -> Iterator[int | list[str]]:
        for place, raw in enumerate(self._raw_added.cut(text, parse_special)):
            if isinstance(raw, int):
                yield raw
                continue
            lead = 0 if place else self._lead(raw)
            for part in self._normalized_added.cut(self._normalize(raw), parse_special):
                if isinstance(part, int):
                    yield part
                elif self._cuts:
                    yield from map(self._cuts.split, self._split(part, lead))
                else:
                    yield self._split(part, lead)
                lead = 0


def require_types(vocab: Vocab) -> None:
    if len(vocab.types) < len(vocab.tokens):
        raise RefusedError(f"{keys.TOKEN_TYPE} has {len(vocab.types):,} entries for {len(vocab.tokens):,} tokens")


def pieces_of(vocab: Vocab) -> tuple[str, ...]:
    """Return the file's tokens in Hugging Face's spelling."""
    return tuple(map(restore_wordpiece, vocab.tokens, vocab.types)) if vocab.family == "bert" else vocab.tokens


def cleaning_of(vocab: Vocab) -> Rules:
    return CLEAN_TEXT if vocab.get(keys.CLEAN_SPACES, False) else ()


def added_tokens_of(vocab: Vocab) -> tuple[dict[str, AddedToken], dict[str, AddedToken]]:
    """Return the added tokens that match in the text as given, and those that match after the normalizer."""
    lstrip, rstrip, single_word = (set(vocab.get(k, ())) for k in (keys.X_LSTRIP, keys.X_RSTRIP, keys.X_SINGLE_WORD))
    normalized = vocab.get(keys.X_NORMALIZED, ())
    forms = dict.fromkeys(normalized) | dict(zip(normalized, vocab.get(keys.X_NORMALIZED_FORMS, ()), strict=False))
    early: dict[str, AddedToken] = {}
    late: dict[str, AddedToken] = {}
    for i, piece in compress(enumerate(vocab.tokens), map(ADDED_TYPES.__contains__, vocab.types)):
        token = AddedToken(i, vocab.types[i] in SPECIAL_TYPES, i in lstrip, i in rstrip, i in single_word)
        (late if i in forms else early).setdefault(forms.get(i) or piece, token)
    return early, late


def around_text(vocab: Vocab) -> tuple[list[int], list[int]]:
    template = template_of(vocab)
    ids = [i for i in template if i is not None and TEXT <= i < len(vocab.tokens)]
    if len(ids) < len(template) or ids.count(TEXT) != 1:
        shown = ["text" if i == TEXT else i for i in template]
        raise RefusedError(f"add_special would give {shown}, which names a token that the file does not have")
    return ids[: ids.index(TEXT)], ids[ids.index(TEXT) + 1 :]
