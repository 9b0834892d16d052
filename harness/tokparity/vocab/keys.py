"""The GGUF keys that describe a tokenizer, and their types. docs/converting.md and docs/formats.md explain them."""

from tokparity.vocab.fields import Kind

_STANDARD = "tokenizer.ggml."
MODEL = _STANDARD + "model"
PRE = _STANDARD + "pre"
TOKENS = _STANDARD + "tokens"
TOKEN_TYPE = _STANDARD + "token_type"
TOKEN_TYPE_COUNT = _STANDARD + "token_type_count"
SCORES = _STANDARD + "scores"
MERGES = _STANDARD + "merges"
CHARSMAP = _STANDARD + "precompiled_charsmap"
ADD_BOS = _STANDARD + "add_bos_token"
ADD_EOS = _STANDARD + "add_eos_token"
ADD_SEP = _STANDARD + "add_sep_token"
ADD_SPACE_PREFIX = _STANDARD + "add_space_prefix"
REMOVE_EXTRA_WHITESPACES = _STANDARD + "remove_extra_whitespaces"
CLEAN_SPACES = _STANDARD + "clean_spaces"
NFC = _STANDARD + "normalizer.nfc"
LOWERCASE = _STANDARD + "normalizer.lowercase"
STRIP_ACCENTS = _STANDARD + "normalizer.strip_accents"
PREPEND_SCHEME = _STANDARD + "metaspace.prepend_scheme"
CHAT_TEMPLATE = "tokenizer.chat_template"
CHAT_TEMPLATE_NAMES = "tokenizer.chat_templates"
RERANK_TEMPLATE = CHAT_TEMPLATE + ".rerank"

SPECIAL_IDS = {
    "bos": _STANDARD + "bos_token_id",
    "eos": _STANDARD + "eos_token_id",
    "unk": _STANDARD + "unknown_token_id",
    "sep": _STANDARD + "seperator_token_id",  # llama.cpp spells it so.
    "pad": _STANDARD + "padding_token_id",
    "cls": _STANDARD + "cls_token_id",
    "mask": _STANDARD + "mask_token_id",
}

SPECIFIED_SEP = _STANDARD + "separator_token_id"
"""The specification spells the separator's key so. Some runtimes read only this one, and llama.cpp only its own."""

OTHER_STOPS = (_STANDARD + "eot_token_id", _STANDARD + "eom_token_id")
"""llama.cpp ends generation at these as it does at EOS."""
INFILL_STOPS = tuple(f"{_STANDARD}fim_{name}_token_id" for name in ("pad", "rep", "sep"))
"""llama.cpp also ends generation at these infill tokens, which our conversion does not write."""
STOPS = (SPECIAL_IDS["eos"], *OTHER_STOPS, *INFILL_STOPS)
INFILL = tuple(f"{_STANDARD}fim_{name}_token_id" for name in ("pre", "suf", "mid"))
OLD_INFILL = tuple(f"{_STANDARD}{name}_token_id" for name in ("prefix", "suffix", "middle"))
"""These name the tokens of a fill-in-the-middle prompt, in files of today and in older ones."""

EXTENSION = "tokenizer.tokparity."
EXTENSION_VERSION = 1
X_VERSION = EXTENSION + "version"
X_LSTRIP = EXTENSION + "added.lstrip"
X_RSTRIP = EXTENSION + "added.rstrip"
X_SINGLE_WORD = EXTENSION + "added.single_word"
X_NORMALIZED = EXTENSION + "added.normalized"
X_NORMALIZED_FORMS = EXTENSION + "added.normalized_forms"
X_IN_MODEL = EXTENSION + "added.in_model"
X_NORMALIZER = EXTENSION + "normalizer"
X_SPLIT = EXTENSION + "split"
X_IGNORE_MERGES = EXTENSION + "ignore_merges"
X_MERGES = EXTENSION + "merges"
X_SCORES = EXTENSION + "scores"
X_UNKNOWN = EXTENSION + "unknown"
X_WORD_LIMIT = EXTENSION + "word_limit"
X_TEMPLATE = EXTENSION + "template"
X_PAIR = EXTENSION + "pair"
X_DECODER = EXTENSION + "decoder"
X_STOPS = EXTENSION + "stops"
X_CHAT_VARIABLES = EXTENSION + "chat_variables"
WITH_PATTERNS = (X_NORMALIZER, X_SPLIT, X_DECODER)

