"""Tell whether a file tokenizes text as a vocabulary of our catalogue does, with no model at hand."""

from contextlib import suppress

from tokparity.audit.description import Description
from tokparity.core.errors import RefusedError, UnsupportedError
from tokparity.sources.catalogue import digest, merges_digest
from tokparity.tokenizer.builtin.stages import adds_bos, adds_eos, stages_of
from tokparity.vocab import Vocab, keys


def settings_digest(vocab: Vocab) -> str:
    """Digest what decides the ids of everyday text, beside the tokens and the merges. NFC does not."""
    stages = stages_of(vocab.standard().with_values({keys.NFC: None}))
    bos_and_eos = [
        vocab.special_id("bos") if adds_bos(vocab) else None,
        vocab.special_id("eos") if adds_eos(vocab) else None,
    ]
    settings = [stages.normalizer, stages.split, stages.ignore_merges, bos_and_eos, vocab.get(keys.CHARSMAP)]
    return digest(list(map(str, settings)))


def known_to_tokenize_as(file: Description) -> str | None:
    """Name the known vocabulary whose ordinary tokens, merges, split and other settings the file has."""
    with suppress(RefusedError, UnsupportedError):
        if file.known:
            own = merges_digest(file.vocab), settings_digest(file.vocab)
            return next((row.name for row in file.known if (row.merges, row.settings) == own), None)
    return None
