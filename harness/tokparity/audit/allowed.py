"""Where a GGUF may differ from the reference: no file of the model settles the value, or llama.cpp's converter departs
from it on purpose. None of these hides other ids for everyday text or chats. Each is one `WARN`, with its effect.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tokparity.checks.stop import blank_line_stop, looks_special
from tokparity.core.added_texts import added_token_texts
from tokparity.core.answers import EncodeOptions
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.core.notation import show
from tokparity.reference import Facts, Reference
from tokparity.reference.disagreement import reading_example
from tokparity.reference.reading import Reading
from tokparity.tokenizer.builtin.pre_names import ADD_BOS_UNLESS_TOLD, FORCES_BOS
from tokparity.tokenizer.builtin.stages import adds_bos, adds_eos, pre_name
from tokparity.vocab import SPECIAL_TYPES, TokenType, Vocab, keys
from tokparity.vocab.data import roles_out_of_range
from tokparity.vocab.pieces import SPACE

# The converter knows these by their spelling. The first are special, and typed so that a chat parser sees them.
_CHAT_PARSER_TOKENS = re.compile(
    r'<\|(channel|tool_call|tool_response)>|<(channel|tool_call|tool_response)\|>|<\|"\|>'
    r"|<spk:\d+>|<ev:[a-z_]+>|<sty:(stt|end):[a-z_]+>"
)
_MAX_LISTED = 3


class Allowance(NamedTuple):
    """Some keys differ from the reference and are not wrong, for the reason that the warning gives."""

    keys: tuple[str, ...]
    warning: str
    settles: tuple[str, ...] = ()
    """The keys that still differ from our conversion, so that a repair must be told to leave them alone."""


def reading_of(reference: Reference, vocab: Vocab) -> Reading:
    """Return the GGUF's choices, wherever the model's files leave open a value that affects ids."""
    facts = reference.facts
    if not facts.components:
        return Reading()
    reading = Reading(
        around=_ids_around_text(facts, vocab), size=_allowed_size(facts, vocab), retyped=_retyped_ids(facts, vocab)
    )
    if spaced := _ids_spelled_with_spaces(facts, vocab):
        # It is a mere spelling only while text with real spaces keeps its ids.
        texts = [text for text in EDGE_CASES if SPACE not in text]
        texts += added_token_texts([vocab.tokens[i] for i in spaced], thorough=True)
        if reference.read_as(Reading(spaced=spaced)).encode(texts) == reference.encode(texts):
            return reading._replace(spaced=spaced)
    return reading


def _why_flag_is_open(facts: Facts, vocab: Vocab, role: str) -> str | None:
    """Say why a GGUF is free to add this token (`bos` or `eos`) to texts or not. Return None if it is not free."""
    if role not in facts.special_ids:
        return None
    if role == "bos" and vocab.family == "gemma4" and not facts.prefix:
        return "this copy of the model adds none, but for gemma4 the converter turns it on and llama.cpp forces it"
    return (
        "a SentencePiece model does not say, and no other file of this model does" if role in facts.open_flags else None
    )


def _ids_around_text(facts: Facts, vocab: Vocab) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
    """Return the ids that the GGUF adds before and after a text, if they differ from the model's in an allowed way."""

    def side(role: str, given: list[int], adds: bool) -> tuple[int, ...]:
        if adds == bool(given) or len(given) > 1 or not _why_flag_is_open(facts, vocab, role):
            return tuple(given)
        return (facts.special_ids[role],) if adds else ()

    around = side("bos", facts.prefix, adds_bos(vocab)), side("eos", facts.suffix, adds_eos(vocab))
    is_settled = vocab.family == "bert" or facts.usage.frame
    return None if is_settled or around == (tuple(facts.prefix), tuple(facts.suffix)) else around


def _allowed_size(facts: Facts, vocab: Vocab) -> int | None:
    """Return the GGUF's token count if it lacks only unused added tokens past the model's vocab_size, or else None."""
    size = len(vocab.tokens)
    lacking = [i for i in range(size, len(facts.pieces)) if facts.pieces[i] is not None]
    spare = all(i in facts.added and not facts.added[i].in_model for i in lacking)
    in_chats = (i for i in lacking if any(str(facts.pieces[i]) in chat for chat in facts.chats))
    unused = {*facts.prefix, *facts.suffix, *in_chats}.isdisjoint(lacking)
    return size if lacking and spare and unused and 0 < facts.config_size <= size else None


