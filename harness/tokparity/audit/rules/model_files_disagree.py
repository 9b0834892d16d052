from collections.abc import Iterator

from tokparity.audit.description import Description
from tokparity.audit.rules import Hit, Rule
from tokparity.tokenizer.builtin.stages import adds_bos, adds_eos
from tokparity.vocab import keys

_FLAGS = {"bos": (keys.ADD_BOS, adds_bos), "eos": (keys.ADD_EOS, adds_eos)}


def find(described: Description) -> Iterator[Hit]:
    """Yield a hit where the model's files disagree and the GGUF follows the one that transformers ignores. For a model
    by itself, yield only notes.
    """
    if described.file is None:
        yield from _notes(described)
    elif model := described.model:
        if name := model.unused_templates.get(described.vocab.get(keys.CHAT_TEMPLATE)):
            message = (
                f"the model has two chat templates, and the file has that of {name}, which transformers does not use"
            )
            yield Hit(message, values=name, keys=[keys.CHAT_TEMPLATE])
        for role, how in model.disputed_flags.items():
            key, adds = _FLAGS[role]
            if adds(described.vocab) != adds(model.vocab):
                who = (
                    "the file adds it and transformers"
                    if adds(described.vocab)
                    else "transformers adds it and the file"
                )
                yield Hit(
                    f"the model's files disagree on {role.upper()}: {how}. Here {who} does not", values=role, keys=[key]
                )


def _notes(model: Description) -> Iterator[Hit]:
    """Yield a note for each model file with a chat template that transformers ignores and a converter may use."""
    if model.template:
        for name in dict.fromkeys(model.unused_templates.values()):
            yield Hit(f"{name} has a chat template that transformers does not use, and a converter may", severity=None)


RULE = Rule(
    name="model-files-disagree",
    summary="the model's files give two answers, and the GGUF follows the one that transformers does not",
    explanation=(
        "A model can hold two chat templates, or say twice whether BOS or EOS is added; its template is one of those "
        "files. Training through transformers saw only one of the two. Its severity is that of the difference."
    ),
    remedy="Make the model's files agree with what it was trained on, and convert it again.",
    find=find,
    blames_the_model=True,
)
