"""The user's corpora as texts, with conversations rendered for the model at hand."""

from collections.abc import Iterator
from pathlib import Path

from tokparity.corpus.files import read_items
from tokparity.corpus.stored.records import Layout, Remarks, require_text
from tokparity.reference import Reference
from tokparity.reference.chats import render_chat
from tokparity.report.cases import Labels


def own_texts(path: Path, layout: Layout, reference: Reference, remarks: Remarks) -> Iterator[tuple[str, Labels]]:
    has_template = bool(reference.facts.chat_templates)
    for item, labels in read_items(path, layout, remarks):
        if isinstance(item, str):
            yield item, labels
            continue
        chat = render_chat(reference, item.messages, item.tools) if has_template else None
        if chat is None:
            why = "the model's chat template fails there" if has_template else "the model has no chat template"
            remarks.count("conversation", f"could only be checked turn by turn, because {why}")
        for text in item.contents() if chat is None else [chat]:
            yield require_text(text, f"a conversation of {dict(labels)['file']}"), labels
