"""What the stages share that compare chats otherwise than by ids: Ollama's setup, and a server's counts."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Generic, NamedTuple, TypeVar

from tokparity.checks.chat import CONVERSATIONS, Chats
from tokparity.checks.coverage import Covered, State
from tokparity.core.cases import Origin
from tokparity.core.chats import Chat
from tokparity.core.differences import Difference
from tokparity.core.errors import UnaskedError
from tokparity.core.notation import counted
from tokparity.core.places import Places
from tokparity.diagnose.cause import Cause
from tokparity.diagnose.signature import Signature
from tokparity.diagnose.tally import Key, Reach, Row
from tokparity.run.context import Context
from tokparity.run.plan import own_shards

Wrong = TypeVar("Wrong")
_EVERYDAY, _OWN = Origin(fixed=True, sample=True), Origin(own=True)


class ChatResults(NamedTuple):
    """This takes the place of the runtime's answers in the `chat` check."""

    covered: Covered
    checked: dict[str, int]
    notes: Sequence[str] = ()
    causes: Sequence[Cause] = ()


class Met(NamedTuple, Generic[Wrong]):
    """A chat that differs."""

    wrong: Wrong
    number: int
    place: str | None
    """Where it is stored, if it is the user's."""


def own_conversations(context: Context) -> Iterator[tuple[Chat | None, str]]:
    """Yield each with its place. One that cannot be sent is None."""
    for shard in own_shards(context.model.reference, context.options, [Chats.name]):
        chats = map(Chat.of, shard.inputs) if shard.inputs else [None] * len(shard.places)
        yield from zip(chats, shard.places, strict=True)


def compare_each(
    context: Context, everyday: Sequence[Chat], compare: Callable[[Chat], Wrong | None]
) -> tuple[list[Met[Wrong]], ChatResults]:
    """Compare these chats and the user's. `compare` gives what is wrong with one, or raises `UnaskedError`."""
    met: list[Met[Wrong]] = []
    unasked: dict[str, list[str | None]] = {}
    counts: Counter[str] = Counter()
    for chat, place in (*((chat, None) for chat in everyday), *own_conversations(context)):
        context.progress(f"{counted(counts[Chats.counted], 'chat')} compared", 0.5)
        counts[CONVERSATIONS] += place is not None
        try:
            if chat is None:
                raise UnaskedError("a runtime is given no images, sound or numbers of over 64 bits")
            if wrong := compare(chat.before_the_answer()):
                met.append(Met(wrong, len(met), place))
        except UnaskedError as error:
            unasked.setdefault(str(error), []).append(place)
            continue
        counts[Chats.counted] += 1
        counts["cut"] += chat.before_the_answer() != chat
    notes = []
    if cut := counts.pop("cut", 0):
        notes.append(
            f"this server can only open a turn, so of {counted(cut, 'conversation')} of yours, "
            "the prompt before the last answer was compared"
        )
    return met, ChatResults(_covered(counts[Chats.counted], len(met), unasked), dict(+counts), notes)


def _covered(asked: int, differences: int, unasked: dict[str, list[str | None]]) -> Covered:
    reasons = []
    for why, places in unasked.items():
        first = next((f"{place}: " for place in places if place), "")
        reasons.append(f"{counted(len(places), 'input')} of the chat check could not be asked: {first}{why}")
    own = sum(place is not None for places in unasked.values() for place in places)
    if not asked:
        state = State.CANNOT_ASK if unasked else State.NO_INPUT
        return Covered(state, "; ".join(reasons) or "it has no input", own_unasked=own)
    return Covered(
        State.IN_PART if unasked else State.DONE, "; ".join(reasons) or None, differences, asked, own_unasked=own
    )


def signature_of(blame: str, feature: tuple[str, str], met: Sequence[Met[Wrong]]) -> Signature:
    """Digest every wrong answer, so that a baseline excuses those and no other."""
    digest = hashlib.sha256(ascii([one.wrong for one in met]).encode()).hexdigest()[:12]
    return Signature(blame=blame, check=Chats.name, digest=digest, features=(feature,))


def reach_of(
    signature: Signature, met: Sequence[Met[Wrong]], line_of: Callable[[Wrong], Difference], max_errors: int
) -> Reach:
    tags, rows = frozenset({signature}), {}
    for origin in (_EVERYDAY, _OWN):
        if some := [one for one in met if (one.place is not None) == origin.own]:
            first = [(-1 - one.number, line_of(one.wrong)) for one in some[: max_errors + 1]]
            places = Places.of([one.place for one in some if one.place])
            rows[Key(Chats.name, Chats.name, tags, origin)] = Row(len(some), first[0][1], first, places=places)
    return Reach(tags, rows)
