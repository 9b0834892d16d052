"""Hold the facts against the reference's behaviour.

The converter and the `metadata` check read the same facts, so one that was read wrongly would pass both.
"""

from collections.abc import Iterator

from tokparity.core.answers import EncodeOptions
from tokparity.core.errors import is_a_failure
from tokparity.core.notation import show
from tokparity.reference.facts import Facts
from tokparity.reference.views import View

_BARE, _UNPARSED = EncodeOptions(add_special=False), EncodeOptions(add_special=False, parse_special=False)
_TEXTS = ("a", "The end .", "1 + 2")
_SAMPLED = 2000


def _around(facts: Facts, view: View) -> Iterator[str]:
    bare, whole = view.encode(_TEXTS, _BARE), view.encode(_TEXTS, EncodeOptions())
    if [facts.prefix + ids + facts.suffix for ids in bare] != whole:
        yield "the special tokens around a text"
    first, last = ("cls", "sep") if facts.model.get("type") == "WordPiece" else ("bos", "eos")
    for role, at, added in ((first, 0, facts.prefix), (last, -1, facts.suffix)):
        if added and facts.special_ids.get(role, whole[0][at]) != whole[0][at]:
            yield f"the {role.upper()} token"


def _added_tokens(facts: Facts, view: View) -> Iterator[str]:
    """Yield each flag that an added token does not obey. Tokens that do not match alone are passed over."""
    tokens = {i: token for i, token in facts.added.items() if token.content == token.content.strip() != ""}

    def encoded(shape: str, options: EncodeOptions = _BARE) -> dict[int, list[int]]:
        texts = [shape.replace("{}", token.content) for token in tokens.values()]
        return dict(zip(tokens, view.encode(texts, options) if texts else [], strict=True))

    alone, before, after, inside = map(encoded, ("{}", "\n{}", "{}\n", "a{}a"))
    unparsed = encoded("{}", _UNPARSED)
    for i, token in ((i, token) for i, token in tokens.items() if alone[i] == [i]):
        wrong = {
            "is special": (i in unparsed[i] and not token.in_model) if token.special else unparsed[i] != [i],
            "swallows the space before it": token.lstrip and not token.normalized and before[i] != [i],
            "swallows the space after it": token.rstrip and not token.normalized and after[i] != [i],
            "matches only as a word": token.single_word and not token.in_model and i in inside[i],
        }
        yield from (f"whether {show(token.content)} {what}" for what, so in wrong.items() if so)


def _pieces(facts: Facts, view: View) -> Iterator[str]:
    if view.backend is None:
        return
    for piece in filter(None, facts.pieces[:: len(facts.pieces) // _SAMPLED + 1]):
        found = view.backend.token_to_id(piece)
        if found is not None and facts.pieces[found : found + 1] != [piece]:
            yield f"the id of {show(piece)}"
    unknown = facts.model.get("unk_token")
    if unknown and facts.unknown_id not in (None, view.backend.model.token_to_id(unknown)):
        yield "the unknown token"


def contradictions(facts: Facts, view: View) -> list[str]:
    """Return a warning for each of the first three facts that the tokenizer's behaviour contradicts."""
    found: list[str] = []
    for audit in (_around, _added_tokens, _pieces):
        try:
            found += audit(facts, view)
        except BaseException as error:  # Where the tokenizer itself fails, the run names the input.
            if not is_a_failure(error):
                raise
    return [
        f"this tokenizer does not behave as its files were read to say, on {what}. "
        "So the metadata check may be wrong about that; the other checks are not affected"
        for what in found[:3]
    ]
