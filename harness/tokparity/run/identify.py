"""Find which of the candidate models a GGUF was made from, or is related to."""

from collections.abc import Callable
from contextlib import suppress

from tokparity.audit.loaded_model import LoadedModel
from tokparity.core.errors import GatedError, TokparityError
from tokparity.diagnose.guessed_model import spoken_for
from tokparity.sources.candidates import Candidate, in_order, in_the_header, on_the_card, remembered
from tokparity.sources.ggufs import GgufFile
from tokparity.sources.models import Model
from tokparity.sources.stores import repository_of
from tokparity.vocab import Vocab, keys
from tokparity.vocab.graft import why_another_model


def why_unrelated(candidate: Candidate, model: LoadedModel, vocab: Vocab) -> str | None:
    """Say why the GGUF's `vocab` cannot be from this model, or return None if it can. A candidate that neither the file
    nor its card names must have exactly the same ordinary tokens.
    """
    ours = model.read_as(vocab).vocab_if_convertible()
    if ours is None:
        return None if candidate.is_named else "its tokenizer cannot be converted"
    if ours.tokens == vocab.tokens:
        return None
    if why := why_another_model(ours, vocab):
        return why
    if not candidate.is_named and keys.TOKENS in spoken_for(ours, vocab):
        return "not all its tokens are the same"
    return None


def infer_model(gguf: GgufFile, load: Callable[[Model], LoadedModel]) -> Candidate:
    """Choose the model for a `check` that names none. If the file's own cannot be had, that check then says why."""
    candidates = in_the_header(gguf)
    if not any(one.is_own for one in candidates):
        candidates += remembered(gguf.vocab.hash)
        if repo := repository_of(gguf.label):
            with suppress(TokparityError):
                candidates += on_the_card(repo)
    candidates = in_order(candidates)
    obstacles = []
    for candidate in candidates:
        try:
            if candidate.is_own or why_unrelated(candidate, load(candidate.model), gguf.vocab) is None:
                return candidate
        except TokparityError as error:
            if isinstance(error, GatedError):
                obstacles.append(f" {error}")
    if named := next((one for one in candidates if one.is_named), None):
        return named
    raise TokparityError(
        f"{gguf.label} does not say which model it was made from. Name it: tokparity check MODEL --gguf FILE."
        + "".join(obstacles[:1])
    )
