"""The lines of the `metadata` check: keys are compared by meaning, so that any correct converter passes."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from tokparity.audit.allowed import why_allowed
from tokparity.checks.pair_keys import wrong_pair_keys
from tokparity.checks.stop import blank_line_stop
from tokparity.checks.visit import Stored
from tokparity.core.cases import Origin
from tokparity.core.differences import Difference
from tokparity.core.errors import RefusedError
from tokparity.reference import Facts
from tokparity.tokenizer.builtin.charsmap import Charsmap
from tokparity.tokenizer.builtin.stages import adds_bos, adds_eos
from tokparity.vocab import ADDED_TYPES, SPECIAL_TYPES, TokenType, Vocab, keys
from tokparity.vocab.data import DEFAULT_CLS, to_float32, type_name

_FAMILIES = {"BPE": ("llama", "gpt2", "gemma4"), "WordPiece": ("bert",), "Unigram": ("t5",)}
_SEP = keys.SPECIAL_IDS["sep"]


def differences(facts: Facts, vocab: Vocab) -> Iterator[Stored]:
    """Yield each difference between the GGUF's keys (`vocab`) and what the model's files say (`facts`).
    `Origin.required` marks one that stops the file from loading, or breaks prompts or generation.
    """
    for found in (*_sizes(facts, vocab), *_duplicates(facts, vocab)):
        # llama.cpp loads a file that lacks the model's last tokens, and none with another of these faults.
        yield Stored(found, found.key, Origin(required=found.key != keys.TOKENS or found.token_id is not None))
    for compare in (_main_keys, _stray_values, _specified_sep, _for_pairs):
        for found in compare(facts, vocab):
            yield Stored(found, found.key, Origin(required=_is_required(found, facts)))


def warnings(facts: Facts, vocab: Vocab) -> list[str]:
    """List what is unusual or missing in the GGUF's keys without being a fault."""
    return _unstated_ids(facts, vocab) + _unread_sep(facts, vocab) + _oddities(facts, vocab)


def _difference(key: str, expected: Any, result: Any, token_id: int | None = None) -> Difference:
    return Difference(check="metadata", key=key, token_id=token_id, expected=expected, result=result)


def _is_required(found: Difference, facts: Facts) -> bool:
    """Tell whether a difference breaks ordinary use: a token that prompts need is no longer typed as an added token, or
    EOS names an ordinary token.
    """
    if found.key == keys.TOKEN_TYPE:
        return found.token_id in facts.prompted and found.result not in map(type_name, ADDED_TYPES)
    stated = found.result if found.key == keys.SPECIAL_IDS["eos"] else None
    return type(stated) is int and facts.types[stated : stated + 1] == [TokenType.NORMAL]


def added_templates(facts: Facts, vocab: Vocab) -> list[str]:
    """List the keys of the file's templates for which the model has none."""
    own = {keys.template_key(name) for name in facts.chat_templates}
    return [key for key in vocab.fields if keys.is_template(key) and key not in own and vocab.get(key)]


def _oddities(facts: Facts, vocab: Vocab) -> list[str]:
    """List warnings about an unknown or unusual tokenizer family, and about templates that the model lacks."""
    kind = facts.model.get("type", "")
    notes = []
    usual = ("gpt2",) if facts.byte_level and kind == "BPE" else _FAMILIES.get(kind, (vocab.family,))
    if vocab.is_foreign:
        notes.append(
            f"tokparity cannot read how the family {vocab.family!r} stores tokens, merges and scores, "
            "so only the runtime's answers speak for them"
        )
    elif vocab.family not in usual:
        notes.append(f"{keys.MODEL} is {vocab.family!r}, where {usual[0]!r} is usual for this kind of tokenizer")
    if not facts.leaves_template_open:
        added = (key for key in added_templates(facts, vocab) if vocab.get(key) not in facts.stated_templates)
        notes += [f"the file has {key} and the model has no such template, so it was not checked" for key in added]
    return notes