def _retyped_ids(facts: Facts, vocab: Vocab) -> tuple[int, ...]:
    """Return the added tokens that llama.cpp's converter has deliberately made special, or not special."""

    def on_purpose(content: str, special: bool, stated: int) -> bool:
        if special:
            return stated == TokenType.USER_DEFINED and bool(_CHAT_PARSER_TOKENS.fullmatch(content))
        return stated in SPECIAL_TYPES and looks_special(content)

    typed = ((i, token) for i, token in facts.added.items() if i < len(vocab.types))
    return tuple(i for i, token in typed if on_purpose(token.content, token.special, vocab.types[i]))


def _ids_spelled_with_spaces(facts: Facts, vocab: Vocab) -> tuple[int, ...]:
    """Return the non-special added tokens that the GGUF spells with a space for each `▁`."""
    stored = vocab.tokens
    marked = (i for i, token in facts.added.items() if SPACE in token.content and not token.special)
    return tuple(i for i in marked if stored[i : i + 1] == (facts.added[i].content.replace(SPACE, " "),))


def _listing(facts: Facts, ids: Sequence[int]) -> str:
    """Name the first few of these tokens with their ids, and count the rest."""
    more = f" and {len(ids) - _MAX_LISTED:,} more" if len(ids) > _MAX_LISTED else ""
    return ", ".join(f"{show(facts.pieces[i])} (id {i})" for i in ids[:_MAX_LISTED]) + more


def allowances(plain: Reference, read: Reference, vocab: Vocab) -> list[Allowance]:
    """List the allowed differences. `plain` is the unmodified reference, and `read` has adopted the GGUF's choices."""
    found = [*_about_flags(plain.facts, read.facts, vocab), *_about_tokens(plain, read)]
    return [*found, *_about_ids(read.facts, vocab), *_about_templates(plain.facts, vocab)]


def _about_flags(facts: Facts, read: Facts, vocab: Vocab) -> Iterator[Allowance]:
    """Yield the allowances for adding BOS and EOS. `read` is `facts` with the GGUF's choices adopted."""
    flags = (("bos", keys.ADD_BOS, facts.prefix, read.prefix), ("eos", keys.ADD_EOS, facts.suffix, read.suffix))
    for role, key, given, taken in flags:
        if given != taken:
            sides = (
                "the file adds it and transformers does not" if taken else "transformers adds it and the file does not"
            )
            yield Allowance(
                (key,),
                f"it is open whether {role.upper()} is added to a text: {_why_flag_is_open(facts, vocab, role)}. "
                f"Here {sides}; the file's way is expected",
            )
    if keys.ADD_BOS not in vocab.fields and pre_name(vocab) in ADD_BOS_UNLESS_TOLD:
        yield Allowance(
            (keys.ADD_BOS,),
            f"the file does not state {keys.ADD_BOS}. llama.cpp adds BOS under pre = {pre_name(vocab)}; "
            "other runtimes may not",
        )
    if pre_name(vocab) in FORCES_BOS and not adds_bos(vocab):
        yield Allowance(
            keys=(), warning=f"{keys.ADD_BOS} is false. llama.cpp adds BOS all the same; other runtimes may not"
        )
    if vocab.family == "bert" and facts.suffix and adds_bos(vocab) and not adds_eos(vocab):
        yield Allowance(
            keys=(), warning=f"{keys.ADD_EOS} is false. llama.cpp adds SEP all the same; other runtimes may not"
        )


