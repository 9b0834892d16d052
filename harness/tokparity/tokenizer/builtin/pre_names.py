"""What each `tokenizer.ggml.pre` name means: a split, and whether a word in the vocabulary skips merging.

The patterns are those of the tokenizers that the names were made for. llama.cpp rewrites some to
suit its regex engine, which is no part of the meaning. What else it ties to a name is listed last.
"""

from dataclasses import dataclass

from tokparity.vocab.pieces import SPACE
from tokparity.vocab.steps import EACH_DIGIT, GPT2_PATTERN, Step, Steps, isolate


@dataclass(frozen=True)
class Pre:
    split: Steps
    ignore_merges: bool = False
    byte_level: bool = True
    """False for BPE on plain characters, with `▁` for a space and byte fallback."""
    normalizer: Steps = ()
    """A BPE on plain characters that has these steps keeps its spaces, and has an unknown token in place of bytes."""


def _split(*steps: str | Step) -> Steps:
    return tuple(isolate(step) if isinstance(step, str) else step for step in steps)


_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_LEAD = r"[^\r\n\p{L}\p{N}]?"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+[\r\n]*"
_SYMBOLS_AND_SLASHES = r" ?[^\s\p{L}\p{N}]+[\r\n/]*"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
_DIGIT, _DIGITS, _THREE_DIGITS = r"\p{N}", r"\p{N}+", r"\p{N}{1,3}"


def _gpt4(digits: str, letters: str = r"\p{L}+", symbols: str = _SYMBOLS, spaces: str = _SPACES) -> str:
    return f"{_CONTRACTION}|{_LEAD}{letters}|{digits}|{symbols}|{spaces}"


def _by_case(digits: str, suffix: str = "", symbols: str = _SYMBOLS_AND_SLASHES, without: str = "") -> str:
    upper, lower = (
        rf"[\p{{Lu}}\p{{Lt}}\p{{Lm}}\p{{Lo}}\p{{M}}{without}]",
        rf"[\p{{Ll}}\p{{Lm}}\p{{Lo}}\p{{M}}{without}]",
    )
    return f"{_LEAD}{upper}*{lower}+{suffix}|{_LEAD}{upper}+{lower}*{suffix}|{digits}|{symbols}|{_SPACES}"


_SUFFIX = _CONTRACTION + "?"
_GPT2 = _split(GPT2_PATTERN)
_STARCODER = _split(EACH_DIGIT, GPT2_PATTERN)
_LLAMA3 = _split(_gpt4(_THREE_DIGITS))
_QWEN2 = _split(_gpt4(_DIGIT))
_TEKKEN = _split(_by_case(_DIGIT))
_GPT4O = _split(_by_case(_THREE_DIGITS, _SUFFIX))
_BLOOM = r" ?[^(\s|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c)]+"
LINES = isolate(r"[^\n]+|\n+")
_WORDS_AND_GAPS = r"\s+|[\p{L}\p{N}_]+|[^\p{L}\p{N}_\s]+"
_HAN_AND_HANGUL = r"[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+"
_HAN_AND_KANA = r"[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
_DEEPSEEK_LETTERS = (
    r"\s?[A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af\u0370-\u0373"
    r"\u0376\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5\u03f7-\u0481\u048a-\u052f"
    r"\u0531-\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77"
    r"\u1d79-\u1d9a\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-"
    r"\u1f7d\u1f80-\u1fb4\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec"
    r"\u1ff2-\u1ff4\u1ff6-\u1ffc\u2102\u2107\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-"
    r"\u2134\u2139\u213c-\u213f\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3"
    r"\ua640-\ua66d\ua680-\ua69b\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17"
    r"\uff21-\uff3a\uff41-\uff5a\x{10400}-\x{1044f}\x{104b0}-\x{104d3}\x{104d8}-\x{104fb}\x{10c80}-\x{10cb2}"
    r"\x{10cc0}-\x{10cf2}\x{118a0}-\x{118df}\x{1e900}-\x{1e943}]+"
)
_DEEPSEEK_PUNCTUATION = r"\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+"
_DEEPSEEK3_WORDS = r"[!-/:-@\[-`{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+"
_DEEPSEEK3 = rf"{_DEEPSEEK3_WORDS}[\r\n]*|{_SPACES}"
_YOUTU_SCRIPTS = (
    r"[\uac00-\ud7a3\u3131-\u318e]+|[\uff01\u2026\u201c\u201d\u2018\u2019\u2014\uff1a\uff1b\uff0c\u3001-\u303f"
    r"\ufe30-\ufe4f]+|[\u3105-\u312f]+|[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
)
_AFMOE_SCRIPTS = (
    r"[\u4e00-\u9fff\u3400-\u4dbf\u8c48-\ufaff\u3040-\u309f\u30a0-\u30ff\uff65-\uff9f\u2f00-\u2fdf\u0e40-\u0e7f"
    r"\u0e80-\u0eff\u1780-\u17ff\u1000-\u109f\uaa60-\uaa7f\ua9e0-\ua9ff\uac00-\ud7af\u1100-\u11ff]+"
)
_THOUSANDS = r"\p{N}{1,3}(?=(?:\p{N}{3})*(?!\p{N}))"
_HALVING_SPACES = "".join(rf"\s{{{2**power}}}(?!\S)|" for power in range(9, 1, -1))
_CHAMELEON = ("<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", r"[\t\n]|    |  ", _DIGIT, r"[\p{P}!-/:-@\[-`{-~]")

