"""In a model of Ollama's store, the Modelfile says where generation stops, so a missing stop is the setup's fault."""

from collections.abc import Sequence
from dataclasses import replace

from tokparity.checks.registry import AT_RUNTIME, found_by
from tokparity.checks.stop import Stop, is_text, required_stops
from tokparity.core.notation import listing, show
from tokparity.diagnose.cause import Cause, Example, FileFault, SetupFault
from tokparity.run.context import Context
from tokparity.sources.ollama_store import SCHEME
from tokparity.tokenizer.builtin.stops import stops_of
from tokparity.vocab import keys


def with_stop_words(context: Context, causes: Sequence[Cause]) -> list[Cause]:
    """Return the causes, with each fault of the file that a stop word would cure blamed on the setup instead."""
    if not context.gguf.label.startswith(SCHEME):
        return list(causes)
    return [_as_a_missing_stop_word(context, cause) or cause for cause in causes]


def _as_a_missing_stop_word(context: Context, cause: Cause) -> SetupFault | None:
    """Return None unless the cause lies in the file's stop keys, and all that it does is to miss a stop."""
    if not isinstance(cause, FileFault) or cause.blame != "file" or not set(cause.keys) <= set(keys.STOPS):
        return None
    lines = [effect.as_difference() for effect in cause.effects if found_by(effect) in AT_RUNTIME]
    if cause.audited:
        lines.append(cause.audited.difference)
    if not lines or not all(line.check == Stop.name and line.expected for line in lines):
        return None
    facts, vocab = context.model.reference.facts, context.gguf.vocab
    stops = stops_of(vocab.standard())
    words = [facts.pieces[token_id] or "" for token_id in required_stops(facts, vocab) if token_id not in stops]
    if not words or any(is_text(facts, token_id) for token_id in stops):
        return None
    return SetupFault(
        # A baseline knows it by its key, whatever the blame.
        signature=replace(cause.signature, blame="setup"),
        sentence=f"generation does not stop at {listing(list(map(show, words)))}, for which Ollama has no stop word",
        example=Example(lines[0]),
        reach=cause.reach,
        stop_words=words,
        misses_a_needed_stop=cause.is_high,
    )
