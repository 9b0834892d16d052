import re
from collections.abc import Iterator

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule
from tokparity.core.notation import show
from tokparity.vocab import TokenType, keys

_NOT_FOR_TURNS = re.compile(r"unused|reserved|extra_id|dummy|fim|pad|mask|unk|^\W*(bos|eos|/?s|cls|sep)\W*$", re.I)


def find(described: Description) -> Iterator[Hit]:
    """Yield a hit if a chat model has turn markers but no chat template."""
    vocab = described.vocab
    has_template = any(vocab.get(key) for key in vocab.fields if keys.is_template(key))
    if has_template or not (described.serves_its_template and described.is_chat_model):
        return
    if described.is_embedder or described.is_reranker or vocab.family in ("bert", "t5"):
        return
    roles = {vocab.special_id(role) for role in keys.SPECIAL_IDS}
    markers = [
        piece
        for piece, token_id in described.added.items()
        if vocab.types[token_id] == TokenType.CONTROL and token_id not in roles and not _NOT_FOR_TURNS.search(piece)
    ]
    if not markers:
        return
    # llama.cpp falls back to ChatML, which is then at least the right kind of prompt.
    is_chatml = {"<|im_start|>", "<|im_end|>"} <= described.added.keys()
    is_a_fault = not is_chatml and not described.template_is_optional
    message = f"it is a chat model, with markers such as {show(markers[0])}, and has no chat template"
    yield Hit(
        f"{message}, so a server falls back to another",
        keys=[keys.CHAT_TEMPLATE],
        severity="high" if is_a_fault else None,
    )


RULE = Rule(
    name="missing-template",
    summary="a chat model has turn markers, but no chat template",
    explanation=(
        "Its name or its tags say that it is a chat model. llama-server then writes prompts in ChatML, which the model "
        "was not trained on. Where it has ChatML's own markers, this is only a note."
    ),
    remedy="Download a newer conversion, or start llama-server with --chat-template-file and the model's template.",
    model_remedy="Save the template that it was trained with as chat_template.jinja.",
    find=find,
)
