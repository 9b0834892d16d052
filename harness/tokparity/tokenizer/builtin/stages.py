"""What a file's keys mean: the steps of each stage. An extension key replaces one stage whole."""

from dataclasses import dataclass, replace

from tokparity.core.errors import UnsupportedError
from tokparity.tokenizer.builtin.pre_names import ADD_BOS_UNLESS_TOLD, PRE_NAMES
from tokparity.vocab import TEXT, TokenType, Vocab, keys
from tokparity.vocab.pieces import SPACE
from tokparity.vocab.steps import BERT_SPLIT, BYTES, ON_WHITESPACE, PREFIX_SPACE, Step, Steps, load_steps


@dataclass(frozen=True)
class Stages:
    normalizer: Steps
    split: Steps
    decoder: Steps
    ignore_merges: bool = False
    unknown: str = "fuse"
    """Characters without a token are dropped (`drop`), or get an unknown token each (`each`) or per run (`fuse`)."""
    word_limit: int = 100


def _only_if(wanted: object, step: Step) -> Steps:
    return (step,) if wanted else ()


def stages_of(vocab: Vocab) -> Stages:
    families = {"gpt2": _byte_level, "gemma4": _byte_level, "llama": _llama, "bert": _bert, "t5": _t5}
    if vocab.family not in families:
        raise UnsupportedError(
            f"{keys.MODEL} is {vocab.family!r}, and the built-in tokenizer knows {', '.join(families)}"
        )
    if vocab.get(keys.X_VERSION, 1) > keys.EXTENSION_VERSION:
        raise UnsupportedError("its extension keys are from a later tokparity")
    stages = families[vocab.family](vocab)

    def chain(key: str, standard: Steps) -> Steps:
        return load_steps(vocab.get(key), key) if key in vocab.fields else standard

    return Stages(
        chain(keys.X_NORMALIZER, _only_if(vocab.get(keys.NFC, False), ("nfc",)) + stages.normalizer),
        chain(keys.X_SPLIT, stages.split),
        chain(keys.X_DECODER, stages.decoder),
        vocab.get(keys.X_IGNORE_MERGES, stages.ignore_merges),
        vocab.get(keys.X_UNKNOWN, stages.unknown),
        vocab.get(keys.X_WORD_LIMIT, stages.word_limit),
    )


def pre_name(vocab: Vocab) -> str | None:
    """Return the file's `pre` name, or None for a family that has no use for one."""
    if vocab.family == "gpt2":
        return vocab.get(keys.PRE) or "default"
    return "gemma4" if vocab.family == "gemma4" else None


def merges_characters(vocab: Vocab) -> bool:
    """Tell whether the file is a BPE that lists its merges, as a byte-level one does, but works on characters."""
    return not PRE_NAMES.get(pre_name(vocab) or "", PRE_NAMES["default"]).byte_level


def adds_bos(vocab: Vocab) -> bool:
    return bool(vocab.get(keys.ADD_BOS, vocab.family in ("llama", "bert") or pre_name(vocab) in ADD_BOS_UNLESS_TOLD))


def adds_eos(vocab: Vocab) -> bool:
    return bool(vocab.get(keys.ADD_EOS, vocab.family in ("t5", "bert")))


def template_of(vocab: Vocab) -> tuple[int | None, ...]:
    """Give the ids that `add_special` puts around a text (`TEXT`), with None for one that the file fails to name."""
    if keys.X_TEMPLATE in vocab.fields:
        return tuple(vocab.get(keys.X_TEMPLATE))
    if vocab.family == "bert":
        return (vocab.special_id("cls"), TEXT, vocab.special_id("sep"))
    before = [vocab.special_id("bos")] if adds_bos(vocab) else []
    after = [vocab.special_id("eos")] if adds_eos(vocab) else []
    return (*before, TEXT, *after)


def _byte_level(vocab: Vocab) -> Stages:
    name = pre_name(vocab) or "default"
    if name not in PRE_NAMES and keys.X_SPLIT not in vocab.fields:
        raise UnsupportedError(f"{keys.PRE} is {name!r}, a name that this version of tokparity does not know")
    pre = PRE_NAMES.get(name, PRE_NAMES["default"])
    if pre.normalizer:
        return Stages(pre.normalizer, pre.split, (("fuse",),), unknown="each")
    if not pre.byte_level:
        marked = _llama(vocab.with_values({keys.ADD_SPACE_PREFIX: False}))
        return replace(marked, split=marked.split + pre.split, unknown="drop")
    prefix = _only_if(vocab.get(keys.ADD_SPACE_PREFIX, False), PREFIX_SPACE)
    return Stages((), (*prefix, *pre.split, BYTES), (("byte_level",),), pre.ignore_merges, "drop")


def _marked_decoder(vocab: Vocab, prepended: bool) -> Steps:
    fallback = _only_if(TokenType.BYTE in vocab.types, ("byte_fallback",))
    return (("replace", SPACE, " "), *fallback, ("fuse",), *_only_if(prepended, ("strip", " ", 1, 0)))


def _llama(vocab: Vocab) -> Stages:
    if (scheme := vocab.get(keys.PREPEND_SCHEME)) is not None:
        return Stages((), (("metaspace", SPACE, scheme, False),), _marked_decoder(vocab, scheme != "never"))
    # Without a scheme the mark is prepended even to a text that starts with a space, as in SentencePiece.
    prepended = vocab.get(keys.ADD_SPACE_PREFIX, True)
    normalizer = (*_only_if(prepended, ("prepend", SPACE)), ("replace", " ", SPACE))
    return Stages(normalizer, (), _marked_decoder(vocab, prepended))


def _bert(vocab: Vocab) -> Stages:
    lowercase = vocab.get(keys.LOWERCASE, True)
    accents = _only_if(vocab.get(keys.STRIP_ACCENTS, lowercase), ("bert_accents",))
    normalizer = (("bert_clean",), ("bert_chinese",), *accents, *_only_if(lowercase, ("lowercase",)))
    return Stages(normalizer, BERT_SPLIT, (("wordpiece", vocab.get(keys.CLEAN_SPACES, True)),))


def _t5(vocab: Vocab) -> Stages:
    scheme = vocab.get(keys.PREPEND_SCHEME, "always" if vocab.get(keys.ADD_SPACE_PREFIX, False) else "never")
    words = _only_if(vocab.get(keys.REMOVE_EXTRA_WHITESPACES, False), ON_WHITESPACE)
    decoder: Steps = (("metaspace", SPACE, scheme != "never"),)
    if TokenType.BYTE in vocab.types:
        decoder = _marked_decoder(vocab, scheme != "never")
    normalizer = _only_if(vocab.get(keys.CHARSMAP), ("charsmap",))
    return Stages(normalizer, (*words, ("metaspace", SPACE, scheme, True)), decoder)
