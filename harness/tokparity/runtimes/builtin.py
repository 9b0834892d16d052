"""The adapter for `builtin` and `builtin:standard`, our own tokenizer in Python."""

import signal
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.errors import RefusedError, UnsupportedError
from tokparity.core.id_lists import IdLists
from tokparity.core.pairs import QUERY, Encoded, Pair, framed, prompted
from tokparity.runtimes.interface import own_version
from tokparity.tokenizer.builtin import Tokenizer
from tokparity.tokenizer.builtin.pairs import frame_of
from tokparity.tokenizer.builtin.stages import adds_bos
from tokparity.tokenizer.builtin.stops import stops_of
from tokparity.vocab import Vocab, keys
from tokparity.vocab.infill import infill_ids

_CPU_SECONDS = 2.0
_CPU_SECONDS_PER_ITEM = 1e-4


def _give_up(*_: object) -> None:
    raise UnsupportedError("a pattern in its extension keys backtracks without end")


def _within_budget(work: Callable[[Any], Any], given: Sequence[Any]) -> Any:
    """Run `work` within a budget of CPU time. `re` has no limit of its own, but lets a signal's handler run."""
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS + _CPU_SECONDS_PER_ITEM * len(given))
    try:
        return work(given)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


class Builtin:
    takes_id_lists = can_be_forked = True

    def __init__(self, gguf: str, variant: str = "") -> None:
        vocab = Vocab.read(Path(gguf))
        self._vocab = vocab.standard() if variant == "standard" else vocab
        self._tokens, self._tokenizer = vocab.tokens, Tokenizer(self._vocab)
        self.version = own_version()
        self._guarded = hasattr(signal, "setitimer") and any(key in vocab.fields for key in keys.WITH_PATTERNS)
        if self._guarded:
            signal.signal(signal.SIGVTALRM, _give_up)

    def _each(self, work: Callable[[Any], Any], inputs: Sequence[Any]) -> list[Any]:
        return list(map(partial(_within_budget, work) if self._guarded else work, inputs))

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> IdLists:
        encode, (add, parse) = self._tokenizer.encode, options
        return IdLists.of(self._each(lambda text: encode(text, add_special=add, parse_special=parse), texts))

    def decode(self, batch: Sequence[Ids]) -> list[bytes]:
        each = self._tokenizer._decoder.each
        if isinstance(batch, IdLists) and not self._guarded and (texts := each(batch.ids, batch.lengths)):
            return [text.encode("utf-8", "surrogateescape") for text in texts]
        return self._each(self._tokenizer.decode, batch)

    def unknown_characters(self, texts: Sequence[str], options: EncodeOptions) -> list[list[str]]:
        return [self._tokenizer.unknown_characters(text, parse_special=options.parse_special) for text in texts]

    def pieces(self, ids: Sequence[int]) -> list[bytes]:
        return [self._tokens[token_id].encode("utf-8", "surrogateescape") for token_id in ids]

    @cached_property
    def _prompt(self) -> Callable[[dict[str, Any]], str]:
        from tokparity.tokenizer.builtin.templates import Engine, prompt_of

        return partial(prompt_of, vocab=self._vocab, engine=Engine())

    def encode_chats(self, chats: Sequence[dict[str, Any]]) -> list[Ids | RefusedError]:
        results: list[Ids | RefusedError] = []
        for chat in chats:
            try:
                results += self.encode([self._prompt(chat)], EncodeOptions(add_special=False))
            except RefusedError as error:
                results.append(error)
        return results

    def encode_infills(self, infills: Sequence[dict[str, str]]) -> list[Ids]:
        vocab, markers = self._vocab, infill_ids(self._vocab)
        if lacking := [key for key, token_id in markers.items() if token_id is None]:
            raise RefusedError(f"the file has no {', '.join(lacking)}, and no token of a known spelling instead")
        (pre, suf, mid), bos = markers.values(), [vocab.special_id("bos")] * adds_bos(vocab)
        gaps = (self.encode([one["prefix"], one["suffix"]], EncodeOptions(False, False)) for one in infills)
        return [[i for i in (*bos, pre, *prefix, suf, *suffix, mid) if i is not None] for prefix, suffix in gaps]

    def encode_pairs(self, pairs: Sequence[dict[str, str]]) -> list[dict[str, Any]]:
        def encoded(pair: Pair) -> Encoded:
            bare = EncodeOptions(add_special=False)
            if template := self._vocab.get(keys.RERANK_TEMPLATE):
                return framed([(QUERY, 0)], self.encode([prompted(template, pair)], bare)[0], [])
            return framed(frame_of(self._vocab), *self.encode(pair, bare))

        return [encoded(Pair(**pair))._asdict() for pair in pairs]

    def ends_generation(self, ids: Sequence[int]) -> list[bool]:
        return list(map(stops_of(self._vocab).__contains__, ids))

    def stream_text(self, batch: Sequence[Ids], show_special: bool) -> list[bytes]:
        return self._each(partial(self._tokenizer._stream, show_special=show_special), batch)
