"""The stages of a tokenizer, by Hugging Face's names, and the stage that a deviation or a key belongs to."""

from collections.abc import Iterable

from tokparity.diagnose.twin import Deviation
from tokparity.diagnose.twin.deviation import KeyDeviation
from tokparity.diagnose.twin.kinds.characters import Characters
from tokparity.diagnose.twin.kinds.size import Size
from tokparity.diagnose.twin.kinds.step import StepChange
from tokparity.diagnose.twin.kinds.token import OneToken
from tokparity.vocab import keys

ADDED_TOKENS = "added tokens"
NORMALIZER = "normalizer"
PRE_TOKENIZER = "pre-tokenizer"
MODEL = "model"
POST_PROCESSOR = "post-processor"
DECODER = "decoder"
TEMPLATE = "template"

_OF_CHECK = {"decode": DECODER, "stream": DECODER, "chat": TEMPLATE}
_OF_WAY = {("pair", "one segment"): POST_PROCESSOR, ("pair", "unparsed"): ADDED_TOKENS}
_OF_KIND = {
    "added tokens": ADDED_TOKENS,
    "retyped": ADDED_TOKENS,
    "replacement": NORMALIZER,
    "pattern": PRE_TOKENIZER,
    "split": PRE_TOKENIZER,
    "model": MODEL,
    "special tokens": POST_PROCESSOR,
}
_KEYS_OF_STAGE = {
    ADDED_TOKENS: (
        *(keys.TOKEN_TYPE, keys.X_LSTRIP, keys.X_RSTRIP, keys.X_SINGLE_WORD),
        *(keys.X_NORMALIZED, keys.X_NORMALIZED_FORMS),
    ),
    NORMALIZER: (
        *(keys.CHARSMAP, keys.NFC, keys.LOWERCASE, keys.STRIP_ACCENTS),
        *(keys.REMOVE_EXTRA_WHITESPACES, keys.X_NORMALIZER),
    ),
    PRE_TOKENIZER: (keys.PRE, keys.PREPEND_SCHEME, keys.X_SPLIT),
    MODEL: (
        *(keys.MODEL, keys.MERGES, keys.SCORES, keys.SPECIAL_IDS["unk"], keys.X_IN_MODEL),
        *(keys.X_IGNORE_MERGES, keys.X_MERGES, keys.X_SCORES, keys.X_UNKNOWN, keys.X_WORD_LIMIT),
    ),
    POST_PROCESSOR: (keys.ADD_BOS, keys.ADD_EOS, keys.ADD_SEP, keys.X_TEMPLATE, keys.X_PAIR),
    DECODER: (keys.CLEAN_SPACES, keys.X_DECODER),
    TEMPLATE: (keys.X_CHAT_VARIABLES, keys.CHAT_TEMPLATE_NAMES),
}
_OF_KEY = {key: stage for stage, its_keys in _KEYS_OF_STAGE.items() for key in its_keys}


def stage_of_check(name: str) -> str | None:
    """Return the stage that a check or its operation has to itself, if it has one."""
    return _OF_CHECK.get(name)


def stage_of_way(check: str, way: str) -> str | None:
    """Return the stage of a fault that a check recognizes by itself."""
    return _OF_WAY.get((check, way))


def stage_of_keys(names: Iterable[str]) -> str | None:
    """Return the stage of the first key that has one.

    Some keys have none by themselves: a token may be an added one or the model's, and EOS may end a text or an answer.
    """
    stages = (TEMPLATE if keys.is_template(key) else _OF_KEY.get(key) for key in names)
    return next(filter(None, stages), None)


def stage_of_deviation(deviation: Deviation) -> str | None:
    """Return the stage that a deviation edits. A limit on the size of a whole text lies in none."""
    if isinstance(deviation, KeyDeviation):
        return stage_of_keys(deviation.keys)
    if stage := stage_of_check(deviation.operations[0]):
        return stage
    match deviation:
        case StepChange():
            return PRE_TOKENIZER if deviation.stage == "split" else NORMALIZER
        case Characters():
            return PRE_TOKENIZER if deviation.action in ("classed", "revised") else NORMALIZER
        case OneToken():
            return MODEL if deviation.way == "unmerged" else ADDED_TOKENS
        case Size():
            return {"added cut": ADDED_TOKENS, "word windows": PRE_TOKENIZER}.get(deviation.way)
    return _OF_KIND[deviation.kind]
