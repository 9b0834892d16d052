"""Ollama's HTTP API. It has no call that tokenizes, so ids are read from the `context` of an answer."""

from collections.abc import Mapping
from typing import Any

from tokparity.core.answers import Ids
from tokparity.core.errors import UnaskedError, UnavailableError
from tokparity.runtimes.connection import Connection

_AS_IT_IS = "{{ .Prompt }}"
# Whatever is generated would join the context. The empty stop matches at once, and a limit of 1 would come first.
_NO_ANSWER = {"num_predict": 2, "stop": [""], "temperature": 0}
_LONGEST_FOR_REAL_WEIGHTS = 2000
_NO_TOKENS = "no input provided"
_NO_PROMPT = "Ollama takes no prompt that has no tokens"


class OllamaApi(Connection):
    called = "Ollama"

    def __init__(self, url: str, options: Mapping[str, int] | None = None, is_ours: bool = False) -> None:
        super().__init__(url, is_ours)
        self._options = {**_NO_ANSWER, **(options or {})}
        self.longest: int | None = None
        """No text of more bytes is run through the model."""

    @classmethod
    def at(cls, address: str) -> "OllamaApi":
        """Reach a running Ollama by any of the URLs that people know it by."""
        api = cls(address.partition("?")[0].rstrip("/").removesuffix("/v1").removesuffix("/api"))
        api.longest = _LONGEST_FOR_REAL_WEIGHTS
        return api

    def request(self, path: str, body: Any = None, data: bytes | None = None) -> Any:
        """Send a request and return the JSON of its answer. Raises `ValueError` if the server rejects it."""
        method = "GET" if body is None and data is None else "POST"
        response = self.http(method, f"{self.url}/api/{path}", json=body, data=data)
        answer = response.json() if response.content else {}
        if not response.ok:
            raise ValueError(answer.get("error", f"HTTP {response.status_code}"))
        return answer

    def _generate(self, model: str, prompt: str, **more: Any) -> Any:
        body = {"model": model, "prompt": prompt, "template": _AS_IT_IS, "stream": False, "options": self._options}
        # Without a context, even an empty one, the model's MESSAGE lines would go before the prompt.
        return self.request("generate", body | {"context": []} | more)

    def chat(self, model: str, messages: list[dict[str, Any]], **more: Any) -> Any:
        body = {"model": model, "messages": messages, "stream": False, "truncate": False, "options": self._options}
        return self.request("chat", body | more)

    def tokenize(self, model: str, text: str) -> Ids:
        """Return the text's ids, without BOS and with special tokens parsed."""
        if not text:
            raise UnaskedError(_NO_PROMPT)
        if self.longest and len(text.encode()) > self.longest:
            raise UnaskedError(
                f"no text of over {self.longest:,} bytes is run through real weights; ollama@VERSION takes it"
            )
        try:
            answer = self._generate(model, text)
        except ValueError as error:
            raise (UnaskedError(_NO_PROMPT) if _NO_TOKENS in str(error) else error) from None
        if answer.get("response") or answer.get("thinking"):
            raise UnavailableError("this Ollama does not stop before it answers, so a prompt's ids cannot be told.")
        return list(answer.get("context") or ())

    def rendered(self, model: str, prompt: str, context: Ids) -> str | None:
        """Return the prompt that the model would be given, or None if this version of Ollama does not tell."""
        answer = self._generate(model, prompt, context=context, _debug_render_only=True)
        return dict[str, str](answer.get("_debug_info") or {}).get("rendered_template")
