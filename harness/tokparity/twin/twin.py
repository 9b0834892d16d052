"""A tokenizer made from a `Design`. Twins of one vocabulary share their parts, so that a new one costs little."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

from tokparity.builtin.lead import build_lead
from tokparity.builtin.memo import Memo
from tokparity.builtin.model import safe_cuts
from tokparity.builtin.stages import stages_of
from tokparity.builtin.tokenizer import added_tokens_of, around_text, cleaning_of, pieces_of
from tokparity.report.results import EncodeOptions, Ids
from tokparity.twin import sizes
from tokparity.twin.decoders import TwinDecoder
from tokparity.twin.design import Design, ModelDesign
from tokparity.twin.deviation import Deviation
from tokparity.twin.matching import Cut, cuts_of
from tokparity.twin.models import model_of
from tokparity.twin.normalizers import is_builtin, normalizer_of
from tokparity.twin.splits import split_of
from tokparity.vocab import Vocab, keys
from tokparity.vocab.pieces import to_byte_chars
from tokparity.vocab.steps import BYTES

_KEPT_MODELS = 8


class Twins:
    def __init__(self, vocab: Vocab) -> None:
        self.vocab, self.pieces, stages = vocab, pieces_of(vocab), stages_of(vocab)
        self.charsmap: bytes = vocab.get(keys.CHARSMAP, b"")
        self.safe_cuts = safe_cuts(vocab, stages)
        model = ModelDesign(stages.ignore_merges, stages.unknown, stages.word_limit)
        before, after = map(tuple, around_text(vocab))
        self.design = Design(
            stages.normalizer, stages.split, model, (before, after), stages.decoder, cleaning_of(vocab)
        )
        self.added = added_tokens_of(vocab)
        self.model = lru_cache(_KEPT_MODELS)(self._model)
        self.cuts = functools.cache(self._cuts)

    def edited(self, deviations: Iterable[Deviation]) -> Design:
        return functools.reduce(lambda design, deviation: deviation.edit(design), deviations, self.design)

    def twin(self, deviations: Iterable[Deviation] = ()) -> "Twin":
        return Twin(self, self.edited(deviations))

    def _model(self, design: ModelDesign, parse_special: bool, to_bytes: bool) -> Memo[str, Ids]:
        model = model_of(self.vocab, self.pieces, design, parse_special)
        return Memo((lambda word: model(to_byte_chars(word))) if to_bytes else model)

    def _cuts(self, ways: frozenset[str]) -> tuple[Cut, Cut]:
        return cuts_of(*self.added, self.pieces, ways)


class Twin:
    def __init__(self, twins: Twins, design: Design) -> None:
        self._twins, self.design = twins, design
        self._sizes = {way.removesuffix(" dropping"): (way, size, unit) for way, size, unit in design.sizes}
        self._before = normalizer_of(design.before, (), twins.charsmap)
        self._raw_added, self._normalized_added = twins.cuts(design.matching)
        self._normalize = normalizer_of(design.normalizer, design.skipped, twins.charsmap)
        self._lead = build_lead(tuple(filter(is_builtin, design.normalizer)), design.split, twins.charsmap)
        self._to_bytes = design.split[-1:] == (BYTES,)
        self._split = split_of(design.split[: -1 if self._to_bytes else None], design.classed)
        plain = design.model == twins.design.model and not design.sizes and not design.cache
        self._safe_cuts = twins.safe_cuts if plain else None
        self._remembered: dict[object, Ids] = {}
        self._remembered_texts: dict[object, bytes] = {}

    def encode(self, text: str, options: EncodeOptions = EncodeOptions()) -> Ids:
        if self.design.cache and self.design.cache[0] == "texts":
            key = (self._key(text), None if self.design.cache[1] == "no flags" else options)
            if key not in self._remembered:
                self._remembered[key] = self._encode(text, options)
            return self._remembered[key]
        return self._encode(text, options)

    def decode(self, ids: Sequence[int]) -> bytes:
        if self.design.cache and self.design.cache[0] == "ids":
            return self._remembered_texts.setdefault(self._key(tuple(ids)), self._decode(ids))
        return self._decode(ids)

    def _key(self, given: str | tuple[int, ...]) -> object:
        assert self.design.cache is not None
        _, part, size = self.design.cache
        text = given if isinstance(given, str) else ""
        parts: dict[str, Callable[[], object]] = {
            "start": lambda: given[:size],
            "start and length": lambda: (given[:size], len(given)),
            "ends and length": lambda: (given[:size], given[-size:], len(given)),
            "sorted": lambda: tuple(sorted(given)),
            "lowercase": text.lower,
            "stripped": text.strip,
            "no flags": lambda: given,
        }
        return parts[part]()

    def _encode(self, text: str, options: EncodeOptions) -> Ids:
        given, limits, adding = text, self._sizes, self.design.adding
        text = self._before(text)
        if "cut" in limits and limits["cut"][2] != "tokens":
            text = sizes.start_of(text, *limits["cut"][1:])
        if "blocks" in limits:
            way, size, unit = limits["blocks"]
            text = sizes.in_blocks(text, size, unit, "replace" if way == "blocks" else "ignore")
        windowed = next((limit for way, limit in limits.items() if way.startswith("windows")), None)
        ids: Ids = []
        for window in sizes.windows(text, *windowed) if windowed else (text,):
            ids += self._body(window, options.parse_special)
        before, after = self.design.around
        if not (options.add_special or "always" in adding) or ("not to empty" in adding and not given):
            before = after = ()
        if "not twice" in adding:
            before = () if tuple(ids[: len(before)]) == before else before
            after = () if tuple(ids[-len(after) :]) == after else after
        if "cut before special" in limits:
            ids = ids[: limits["cut before special"][1]]
        if "cut keeping special" in limits:
            ids = ids[: limits["cut keeping special"][1] - len(before) - len(after)]
        ids = [*before, *ids, *after]
        return ids[: limits["cut"][1]] if "cut" in limits and limits["cut"][2] == "tokens" else ids

    def _body(self, text: str, parse_special: bool) -> Ids:
        design = self.design
        matches = parse_special or "always parsed" in design.matching
        unigram = self._twins.vocab.family == "t5"
        word_ids = self._twins.model(
            design.model, (matches and "never parsed" not in design.matching) or not unigram, self._to_bytes
        )
        ids: Ids = []
        for part in self._words(text, parse_special):
            if isinstance(part, int):
                ids.append(part)
            elif design.cache and design.cache[0] == "words":
                for word in part:
                    ids += self._remembered.setdefault(self._key(word), word_ids[word])
            else:
                for word in part:
                    ids += word_ids[word]
        return ids

    def _parts(self, text: str, parse_special: bool) -> list[str | int]:
        parts = self._raw_added(text, parse_special)
        if "added cut" not in self._sizes:
            return parts
        places = [at for at, part in enumerate(parts) if isinstance(part, int)][self._sizes["added cut"][1] - 1 :]
        if len(places) < 2:
            return parts
        rest = (self._twins.pieces[part] if isinstance(part, int) else part for part in parts[places[0] + 1 :])
        return [*parts[: places[0] + 1], "".join(rest)]

    def _words(self, text: str, parse_special: bool) -> Iterator[int | Iterable[str]]:
        windowed = self._sizes.get("word windows")
        for place, raw in enumerate(self._parts(text, parse_special)):
            if isinstance(raw, int):
                yield raw
                continue
            lead = 0 if place else self._lead(raw)
            for part in self._normalized_added(self._normalize(raw), parse_special):
                if isinstance(part, int):
                    yield part
                elif windowed:
                    yield from (sizes.windows(word, *windowed) for word in self._split(part, lead))
                elif self._safe_cuts:
                    yield from map(self._safe_cuts.split, self._split(part, lead))
                else:
                    yield self._split(part, lead)
                lead = 0

    @cached_property
    def _decoder(self) -> TwinDecoder:
        return TwinDecoder(self.design, self._twins.pieces, self._twins.vocab.types)

    def _decode(self, ids: Sequence[int]) -> bytes:
        _, cut, unit = self._sizes.get("decoding cut", ("", None, ""))
        ids = ids[:cut] if unit == "tokens" else ids
        if "decoding windows" in self._sizes:
            size = self._sizes["decoding windows"][1]
            parts = (self._decoder(ids[at : at + size]) for at in range(0, len(ids), size))
            return "".join(part.decode(errors="replace") for part in parts).encode()
        return self._decoder(ids)[: cut if unit == "bytes" else None]
