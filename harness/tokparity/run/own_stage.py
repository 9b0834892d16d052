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
_EVERYDAY = Origin(fixed=True, sample=True)
_OWN = Origin(own=True)


class ChatResults(NamedTuple):
    """This takes the place of the runtime's answers in the `chat` check."""

    covered: Covered
    checked: dict[str, int]
    """How many chats were compared, and how many conversations of the user's were read."""
    notes: Sequence[str] = ()
    causes: Sequence[Cause] = ()


class Mismatch(NamedTuple, Generic[Wrong]):
    """A chat that differs. `wrong` is what the comparison returned, and `number` is its index among the mismatches."""

    wrong: Wrong
    number: int
    place: str | None
    """Where it is stored, if it is the user's."""


def own_conversations(context: Context) -> Iterator[tuple[Chat | None, str]]:
    """Yield each of the user's conversations, or None if it cannot be sent, with where it is stored."""
    for shard in own_shards(context.model.reference, context.options, [Chats.name]):
        chats = map(Chat.of, shard.inputs) if shard.inputs else [None] * len(shard.places)
        yield from zip(chats, shard.places, strict=True)


def compare_each(
    context: Context, everyday: Sequence[Chat], compare: Callable[[Chat], Wrong | None]
) -> tuple[list[Mismatch[Wrong]], ChatResults]:
    """Compare these chats and the user's, and return the mismatches and the coverage. `compare` returns what is wrong
    with a chat, or None, or raises `UnaskedError`.
    """
    mismatches: list[Mismatch[Wrong]] = []
    unasked: dict[str, list[str | None]] = {}
    counts: Counter[str] = Counter()
    for chat, place in (*((chat, None) for chat in everyday), *own_conversations(context)):
        context.progress(f"{counted(counts[Chats.counted], 'chat')} compared", 0.5)
        counts[CONVERSATIONS] += place is not None
        try:
            if chat is None:
                raise UnaskedError("a runtime is given no images, sound or numbers of over 64 bits")
            request = chat.before_the_answer()
            if wrong := compare(request):
                mismatches.append(Mismatch(wrong, len(mismatches), place))
        except UnaskedError as error:
            unasked.setdefault(str(error), []).append(place)
            continue
        counts[Chats.counted] += 1
        counts["cut"] += request != chat
    notes = []
    if cut := counts.pop("cut", 0):
        notes.append(
            f"this server can only open a turn, so of {counted(cut, 'conversation')} of yours, "
            "the prompt before the last answer was compared"
        )
    return mismatches, ChatResults(_covered(counts[Chats.counted], len(mismatches), unasked), dict(+counts), notes)


def _covered(asked: int, differences: int, unasked: dict[str, list[str | None]]) -> Covered:
    """Say how far the `chat` check came. `unasked` maps each reason for skipping to the places of the skipped chats."""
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


def signature_of(blame: str, feature: tuple[str, str], mismatches: Sequence[Mismatch[Wrong]]) -> Signature:
    """Return the cause's identity in a baseline. It digests every wrong answer, so that no other is excused."""
    digest = hashlib.sha256(ascii([one.wrong for one in mismatches]).encode()).hexdigest()[:12]
    return Signature(blame=blame, check=Chats.name, digest=digest, features=(feature,))


def reach_of(
    signature: Signature, mismatches: Sequence[Mismatch[Wrong]], line_of: Callable[[Wrong], Difference], max_errors: int
) -> Reach:
    """Count a cause's mismatches in one row for everyday chats and one for the user's, with the first few to print."""
    tags = frozenset({signature})
    rows = {}
    for origin in (_EVERYDAY, _OWN):
        if some := [one for one in mismatches if (one.place is not None) == origin.own]:
            first = [(-1 - one.number, line_of(one.wrong)) for one in some[: max_errors + 1]]
            places = Places.of([one.place for one in some if one.place])
            rows[Key(Chats.name, Chats.name, tags, origin)] = Row(len(some), first[0][1], first, places=places)
    return Reach(tags, rows)
