"""The symptoms of ids that decode wrongly: one for each edit."""

from tokparity.diagnose.edits import edits
from tokparity.diagnose.probe import Case, Edit, Probe, Symptom, ids_of
from tokparity.results import Difference

_MAX_HALVINGS = 20


def sequence_symptoms(probe: Probe, failing: list[Difference]) -> list[list[Symptom]]:
    return [
        [Symptom(Case(shown, edit), {"check": "decode", "stage": "decoder", **edit._asdict()}) for edit, shown in found]
        for found in _edits(probe, failing, _MAX_HALVINGS)
    ]


def _edits(probe: Probe, failing: list[Difference], halvings: int) -> list[list[tuple[Edit, Difference]]]:
    """Two edits of text look like one that spans all between them, so such ids are tried in halves."""
    found = [[(edit, d) for edit in sorted(edits(d, probe.reference.facts))] for d in failing]
    vague = [at for at, d in enumerate(failing) if len(d.ids or ()) > 1 and any(_is_vague(e) for e, _ in found[at])]
    if not vague or not halvings:
        return found
    wholes = [ids_of(failing[at]) for at in vague]
    halves = [half for ids in wholes for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :])]
    tried = [d if d and d.check == "decode" else None for d in probe.decode(halves)]
    inner = iter(_edits(probe, list(filter(None, tried)), halvings - 1))
    parts = [next(inner) if difference else [] for difference in tried]
    for at, first, second in zip(vague, parts[::2], parts[1::2], strict=True):
        spanning = any(edit.action == "replaces" for edit, _ in found[at])
        if any(_is_vague(edit) or (spanning and edit.of == "text") for edit, _ in first + second):
            found[at] = [pair for pair in found[at] if not _is_vague(pair[0])] + first + second
    return found


def _is_vague(edit: Edit) -> bool:
    """All but spaces, and markers such as `'##'`, which an edit quotes."""
    return edit.of != "space" and not edit.place.startswith(("'", '"'))
