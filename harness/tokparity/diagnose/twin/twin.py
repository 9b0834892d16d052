"""A twin runs a `Design`, and so predicts the answers of a runtime that has its deviations."""

import itertools
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from tokparity.core.answers import EncodeOptions, Failure, Ids, as_text
from tokparity.core.cases import Answer, Case
from tokparity.core.chats import Chat
from tokparity.core.chats import Parts as ChatParts
from tokparity.core.errors import TokparityError
from tokparity.core.id_lists import IdLists
from tokparity.diagnose.twin import sizes
from tokparity.diagnose.twin.decoders import TwinDecoder
from tokparity.diagnose.twin.design import Design, ModelDesign
from tokparity.diagnose.twin.normalizers import FIRST_ONLY, is_builtin, normalizer_of
from tokparity.diagnose.twin.parts import Parts
from tokparity.diagnose.twin.splits import split_of
from tokparity.tokenizer.builtin.lead import build_lead
from tokparity.vocab.steps import BYTES

Models = Callable[[ModelDesign, bool, bool], Mapping[str, Ids]]
"""This takes a design, `parse_special` and whether words become bytes first, and gives a table from word to ids."""

Segment = int | tuple[str, int]
"""A text is cut into the ids of its added tokens, and normalized stretches that each come with their lead."""

_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
UNFIT = (ValueError, LookupError, TokparityError)
"""A twin raises these when a wrong file's keys do not fit each other."""


