"""The suites: seeded, lazy streams of texts and of id sequences."""

import itertools
import random
import string
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tokparity.core.added_texts import added_token_texts, beside_spaces_and_letters
from tokparity.core.answers import ALL_OPTIONS, EncodeOptions, Ids
from tokparity.core.cases import Pack
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.inputs import code_points, derived, packs, small
from tokparity.inputs.documents import crowded_texts, documents
from tokparity.inputs.near_equal import near_equal_texts
from tokparity.tokenizer.builtin import charclass

SUITES = ("quick", "full", "small", "tiny", "none")
SUITE_REVISION = 5
"""Baselines hold counts over the suite's fixed inputs. Raise this whenever those change."""
LONG_RUNS, CODE_POINTS = "long runs", "code points"
LONG_RUN, SHORTENED_RUN = 200_000, 5000

_SPACES = (" ", " ", " ", "  ", "\n", "\t", "\r\n", "\xa0", "")
_EMOJI = ("🙂", "👩", "❤", "©", "‼", "🇯", "🏽", "\u200d", "\ufe0f", "\u20e3", "1", " ", "a")
_THOROUGH_TOKENS, _BASIC_TOKENS = 40, 400


@dataclass(frozen=True)
class Material:
    """What the generators need to know of a tokenizer."""

    tokens: Callable[[], Mapping[str, int | None]]
    """This gives the text of every ordinary token, with its id if the model has one."""
    added: Sequence[str]
    flagged: Sequence[str]
    """There is one added token here for each way of matching that the tokenizer has."""
    chats: Sequence[str]
    long_chats: Sequence[str]
    patterns: Sequence[str]
    """These are the patterns of the normalizer and the split."""
    rewritten: Callable[[], str]
    """This gives the characters that the charsmap rewrites."""
    word_limit: int | None
    slow_runs: str
    """The reference cannot take a long run of these characters."""
    joint: str = " "
    """Put between two words, this most often leaves each its own token."""

    def words(self) -> list[str]:
        return list(self.tokens())


@dataclass(frozen=True)
class Source:
    name: str
    texts: Callable[[], Iterable[str]]
    all_options: bool = False
    """The texts run under all four flag settings."""
    fixed: bool = True
    """The texts are the same for every seed and every user."""
    in_a_row: bool = False
    """One worker must be given all the texts, one after another."""
    options: Sequence[EncodeOptions] = ()
    """The texts run under just these flag settings."""
    packed: Callable[[], Iterable[Pack]] | None = None
    """These stand for more texts of the source, which run only where a pack leaves them in doubt."""


def run_characters(suite: str) -> str:
    return "m 7.\nÉ中🙂" if suite == "full" else "m 7."


def suite_sources(suite: str, seed: int, material: Material) -> list[Source]:
    if suite == "none":
        return []
    full = suite == "full"
    scale = 10 if full else 1

    def seeded(name: str, generate: Callable[[random.Random], Iterable[str]], all_options: bool = False) -> Source:
        return Source(name, lambda: generate(random.Random(f"{seed} {name}")), all_options, fixed=False)

    if suite == "small":
        words, added = material.words, material.added
        return [
            Source("documents", lambda: small.long_texts(words(), added)),
            Source("edge cases", small.edge_cases),
            Source("added tokens", lambda: small.added_tokens(material.flagged, added), all_options=True),
            Source("code points", small.characters),
            Source("derived texts", lambda: small.derived_texts(material.patterns, words(), material.word_limit)),
            Source("nearly equal texts", small.nearly_equal_texts, in_a_row=True),
            seeded("random words", lambda rng: small.packed(_sentences(rng, words(), 100), 800)),
        ]
    return [
        Source("edge cases", lambda: EDGE_CASES, all_options=True),
        Source("added tokens", lambda: _added_tokens(material.added, full), all_options=True),
        Source("added tokens", lambda: _further_added_tokens(material.added, full), options=ALL_OPTIONS[::3]),
        # The longest inputs go early, so that no core ends alone on one.
        Source(LONG_RUNS, lambda: _long_runs(run_characters(suite), material.slow_runs)),
        Source("documents", lambda: documents(material.words(), full)),
        Source("chat templates", lambda: material.chats, all_options=True, fixed=False),
        Source("vocabulary words", material.words) if full else _vocabulary(material),
        Source("ASCII", lambda: _ascii(full)),
        Source("short runs", _short_runs),
        Source(CODE_POINTS, lambda: _code_points(full)),
        Source("compositions", lambda: charclass.tables()["composed"]),
        seeded("random code points", lambda rng: map(code_points.in_context, code_points.sampled(rng, 3000))),
        seeded("combining marks", lambda rng: _marks(rng, 1000 * scale)),
        seeded("emoji", lambda rng: _mixtures(rng, _EMOJI, 300 * scale)),
        seeded("control characters", lambda rng: _mixtures(rng, charclass.chars_of("Cc") + "ab  '1" * 5, 300 * scale)),
        seeded("random ASCII", lambda rng: _mixtures(rng, string.printable + " '\n0123" * 5, 1500 * scale)),
        seeded("random characters", lambda rng: _mixtures(rng, code_points.landmarks() + "ab '1" * 1000, 1500 * scale)),
        seeded("random words", lambda rng: _sentences(rng, material.words(), 2000 * scale)),
        seeded("random added tokens", lambda rng: _among_words(rng, material.added, 200 * scale), all_options=True),
        Source("derived texts", lambda: dict.fromkeys(_derived(material))),
        Source("ways of matching", lambda: added_token_texts(material.flagged, True), all_options=True),
        Source("crowded texts", lambda: crowded_texts(material.added), all_options=True),
        Source("long chats", lambda: material.long_chats, all_options=True, fixed=False),
        Source("nearly equal texts", lambda: near_equal_texts(material.added), in_a_row=True),
    ]


