"""What a file's tokenizer keys show by themselves, with no model to compare them with. docs/scan.md lists the rules."""

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import compress
from typing import NamedTuple

from tokparity.core.chats import Chat, says
from tokparity.core.errors import RefusedError, RejectedError, UnsupportedError
from tokparity.core.notation import counted, listing, show
from tokparity.tokenizer.builtin import Tokenizer
from tokparity.tokenizer.builtin.added_tokens import any_of
from tokparity.tokenizer.builtin.stages import adds_bos
from tokparity.tokenizer.builtin.stops import KNOWN_SPELLINGS, stated_stops
from tokparity.tokenizer.builtin.templates import Engine, prompt_of
from tokparity.vocab import ADDED_TYPES, TokenType, Vocab, keys
from tokparity.vocab.pieces import SPACE, from_byte_chars, to_byte_chars

_SAMPLED = 3000
_MOST_CUT = 0.03
"""Under its own split, up to 1.1% of a real vocabulary's tokens are cut."""
_MOST_HOLES, _MOST_APPENDED, _FEW = 0.01, 0.3, 5
_NO_ID = 2**32 - 1
_FILLER = re.compile(r"\[PAD\d+\]")
_BRACKETED = re.compile(r"▁?[<\[].*[>\]\[]")
_MARKER = re.compile(r"<[|｜][^\s<>|｜]+[|｜]>")
_REPLY = "Zq7"
_ROUND = (says("user", "Hello"), says("assistant", _REPLY))


class Flaw(NamedTuple):
    sentence: str
    is_fault: bool = True
    """Else it is only a note, since a sound file may show it too."""


def _ordinary(vocab: Vocab) -> list[str]:
    """List the ordinary tokens. Old converters give that type to markers and fillers too, which are left out."""
    typed = compress(vocab.tokens, map(TokenType.NORMAL.__eq__, vocab.types))
    return [piece for piece in typed if piece[-1:] not in ">]" or not _BRACKETED.fullmatch(piece)]


def _added(vocab: Vocab) -> list[str]:
    return list(compress(vocab.tokens, map(ADDED_TYPES.__contains__, vocab.types)))


