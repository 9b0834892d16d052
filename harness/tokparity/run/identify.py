"""Find which of the nominated models a GGUF was made from, or is related to."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tokparity.core.errors import GatedError, TokparityError
from tokparity.diagnose.relative import spoken_for
from tokparity.diagnose.subject import Subject
from tokparity.sources.nominees import Nominee
from tokparity.vocab import Vocab, keys
from tokparity.vocab.graft import why_another_model


class Identity(NamedTuple):
    model: Nominee | None
    obstacles: list[str]
    """These sentences say why a model that was named, or one that is gated, could not be used."""


def why_unrelated(nominee: Nominee, subject: Subject, vocab: Vocab) -> str | None:
    """Compare a model's vocabulary with the file's. A guessed one must have the very same ordinary tokens."""
    if (ours := subject.read_as(vocab).vocab_if_convertible()) is None:
        return None if nominee.is_named else "its tokenizer cannot be converted"
    if why := why_another_model(ours, vocab):
        return why
    return (
        "not all its tokens are the same" if not nominee.is_named and keys.TOKENS in spoken_for(ours, vocab) else None
    )


def identify(nominees: Sequence[Nominee], compare: Callable[[Nominee], str | None]) -> Identity:
    """Take the first nominee of which `compare` does not say that it is unrelated."""
    obstacles: list[str] = []
    for nominee in nominees:
        try:
            if (why := compare(nominee)) is None:
                return Identity(nominee, obstacles)
            obstacles += [f"{nominee.repo}, which {nominee.by} names, is another model: {why}."] * nominee.is_named
        except TokparityError as error:
            obstacles += [str(error)] * (nominee.is_named or isinstance(error, GatedError))
    return Identity(None, obstacles)
