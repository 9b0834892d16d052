"""Describe a tokenizer's step in plain words, which complete "it does not ..."."""

from tokparity.core.notation import show
from tokparity.vocab import steps
from tokparity.vocab.steps import Step

_NORMALIZER = {
    "nfc": "compose letters and their accents (NFC)",
    "nfd": "take letters and their accents apart (NFD)",
    "nfkc": "fold ligatures, wide forms and the like (NFKC)",
    "nfkd": "fold ligatures, wide forms and the like, taking accents apart (NFKD)",
    "lowercase": "lowercase all text",
    "lowercase_by_word": "lowercase with a final sigma at the end of a Greek word",
    "casefold": "fold case, so that 'ß' becomes 'ss'",
    "nmt": "clean out control characters and rare spaces",
    "strip_marks": "drop combining marks",
    "bert_clean": "drop control characters",
    "bert_chinese": "set each Chinese character apart",
    "bert_accents": "strip accents",
    "nfkd_accents": "strip accents, also folding ligatures, wide forms and the like (NFKD)",
    "charsmap": "apply the SentencePiece character map to one grapheme at a time",
    "charsmap_longest": "apply the character map by longest match, as SentencePiece does",
    "composed_accents": "strip only those accents that are one character with their letter",
    "first_of_nfd": "keep only the first part of a character that decomposes, such as a Korean syllable",
}
CHANGES: dict[tuple[Step, Step], str] = {
    (("lowercase",), ("lowercase_by_word",)): (
        "the runtime differs on a capital sigma at the end of a word, which it lowercases to 'ς' and not to 'σ'"
    ),
    (("bert_accents",), ("composed_accents",)): (
        "the runtime does not strip an accent that is stored apart from its letter, though the model's tokenizer does"
    ),
}
"""Where one step takes the place of another and differs in one point only, the whole sentence names that point."""
_DECODER = {
    "byte_level": "turn tokens back into bytes when decoding",
    "byte_fallback": "turn byte tokens such as <0x0A> into bytes when decoding",
    "fuse": "join the tokens before the last steps of decoding",
    "spaces": "put a space between tokens when decoding",
}
_NAMED_SPLITS = {
    steps.ON_WHITESPACE: "cut at all white space, dropping it",
    steps.EACH_DIGIT: "set each digit apart",
    steps.BERT_SPLIT[1]: "set each punctuation mark apart",
    steps.PREFIX_SPACE: "put a space before the text",
    steps.isolate(steps.GPT2_PATTERN): "cut the text into words by GPT-2's pattern",
    steps.BYTES: "turn the text into bytes",
}
_BEHAVIOURS = {
    "isolated": "set {} apart",
    "removed": "cut at {}, dropping it",
    "merged_with_previous": "cut after {}",
    "merged_with_next": "cut before {}",
    "contiguous": "set runs of {} apart",
}
_SCHEMES = {
    "always": "one before the text and after each added token",
    "first": "one before the text only",
    "never": "none before the text",
}
_REPLACING = {
    (" +", " "): "read a run of spaces as one",
    (" {2,}", " "): "read a run of spaces as one",
    (r"\s+", " "): "read any run of white space, rare kinds included, as one space",
    (r"\r\n", "\n"): "read CR LF as LF",
    (r"\r\n?", "\n"): "read CR and CR LF as LF",
    (r"\A +| +\z", ""): "take spaces from both ends of the text",
    (r"\A +", ""): "take spaces from the start of the text",
    (r" +\z", ""): "take spaces from the end of the text",
    (r"\A\x{feff}", ""): "drop a byte order mark at the start of the text",
    (r"\n\z", ""): "drop a line end at the end of the text",
}
_UNLESS = {"spaced": ", unless a space is there", "blank": ", even where a word has a space before it already"}
ALL = 2**16
"""As the count of a decoder's `strip` step, this means that there is no limit."""
_SHOWN = 80


def _split(step: Step) -> str:
    if step in _NAMED_SPLITS:
        return _NAMED_SPLITS[step]
    if step[0] == "metaspace":
        cuts = "cutting at each" if step[3] else "cutting at none"
        return f"write {show(step[1])} for spaces, with {_SCHEMES[step[2]]}, {cuts}"
    matched = f"{'what does not match' if step[3] else 'each match of'} {show(step[1], _SHOWN)}"
    return _BEHAVIOURS[step[2]].format(matched)


def _decoder(step: Step) -> str:
    if step[0] == "replace":
        return f"replace {show(step[1], _SHOWN)} with {show(step[2])} when decoding"
    if step[0] == "strip":
        what = "space" if step[1] == " " else show(step[1])
        amounts = {"start": step[2], "end": step[3]}
        told = [f"{'every' if n >= ALL else n} {what} from the {end}" for end, n in amounts.items() if n]
        return f"take {' and '.join(told) or 'nothing from the ends'} of decoded text"
    if step[0] == "metaspace":
        return f"decode {show(step[1])} as a space{', except in the first token' if step[2] else ' everywhere'}"
    if step[0] == "wordpiece":
        return f"decode words {'without' if step[1] else 'with'} a space before punctuation"
    return _DECODER[step[0]]


def describe_step(stage: str, step: Step) -> str:
    if stage in ("split", "decoder"):
        return _split(step) if stage == "split" else _decoder(step)
    if step[0] == "replace":
        return _REPLACING.get(step[1:], f"replace each match of {show(step[1], _SHOWN)} with {show(step[2])}")
    if step[0].startswith("prepend"):
        where = "before the text only" if "first" in step[0] else "before the text and after each added token"
        unless = _UNLESS.get(step[0].partition("_unless_")[2], "")
        return f"put {show(step[1])} {where}{unless}"
    if step[0] == "strip":
        ends = "both ends" if step[1] and step[2] else "the start" if step[1] else "the end"
        return f"take white space from {ends} of the text"
    return _NORMALIZER[step[0]]
