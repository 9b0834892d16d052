import re
from collections.abc import Iterator

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule
from tokparity.core.notation import show
from tokparity.tokenizer.builtin.stages import adds_bos
from tokparity.vocab import TokenType, keys
from tokparity.vocab.pieces import is_bracketed

_NO_ID = 2**32 - 1
"""This is -1 as an unsigned 32-bit number, which stands for "no such token"."""
_FILLER = re.compile(r"\[PAD\d+\]|<dummy\d+>")
_ROLES = {keys.SPECIAL_IDS["eos"]: "EOS", keys.OTHER_STOPS[0]: "end-of-turn", keys.SPECIAL_IDS["bos"]: "BOS"}


def find(described: Description) -> Iterator[Hit]:
    """Yield a hit for each special id that is out of range, and each EOS, EOT or added BOS that is no real marker."""
    vocab = described.vocab
    size = len(vocab.tokens)
    for key in vocab.fields:
        token_id = vocab.get(key)
        if not (key.endswith("_token_id") and keys.type_of(key)) or key == keys.SPECIFIED_SEP or token_id == _NO_ID:
            continue
        role = _ROLES.get(key) or key.rpartition(".")[2].removesuffix("_token_id")
        is_used = key in _ROLES and (role != "BOS" or adds_bos(vocab))
        if token_id >= size:
            message = f"its {role} token has the id {token_id:,}, and it has only {size:,} tokens"
            yield Hit(
                message,
                values=(key, token_id),
                keys=[key],
                severity="high" if is_used or role == "unknown" else "medium",
            )
        elif is_used and (what := _what_is_wrong(described, token_id)):
            yield Hit(f"its {role} token is {show(vocab.tokens[token_id])}, {what}", values=(key, token_id), keys=[key])
    # A model's stops are not among its tokenizer's ids.
    if described.file is None and described.stops and min(described.stops) >= size and described.generates_chats:
        yield Hit(
            f"generation ends at the id {min(described.stops):,}, and it has only {size:,} tokens",
            values=sorted(described.stops),
        )


def _what_is_wrong(described: Description, token_id: int) -> str | None:
    """Say why this token cannot serve as a special token, or return None if it can."""
    vocab = described.vocab
    piece = vocab.tokens[token_id]
    if _FILLER.fullmatch(piece):
        return "a filler that stands where a token was lost"
    is_normal = vocab.types[token_id : token_id + 1] == (TokenType.NORMAL,)
    return "which is an ordinary token" if is_normal and not vocab.is_foreign and not is_bracketed(piece) else None


RULE = Rule(
    name="bad-special-id",
    summary="a special id is out of range, or names a filler or an ordinary token",
    explanation=(
        "Generation then never ends, or ends in the middle of an answer, or each prompt starts with a wrong token. "
        "Only EOS, EOT and a BOS that is added are held to the second part. A token in brackets is not ordinary, "
        "whatever its type, since old converters gave that type to markers."
    ),
    remedy="Download a newer conversion, or convert the model again.",
    model_remedy="Set that id in tokenizer_config.json, config.json and generation_config.json.",
    find=find,
)
