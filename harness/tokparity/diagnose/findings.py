"""Turn the groups of a run into its findings: a smallest example, a sentence and what to do."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tokparity.corpus.generators import SUITE_REVISION
from tokparity.diagnose.classify import Classifier
from tokparity.diagnose.order import size_of
from tokparity.diagnose.polish import polish
from tokparity.diagnose.probe import Signature, ids_of
from tokparity.diagnose.sentences import sentence
from tokparity.diagnose.tally import KINDS, Group, Tally
from tokparity.reference.views import REPAIRED_SPLIT
from tokparity.report.notation import show
from tokparity.report.results import BLAMES, Finding
from tokparity.vocab import Vocab, keys
from tokparity.vocab.data import type_name

_POLISHED = 60
_MAX_POLISHED = 250
_MAX_PIECES = 400


def findings_of(classifier: Classifier, tally: Tally, polished: bool) -> dict[Signature, Finding]:
    """The file's own faults first, then by how common they are. Only with `polished` is the implementation asked."""

    def order(signature: Signature) -> tuple[Any, ...]:
        features = dict(signature)
        return (
            BLAMES.index(features["blame"]),
            KINDS.index(features["check"]),
            -tally.groups[signature].count,
            repr(signature),
        )

    ordered = sorted(tally.groups, key=order)
    return {
        s: _finding(classifier, s, tally.groups[s], polished and place < _POLISHED) for place, s in enumerate(ordered)
    }


def _finding(classifier: Classifier, signature: Signature, group: Group, polished: bool) -> Finding:
    features = dict(signature)
    if (
        polished
        and group.example.check in ("encode", "decode")
        and not features.get("unclassified")
        and size_of(group.example) <= _MAX_POLISHED
    ):
        group = replace(group, example=polish(classifier, signature, group.example))
    example, blame = group.example, features["blame"]
    finding = Finding(**vars(example), count=group.count, blame=blame, corpus_count=group.corpus_count)
    finding.signature = features | ({"digest": group.digest.hex()[:12]} if group.digest else {})
    finding.corpus_extent = group.corpus_extent
    finding.extent, finding.checks = group.extent(SUITE_REVISION), sorted(group.checks)
    if blame == "file":
        guilty = features["key"].split()
        # So that knowing one wrong value of a key excuses no other.
        stated = {key: field for key, field in classifier.probe.vocab.fields.items() if key in guilty}
        finding.signature.setdefault("digest", Vocab(stated).hash[:12])
        finding.key = keys.TOKENS if keys.TOKENS in guilty else guilty[0]
        if (
            example.check == "metadata"
            and example.token_id is None
            and finding.key not in (keys.TOKENS, keys.MERGES, keys.CHARSMAP)
        ):
            finding.cause = f"{finding.key} is {_brief(example.result)} and should be {_brief(example.expected)}"
        else:
            finding.cause = "; ".join(wrong_key(key, classifier.probe.vocab, classifier.judge.good) for key in guilty)
    else:
        finding.cause = sentence(classifier.probe, features, group)
    if blame == "format" and classifier.judge.ours:
        finding.advice = _missing_keys(classifier, finding)
    if blame == "reference":
        views = features["view"], classifier.probe.reference.name
        finding.advice = "Hugging Face's view `{}` gives this result too, and `{}` the expected one.".format(*views)
    if features.get("view") == REPAIRED_SPLIT:
        finding.advice = "Leave the file as it is: the model's makers can tell which split it was trained with."
    ids = [
        i
        for side in (example.expected, example.result)
        if example.text is not None and isinstance(side, list)
        for i in side
    ]
    pieces = classifier.probe.reference.facts.pieces
    known = [i for i in dict.fromkeys(ids + ids_of(example)) if isinstance(i, int) and 0 <= i < len(pieces)]
    finding.pieces = {str(i): pieces[i] or "" for i in known[:_MAX_PIECES]}
    return finding


def _brief(value: Any) -> str:
    shown = "absent" if value is None else show(value)
    return shown if len(shown) <= 80 else shown[:77] + "..."


def wrong_key(key: str, theirs: Vocab, ours: Vocab | None, repaired: bool = False) -> str:
    """A key's wrong and right values, in a sentence."""
    stated, right = theirs.get(key), (ours or theirs).get(key)
    shape = "{} was {} and is now {}" if repaired else "{} is {} and should be {}"
    if stated == right:
        return f"{key} does not match the tokenizer"
    if not isinstance(stated, tuple | bytes) and not isinstance(right, tuple | bytes):
        return shape.format(key, _brief(stated), _brief(right))
    if stated is None or right is None or len(stated) != len(right):
        return shape.format(key, f"a list of {_length(stated)}", f"one of {_length(right)}")
    wrong = [index for index, (one, other) in enumerate(zip(stated, right, strict=True)) if one != other]
    values = [
        type_name(side[wrong[0]]) if key == keys.TOKEN_TYPE else _brief(side[wrong[0]]) for side in (stated, right)
    ]
    return shape.format(f"{key}[{wrong[0]}]", *values) + f", with {len(wrong) - 1:,} more like it" * (len(wrong) > 1)


def _length(items: Sequence[Any] | None) -> str:
    return "no entries" if not items else f"{len(items):,} entr{'y' if len(items) == 1 else 'ies'}"


def _missing_keys(classifier: Classifier, finding: Finding) -> str:
    ours, probe = classifier.judge.ours, classifier.probe
    assert ours is not None

    def is_needed(key: str) -> bool:
        side = probe.open("builtin", ours.with_values({key: None}))
        return side is None or probe.again([finding], side)[0] is not None

    needed = ours.extension_keys if len(ours.extension_keys) == 1 else list(filter(is_needed, ours.extension_keys))
    return f"GGUF has no key for {' or '.join(keys.BEHAVIOURS[key] for key in needed or ours.extension_keys)}."