def _main_keys(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Yield the differences in special ids, add flags, family-specific keys and chat templates."""
    # A wrong id under the specification's spelling has its own rule, and leaves llama.cpp's key to be judged alone.
    has_wrong_sep = any(_specified_sep(facts, vocab))
    yield from _special_ids(facts, vocab.with_values({keys.SPECIFIED_SEP: None}) if has_wrong_sep else vocab)
    if vocab.family != "bert":
        yield from _add_flags(facts, vocab)
    if not vocab.is_foreign:
        yield from _family_specific_keys(facts, vocab)
    yield from _chat_templates(facts, vocab)


def _family_specific_keys(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Yield the differences in switches, token types, merges, scores and the normalizer's character map."""
    yield from _switches(facts, vocab)
    yield from _token_types(facts, vocab)
    if vocab.family in ("gpt2", "gemma4") and facts.model.get("type") == "BPE":
        yield from _merges(facts, vocab, keys.MERGES)
    if keys.X_MERGES in vocab.fields and not facts.merges_are_derived:
        yield from _merges(facts, vocab, keys.X_MERGES)
    if vocab.family == "llama" and facts.merges:
        yield from _score_order(facts, vocab)
    if vocab.family == "t5" and facts.scores:
        yield from _scores(facts, vocab)
    yield from _charsmap(facts, vocab)


def _stray_values(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Yield BERT's add flags that are off, added tokens at ids that the model leaves unused, and stop keys that name
    ordinary tokens.
    """
    # llama.cpp's own tools pass BERT's add_bos_token as add_special, so without it they add neither CLS nor SEP.
    if vocab.family == "bert" and facts.prefix and not adds_bos(vocab):
        yield from _add_flags(facts, vocab)
    for token_id, stated in enumerate(vocab.types[: len(vocab.tokens)]):
        if stated in ADDED_TYPES and not any(facts.pieces[token_id : token_id + 1]):
            yield _difference(keys.TOKEN_TYPE, type_name(TokenType.UNUSED), type_name(stated), token_id)
    for key in keys.OTHER_STOPS:
        stop = vocab.get(key, len(facts.types))
        ordinary = facts.types[stop : stop + 1] == [TokenType.NORMAL]
        if ordinary and stop not in facts.named_ids.get("eos", {}) and stop != blank_line_stop(vocab):
            yield _difference(key, None, stop)


def _specified_sep(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Hold the specification's spelling of the separator key to the same rule as llama.cpp's."""
    if vocab.specified_sep is not None:
        respelt = vocab.with_values({_SEP: vocab.specified_sep})
        yield from (replace(d, key=keys.SPECIFIED_SEP) for d in _special_ids(facts, respelt) if d.key == _SEP)


def _for_pairs(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Yield the keys that are wrong for a reranker's query-document pairs, unless they are already reported."""
    wrong = wrong_pair_keys(facts, vocab)
    reported = {d.key for d in (*_special_ids(facts, vocab), *_add_flags(facts, vocab))} if wrong else set()
    yield from (_difference(key, value, vocab.get(key)) for key, value in wrong.items() if key not in reported)


def _unread_sep(facts: Facts, vocab: Vocab) -> list[str]:
    """Warn where a file follows the specification, which is no fault, and llama.cpp takes another separator."""
    stated = vocab.specified_sep
    taken = vocab.with_values({keys.SPECIFIED_SEP: None}).special_id("sep")
    if stated in (None, taken) or _SEP in vocab.fields or stated != facts.special_ids.get("sep"):
        return []
    effect = "has no separator" if taken is None else f"ends every text with {taken} in place of {stated}"
    return [
        f"the file states {keys.SPECIFIED_SEP}, as the specification spells it. llama.cpp reads only {_SEP}, "
        f"so it {effect}. `tokparity fix --key {_SEP}` adds that"
    ]


def _unstated_ids(facts: Facts, vocab: Vocab) -> list[str]:
    """Warn of the ids that converters often leave out, and that no text depends on."""
    missing = [
        role for role in facts.special_ids if vocab.special_id(role) is None and not _must_be_stated(facts, vocab, role)
    ]
    if vocab.family == "bert":
        missing = [role for role in missing if role not in ("bos", "eos")]
    return [f"the file does not state {keys.SPECIAL_IDS[role]}, which is {facts.special_ids[role]}" for role in missing]


def _sizes(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Yield a difference for too few tokens, a per-token array of the wrong length, or BERT's missing type count."""
    size = len(vocab.tokens)
    if size < len(facts.pieces):
        yield _difference(keys.TOKENS, len(facts.pieces), size)
    for key in (keys.TOKEN_TYPE, keys.SCORES):
        if key in vocab.fields and len(vocab.get(key)) != size:
            yield _difference(key, f"{size} entries", f"{len(vocab.get(key))} entries")
    if vocab.family == "bert" and not vocab.get(keys.TOKEN_TYPE_COUNT):
        yield _difference(keys.TOKEN_TYPE_COUNT, 2, vocab.get(keys.TOKEN_TYPE_COUNT))


def _duplicates(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Yield a difference for each token that repeats an earlier one."""
    if len(set(vocab.tokens)) == len(vocab.tokens):
        return
    first: dict[str, int] = {}
    for token_id, piece in enumerate(vocab.tokens):
        if piece and first.setdefault(piece, token_id) != token_id:
            yield _difference(keys.TOKENS, "a piece of its own", f"{piece!r}, as id {first[piece]}", token_id)


def _must_be_stated(facts: Facts, vocab: Vocab, role: str) -> bool:
    """Tell whether it is a fault for the GGUF to have no id for this role, such as `bos`."""
    if vocab.is_foreign:  # The family may have a default that we do not know.
        return False
    return role in (("cls", "sep") if vocab.family == "bert" else ("bos", "eos")) or (
        role == "unk" and facts.unknown_id is not None
    )


def _special_ids(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Yield a difference for each special token id that is wrong, out of range, or required and missing."""
    expected = dict(facts.special_ids)
    size = len(vocab.tokens)
    if vocab.family == "bert":
        # llama.cpp reads CLS from the BOS key, and its converter writes SEP under EOS too.
        cls = expected.get("cls")
        stated = vocab.get(keys.SPECIAL_IDS["bos"])
        if cls is not None and (DEFAULT_CLS if stated is None else stated) != cls:
            yield _difference(keys.SPECIAL_IDS["bos"], cls, stated)
    for role, key in keys.SPECIAL_IDS.items():
        wanted = expected.get(role)
        stated = vocab.get(key)
        result = vocab.special_id(role)
        if vocab.family == "bert" and (role == "bos" or (role == "eos" and stated in (None, expected.get("sep")))):
            continue
        if why_allowed(facts, vocab, role):
            continue
        if wanted is None:
            wrong = stated is not None
        else:
            wrong = _must_be_stated(facts, vocab, role) if result is None else result != wanted or result >= size
        if wrong:
            yield _difference(key, wanted, result if result is None or result != wanted else f"{result}, out of range")
    for key, field in vocab.fields.items():
        other_id = key.endswith("_token_id") and key not in keys.SPECIAL_IDS.values() and isinstance(field.value, int)
        if other_id and (key, field.value) != (keys.SPECIFIED_SEP, vocab.specified_sep) and not 0 <= field.value < size:
            yield _difference(key, f"an id under {size}", field.value)


def _add_flags(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Yield a difference where the GGUF and the model disagree on adding BOS or EOS."""
    for key, wanted, result in (
        (keys.ADD_BOS, facts.prefix, adds_bos(vocab)),
        (keys.ADD_EOS, facts.suffix, adds_eos(vocab)),
    ):
        if bool(wanted) != result and (key in vocab.fields or not vocab.is_foreign):
            yield _difference(key, bool(wanted), result)


def _switches(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Compare the keys that turn a step on or off, since a runtime that ignores one would never show it wrong."""
    if not facts.components:
        return
    normalizers = facts.parts("normalizer")
    kinds = [part["type"] for part in normalizers]
    # Only in BERT's family does the key stand for the decoder's own cleaning too.
    by_piece = vocab.family == "bert" and any(part.get("cleanup") for part in facts.parts("decoder"))
    wanted = {keys.CLEAN_SPACES: facts.clean_spaces or by_piece}
    if set(kinds) <= {"NFC", "BertNormalizer"}:
        wanted[keys.NFC] = "NFC" in kinds
    stated = {key: vocab.get(key, value) for key, value in wanted.items()}
    if vocab.family == "bert" and kinds == ["BertNormalizer"]:
        lowercase = normalizers[0]["lowercase"]
        accents = normalizers[0]["strip_accents"]
        wanted |= {keys.LOWERCASE: lowercase, keys.STRIP_ACCENTS: lowercase if accents is None else accents}
        stated[keys.LOWERCASE] = vocab.get(keys.LOWERCASE, True)
        # Absent, it follows the lowercase key, whose own fault is not to be reported twice.
        stated[keys.STRIP_ACCENTS] = vocab.get(keys.STRIP_ACCENTS, lowercase)
    yield from (_difference(key, value, stated[key]) for key, value in wanted.items() if stated[key] != value)


def _token_types(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Yield each token whose type differs. All special types count as equal, and unused ids are skipped."""
    for token_id, (wanted, result) in enumerate(zip(facts.types, vocab.types, strict=False)):
        alike = wanted == result or (wanted in SPECIAL_TYPES and result in SPECIAL_TYPES)
        if not alike and wanted != TokenType.UNUSED:
            yield _difference(keys.TOKEN_TYPE, type_name(wanted), type_name(result), token_id)


def _without_unreachable_merges(facts: Facts, merges: list[str]) -> list[str]:
    """Drop the merges that spell a token but that BPE can never apply. Converters write them, and they do no harm."""
    wanted = set(facts.listed_merges)
    pieces = set(facts.pieces)
    kept = []
    for piece, pairs in itertools.groupby(merges, lambda merge: merge.replace(" ", "")):
        spellings = list(pairs)
        is_unreachable = piece in pieces and piece not in facts.merged
        kept += [merge for merge in spellings if merge in wanted] or ([] if is_unreachable else spellings)
    return kept


def _merges(facts: Facts, vocab: Vocab, key: str) -> Iterator[Difference]:
    """Yield the merges under `key` that are missing, extra or out of order."""
    if facts.listed_merges == vocab.get(key):
        return
    wanted = list(facts.listed_merges)
    result = list(dict.fromkeys(vocab.get(key, ())))
    if facts.merges_are_derived:
        result = _without_unreachable_merges(facts, result)
    if wanted == result:
        return
    # Missing and extra merges are taken out first, or one of them would shift all that follow.
    common = set(wanted) & set(result)
    yield from (_difference(key, merge, None) for merge in wanted if merge not in common)
    yield from (_difference(key, None, merge) for merge in result if merge not in common)
    in_order = zip(filter(common.__contains__, wanted), filter(common.__contains__, result), strict=True)
    yield from (_difference(key, ours, theirs) for ours, theirs in in_order if ours != theirs)


def _scores(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Compare Unigram's scores, but for those of added tokens, which are cut out before Unigram sees them."""
    for key, wanted in ((keys.SCORES, to_float32(facts.scores)), (keys.X_SCORES, facts.scores)):
        if key not in vocab.fields and key == keys.SCORES:
            yield _difference(key, f"{len(wanted)} scores", None)
        for token_id, (ours, theirs) in enumerate(zip(wanted, vocab.get(key, ()), strict=False)):
            if ours != theirs and token_id not in facts.added:
                yield _difference(key, ours, theirs, token_id)


def _score_order(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Yield a difference wherever the GGUF's scores do not fall in the order of the model's merges."""
    scores = vocab.get(keys.SCORES)
    if scores is None:
        yield _difference(keys.SCORES, f"{len(facts.pieces)} scores", None)
        return
    ids = {piece: i for i, piece in enumerate(facts.pieces[: len(scores)]) if i not in facts.added}
    ordered = [piece for piece in facts.merge_order if piece in ids]
    for better, worse in itertools.pairwise(ordered):
        high = scores[ids[better]]
        low = scores[ids[worse]]
        # SentencePiece gives all runs of spaces one score. The encode check tries every length of them.
        if not (high > low or (high == low and len(set(better + worse)) == 1)):
            yield _difference(keys.SCORES, f"under {high}, the score of id {ids[better]}", low, ids[worse])


def _charsmap(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    """Yield the differences in SentencePiece's precompiled normalization map, rule by rule."""
    stored = vocab.get(keys.CHARSMAP)
    if not facts.charsmaps or stored == facts.charsmaps[0]:
        return
    if not stored:
        yield _difference(keys.CHARSMAP, f"{len(facts.charsmaps[0])} bytes", None)
        return
    try:
        wanted = Charsmap(facts.charsmaps[0]).rules()
        result = Charsmap(stored).rules()
    except RefusedError as error:
        yield _difference(keys.CHARSMAP, "a sound charsmap", str(error))
        return
    for source in sorted(wanted.keys() | result.keys(), key=lambda source: (len(source), source)):
        if wanted.get(source) != result.get(source):
            text = source.decode(errors="backslashreplace")
            yield _difference(keys.CHARSMAP, [text, wanted.get(source, text)], [text, result.get(source, text)])


def _chat_templates(facts: Facts, vocab: Vocab) -> Iterator[Difference]:
    wanted = {keys.template_key(name): text for name, text in facts.chat_templates.items()}
    for key in sorted(wanted):
        if wanted[key] != vocab.get(key):
            yield _difference(key, wanted[key], vocab.get(key))
