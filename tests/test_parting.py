"""Two twins give the same answer to every input on which they are not said to part."""

import random

import pytest

import mutants
import tokparity
from recipes import FAMILIES
from tokparity.core.answers import ALL_OPTIONS
from tokparity.core.cases import Case
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.core.id_lists import IdLists
from tokparity.diagnose.responsibility import responsible_at
from tokparity.diagnose.twin import Twins, decoders
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.diagnose.twin.kinds.ignored_key import ignored_keys
from tokparity.diagnose.twin.kinds.model import ModelChange
from tokparity.diagnose.twin.kinds.named import Decoding, Streaming
from tokparity.diagnose.twin.kinds.size import Size
from tokparity.diagnose.twin.kinds.step import StepChange
from tokparity.diagnose.twin.kinds.token import OneToken
from tokparity.diagnose.twin.parting import Parting
from tokparity.vocab import TokenType, Vocab, keys

pytestmark = pytest.mark.usefixtures("patterns_read_once")


def twins_of(family, folder):
    """A tokenizer with added tokens of every sort, which has no token for `q`."""
    tokparity.convert_model(mutants.build(family, folder / "model"), folder / "v.gguf")
    vocab = Vocab.read(folder / "v.gguf")
    types = [TokenType.UNUSED if piece == "q" else kind for piece, kind in zip(vocab.tokens, vocab.types, strict=True)]
    return Twins(vocab.with_values({keys.TOKEN_TYPE: types}))


def deviations_of(twins):
    added = [twins.vocab.tokens[i] for i in sorted(twins.sound.parts.added_ids)]
    named = [OneToken(way, piece) for piece in (*added[-3:], "a") for way in ("special", "user-defined", "ordinary")]
    more = [OneToken("written", "a", "b"), Size("cut", 40, "bytes"), Size("windows", 9, "characters")]
    more += [ModelChange("word limit", 5), Characters("classed", "digit", ("only=0020 2581",))]
    planted = [one for one in mutants.mutants(twins) if one.kind != "cache"]
    return [*planted, *named, *more, *map(Streaming, decoders.STREAMING_WAYS), *ignored_keys(twins.vocab)]


@pytest.mark.parametrize("family", FAMILIES)
def test_twins_agree_wherever_they_are_not_said_to_part(family, tmp_path):
    twins, rng = twins_of(family, tmp_path), random.Random(0)
    every, size = deviations_of(twins), len(twins.vocab.tokens)
    added = sorted(twins.sound.parts.added_ids)
    atoms = [*(twins.vocab.tokens[i] for i in added), *"aqA1 .\né中", "e\u0301", "\U0001e900", "the", " and", "ab" * 60]
    spared = 0
    for deviation in every:
        shared = rng.sample(every, rng.choice((0, 0, 1, 2)))
        one, other = rng.sample([twins.twin(shared), twins.twin([*shared, deviation])], 2)
        texts = [*rng.sample(EDGE_CASES, 15), *("".join(rng.choices(atoms, k=rng.randint(1, 5))) for _ in range(45))]
        lists = [
            (*rng.choices(range(size), k=2), *rng.choices(added, k=rng.randint(0, 1)))[::step] for step in (1, -1) * 15
        ]
        options = rng.choice(ALL_OPTIONS)
        for operation, inputs in (("encode", texts), ("decode", IdLists.of(lists)), ("stream", lists)):
            parted = set(Parting(one, operation, inputs, [options.parse_special] * 60).places(other))
            for at in set(range(len(inputs))) - parted:
                case = Case(operation, inputs[at] if operation == "encode" else tuple(inputs[at]), options)
                assert one.answer(case) == other.answer(case), (deviation, shared, case)
                spared += deviation.bears_on(operation)
    assert spared > 1000


@pytest.mark.parametrize(
    ("deviation", "touched"),
    [
        (StepChange("normalizer", ("nfc",)), "e\u0301"),
        (Characters("classed", "unassigned", ("after=15.1",)), "a\U0001e5d0"),
        (ModelChange("dropped after merging"), "aqb"),
        (OneToken("special", "the"), "at the end"),
        (Size("cut", 400, "characters"), "a " * 300),
    ],
)
def test_only_the_text_that_a_deviation_touches_is_left_to_run(tmp_path, deviation, touched):
    twins = twins_of("gpt2", tmp_path)
    texts = ["Hello, wörld 12", touched, "中<mask> a"]
    assert Parting(twins.sound, "encode", texts, [True] * 3).places(twins.twin([deviation])) == [1]


def test_only_the_ids_that_are_written_otherwise_are_left_to_run(tmp_path):
    twins = twins_of("gpt2", tmp_path)
    lists = [[70, 71], [70, twins.vocab.special_id("eos")]]
    assert Parting(twins.sound, "decode", lists, ()).places(twins.twin([Decoding("special hidden")])) == [1]


def test_asking_about_one_deviation_gives_its_share_of_asking_about_all(tmp_path):
    twins = twins_of("gpt2", tmp_path)
    drops_b = Characters("mapped", "nothing", ("only=0062",))
    drops_b_and_c = Characters("mapped", "nothing", ("only=0062 0063",))
    keeps_accents = StepChange("normalizer", ("nfc",))
    found = [drops_b, drops_b_and_c, keeps_accents]
    cases = [Case("encode", text) for text in ("ab", "abc", "be\u0301", "a")]
    given = (cases, twins.twin(found).answers(cases), range(4))
    expected = {drops_b: {0}, drops_b_and_c: {0, 1}, keeps_accents: {2}}
    assert responsible_at(twins, found, found, *given) == expected
    for one in found:
        assert responsible_at(twins, found, [one], *given) == {one: expected[one]}
