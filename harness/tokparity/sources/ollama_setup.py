"""What a model of Ollama's store has beside its GGUF: all that its Modelfile said."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from tokparity.core.chats import Chat, says

MEDIA_TYPE = "application/vnd.ollama.image."
LAYERS = ("template", "system", "params", "messages")


@dataclass(frozen=True)
class Setup:
    config: bytes = b"{}"
    layers: Mapping[str, bytes] = field(default_factory=dict)
    """The content of each of `LAYERS` that the manifest lists."""

    def validate(self) -> None:
        """Raise `ValueError`, `TypeError` or the like if a layer is not what Ollama writes."""
        self.with_preface(Chat([]))
        " ".join([self.template, self.renderer, *self.stop_words])

    @property
    def template(self) -> str:
        return self.layers.get("template", b"").decode()

    @property
    def renderer(self) -> str:
        """Name the built-in renderer that writes the prompts in place of any template, or give an empty text."""
        return str(json.loads(self.config).get("renderer") or "")

    @property
    def _parameters(self) -> dict[str, Any]:
        return dict(json.loads(self.layers.get("params", b"{}")) or {})

    @property
    def stop_words(self) -> list[str]:
        return list(self._parameters.get("stop") or ())

    @property
    def has_a_preface(self) -> bool:
        return bool(self.layers.get("system") or self.layers.get("messages"))

    @property
    def digest(self) -> str:
        return hashlib.sha256(ascii((self.config, sorted(self.layers.items()))).encode()).hexdigest()

    def with_preface(self, chat: Chat) -> Chat:
        """Put the owner's SYSTEM and MESSAGE lines before a conversation, as Ollama does."""
        stored = json.loads(self.layers.get("messages", b"[]")) or ()
        messages = [*(says(one["role"], one["content"]) for one in stored), *chat.messages]
        has_its_own = any(message["role"] == "system" for message in chat.messages[:1])
        if self.layers.get("system") and not has_its_own:
            messages.insert(0, says("system", self.layers["system"].decode()))
        return chat._replace(messages=messages)

    def with_template(self, template: str, stop_words: Sequence[str]) -> "Setup":
        parameters = json.dumps(self._parameters | {"stop": list(stop_words)})
        return replace(self, layers={**self.layers, "template": template.encode(), "params": parameters.encode()})
