"""What each revision of the suite brought, so that an upgrade of tokparity keeps a green baseline green."""

from collections.abc import Iterator
from dataclasses import replace

from tokparity.checks.registry import case_of
from tokparity.checks.visit import Stored
from tokparity.core.cases import Shard
from tokparity.core.differences import Difference
from tokparity.diagnose.cause import Cause, Former
from tokparity.diagnose.signature import Signature
from tokparity.diagnose.tally import Reach
from tokparity.inputs.everyday import WIDER
from tokparity.inputs.shards import PACKS

_BROUGHT = {
    **dict.fromkeys(("everyday sample", "unused ids", "derived texts", "ways of matching"), 2),
    **dict.fromkeys(("crowded texts", "long chats", "nearly equal texts", "documents"), 2),
    **dict.fromkeys(("bare texts", "long id sequences", "stray values"), 2),
    **dict.fromkeys(("chat", "stop", "stream", "specified separator"), 3),
    **dict.fromkeys(("further roles", "starting on the template", "infill", PACKS), 4),
    **dict.fromkeys(("pair", "length", "keys for pairs", WIDER), 5),
}
"""These checks, sources of inputs and rules came with a later revision. All others count as those of the first."""
WITNESSES = 4
"""From this revision on, blame needs a witness."""


def dated_shard(shard: Shard) -> Shard:
    """Mark a shard with the revision that brought it. The second ran plain texts under all flag settings."""
    names = (shard.only, None if shard.origin.own else shard.name)
    revision = max(1 + shard.beyond_default, *(_BROUGHT.get(name or "", 1) for name in names))
    return replace(shard, origin=shard.origin._replace(revision=revision))


def dated_rule(stored: Stored) -> Stored:
    """Mark a difference in the file's keys with the revision that brought its rule."""
    return stored._replace(origin=stored.origin._replace(revision=_BROUGHT.get(stored.rule, 1)))


def extent_at(reach: Reach, revision: int, alone: bool = False) -> dict[str, int]:
    """Count by kind over the fixed inputs of that revision. If `alone`, leave out those with another cause too."""
    return reach.extent(lambda key: key.origin.revision <= revision and (key.tags <= reach.tags or not alone))


def _differed(example: Difference, former: Former) -> bool | None:
    return former.differed.get(case) if (case := case_of(example)) else None


def is_newer(cause: Cause, revision: int, former: Former, replaces_an_entry: bool) -> bool:
    """Tell whether a cause shows only because tokparity has changed since that revision."""
    if cause.signature.unclassified:
        return False
    rejudged = any(key in former.rejudged for key in cause.signature.keys)
    changed = not replaces_an_entry and (rejudged or _differed(cause.difference, former) is False)
    return changed or min(key.origin.revision for key in cause.reach.rows) > revision


def has_ended_here(signature: Signature, example: Difference, former: Former) -> bool:
    """Tell whether an entry no longer occurs only because our rules or our conversion have changed."""
    was_misjudged = former.blamed_unlikeness and (signature.blame != "implementation" or signature.check == "chat")
    rejudged = was_misjudged or any(key in former.rejudged for key in signature.keys)
    return rejudged or bool(_differed(example, former))


def upgrade_warnings(newer: int, ended: int) -> Iterator[str]:
    if newer:
        yield (
            f"this tokparity is newer than the known differences, and only it shows {newer} of the causes below. "
            "They do not fail the run until you accept its report; look at them first"
        )
    if ended:
        yield (
            f"this tokparity is newer than the known differences, and only its own changes ended "
            f"{ended} of them. Accept this run's report to take them out"
        )
