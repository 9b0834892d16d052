"""The user's corpora as texts, with conversations rendered for the model at hand."""

from collections.abc import Callable, Iterator
from pathlib import Path

from tokparity.core.cases import Labels
from tokparity.inputs.files import read_items
from tokparity.inputs.stored.conversations import Conversation
from tokparity.inputs.stored.fields import Item
from tokparity.inputs.stored.records import Layout, Remarks, require_text
from tokparity.reference import Reference
from tokparity.reference.chats import prompt_for


def own_texts(
    path: Path, layout: Layout, reference: Reference, remarks: Remarks, meet: Callable[[Item], None]
) -> Iterator[tuple[list[str], Labels]]:
    """Yield the texts of a corpus with their groups, and hand each item to `meet` as it is read."""
    has_template = bool(reference.facts.chat_templates)
    for item, labels in read_items(path, layout, remarks):
        meet((item, labels))
        if isinstance(item, list):
            yield item, labels
        if not isinstance(item, Conversation):
            continue
        chat = prompt_for(reference, item.chat) if has_template else None
        if not isinstance(chat, str):
            why = "the model's chat template fails there" if has_template else "the model has no chat template"
            remarks.count("conversation", f"could only be checked turn by turn, because {why}")
        for text in [chat] if isinstance(chat, str) else item.contents():
            yield [require_text(text, f"a conversation of {dict(labels)['file']}")], labels