def _vocabulary(material: Material) -> Source:
    return Source(
        "vocabulary words",
        lambda: derived.spread(material.words(), packs.ALONE),
        packed=lambda: packs.packs_of(material.tokens(), material.joint),
    )


def _long_runs(chars: str, slow: str) -> Iterator[str]:
    return (char * (SHORTENED_RUN if char in slow else LONG_RUN) for char in chars)


def _derived(material: Material) -> Iterator[str]:
    yield from derived.split_texts(material.patterns, material.words())
    yield from derived.respelled_words(material.words())
    yield from map(code_points.in_context, sorted(set(material.rewritten()) - set(code_points.landmarks())))
    if material.word_limit is not None and material.word_limit < LONG_RUN:
        yield from derived.words_at_the_limit(material.word_limit, material.words())


def _added_tokens(tokens: Sequence[str], full: bool) -> Iterator[str]:
    if full or len(tokens) <= _THOROUGH_TOKENS:
        return added_token_texts(tokens, thorough=True)
    half = _THOROUGH_TOKENS // 2
    return itertools.chain(
        added_token_texts([*tokens[:half], *tokens[-half:]], thorough=True),
        added_token_texts(tokens[half:-half][:_BASIC_TOKENS], thorough=False),
    )


def _further_added_tokens(tokens: Sequence[str], full: bool) -> Iterator[str]:
    """Yield few texts for the rest of thousands of added tokens, since a runtime may search each text for all."""
    half = _THOROUGH_TOKENS // 2
    return beside_spaces_and_letters(() if full else tokens[half:-half][_BASIC_TOKENS:])


def _ascii(full: bool) -> Iterator[str]:
    every = [chr(point) for point in range(128)]
    yield from map("".join, itertools.product(every if full else string.printable, repeat=2))
    yield from map(
        "".join, itertools.product(string.punctuation + "astZS1 \n\r\t" if full else "aZ1 \n\t.'/", repeat=3)
    )
    yield from map("".join, itertools.product("aZ1 \n.'", repeat=5 if full else 4))
    endings = (*string.ascii_letters, "re", "RE", "rE", "ve", "Ve", "ll", "LL", "lL")
    yield from map("".join, itertools.product(("", "a", "A", " ", "1"), "'’", endings, ("", "a")))


def _short_runs() -> Iterator[str]:
    for char, count in itertools.product(" \n\t1a.-=*#_", (*range(3, 70), 130, 600)):
        yield from (char * count, f"b{char * count}b")


def _code_points(full: bool) -> Iterator[str]:
    every = map(code_points.scalar, range(code_points.SCALAR_COUNT))
    yield from code_points.landmarks()[:1000]
    yield from map(code_points.in_context, every if full else code_points.landmarks())


def _marks(rng: random.Random, count: int) -> Iterator[str]:
    pairs = list(charclass.tables()["composed"])
    marks = charclass.chars_of("CombiningMark")
    bases = [*pairs, *"aE1 .ªＡ한\u1112\u1161क\t" * 50]
    for _ in range(count):
        yield rng.choice(bases) + "".join(rng.choices(rng.choice((marks, marks[:80])), k=rng.randint(1, 3)))


def _mixtures(rng: random.Random, alphabet: Sequence[str], count: int) -> Iterator[str]:
    return ("".join(rng.choices(alphabet, k=rng.randint(2, 16))) for _ in range(count))


def _sentences(rng: random.Random, words: Sequence[str], count: int) -> Iterator[str]:
    for _ in range(count if words else 0):
        yield "".join(word + rng.choice(("", rng.choice(_SPACES))) for word in rng.choices(words, k=rng.randint(2, 8)))


def _among_words(rng: random.Random, tokens: Sequence[str], count: int) -> Iterator[str]:
    for _ in range(count if tokens else 0):
        parts = [*rng.choices(tokens, k=4), rng.choice(tokens)[:-1], "a", "The", ".", "1", *_SPACES]
        yield "".join(rng.choices(parts, k=rng.randint(2, 6)))


def random_sequences(suite: str, seed: int, ids: Sequence[int], notable: Sequence[int]) -> Iterator[Ids]:
    """Yield lists of ids that no text encodes to. `notable` ids, such as added tokens, come more often."""
    if not ids:
        return
    rng = random.Random(f"{seed} ids")
    yield []
    if suite == "small":
        yield [token_id for pair in itertools.product(notable[:20], repeat=2) for token_id in pair]
    else:
        yield from map(list, itertools.product(notable[:40], repeat=2))
    for _ in range({"full": 50_000, "small": 20}.get(suite, 3000)):
        yield [rng.choice(notable if notable and rng.random() < 0.4 else ids) for _ in range(rng.randint(2, 8))]


def long_sequences(seed: int, ids: Sequence[int], spanning: Ids) -> Iterator[Ids]:
    """Yield long lists of ids, in which the `spanning` ids of one character lie across every boundary."""
    rng = random.Random(f"{seed} long ids")
    for shift in range(4 if spanning else 0):
        yield [*[ids[-1]] * shift, *itertools.islice(itertools.cycle(spanning), 4200 // len(spanning) * len(spanning))]
    for length in (300, 5000) if ids else ():
        yield rng.choices(ids, k=length)