def _about_tokens(plain: Reference, read: Reference) -> Iterator[Allowance]:
    """Yield the allowances for added tokens that the GGUF lacks, retypes or respells."""
    facts = plain.facts
    reading = read.reading

    def effect(ids: Sequence[int], options: EncodeOptions) -> str:
        example = reading_example(read, plain, [facts.added[ids[0]].content], options)
        return f": {example}" if example else ""

    if reading.size is not None:
        lacking = _listing(facts, [i for i in facts.added if i >= reading.size])
        yield Allowance(
            (keys.TOKENS, keys.TOKEN_TYPE, keys.SCORES),
            f"the file lacks {lacking}, past the vocab_size of {facts.config_size:,} in config.json. "
            "The model has no row there, so that is no fault, and such text is expected to be read as plain text",
        )
    retyped = (
        (True, "user-defined, so that a chat parser can see them. They show in generated text, and match"),
        (False, "control tokens. They are hidden in generated text, and do not match"),
    )
    for special, what in retyped:
        if ids := [i for i in reading.retyped if facts.added[i].special == special]:
            yield Allowance(
                (keys.TOKEN_TYPE,),
                f"as llama.cpp's converter does on purpose, the file types {_listing(facts, ids)} as {what} with "
                f"parse_special off{effect(ids, EncodeOptions(add_special=False, parse_special=False))}. "
                "Only `fix --key token_type` changes that",
            )
    if reading.spaced:
        yield Allowance(
            (keys.TOKENS,),
            f"as llama.cpp's converter does on purpose, the file spells {_listing(facts, reading.spaced)} with spaces. "
            f"That changes only text with {SPACE} itself{effect(reading.spaced, EncodeOptions(add_special=False))}. "
            "Only `fix --key tokens` changes that",
        )


def why_allowed(facts: Facts, vocab: Vocab, role: str) -> str | None:
    """Say why the file may give `role` another id than the tokenizer does, if it may."""
    stated = vocab.get(keys.SPECIAL_IDS[role])
    named = facts.named_ids.get(role, {})
    if stated in (None, facts.special_ids.get(role)) or stated >= len(vocab.tokens):
        return None
    is_special = stated in facts.added and facts.added[stated].special
    if role not in facts.special_ids:
        if stated == facts.special_ids.get("unk") and role in roles_out_of_range(vocab.family, len(vocab.tokens)):
            return "which stands in for a default that is out of range"
        sources = [ids[stated] for ids in (named, *facts.named_ids.values()) if stated in ids]
        # Generation ends at EOS, so where the model's files name any, no other will do.
        open_role = is_special and not (role == "eos" and named)
        if sources:
            return f"as in {sources[0]}"
        return "which no file of the model names" if open_role else None
    # An id that is put into texts is settled by what the tokenizer puts there.
    in_use = {
        "bos": facts.prefix and adds_bos(vocab),
        "eos": facts.suffix and adds_eos(vocab),
        "unk": facts.unknown_id is not None,
        "cls": facts.prefix,
        "sep": facts.suffix,
    }
    in_chats = any(f"{role}_token" in template for template in facts.chat_templates.values())
    is_free = stated in named and stated in facts.added and not in_use.get(role) and not in_chats
    return f"as in {named[stated]}" if is_free else None


def _about_ids(facts: Facts, vocab: Vocab) -> Iterator[Allowance]:
    """Yield the allowances for a blank line as a stop token, and for special ids that the model leaves open."""
    if (stop := blank_line_stop(vocab)) is not None:
        warning = f"as llama.cpp's converter does on purpose, the file ends a turn at a blank line (id {stop})"
        yield Allowance(keys.OTHER_STOPS[:1], warning, settles=keys.OTHER_STOPS[:1])
    explanations = {}
    for role, key in keys.SPECIAL_IDS.items():
        # BERT's CLS and SEP stand under these two keys as well, where llama.cpp reads them.
        if not (vocab.family == "bert" and role in ("bos", "eos")) and (why := why_allowed(facts, vocab, role)):
            explanations[key] = (
                f"{key} is {vocab.get(key)}, {why}, and the tokenizer has {facts.special_ids.get(role, 'none')}"
            )
    if explanations:
        # One that the tokenizer puts into texts is free only while the file does not add it.
        used = {keys.SPECIAL_IDS[role] for role, ids in (("bos", facts.prefix), ("eos", facts.suffix)) if ids}
        yield Allowance(
            tuple(explanations),
            "the model's files leave this open, so it is no fault: " + "; ".join(explanations.values()),
            settles=tuple(explanations.keys() - used),
        )


def _about_templates(facts: Facts, vocab: Vocab) -> Iterator[Allowance]:
    """Yield an allowance for the GGUF's chat templates if the model's format cannot hold one."""
    if facts.leaves_template_open and (own := tuple(key for key in vocab.fields if key.startswith(keys.CHAT_TEMPLATE))):
        yield Allowance(
            own, "the file's chat template was not checked, because the reference has none to compare", settles=own
        )
