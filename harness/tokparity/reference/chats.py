"""Conversations as the model's own template writes them."""

from typing import Any

from tokparity.reference.reference import Reference
from tokparity.reference.views import TransformersView


def render_chat(reference: Reference, messages: list[dict[str, Any]], tools: Any) -> str | None:
    """None if the template rejects the conversation."""
    view = reference.under("auto").view
    assert isinstance(view, TransformersView)
    prompt = messages[-1]["role"] != "assistant"
    try:
        return str(
            view.tokenizer.apply_chat_template(messages, tools=tools, tokenize=False, add_generation_prompt=prompt)
        )
    except Exception:  # A template may do so in any way.
        return None