class Twin:
    def __init__(
        self, parts: Parts, design: Design, model_keys: object, models: Models, remembered: Callable[[Case], Answer]
    ) -> None:
        """Twins with equal `model_keys` have one vocabulary. `remembered` is `work_out` behind a shared cache."""
        self.parts, self.design, self.model_keys = parts, design, model_keys
        self._models, self._remembered = models, remembered
        self._sizes = {way.removesuffix(" dropping"): (way, size, unit) for way, size, unit in design.sizes}
        self.before = normalizer_of(design.before, (), parts.charsmap)
        self._raw_added, self._normalized_added = parts.cuts(design.matching, design.retyped)
        self._has_late = bool(parts.added[1]) or "all normalized" in design.matching
        self._normalize_first = normalizer_of(design.normalizer, design.skipped, parts.charsmap)
        later = tuple(step for step in design.normalizer if step[0] not in FIRST_ONLY)
        self._normalize_later = normalizer_of(later, design.skipped, parts.charsmap)
        self._lead = build_lead(tuple(filter(is_builtin, design.normalizer)), design.split, parts.charsmap)
        self.to_bytes = design.split[-1:] == (BYTES,)
        self.split = split_of(design.split[: -1 if self.to_bytes else None], design.classed)
        plain = design.model == parts.design.model and not design.sizes
        self._safe_cuts = parts.safe_cuts if plain else None
        self._word_ids: dict[bool, Mapping[str, Ids]] = {}

    @property
    def runs(self) -> bool:
        return type(self.answer(Case("encode", "a"))) is not Failure

    def answer(self, case: Case) -> Answer:
        """Return the twin's answer, which may be cached and so must not be changed."""
        return self._remembered(case) if case.operation in ("encode", "chat") else self.work_out(case)

    def answers(self, cases: Sequence[Case]) -> list[Answer]:
        decoding = all(case.operation == "decode" for case in cases)
        if decoding and (texts := self._decoded([case.given for case in cases])):
            return [text if text.isascii() else as_text(text.encode("utf-8", "surrogateescape")) for text in texts]
        return list(map(self.answer, cases))

    def doubted(self, operation: str, inputs: Sequence[Any], answers: Sequence[Answer]) -> list[int]:
        """Return the indices of the answers that may differ from the twin's. It gives all the others."""
        texts = self._decoded(inputs) if operation == "decode" else None
        if texts is None:
            return list(range(len(inputs)))
        unequal = itertools.compress(itertools.count(), map(operator.ne, texts, answers))
        return [at for at in unequal if texts[at].encode("utf-8", "surrogateescape") != answers[at]]

    def _decoded(self, lists: Sequence[Sequence[int]]) -> list[str] | None:
        if self._sizes.keys().isdisjoint(("decoding cut", "decoding windows")):
            with suppress(*UNFIT):
                flat = IdLists.of(lists)
                return self.decoder.each(flat.ids, flat.lengths)
        return None

    def work_out(self, case: Case) -> Answer:
        """Compute the twin's answer without the cache."""
        try:
            if case.operation == "encode":
                return self.encode(case.given, case.options)
            if case.operation == "chat":
                return self.chat(case.given)
            if case.operation == "stream":
                return as_text(self.decoder.stream(case.given, case.options.parse_special))
            return as_text(self.decode(case.given))
        except UNFIT:
            return Failure("error")

    def gives(self, case: Case, answer: Answer) -> bool:
        """Whether the twin gives this answer, however an error is worded or invalid UTF-8 is written."""
        own = self.answer(case)
        if type(own) is bytes and type(answer) is str:
            return answer in self._spellings(case.given, own)
        if type(own) is Failure:
            return type(answer) is Failure and answer.kind == "error"
        return bool(own == answer)

    def _spellings(self, ids: Sequence[int], raw: bytes) -> Iterator[str]:
        yield raw.decode(errors="replace")
        yield _ESCAPED_BYTE.sub("\ufffd", raw.decode(errors="surrogateescape"))
        # Hugging Face replaces each of a run of byte tokens if any is invalid.
        byte_of, spoiled = self.parts.bytes_by_id, list[int]()
        invalid = next((i for i, byte in byte_of.items() if byte == 0xFF), None)
        if invalid is not None:
            for is_byte, group in itertools.groupby(ids, byte_of.__contains__):
                run = list(group)
                broken = is_byte and type(as_text(bytes(map(byte_of.__getitem__, run)))) is bytes
                spoiled += [invalid] * len(run) if broken else run
            yield _ESCAPED_BYTE.sub("\ufffd", self.decode(spoiled).decode(errors="surrogateescape"))

    def normalize(self, text: str) -> str:
        return self._normalize_first(self.before(text))

    def encode(self, text: str, options: EncodeOptions = EncodeOptions()) -> Ids:
        given, limits, adding = text, self._sizes, self.design.adding
        text = self.before(text)
        if not limits and not adding:
            ids, (before, after) = self._body(text, options.parse_special), self.design.around
            return [*before, *ids, *after] if options.add_special else ids
        if "cut" in limits and limits["cut"][2] != "tokens":
            text = sizes.start_of(text, *limits["cut"][1:])
        if "blocks" in limits:
            way, size, unit = limits["blocks"]
            text = sizes.in_blocks(text, size, unit, "replace" if way == "blocks" else "ignore")
        windowed = next((limit for way, limit in limits.items() if way.startswith("windows")), None)
        ids = []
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
        if "cut start" in limits:
            ids = ids[-limits["cut start"][1] :]
        return ids[: limits["cut"][1]] if "cut" in limits and limits["cut"][2] == "tokens" else ids

    def chat(self, parts: ChatParts) -> Ids:
        ways, (before, after) = self.design.rendering, self.design.around
        prompt = self.parts.renderer.prompt(Chat.of(parts).request(), self.design)
        if "special added once" in ways:
            first, last = ("".join(self.parts.pieces[i] for i in ids) for ids in (before, after))
            prompt = prompt.removeprefix(first).removesuffix(last)
        return self.encode(prompt, EncodeOptions(add_special=bool(ways & {"special added", "special added once"})))

    def word_ids(self, parse_special: bool) -> Mapping[str, Ids]:
        if parse_special not in self._word_ids:
            ways = self.design.matching
            matches = (parse_special or "always parsed" in ways) and "never parsed" not in ways
            # Only Unigram finds special tokens by itself.
            matches = matches or self.parts.vocab.family != "t5"
            self._word_ids[parse_special] = self._models(self.design.model, matches, self.to_bytes)
        return self._word_ids[parse_special]

    def _body(self, text: str, parse_special: bool) -> Ids:
        word_ids, ids = self.word_ids(parse_special), Ids()
        for segment in self.segments(text, parse_special):
            if isinstance(segment, int):
                ids.append(segment)
            else:
                for word in self._words(*segment):
                    ids += word_ids[word]
        return ids

    def _parts(self, text: str, parse_special: bool) -> list[str | int]:
        parts = self._raw_added(text, parse_special)
        if limit := self._sizes.get("part windows"):
            parts = [one for p in parts for one in ([p] if isinstance(p, int) else sizes.windows(p, *limit))]
        if "added cut" not in self._sizes:
            return parts
        places = [at for at, part in enumerate(parts) if isinstance(part, int)][self._sizes["added cut"][1] - 1 :]
        if len(places) < 2:
            return parts
        rest = (self.parts.pieces[part] if isinstance(part, int) else part for part in parts[places[0] + 1 :])
        return [*parts[: places[0] + 1], "".join(rest)]

    def segments(self, text: str, parse_special: bool) -> list[Segment]:
        """Take a text that `before` has given up to the split."""
        found: list[Segment] = []
        for place, raw in enumerate((self._parts if self._sizes else self._raw_added)(text, parse_special)):
            if isinstance(raw, int):
                found.append(raw)
                continue
            lead = 0 if place else self._lead(raw)
            normalize = self._normalize_later if place else self._normalize_first
            if not self._has_late:
                found += [(normal, lead)] if (normal := normalize(raw)) else []
                continue
            for part in self._normalized_added(normalize(raw), parse_special):
                found.append(part if isinstance(part, int) else (part, lead))
                lead = 0
        return found

    def _words(self, text: str, lead: int) -> Iterable[str]:
        words = self.split(text, lead)
        if windowed := self._sizes.get("word windows"):
            return [window for word in words for window in sizes.windows(word, *windowed)]
        return itertools.chain.from_iterable(map(self._safe_cuts.split, words)) if self._safe_cuts else words

    @cached_property
    def decoder(self) -> TwinDecoder:
        return TwinDecoder(self.design, self.parts)

    def decode(self, ids: Sequence[int]) -> bytes:
        _, cut, unit = self._sizes.get("decoding cut", ("", None, ""))
        ids = ids[:cut] if unit == "tokens" else ids
        if "decoding windows" in self._sizes:
            size = self._sizes["decoding windows"][1]
            parts = (self.decoder(ids[at : at + size]) for at in range(0, len(ids), size))
            return "".join(part.decode(errors="replace") for part in parts).encode()
        return self.decoder(ids)[: cut if unit == "bytes" else None]


class NoTwin(Twin):
    """This stands in for a twin whose keys the built-in tokenizer cannot run, and predicts nothing."""

    def __init__(self) -> None:
        pass

    def work_out(self, case: Case) -> Answer:
        return Failure("error")

    answer = work_out

    def gives(self, case: Case, answer: Answer) -> bool:
        return False

    def _decoded(self, lists: Sequence[Sequence[int]]) -> None:
        return None
