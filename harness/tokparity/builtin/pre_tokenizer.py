"""The pre-tokenizer: cut normalized text into the words that the model sees one at a time."""

from collections.abc import Callable

from tokparity.builtin import chain
from tokparity.builtin.pattern import Pattern
from tokparity.errors import RefusedError
from tokparity.vocab.pieces import to_byte_chars
from tokparity.vocab.steps import Steps

Split = Callable[[str, bool], list[str]]
"""Takes a stretch of text, and whether it opens the whole input. No word is empty."""

# Whether a stretch joins the one before it, given which of the two are matches.
_JOINS: dict[str, Callable[[bool, bool], bool]] = {
    "merged_with_previous": lambda before, this: this and not before,
    "merged_with_next": lambda before, this: before and not this,
    "contiguous": lambda before, this: before == this,
}


def _split(pattern: str, behavior: str, invert: bool) -> Split:
    compiled = Pattern(pattern)
    # `re.split` gives the stretches between matches at even places, and the matches at odd ones.
    if behavior == "isolated":
        return lambda text, _: list(filter(None, compiled.for_text(text).split(text)))
    if behavior == "removed":
        return lambda text, _: list(filter(None, compiled.for_text(text).split(text)[invert::2]))
    if behavior not in _JOINS:
        raise RefusedError(f"{behavior!r} is no split behaviour")
    joins = _JOINS[behavior]

    def split(text: str, _: bool) -> list[str]:
        words: list[list[str]] = []
        before = False
        for place, stretch in enumerate(compiled.for_text(text).split(text)):
            if stretch or place % 2:
                this = bool(place % 2) != invert
                if not (words and joins(before, this)):
                    words.append([])
                words[-1].append(stretch)
                before = this
        return list(filter(None, map("".join, words)))

    return split


def _metaspace(mark: str, scheme: str, cut: bool) -> Split:
    if scheme not in ("always", "first", "never") or len(mark) != 1:
        raise RefusedError(f"{scheme!r} with {mark!r} is no prepend scheme")

    def split(text: str, opens: bool) -> list[str]:
        text = text.replace(" ", mark)
        if (scheme == "always" or (scheme == "first" and opens)) and text[0] != mark:
            text = mark + text
        if not cut or text.rfind(mark) <= 0:
            return [text]
        head, *rest = text.split(mark)
        return [head] * bool(head) + [mark + word for word in rest]

    return split


_MAKERS: dict[str, Callable[..., Split]] = {
    "split": _split,
    "metaspace": _metaspace,
    "bytes": lambda: lambda text, _: [to_byte_chars(text)],
}


def _then(first: Split, second: Split) -> Split:
    def split(text: str, opens: bool) -> list[str]:
        words = first(text, opens)
        if not words:
            return words
        result = second(words[0], opens and text.startswith(words[0]))
        for word in words[1:]:
            result += second(word, False)
        return result

    return split


def build_split(steps: Steps) -> Split:
    """The result must not be given an empty text."""
    functions = chain.build(steps, _MAKERS, "split") or [lambda text, _: [text]]
    split = functions[0]
    for function in functions[1:]:
        split = _then(split, function)
    return split
