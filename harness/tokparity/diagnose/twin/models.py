"""The ways in which a twin can cut a word into other tokens than the model does, and the models that have them."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from tokparity.diagnose.twin.design import ModelDesign
from tokparity.tokenizer.builtin.bpe import Bpe
from tokparity.tokenizer.builtin.model import Tables, build_model
from tokparity.tokenizer.builtin.stages import Stages
from tokparity.vocab import TokenType, Vocab, keys

WordIds = Callable[[str], list[int]]

WAYS = {
    "no byte fallback": "a character that has no token becomes the unknown token, and not the tokens of its bytes",
    "ties from the right": "of two equally good ways to cut a word, the one that Hugging Face passes over is taken",
    "longest match": "a word is cut by taking the longest token that fits, again and again",
    "scores as Unigram": "the scores of a BPE model are added up as those of a Unigram model are",
    "scores as BPE": "the scores of a Unigram model are used to merge pairs, as those of a BPE model are",
    "merges by id": "pairs are merged in the order of the tokens' ids, and not in that of the merges",
    "merges from the left": "the leftmost pair that can be merged is merged first, whatever its rank",
    **{f"{end} merge lost": f"the {end} merge is never applied" for end in ("last", "first")},
    "unknown rest": "where no token fits, the start of the word is kept and only its rest becomes the unknown token",
    "unknown character": "where no token fits, only that character becomes the unknown token, and not the whole word",
    "limit in bytes": "the limit on a word's length is counted in bytes, and not in characters",
    "unknown each": "each character that has no token becomes an unknown token, where one should stand for a run",
    "dropped after merging": "a byte that has no token is dropped only after merging, so its neighbours stay apart",
    "unknown bytes": "a byte that has no token becomes the unknown token, or id 0 if there is none, and is not dropped",
    "control pieces never match": "a special token that only the normalizer spells out is read as plain text",
    "hash merges lost": "the merges that start with # are never applied",
    "control pieces match": "with parse_special off, the model still finds special tokens in the text",
}


def _edited(tables: Tables, design: ModelDesign) -> Tables:
    """Change the keys for those ways that other keys can bring about."""
    vocab, ways, values = tables.vocab, design.ways, dict[str, object]()
    merges = keys.X_MERGES if keys.X_MERGES in vocab.fields else keys.MERGES
    if "no byte fallback" in ways:
        values[keys.TOKEN_TYPE] = [TokenType.UNUSED if kind == TokenType.BYTE else kind for kind in vocab.types]
    if "scores as Unigram" in ways and vocab.family == "llama":
        values[keys.MODEL] = "t5"
    if "scores as BPE" in ways and vocab.family == "t5":
        values[keys.MODEL] = "llama"
    if "merges by id" in ways and vocab.family != "bert":
        by_id = [-float(i) for i in range(len(vocab.tokens))]
        values |= {keys.MODEL: "llama", keys.SCORES: by_id, keys.X_SCORES: None, keys.X_MERGES: None}
    if ways & {"last merge lost", "first merge lost"} and merges in vocab.fields:
        values[merges] = vocab.get(merges)[1:] if "first merge lost" in ways else vocab.get(merges)[:-1]
    if (design.lost_merges or "hash merges lost" in ways) and merges in vocab.fields:
        kept = (merge for merge in vocab.get(merges) if merge not in design.lost_merges)
        values[merges] = [merge for merge in kept if merge[:1] != "#" or "hash merges lost" not in ways]
    return Tables(vocab.with_values(values), tables.pieces) if values else tables


def _longest_match(ids: Mapping[str, int], otherwise: WordIds, marker: str = "", go_on: bool = True) -> WordIds:
    """Take the longest piece that fits, again and again. All but the first must start with `marker`.

    Where none fits, `otherwise` gives the ids of one character, and the word ends there unless `go_on` is set.
    """
    longest = max(map(len, ids), default=1)

    def word_ids(word: str) -> list[int]:
        found, start = [], 0
        while start < len(word):
            prefix, ends = marker if start else "", range(min(len(word), start + longest), start, -1)
            end = next((end for end in ends if prefix + word[start:end] in ids), None)
            found += [ids[prefix + word[start:end]]] if end else otherwise(word[start])
            start = end or (start + 1 if go_on else len(word))
        return found

    return word_ids


def _mirrored(vocab: Vocab, pieces: Sequence[str]) -> Tables:
    """Reverse all merges and pieces but byte tokens. On a reversed word, each tie then breaks the other way."""
    flipped = [p if kind == TokenType.BYTE else p[::-1] for p, kind in zip(pieces, vocab.types, strict=False)]
    merges = {key: [m[::-1] for m in vocab.get(key)] for key in (keys.MERGES, keys.X_MERGES) if key in vocab.fields}
    return Tables(vocab.with_values({keys.TOKENS: flipped, **merges}), flipped)


def _from_the_right(mirrored: WordIds, vocab: Vocab) -> WordIds:
    types, stored = vocab.types, vocab.tokens

    def word_ids(word: str) -> list[int]:
        # The bytes of one character must keep their order.
        groups: list[list[int]] = []
        for i in mirrored(word[::-1]):
            if groups and types[i] == TokenType.BYTE and stored[i][3] in "89ABab":
                groups[-1].append(i)
            else:
                groups.append([i])
        return list(itertools.chain.from_iterable(reversed(groups)))

    return word_ids


def _piecewise(ids: Mapping[str, int], unknown_id: int, model: WordIds, limit: int, go_on: bool) -> WordIds:
    in_pieces = _longest_match(ids, lambda _: [unknown_id], "##", go_on)

    def word_ids(word: str) -> list[int]:
        whole = model(word)
        return in_pieces(word) if whole == [unknown_id] and len(word) <= limit else whole

    return word_ids


def model_of(tables: Tables, design: ModelDesign, parse_special: bool) -> WordIds:
    ways, unknown_id = design.ways, tables.vocab.special_id("unk") or 0
    stages = Stages((), (), (), design.ignore_merges, design.unknown, design.word_limit)
    edited = _edited(tables, design)
    vocab = edited.vocab
    parse_special = (parse_special or "control pieces match" in ways) and "control pieces never match" not in ways
    if "ties from the right" in ways and vocab.family != "bert":
        model = _from_the_right(build_model(_mirrored(vocab, tables.pieces), stages, parse_special), vocab)
    else:
        model = build_model(edited, stages, parse_special)
    if not ways:
        return model
    ordinary = tables.ordinary
    if vocab.family == "bert":
        if ways & {"unknown rest", "unknown character"}:
            model = _piecewise(ordinary, unknown_id, model, design.word_limit, go_on="unknown character" in ways)
        if "limit in bytes" in ways:
            return lambda word: [unknown_id] if len(word.encode()) > design.word_limit else model(word)
        return model
    if "merges from the left" in ways and isinstance(model, Bpe):
        model = replace(model, ranks=dict.fromkeys(model.ranks, 0))
    if "dropped after merging" in ways:
        model = _between_unknown(ordinary, model, [])
    if "unknown bytes" in ways:
        model = _between_unknown(ordinary, model, [unknown_id])
    if "longest match" in ways:
        model = _longest_match(ordinary, model)
    if "unknown each" in ways and vocab.family == "t5":
        each = _between_unknown(ordinary, model, [unknown_id])
        return lambda word: each(word) if unknown_id in (ids := model(word)) else ids
    return model


def _between_unknown(ids: Mapping[str, int], model: WordIds, in_its_place: list[int]) -> WordIds:
    def word_ids(word: str) -> list[int]:
        runs = ("".join(run) for _, run in itertools.groupby(word, ids.__contains__))
        return [i for run in runs for i in (model(run) if run[0] in ids else in_its_place * len(run))]

    return word_ids