BEHAVIOURS = {
    X_LSTRIP: "added tokens that swallow the space before them (lstrip)",
    X_RSTRIP: "added tokens that swallow the space after them (rstrip)",
    X_SINGLE_WORD: "added tokens that match only as whole words",
    X_NORMALIZED: "added tokens that are matched after the normalizer",
    X_NORMALIZED_FORMS: "added tokens that the normalizer respells",
    X_IN_MODEL: "added tokens that the model also matches as words",
    X_NORMALIZER: "a normalizer chain",
    X_SPLIT: "a split that has no name",
    X_IGNORE_MERGES: "an ignore_merges setting that no name gives",
    X_MERGES: "merges that scores cannot express",
    X_SCORES: "scores finer than float32, which break ties",
    X_UNKNOWN: "the treatment of unknown characters",
    X_WORD_LIMIT: "a word limit other than 100 characters",
    X_TEMPLATE: "special tokens around the text other than one BOS and one EOS",
    X_PAIR: "special tokens or segments in a pair that the add flags cannot give",
    X_DECODER: "a decoder chain",
    X_STOPS: "more than three tokens that end generation",
    X_CHAT_VARIABLES: "special tokens that the chat template takes by name",
}
"""What a runtime misses by ignoring each extension key."""

_ADD_FLAGS = (ADD_BOS, ADD_EOS, ADD_SEP)
_NORMALIZER_FLAGS = (REMOVE_EXTRA_WHITESPACES, NFC, LOWERCASE, STRIP_ACCENTS)
_ADDED_FLAGS = (X_LSTRIP, X_RSTRIP, X_SINGLE_WORD, X_NORMALIZED, X_IN_MODEL)
_KEYS_BY_TYPE: dict[tuple[Kind, Kind | None], tuple[str, ...]] = {
    (Kind.STRING, None): (MODEL, PRE, PREPEND_SCHEME, CHAT_TEMPLATE, *WITH_PATTERNS, X_UNKNOWN, X_CHAT_VARIABLES),
    (Kind.BOOL, None): (*_ADD_FLAGS, ADD_SPACE_PREFIX, CLEAN_SPACES, *_NORMALIZER_FLAGS, X_IGNORE_MERGES),
    (Kind.UINT32, None): (*SPECIAL_IDS.values(), *STOPS, SPECIFIED_SEP, TOKEN_TYPE_COUNT, X_VERSION, X_WORD_LIMIT),
    (Kind.ARRAY, Kind.STRING): (TOKENS, MERGES, CHAT_TEMPLATE_NAMES, X_MERGES, X_NORMALIZED_FORMS),
    (Kind.ARRAY, Kind.INT32): (TOKEN_TYPE, *_ADDED_FLAGS, X_TEMPLATE, X_PAIR, X_STOPS),
    (Kind.ARRAY, Kind.FLOAT32): (SCORES,),
    (Kind.ARRAY, Kind.FLOAT64): (X_SCORES,),
    (Kind.ARRAY, Kind.UINT8): (CHARSMAP,),
}
TYPES = {key: kinds for kinds, its_keys in _KEYS_BY_TYPE.items() for key in its_keys}
TYPES |= dict.fromkeys((*INFILL, *OLD_INFILL), (Kind.UINT32, None))

OTHER_ITEM_KINDS = {SCORES: Kind.INT32, CHARSMAP: Kind.INT8}
"""llama.cpp also accepts these item types."""


def type_of(key: str) -> tuple[Kind, Kind | None] | None:
    return TYPES.get(CHAT_TEMPLATE if is_template(key) else key)


def is_publishers_choice(key: str) -> bool:
    """Publishers patch stop tokens and the chat template on purpose, so `fix` changes those only when told to."""
    return key in STOPS or key.startswith(CHAT_TEMPLATE)


def is_in_every_family(key: str) -> bool:
    """Tell whether a key means the same whatever the family, as special ids and chat templates do."""
    return key.endswith("_token_id") or key in _ADD_FLAGS or key.startswith(CHAT_TEMPLATE)


def is_template(key: str) -> bool:
    return key == CHAT_TEMPLATE or key.startswith(CHAT_TEMPLATE + ".")


def template_key(name: str) -> str:
    """Return the key of the chat template that Hugging Face calls `name`."""
    plain = "".join(c if c.isascii() and c.isalnum() else "_" for c in name)
    return CHAT_TEMPLATE if name == "default" else f"{CHAT_TEMPLATE}.{plain}"


def copies_the_model(key: str) -> bool:
    """Tell whether a key holds a copy of the model's own data, and not a setting that a converter chose."""
    is_an_id = key in (*SPECIAL_IDS.values(), SPECIFIED_SEP)
    return key in (TOKENS, TOKEN_TYPE, MERGES, SCORES, CHARSMAP, X_MERGES, X_SCORES) or is_an_id or is_template(key)