# Roughly in the order that llama.cpp learned them.
_ROWS = (
    ("gpt-2", Pre(_GPT2)),
    ("llama-bpe llama3 llama-v3", Pre(_LLAMA3, ignore_merges=True)),
    (
        "deepseek-llm",
        Pre(_split(r"[\r\n]", _DEEPSEEK_LETTERS, _DEEPSEEK_PUNCTUATION, r"\s+$", _HAN_AND_HANGUL, _DIGITS)),
    ),
    ("deepseek-coder", Pre(_split(r"[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", _HAN_AND_HANGUL, EACH_DIGIT))),
    ("falcon", Pre(_split(r"[\p{P}$+<=>^~|`]+", GPT2_PATTERN, "[0-9][0-9][0-9]"))),
    ("mpt", Pre(_GPT2)),
    ("starcoder refact command-r", Pre(_STARCODER)),
    ("default", Pre(_split(r"[\p{P}$+<=>^~|]+", GPT2_PATTERN, _DIGITS, "[0-9][0-9][0-9]"))),
    ("qwen2 stablelm2", Pre(_QWEN2)),
    ("olmo phi-2 jina-es jina-de jina-v2-es jina-v2-de jina-v2-code", Pre(_GPT2)),
    ("dbrx smaug-bpe chatglm-bpe", Pre(_LLAMA3)),
    ("poro-chat", Pre(_split(_BLOOM))),
    ("viking", Pre(_split(_BLOOM, EACH_DIGIT))),
    ("jais", Pre(_GPT2)),
    ("tekken", Pre(_TEKKEN, ignore_merges=True)),
    ("smollm codeshell exaone minerva-7b mellum2", Pre(_STARCODER)),
    ("bloom gpt3-finnish", Pre(_split(_BLOOM))),
    ("chameleon", Pre(_split(*_CHAMELEON, GPT2_PATTERN))),
    ("jina-v1-en roberta-bpe gigachat trillion a.x-4.0 exaone4 mellum granite-docling modern-bert", Pre(_GPT2)),
    ("falcon3 falcon-h1 midm-2.0 lfm2 glm4 glm5 jina-v5-nano", Pre(_LLAMA3, ignore_merges=True)),
    ("megrez deepseek-r1-qwen hunyuan grok-2 solar-open kormo f2llmv2 domyn-edge", Pre(_QWEN2)),
    ("deepseek-v3 hunyuan-dense joyai-llm hy_v4", Pre(_split(_THREE_DIGITS, _HAN_AND_KANA, _DEEPSEEK3))),
    ("gpt-4o llama4 minimax-m2 kanana2 talkie", Pre(_GPT4O)),
    ("superbpe", Pre(_split(_DIGITS, r"(?=(\d{3})+(?!\d))"))),
    ("bailingmoe bailingmoe2 llada-moe", Pre(_split(_gpt4(_DIGIT, spaces=r"\s*[\r\n]|\s+(?!\S)|\s+")))),
    ("pixtral nemotron-3.5-embed", Pre(_TEKKEN, ignore_merges=True)),
    ("seed-coder", Pre(_split(_gpt4(_DIGIT, symbols=r" ?[^\s\p{L}\p{N}\r\n]+")))),
    ("kimi-k2", Pre(_split(r"\p{Han}+|" + _by_case(_THREE_DIGITS, _SUFFIX, _SYMBOLS, r"&&\P{Han}")))),
    ("afmoe", Pre(_split(_THOUSANDS, _AFMOE_SCRIPTS, _DEEPSEEK3))),
    ("youtu", Pre(_split(_YOUTU_SCRIPTS, _by_case(_DIGIT, _SUFFIX)), ignore_merges=True)),
    (
        "exaone-moe",
        Pre(
            _split(
                _gpt4(
                    _DIGIT,
                    r"(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+",
                    r" ?[^\s\p{L}\p{N}]+[\r\n/]?",
                    r"\s*[\r\n]|\s+(?!\S)|\s+",
                )
            )
        ),
    ),
    ("qwen35", Pre(_split(_gpt4(_DIGIT, r"[\p{L}\p{M}]+", r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*")))),
    ("tiny_aya cohere2moe", Pre(_split(r"\d{1,3}(?=(?:\d{3})*\b)", *_GPT4O))),
    ("jais-2", Pre(_split(_gpt4(_THREE_DIGITS, spaces=rf"\s*[\r\n]+|{_HALVING_SPACES}\s{{1,2}}(?!\S)|\s")))),
    ("granite-embed-multi-97m inkling2", Pre(_GPT4O, ignore_merges=True)),
    ("minicpm5", Pre(_split(_THREE_DIGITS, _gpt4(_DIGITS)), ignore_merges=True)),
    ("laguna", Pre(_split(LINES, *_QWEN2))),
    ("tekken-num3", Pre(_split(_by_case(_THOUSANDS + r"|\p{N}{1,2}")), ignore_merges=True)),
    ("ufakzeka", Pre(_split(rf"{_LEAD}\p{{L}}+|{_DIGIT}|{_SYMBOLS}|{_SPACES}"))),
    ("spark2_5", Pre(_split(_THREE_DIGITS, _HAN_AND_KANA, rf"{_DEEPSEEK3_WORDS}|[\r\n]|\s+(?!\S)|\s+", _DIGIT))),
    ("k2-horizon", Pre(_split(_gpt4(_THREE_DIGITS, r"[\p{L}\p{M}\u200c\u200d]+")))),
    ("flint", Pre(_split(_THREE_DIGITS, _HAN_AND_KANA, _by_case("(?!)", _SUFFIX, r" ?[\p{P}\p{S}]+[\r\n]*")))),
    ("zonos3", Pre(_split(r"\p{N}{1,3}| ?[^\s\p{L}\p{N}]{2,}[\r\n/]*| +(?!\S)"))),
    ("gemma4 granite-embed-multi-311m sarvam-moe domyn-small", Pre(_split(LINES), byte_level=False)),
    ("mmbert", Pre(_split(LINES, ("metaspace", SPACE, "always", True)), byte_level=False)),
    (
        "soprano",
        Pre(_split(_DIGIT, _WORDS_AND_GAPS), byte_level=False, normalizer=(("lowercase",), ("replace", r"\s+", " "))),
    ),
)

PRE_NAMES = {name: pre for names, pre in _ROWS for name in names.split()}


def _names(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


ADD_BOS_UNLESS_TOLD = _names(
    "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano tekken pixtral tekken-num3",
    "nemotron-3.5-embed chameleon gemma4 granite-embed-multi-311m",
)
"""Under these, llama.cpp's newest source adds BOS where `add_bos_token` is absent."""

FORCES_BOS = _names("gemma4 granite-embed-multi-311m")
"""Under these, it adds BOS even where `add_bos_token` is false."""

WHOLE_LINE_ENDS = _names("gemma4 granite-embed-multi-311m mmbert")
"""Under these, a run of line feeds that is a token skips merging."""

PROVEN_BUILD = 9222
"""The build of llama.cpp that the tests hold the next two sets against."""

TOO_NEW = _names(
    "mellum2 glm5 domyn-edge hy_v4 talkie nemotron-3.5-embed cohere2moe granite-embed-multi-97m inkling2 minicpm5",
    "laguna tekken-num3 ufakzeka spark2_5 k2-horizon flint zonos3 granite-embed-multi-311m domyn-small mmbert",
    "soprano",
)
"""That build refuses a file with one of these."""

CLEAN_SPACES = _names(
    "gpt-2 llama-bpe llama3 llama-v3 falcon mpt starcoder refact default stablelm2 olmo phi-2 jina-es jina-de",
    "jina-v2-es jina-v2-de jina-v2-code dbrx smaug-bpe chatglm-bpe jais codeshell exaone minerva-7b bloom",
    "gpt3-finnish jina-v1-en roberta-bpe gigachat a.x-4.0 exaone4 mellum modern-bert falcon3 falcon-h1 midm-2.0",
    "lfm2 glm4 jina-v5-nano megrez pixtral exaone-moe jais-2 gemma4 sarvam-moe",
)
"""Under these, that build takes the spaces before punctuation out of decoded text, whatever the file says."""

USUAL = _names("gpt-2 llama-bpe dbrx qwen2 smollm tekken gpt-4o deepseek-v3 bloom")
"""Where several names share a split, the ones that converters write most, and so that runtimes get right."""
