"""Keep of a diagnosis only what a guessed model can testify to, since it may be a fine-tune's parent."""

from dataclasses import replace

from tokparity.audit.metadata import added_templates
from tokparity.diagnose.cause import Diagnosis, FileFault
from tokparity.reference import Facts
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.graft import PER_TOKEN, why_another_model


def _ordinary(vocab: Vocab) -> dict[int, str]:
    typed = enumerate(zip(vocab.tokens, vocab.types, strict=False))
    return {token_id: piece for token_id, (piece, kind) in typed if kind == TokenType.NORMAL}


def spoken_for(ours: Vocab | None, theirs: Vocab) -> set[str]:
    """Find the keys that a file must share with any relative: ordinary tokens, merges, and an unstated split."""
    if ours is None or theirs.is_foreign or why_another_model(ours, theirs):
        return set()
    right, stated = _ordinary(ours), _ordinary(theirs)
    found = {keys.PRE} if theirs.get(keys.PRE) in (None, "", "default") else set()
    # A fine-tune may put an added token in the place of an ordinary one, and may learn more of either kind.
    if any(i >= len(theirs.tokens) or stated.get(i, piece) != piece for i, piece in right.items()):
        found.add(keys.TOKENS)
    if stated.keys() == right.keys():
        found |= {keys.MERGES, keys.SCORES}
    return found


def _wrong_by_itself(vocab: Vocab) -> set[str]:
    size = len(vocab.tokens)
    too_high = {key for key in keys.SPECIAL_IDS.values() if vocab.get(key, 0) >= size}
    return too_high | {key for key in PER_TOKEN if key in vocab.fields and len(vocab.get(key)) != size}


def beside_a_guess(diagnosis: Diagnosis, facts: Facts, ours: Vocab | None, theirs: Vocab) -> Diagnosis:
    """Turn the other faults of the file into keys that cannot be told. While there are any, no repair is advised."""
    spoken, causes, undetermined = (
        spoken_for(ours, theirs) | _wrong_by_itself(theirs),
        [],
        added_templates(facts, theirs),
    )
    for cause in diagnosis.causes:
        if isinstance(cause, FileFault) and cause.keys[0] not in spoken:  # The others only follow from the first.
            undetermined += cause.keys
        else:
            causes.append(cause)
            undetermined += [key for key in cause.keys if key not in spoken] if isinstance(cause, FileFault) else []
    if not any(facts.pieces[i : i + 1] for i in list(_ordinary(theirs))[-1:]):
        undetermined.append(keys.TOKENS)
    if undetermined:
        causes = [replace(one, needs_its_model=True) if isinstance(one, FileFault) else one for one in causes]
    return replace(diagnosis, causes=causes, undetermined=list(dict.fromkeys(undetermined)))
