"""Texts around added tokens: beside spaces, beside each other, and cut short."""

from collections.abc import Iterator, Sequence

_BASIC = ("{}", "a {}", "{} a", "a{}b", "{}{}")
_THOROUGH = (" {}", "{} ", "a  {}  b", "\n{}\n", "\t{}\u3000a", "{} {}", "1{}_", ".{}.", "é{}\u0301")


def beside_spaces_and_letters(tokens: Sequence[str]) -> Iterator[str]:
    """Yield those of `added_token_texts` that show how each token treats its neighbours."""
    return (shape.replace("{}", token) for token in tokens for shape in _BASIC[1:4])


def added_token_texts(tokens: Sequence[str], thorough: bool) -> Iterator[str]:
    for index, token in enumerate(tokens):
        yield from (shape.replace("{}", token) for shape in _BASIC + _THOROUGH * thorough)
        yield from (token[:-1], token + tokens[index - 1])
        if thorough:
            yield from (token[1:], token[:-1] + token, token + token[1:], token.swapcase())
            yield f"{token[: len(token) // 2]} {token[len(token) // 2 :]}"
            yield token[:1] + "\u200b" + token[1:]
