"""Limit a diagnosis to what a guessed model can prove, since the file may be a fine-tune of that model.

`ours` is our conversion of the model, and `theirs` is the file. A foreign file has a family that we cannot read.
"""

from dataclasses import replace

from tokparity.audit.metadata import added_templates
from tokparity.diagnose.cause import Diagnosis, FileFault
from tokparity.reference import Facts
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.graft import PER_TOKEN, why_another_model


def _ordinary(vocab: Vocab) -> dict[int, str]:
    """Return the tokens of type NORMAL, by id."""
    typed = enumerate(zip(vocab.tokens, vocab.types, strict=False))
    return {token_id: piece for token_id, (piece, kind) in typed if kind == TokenType.NORMAL}


def spoken_for(ours: Vocab | None, theirs: Vocab) -> set[str]:
    """Return the keys in which a difference from a guessed model is a fault, because a fine-tune keeps them.

    They are the tokens if an ordinary one is lost or changed, merges and scores if the ordinary ids are the same, and
    `pre` if the file names none. `ours` is our conversion of the model, and `theirs` is the file.
    """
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
    """Return the keys that are wrong for any model: special ids out of range, and lists of the wrong length."""
    size = len(vocab.tokens)
    too_high = {key for key in keys.SPECIAL_IDS.values() if vocab.get(key, 0) >= size}
    return too_high | {key for key in PER_TOKEN if key in vocab.fields and len(vocab.get(key)) != size}


def beside_a_guess(diagnosis: Diagnosis, facts: Facts, ours: Vocab | None, theirs: Vocab) -> Diagnosis:
    """Return the diagnosis with the file faults that a guessed model cannot prove moved to `undetermined`.

    If any key is undetermined, the remaining file faults are marked so that no repair is advised.
    """
    provable = spoken_for(ours, theirs) | _wrong_by_itself(theirs)
    causes = []
    undetermined = added_templates(facts, theirs)
    for cause in diagnosis.causes:
        if isinstance(cause, FileFault) and cause.keys[0] not in provable:  # The others only follow from the first.
            undetermined += cause.keys
        else:
            causes.append(cause)
            if isinstance(cause, FileFault):
                undetermined += [key for key in cause.keys if key not in provable]
    ordinary_ids = _ordinary(theirs).keys()
    if not ordinary_ids or max(ordinary_ids) >= len(facts.pieces):
        undetermined.append(keys.TOKENS)
    if undetermined:
        causes = [replace(one, needs_its_model=True) if isinstance(one, FileFault) else one for one in causes]
    return replace(diagnosis, causes=causes, undetermined=list(dict.fromkeys(undetermined)))
