"""Say a signature in words, with what its example adds."""

from collections.abc import Mapping
from typing import Any

from tokparity.diagnose.encode_features import LONG
from tokparity.diagnose.probe import Probe
from tokparity.diagnose.tally import Group
from tokparity.reference.views import REPAIRED_SPLIT
from tokparity.report.notation import show
from tokparity.report.results import Difference

_CLASSES = {
    "mark": "a combining mark",
    "control": "a control character",
    "space": "white space",
    "symbol": "a symbol",
    "punctuation": "punctuation",
    "digit": "a digit",
    "letter": "a letter",
    "capital": "a capital letter",
    "decomposable": "a character that has a canonical decomposition",
    "unassigned": "an unassigned code point",
    "recent": "a character from a recent Unicode version",
}
_NORMALIZER = {
    "spaces": "a character that the normalizer turns into a space is not treated as one",
    "decomposes": "a character with a canonical decomposition is normalized otherwise",
    "rewrites": "a character that the normalizer rewrites is not rewritten alike",
    "lowercases": "a capital letter is not lowercased alike",
    "isolates": "a Chinese character is not set apart alike",
    "combines": "characters that the normalizer treats as a group are not combined alike",
}
_ADDED = {
    "missed": "a {token} token in the text is not matched",
    "matched": "a {token} token is matched where the reference sees plain text",
    "beside": "the text beside an added token is tokenized otherwise",
    "lstrip": "an added token does not swallow the space before it",
    "rstrip": "an added token does not swallow the space after it",
    "lstrip and rstrip": "an added token does not swallow the spaces around it",
}
_EFFECTS = {
    "other cuts": "text with {} is cut into other pieces",
    "other spaces": "text with {} gains or loses a space",
    "other text": "text with {} is changed, lost or made unknown",
    "error": "text with {} is answered with an error",
}


def sentence(probe: Probe, signature: Mapping[str, Any], group: Group) -> str:
    """For any blame but `file`, whose sentence is about the key."""
    check, example = signature["check"], group.example
    if signature.get("unclassified"):
        return "these differences were left unclassified, because they did not repeat, or took too many tries to shrink"
    if signature.get("view") == REPAIRED_SPLIT:
        return f"transformers calls this tokenizer's own split wrong, and gives these ids with {REPAIRED_SPLIT}=True"
    if check == "load":
        return "the implementation refuses the file"
    if check in ("crash", "timeout"):
        kind = signature["input"].split()[1:] if len(example.text or "") >= LONG else []
        what = f"a long text that is mostly of the class {kind[0]!r}" if kind else "this input"
        return f"{'it hangs' if check == 'timeout' else 'it crashes'} when it {signature['operation']}s {what}"
    if check == "piece":
        return f"the piece of a {signature['token']} token is not the one that the file stores"
    if check == "decode":
        return _decoding(signature)
    flag = " with parse_special off" if signature.get("parse_special") is False else ""
    stage = f" (stage inferred: {signature['stage']})"
    return _encoding(probe, signature, group) + flag + _resemblance(probe, example) + stage


def _decoding(signature: Mapping[str, Any]) -> str:
    action, place = signature["action"], signature["place"]
    if signature["of"] == "error":
        return "decoding is answered with an error"
    if signature["of"] == "space":
        return f"decoding {action} a space {place}"
    return f"decoding {action} {place}" if place[0] in "'\"" else f"decoding {action} text of {place}"


def _encoding(probe: Probe, signature: Mapping[str, Any], group: Group) -> str:
    stage, action = signature["stage"], signature.get("action")
    if stage == "post-processor":
        return (
            "the special tokens around the text depend on the text"
            if action
            else "the special tokens around the text are not the reference's"
        )
    if stage == "added tokens":
        return _ADDED[action or ""].format(**signature) + " once the normalizer has respelled it" * (
            "respelled" in signature
        )
    if signature.get("size"):
        return "only a long text gets other ids, as if it were cut off or worked on in parts"
    if action == "long":
        whole = probe.reference.facts.unknown_id in group.example.expected
        return (
            "a word over the length limit is not made unknown"
            if whole
            else "a long stretch of text is cut into other pieces"
        )
    if action == "drops":
        return f"{_CLASSES[signature['class']]} is not stripped"
    if stage == "normalizer":
        return _NORMALIZER[action or ""]
    if "effect" not in signature:
        return _unicode_age(probe, group)
    return _EFFECTS[signature["effect"]].format(
        show(signature["character"]) if "character" in signature else _CLASSES[signature["class"]]
    )


def _unicode_age(probe: Probe, group: Group) -> str:
    """The side that treats the character as it would an unassigned one has the older tables."""

    def cuts(char: str) -> list[int]:
        return [len(probe.reference.pre_tokenize(f"{other}{char}{other}")) for other in "a1."]

    reference_is_older = cuts(max(group.example.text or " ")) == cuts("\U00050000")
    older = "reference's" if reference_is_older else "runtime's"
    count = len(group.characters)
    noun, verb = ("character", "is") if count == 1 else ("characters", "are")
    return f"{count:,} {noun} newer than the {older} Unicode tables {verb} classed otherwise"


def _resemblance(probe: Probe, example: Difference) -> str:
    """Another text that the reference gives the implementation's ids for says what the implementation did."""
    text = example.text or ""
    if not 0 < len(text) <= 16 or not isinstance(example.result, list):
        return ""
    if probe.reference.facts.unknown_id in example.result:
        return ""  # Too many texts give the unknown token for any one to mean something.
    normalized = probe.reference.normalize(text)
    others = [
        text.lower(),
        *(text[:at] + stand_in + text[at + 1 :] for stand_in in ("", " ") for at in range(len(text))),
        normalized[:1],
    ]
    for other, ids in zip(others, probe.reference.encode(others, example.options), strict=True):
        if ids == example.result:
            return f"; {show(text)} is read as {show(other)}"
    return ""
