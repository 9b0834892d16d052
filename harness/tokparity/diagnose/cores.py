"""Find the cores of failing texts: the shortest stretches that fail alone, and every one of them.

A core is found, taken out, and the rest is tried again, so a text with two bugs gives both. Each
search is a generator that yields the texts it wants tried. Thousands of searches advance
together, which turns their questions into a few large batches.
"""

import re
from collections.abc import Callable, Generator, Hashable, Sequence
from functools import cache
from typing import TypeVar

from tokparity.builtin import charclass
from tokparity.diagnose.order import char_rank
from tokparity.report.results import Difference

Result = TypeVar("Result")
Search = Generator[list[str], list[Difference | None], Result]
Ask = Callable[[Sequence[str]], list[Difference | None]]

_MAX_ROUNDS = 40
_SHORT = 16
LONG_TEXT = 1000
"""A core that stays longer than this is one of size. Each try of it is dear, so it is not taken further."""


def run_searches(searches: Sequence[Search[Result]], ask: Ask, budget: int) -> list[Result | None]:
    """None for a search that was still going when `budget` texts had been tried."""
    answers: dict[str, Difference | None] = {}
    results: list[Result | None] = [None] * len(searches)
    waiting: dict[int, list[str] | None] = dict.fromkeys(range(len(searches)))
    while True:
        for index, wanted in list(waiting.items()):
            try:
                wanted = next(searches[index]) if wanted is None else wanted
                while all(text in answers for text in wanted):
                    wanted = searches[index].send([answers[text] for text in wanted])
                waiting[index] = wanted
            except StopIteration as done:
                results[index] = done.value
                del waiting[index]
        new = list(dict.fromkeys(text for wanted in waiting.values() for text in wanted or () if text not in answers))
        if not new or len(answers) > budget:
            return results
        answers.update(zip(new, ask(new), strict=True))


@cache
def _plainest_of(category: str) -> str:
    first = (chr(point) for low, high in charclass.named(category)[:8] for point in range(low, min(high, low + 40) + 1))
    return min((char for char in first if not "\ud800" <= char <= "\udfff"), key=char_rank)


class CoreFinder:
    def __init__(self, manner: Callable[[Difference], Hashable]) -> None:
        """`manner` tells how a text fails. It must hold while characters are swapped for plainer ones."""
        self._manner = manner
        self._found: dict[str, list[Difference | None]] = {}

    def cores(self, failing: Difference) -> Search[list[Difference | None]]:
        """None among them stands for a rest that still fails and was not explained."""
        # Where a space at an end is a bug of its own, cutting beside any space would run into it.
        start, end = yield [" a", "a "]
        plain = (yield ["a"])[0]
        edges = (start is not None and plain is None, end is not None and plain is None)
        text = failing.text or ""
        trimmed = _trim(text, edges)
        if trimmed == text:
            return (yield from self._inner_cores(failing, edges))
        found: list[Difference | None] = []
        for edge, touched in ((start, text[0] == " "), (end, text[-1] == " ")):
            if edge and touched:
                found.append((yield from self._plainer((yield from _window(edge, (False, False))))))
        rest = (yield [trimmed])[0]
        return found + ((yield from self._inner_cores(rest, edges)) if rest else [])

    def _inner_cores(self, failing: Difference, edges: tuple[bool, bool]) -> Search[list[Difference | None]]:
        whole = text = failing.text or ""
        if whole in self._found:
            return self._found[whole]
        found: list[Difference | None] = []
        for _ in range(_MAX_ROUNDS):
            for parts in (re.findall(r"\s+|\S+" if any(edges) else r"\s*\S+|\s+", text), list(text)):
                tried = [part for part in dict.fromkeys(parts) if part != text and _trim(part, edges) == part]
                bad = {part: answer for part, answer in zip(tried, (yield tried), strict=True) if answer}
                if bad:
                    for answer in bad.values():
                        found += yield from self._inner_cores(answer, edges)
                    text = "".join(part for part in parts if part not in bad)
                    break
            else:
                window = yield from _window(failing, edges)
                if len(window.text or "") > LONG_TEXT:
                    found.append(window)
                    self._found[whole] = found
                    return found
                core = yield from self._plainer(window, edges)
                found.append(core)
                text = text.replace(window.text or text, "")
                if len(text) > LONG_TEXT and (size := len(core.text or "")) > _SHORT:
                    # A long word holds such a core many times over, and would use up the rounds.
                    text = re.sub(rf"\S{{{size // 2}}}(?=\S)", r"\g<0> ", text)
            text = _trim(text, edges)
            rest = (yield [text])[0] if text else None
            if rest is None:
                break
            failing = rest
        else:
            found.append(None)
        self._found[whole] = found
        return found

    def _plainer(self, best: Difference, edges: tuple[bool, bool] = (False, False)) -> Search[Difference]:
        """Leave only what the failure needs, so that what is left says something about its cause."""
        while True:
            text, manner = best.text or "", self._manner(best)
            tried = [t for t in _plainer_texts(text) if _trim(t, edges) == t]
            # An `a` cannot bring in another bug, as the plainest mark or control character could.
            fitting = (d for d in (yield tried) if d and (self._manner(d) == manner or _has_more_a(d.text or "", text)))
            if (better := next(fitting, None)) is None:
                return best
            best = better


def _has_more_a(text: str, before: str) -> bool:
    return text.count("a") > before.count("a")


def _trim(text: str, edges: tuple[bool, bool]) -> str:
    return text.lstrip(" " * edges[0]).rstrip(" " * edges[1])


def _window(best: Difference, edges: tuple[bool, bool]) -> Search[Difference]:
    """Cut from both ends, in steps that halve."""
    step = len(best.text or "") // 2
    while step and (len(best.text or "") <= LONG_TEXT or 16 * step > len(best.text or "")):
        text = best.text or ""
        tried = [cut for cut in (_trim(text[:-step], edges), _trim(text[step:], edges)) if cut]
        better = next(filter(None, (yield tried)), None)
        best = better or best
        step = min(step, len(best.text or "") // 2) if better else step // 2
    return best


def _plainer_texts(text: str) -> list[str]:
    if len(text) > _SHORT:
        return ["a" * len(text)] * (set(text) != {"a"})
    shorter = [text[:at] + text[at + 1 :] for at in range(1, len(text) - 1)]
    swaps = (
        (at, plain)
        for at, char in enumerate(text)
        for plain in dict.fromkeys(("a", _plainest_of(charclass.category(char))))
        if char_rank(plain) < char_rank(char)
    )
    return shorter + [text[:at] + plain + text[at + 1 :] for at, plain in swaps]
