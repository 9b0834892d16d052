"""Convert a reference tokenizer to GGUF keys, and write those to a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokparity.core.added_texts import added_token_texts
from tokparity.core.answers import as_text
from tokparity.core.edge_cases import EDGE_CASES
from tokparity.core.errors import RefusedError, UnsupportedError
from tokparity.core.notation import show
from tokparity.reference import Facts, Reference
from tokparity.reference.infill import infill_tokens
from tokparity.reference.load import settings
from tokparity.tokenizer.builtin import Tokenizer
from tokparity.tokenizer.convert import tokens
from tokparity.tokenizer.convert.families import family_of, model_keys
from tokparity.tokenizer.convert.stage_keys import with_stages
from tokparity.vocab import Vocab, keys
from tokparity.vocab.fields import Field, Kind
from tokparity.vocab.header import Header
from tokparity.vocab.infill import infill_ids
from tokparity.vocab.stand_in import MODEL_TYPE, placeholders
from tokparity.vocab.write import write_new

_TRIED_ADDED_TOKENS = 8


@dataclass(frozen=True)
class Conversion:
    vocab: Vocab
    warnings: list[str]
    repo: str | None
    model_type: str | None = None
    subfolder: str = ""

    def write(self, path: Path) -> Header:
        # Each family's name is also that of an architecture which llama.cpp knows.
        family = self.vocab.family
        fields = placeholders(family)
        if self.model_type:
            fields[MODEL_TYPE] = Field(Kind.STRING, self.model_type)
        if self.repo:
            fields["general.name"] = Field(Kind.STRING, self.repo.rpartition("/")[2])
        if self.repo and not self.subfolder:  # MODEL is inferred from this, and the root may hold another tokenizer.
            fields["general.source.huggingface.repository"] = Field(Kind.STRING, self.repo)
        return write_new(path, family, fields | dict(self.vocab.fields))


def convert(reference: Reference, pre: str | None = None) -> Conversion:
    """Convert the tokenizer as the view `auto` has it, so that a model has one conversion."""
    reference = reference.under("auto")
    values, warnings = reference.remembered(("conversion", pre), lambda: _converted(reference, pre))
    files, vocab = reference.files, Vocab.of(values)
    model_type = settings(files, "config.json").get("model_type")
    return Conversion(vocab, warnings, files.repo, model_type if isinstance(model_type, str) else None, files.subfolder)


def _converted(reference: Reference, pre: str | None) -> tuple[dict[str, Any], list[str]]:
    facts, warnings = reference.facts, list[str]()
    try:
        family = family_of(facts)
        pieces = tokens.piece_keys(facts, family)
        vocab = Vocab.of(
            {
                keys.MODEL: family,
                keys.PRE: "default",
                **pieces,
                **model_keys(facts, family, len(pieces[keys.TOKENS])),
                **tokens.special_keys(facts, family),
                **tokens.added_token_keys(facts),
                **tokens.chat_template_keys(facts),
            }
        )
        if (markers := infill_tokens(facts)) and list(infill_ids(vocab).values()) not in markers:
            vocab = vocab.with_values(dict(zip(keys.INFILL, markers[0], strict=True)))
        vocab = with_stages(vocab.with_values(tokens.chat_variable_keys(facts, vocab)), facts, pre, warnings)
        vocab = vocab.with_values(tokens.pair_keys(facts, vocab))
        if vocab.extension_keys:
            vocab = vocab.with_values({keys.X_VERSION: keys.EXTENSION_VERSION})
        if pre is None:
            _try_out(vocab, reference)
    except (UnsupportedError, RefusedError) as error:
        raise UnsupportedError(
            f"cannot convert {reference.files.label}: {error}. "
            "A GGUF made elsewhere can still be checked: pass it with --gguf, and a runtime with --impl."
        ) from error
    return {key: field.value for key, field in vocab.fields.items()}, warnings


def _named(facts: Facts, *stages: str) -> str:
    kinds = {stage: " then ".join(part["type"] for part in facts.parts(stage)) for stage in stages}
    return ", ".join(f"its {stage.replace('_', '-')} {kind}" for stage, kind in kinds.items() if kind) or "no decoder"


def _try_out(vocab: Vocab, reference: Reference) -> None:
    """Refuse keys that do not give the reference's answers, since a tokenizer class can do more than it shows."""
    tokenizer = Tokenizer(vocab)
    added = [token.content for token in reference.facts.added.values()][-_TRIED_ADDED_TOKENS:]
    texts = [*EDGE_CASES, *added_token_texts(added, thorough=False)]
    expected = reference.encode(texts)
    decoded = reference.decode(expected)
    for index, (text, ids) in enumerate(zip(texts, expected, strict=True)):
        if tokenizer.encode(text) != ids:
            raise UnsupportedError(
                f"it encodes {show(text)} as {show(ids)}, which GGUF cannot express with "
                f"{_named(reference.facts, 'normalizer', 'pre_tokenizer', 'model')}"
            )
        if not decoded.accepts(index, as_text(tokenizer.decode(ids))):
            raise UnsupportedError(
                f"it decodes {show(ids)} as {show(decoded.texts[index])}, which GGUF cannot express with "
                f"{_named(reference.facts, 'decoder')}"
            )
