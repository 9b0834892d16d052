"""The symptoms of ids that decode wrongly: one for each edit."""

from functools import lru_cache

from tokparity.diagnose.edits import edits
from tokparity.diagnose.probe import Edit, Probe, Signature, Symptom, ids_of, signature
from tokparity.report.results import Difference

_MAX_HALVINGS = 20


def sequence_symptoms(probe: Probe, failing: list[Difference], halvings: int = _MAX_HALVINGS) -> list[list[Symptom]]:
    """Two edits of text look like one that spans all between them, so such ids are tried in halves."""
    facts = probe.reference.facts
    made = [edits(difference, facts) for difference in failing]
    features = {its: [(edit, _features(edit)) for edit in its] for its in set(made)}
    found = [[Symptom(d, shown, edit) for edit, shown in features[its]] for d, its in zip(failing, made, strict=True)]
    unclear = {its for its in features if halvings and any(map(_is_vague, its))}
    vague = [at for at, its in enumerate(made) if its in unclear and len(failing[at].ids or ()) > 1] if unclear else []
    if not vague:
        return found
    wholes = [ids_of(failing[at]) for at in vague]
    halves = [half for ids in wholes for half in (ids[: len(ids) // 2], ids[len(ids) // 2 :])]
    tried = [d if d and d.check == "decode" else None for d in probe.decode(halves)]
    inner = iter(sequence_symptoms(probe, list(filter(None, tried)), halvings - 1))
    parts = [next(inner) if difference else [] for difference in tried]
    for at, first, second in zip(vague, parts[::2], parts[1::2], strict=True):
        spanning = any(edit.action == "replaces" for edit in made[at])
        if any(edit and (_is_vague(edit) or (spanning and edit.of == "text")) for _, _, edit in first + second):
            found[at] = [symptom for symptom in found[at] if not _is_vague(symptom.edit)] + first + second
    return found


@lru_cache(maxsize=1024)
def _features(edit: Edit) -> Signature:
    return signature(check="decode", stage="decoder", **edit._asdict())


def _is_vague(edit: Edit | None) -> bool:
    """All but spaces, and markers such as `'##'`, which an edit quotes."""
    return edit is not None and edit.of != "space" and not edit.place.startswith(("'", '"'))
