"""Warnings about where Hugging Face's views of a model part, each with the smallest text found."""

from collections.abc import Sequence
from importlib import metadata

from tokparity.core.answers import EncodeOptions
from tokparity.core.cases import Case
from tokparity.core.differences import HUGGING_FACE
from tokparity.core.errors import UnsupportedError
from tokparity.core.notation import show
from tokparity.core.passes import delete_stretches
from tokparity.core.shrinker import shrink
from tokparity.reference.reference import Reference
from tokparity.reference.views import TransformersView

_LIBRARIES = {"tokenizers": "tokenizer.json alone", "auto": "AutoTokenizer with the stages of tokenizer.json"}
_BARE = EncodeOptions(add_special=False)


def view_warnings(reference: Reference, texts: Sequence[str]) -> list[str]:
    return list(reference.remembered(("warnings", list(texts)), lambda: _view_warnings(reference, texts)))


def _view_warnings(reference: Reference, texts: Sequence[str]) -> list[str]:
    facts, view = reference.facts, reference.view
    added = [token.content for token in facts.added.values()]
    warnings = []
    if isinstance(view, TransformersView) and view.replaced:
        example = _example(reference, reference.under("transformers"), texts, _BARE)
        warnings.append(
            f"transformers replaces the {' and '.join(view.replaced).replace('_', '-')} of tokenizer.json; "
            f"the one in tokenizer.json is expected{': ' + example if example else ''}. "
            "A model that was trained or fine-tuned "
            f"through transformers {metadata.version('transformers')} saw the replacement, which `save_pretrained` "
            "also writes; --reference transformers checks against that"
        )
    if isinstance(view, TransformersView) and reference.name == "auto" and facts.expected_from == HUGGING_FACE:
        warnings += _edited_decoding(reference, view)
    for other in reference.other_views():
        plain = not (reference.knows_added_tokens and other.knows_added_tokens)
        usable = [text for text in texts if not any(token in text for token in added)] if plain else texts
        try:
            example = _example(reference, other, usable, _BARE) or _example(reference, other, usable, EncodeOptions())
        except UnsupportedError as error:
            warnings.append(f"the view {other.name} was not compared: {error}")
            continue
        if example:
            warnings.append(
                f"Hugging Face's views differ: {example}. A model saw the ids of the one that it was trained through; "
                f"if that was {_LIBRARIES.get(other.name, other.name)}, --reference {other.name} checks against those"
            )
    return warnings


def reading_example(read: Reference, plain: Reference, texts: Sequence[str], options: EncodeOptions) -> str | None:
    """Show the smallest text to which a GGUF's reading of the model gives other ids, with both lists of ids."""
    return _example(read, plain, texts, options, ("file", "model"))


def _example(
    ours: Reference, theirs: Reference, texts: Sequence[str], options: EncodeOptions, names: Sequence[str] = ()
) -> str | None:
    def differing(batch: Sequence[str]) -> list[str]:
        answers = zip(batch, ours.encode(batch, options), theirs.encode(batch, options), strict=True)
        return [text for text, first, second in answers if first != second]

    found = differing(texts)
    if not found:
        return None
    shortest = Case("encode", min(found, key=lambda text: (len(text), text)), options)
    text = shrink(shortest, lambda case: bool(differing([case.given])), [delete_stretches]).given
    (first,), (second,) = ours.encode([text], options), theirs.encode([text], options)
    flags = "".join(f" {flag}=False" for flag, on in options._asdict().items() if not on)
    one, other = names or (ours.name, theirs.name)
    return f"text={show(text)}{flags} {one}={show(first)} {other}={show(second)}"


def _edited_decoding(reference: Reference, view: TransformersView) -> list[str]:
    ids = [i for i in reference.facts.added if i not in reference.facts.garbled]
    for token_id, text in zip(ids, view.decode([[i] for i in ids]), strict=True):
        if (edited := view.tokenizer.decode([token_id])) != text:
            return [
                f"{type(view.tokenizer).__name__} edits decoded text; what its decoder gives is expected: "
                f"id={token_id} auto={show(text)} transformers={show(edited)}"
            ]
    return []