def _lost_split(vocab: Vocab) -> Iterator[Flaw]:
    """Count the tokens that the merges make, and that the default split cuts before they can."""
    if vocab.family != "gpt2" or vocab.get(keys.PRE) not in (None, "", "default") or keys.X_SPLIT in vocab.fields:
        return
    tokenizer, pieces, cut = Tokenizer(vocab), _ordinary(vocab), []
    sample = pieces[:: len(pieces) // _SAMPLED + 1]
    for piece in sample:
        with suppress(ValueError):  # Its bytes are no text, or its merges are at fault.
            text = from_byte_chars(piece).decode()
            ids = tokenizer.encode(text, add_special=False, parse_special=False)
            cut += [text] if len(ids) > 1 and len(tokenizer._models(True)[0](piece)) == 1 else []
    if len(cut) > _MOST_CUT * len(sample):
        example = show(min(cut, key=lambda text: (not text.isascii(), not text[-1].isalpha(), abs(len(text) - 5))))
        yield Flaw(
            f"it does not say how text is cut into words ({keys.PRE}), so about {len(cut) / len(sample):.0%} of its "
            f"own tokens, such as {example}, are never produced"
        )
    else:
        yield Flaw(f"it does not say how text is cut into words ({keys.PRE}), and the default may be wrong", False)


def _merges(vocab: Vocab) -> Iterator[Flaw]:
    if vocab.family not in ("gpt2", "gemma4"):
        return
    pairs = [(merge[:at], merge[at + 1 :]) for merge in vocab.get(keys.MERGES, ()) for at in (merge.find(" ", 1),)]
    made, added = {left + right for left, right in pairs}, _added(vocab)
    # llama.cpp's converter writes an added token as plain text, and leaves the merges that name it as they were.
    known = {*vocab.tokens, *(piece.replace(" ", SPACE) for piece in added)}
    known.update(to_byte_chars(piece.encode(errors="replace").decode()) for piece in added)
    if lacking := made.union(*pairs) - known:
        yield Flaw(f"its merges name {counted(len(lacking), 'token')} that it lacks, such as {show(min(lacking))}")
    pieces = [piece for piece in _ordinary(vocab) if len(piece) > 1]
    unmade = [at for at, piece in enumerate(pieces) if piece not in made]
    # A model may append tokens that no merge makes, to be taken as whole words.
    appended = sum(at == len(pieces) - back for back, at in enumerate(reversed(unmade), 1))
    is_many = len(unmade) - appended > _MOST_HOLES * len(pieces) or appended > _MOST_APPENDED * len(pieces)
    if is_many and len(unmade) > _FEW:
        yield Flaw(
            f"it lacks the merges that make {len(unmade):,} of its {len(pieces):,} longer tokens, "
            f"such as {show(pieces[unmade[0]])}"
        )


def _special_ids(vocab: Vocab) -> Iterator[Flaw]:
    size = len(vocab.tokens)
    stated = {key: one.value for key, one in vocab.fields.items() if key.endswith("_token_id") and keys.type_of(key)}
    used = (keys.SPECIAL_IDS["eos"], keys.OTHER_STOPS[0], *[keys.SPECIAL_IDS["bos"]] * adds_bos(vocab))
    for key, token_id in stated.items():
        if type(token_id) is not int or token_id == _NO_ID or key == keys.SPECIFIED_SEP:
            continue
        if token_id >= size:
            yield Flaw(f"{key} is {token_id:,}, and it has only {size:,} tokens")
            continue
        piece, is_normal = vocab.tokens[token_id], vocab.types[token_id : token_id + 1] == (TokenType.NORMAL,)
        if key in used and _FILLER.fullmatch(piece):
            yield Flaw(f"{key} names {show(piece)}, a filler that stands where a token was lost")
        elif key in used and is_normal and not vocab.is_foreign and not _BRACKETED.fullmatch(piece):
            yield Flaw(f"{key} names {show(piece)}, which is an ordinary token")


def _template(vocab: Vocab) -> Iterator[Flaw]:
    engine = Engine()
    chats = (Chat(_ROUND[:1]), Chat(_ROUND, add_generation_prompt=False), Chat([*_ROUND, says("user", "More")]))
    prompts = []
    try:
        for chat in chats:
            prompts.append(prompt_of(chat.request(), vocab, engine))
    except RefusedError as error:
        # A template may refuse on purpose, and one for a single question may take no answer.
        yield Flaw(f"a plain chat cannot be written out: {error}", not (prompts or isinstance(error, RejectedError)))
        return
    added = _added(vocab)
    if cut := [marker for marker in dict.fromkeys(_MARKER.findall("".join(prompts))) if marker not in added]:
        yield Flaw(
            f"its chat template writes {listing(list(map(show, cut[:3])))}, which no one token stands for", False
        )
    last, inner = (prompt.partition(_REPLY)[2].lstrip() for prompt in prompts[1:])
    stops = {*(vocab.tokens[i] for i in stated_stops(vocab) if i < len(vocab.tokens)), *KNOWN_SPELLINGS}
    # What follows only a last turn, or only an earlier one, may as well open the next.
    ending = any_of(piece for piece in added if piece.strip()).match(last)
    if ending and inner.startswith(ending[0]) and not any(stop in last for stop in stops if stop.strip()):
        yield Flaw(f"its chat template ends an answer with {show(ending[0])}, at which generation does not stop")


def flaws_of(vocab: Vocab, with_template: bool = True) -> list[Flaw]:
    """List the faults first, and then the notes."""
    found = [*_special_ids(vocab), *_merges(vocab)]
    with suppress(
        RefusedError, UnsupportedError
    ):  # The built-in tokenizer has no opinion on a file that it cannot run.
        found += _lost_split(vocab)
    if with_template and vocab.get(keys.CHAT_TEMPLATE):
        found += _template(vocab)
    return sorted(found, key=lambda flaw: not flaw.is_fault)
