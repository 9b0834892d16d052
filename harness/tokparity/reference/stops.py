"""The tokens at which a model ends generation, by its own files."""

import itertools
from collections.abc import Collection, Mapping
from typing import Any

from tokparity.core.chats import Chat, says
from tokparity.reference.facts import Added
from tokparity.reference.load import settings
from tokparity.reference.open_values import ids_in, model_config
from tokparity.reference.rendering import rendered
from tokparity.sources.hub import ModelFiles

_REPLY = "Zq7"
_ROUND = (says("user", "Hello"), says("assistant", _REPLY))


def _after_the_reply(tokenizer: Any, chat: Chat, added: Mapping[int, Added]) -> tuple[list[int], str]:
    """Return the added tokens directly after the assistant's reply in the prompt, and all the text after it."""
    prompt = rendered(tokenizer, chat)
    tail = rest = prompt.partition(_REPLY)[2] if isinstance(prompt, str) else ""
    spelled = sorted(((i, t.content.strip()) for i, t in added.items()), key=lambda pair: -len(pair[1]))
    run = []
    while found := next(((i, text) for i, text in spelled if text and rest.lstrip().startswith(text)), None):
        run.append(found[0])
        rest = rest.lstrip().removeprefix(found[1])
    return run, tail


def turn_end(tokenizer: Any, added: Mapping[int, Added], listed: Collection[int]) -> int | None:
    """Find the token that ends an assistant's turn in the template. `listed` are the ids that a file calls EOS."""
    last, tail = _after_the_reply(tokenizer, Chat(_ROUND, add_generation_prompt=False), added)
    inner, _ = _after_the_reply(tokenizer, Chat([*_ROUND, says("user", "More")]), added)
    # What follows only a last turn, or only an earlier one, may as well open the next.
    common = [i for i, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(last, inner, strict=False))]
    places = {i: tail.index(added[i].content) for i in listed if i in added and added[i].content in tail}
    likeliest = [i for i in common if i in listed] + [i for i in common if added[i].special]
    return next(iter([*likeliest, *sorted(places, key=places.__getitem__), *(i for i in inner if i in listed)]), None)


def stops(files: ModelFiles, eos: int | None, turn: int | None, added: Mapping[int, Added]) -> dict[int, str]:
    """Return the ids at which a runtime must stop, each with what says so."""
    generating = ids_in(settings(files, "generation_config.json").get("eos_token_id"))
    # generation_config.json overrides config.json, where a class's default for another vocabulary often lingers.
    configured = [] if generating else [i for i in ids_in(model_config(files).get("eos_token_id")) if i in added]
    sources = (
        ([turn], "ends an assistant's turn in the chat template"),
        (generating, "generation_config.json lists as EOS"),
        (configured, "config.json lists as EOS"),
        ([eos], "is the tokenizer's EOS"),
    )
    found: dict[int, str] = {}
    for ids, why in sources:
        found |= {i: why for i in ids if i is not None and i not in found}
    return found
