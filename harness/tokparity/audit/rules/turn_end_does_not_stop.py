from collections.abc import Iterator

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule
from tokparity.audit.turns import turn_end
from tokparity.core.notation import show
from tokparity.vocab import keys


def find(described: Description) -> Iterator[Hit]:
    """Yield a hit if nothing that the chat template writes after an answer is a stop token."""
    if described.stops is None or not described.generates_chats or (ending := turn_end(described)) is None:
        return
    vocab = described.vocab
    stops = [vocab.tokens[token_id] for token_id in described.stops if token_id < len(vocab.tokens)]
    if any(stop in ending.tail for stop in stops if stop.strip()):
        return
    token = show(vocab.tokens[ending.token_id])
    message = f"its chat template ends an answer with {token}, at which generation does not stop"
    is_its_eos = ending.token_id == vocab.special_id("eos")
    is_harmless = described.may_be_base_model and not (described.is_chat_model or is_its_eos)
    unused_stop_keys = [key for key in keys.OTHER_STOPS if key not in vocab.fields]
    yield Hit(
        message + (". That is no fault if it is a base model" if is_harmless else ""),
        values=(ending.token_id, sorted(described.stops)),
        keys=keys.STOPS,
        severity=None if is_harmless else "high",
        repair={unused_stop_keys[0]: ending.token_id} if unused_stop_keys else {},
        assumption="that its chat template is right",
    )


RULE = Rule(
    name="turn-end-does-not-stop",
    summary="generation does not stop at the token that ends an answer",
    explanation=(
        "The model then writes on, often as the user. A GGUF stops at the ids that its keys name, and at the spellings "
        "that llama.cpp knows. A model's folder stops at the eos_token_id of generation_config.json, "
        "else of config.json."
    ),
    remedy="Download a newer conversion, or give the server that token as a stop word.",
    model_remedy="Add that token's id to eos_token_id in generation_config.json and config.json.",
    find=find,
)
