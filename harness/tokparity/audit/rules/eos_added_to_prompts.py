from collections.abc import Iterator

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule
from tokparity.core.notation import show
from tokparity.tokenizer.builtin.stages import adds_eos
from tokparity.vocab import keys


def find(described: Description) -> Iterator[Hit]:
    """Yield a hit if a chat model has EOS appended to its prompts, or one of its files asks for that."""
    vocab = described.vocab
    eos = vocab.special_id("eos")
    # These two families end each input with a token by design, and the answer comes from a decoder or from nothing.
    if vocab.family in ("bert", "t5") or eos is None or eos >= len(vocab.tokens):
        return
    # Where only one of a model's files asks for it, transformers may not add it, and a converter does.
    if described.generates_chats and (adds_eos(vocab) or "eos" in described.disputed_flags):
        yield Hit(
            f"it has {show(vocab.tokens[eos])} appended to every prompt, so the model sees its answer as already ended",
            values=eos,
            keys=[keys.ADD_EOS],
            repair={keys.ADD_EOS: False},
            assumption="that it is a chat model, and no embedder",
            shows_in=["chat"],
        )


RULE = Rule(
    name="eos-added-to-prompts",
    summary="a chat model has EOS appended to every prompt",
    explanation=(
        "Training often turns add_eos_token on, and saves it. llama-server then ends each chat prompt with EOS. An "
        "embedder or a reranker needs that token, and is told by its pooling type, modules.json, its tags or its name."
    ),
    remedy="Set tokenizer.ggml.add_eos_token to false.",
    model_remedy=(
        "Set add_eos_token to false in tokenizer_config.json, and take EOS out of tokenizer.json's post_processor."
    ),
    find=find,
    spoils_the_reference=True,
)
