"""Most words of a large vocabulary go many to a text, since some runtimes take far longer for a call than for a word.

A word whose token both sides give in its pack has been tested by it. Any other word is then asked alone.
"""

from collections.abc import Iterator, Mapping

from tokparity.core.cases import Pack
from tokparity.inputs.derived import spread

ALONE = 4000
"""Up to this many words, from all over the vocabulary, are always asked alone."""
_WORDS = 40


def packs_of(tokens: Mapping[str, int | None], joint: str) -> Iterator[Pack]:
    """Yield packs of all words that are not always asked alone."""
    alone = set(spread(list(tokens), ALONE))
    # Sorted, the words of a script stand together, so that a fault which has to do with it touches few packs.
    words = sorted(word for word in tokens if word not in alone)
    for start in range(0, len(words), _WORDS):
        some = words[start : start + _WORDS]
        text = "".join([word if word[:1] == " " and word[1:2].strip() else joint + word for word in some])
        yield Pack(text, some, [tokens[word] for word in some])
