"""The prompts that Ollama writes for a model, as text."""

from collections.abc import Callable
from contextlib import suppress

from tokparity.core.chats import Chat
from tokparity.core.errors import RefusedError, UnaskedError, UnavailableError
from tokparity.runtimes.ollama_api import OllamaApi
from tokparity.runtimes.ollama_chats import OllamaChats
from tokparity.runtimes.ollama_server import OllamaServer
from tokparity.sources.ollama_setup import Setup
from tokparity.tokenizer.builtin.stages import adds_bos
from tokparity.vocab import TokenType, Vocab, keys
from tokparity.vocab.pieces import BYTE_CHARS

CONTEXT = 4096
Render = Callable[[Chat], str | RefusedError]
"""It gives a prompt with the BOS that Ollama adds, or Ollama's refusal. It raises `UnaskedError` if it cannot ask."""


def prompts_of(api: OllamaApi, model: str, vocab: Vocab) -> Render:
    chats, bos = OllamaChats(api, model, vocab), vocab.special_id("bos")
    start = [bos] if adds_bos(vocab) and bos is not None else []
    with suppress(UnaskedError, ValueError):
        start = chats.start
    before = "".join(vocab.tokens[token_id] for token_id in start)

    def render(chat: Chat) -> str | RefusedError:
        try:
            return before + chats.prompt(chat.request())
        except ValueError as error:
            return RefusedError(str(error).replace(f"registry.ollama.ai/library/{model}:latest", "it"))

    return render


def prompts_under(server: OllamaServer, vocab: Vocab, setup: Setup) -> Render:
    """Render with this setup in our own Ollama."""
    api, small = server.api(CONTEXT), _only_bytes(vocab)
    model = server.store(small, None, setup)
    try:
        api.tokenize(model, "a")
    except ValueError as error:
        raise UnavailableError(
            f"{server.program} runs no stand-in model ({error}). Use Ollama 0.12 or later."
        ) from error
    return prompts_of(api, model, small)


def _only_bytes(vocab: Vocab) -> Vocab:
    """Keep only what a template can read. Ollama reads the whole header again for each request."""
    ids = {role: vocab.special_id(role) for role in ("bos", "eos")}
    pieces = {role: vocab.tokens[at] for role, at in ids.items() if at is not None and at < len(vocab.tokens)}
    ordinary = [*BYTE_CHARS, "ab"]
    tokens = list(dict.fromkeys([*ordinary, *pieces.values()]))
    return Vocab.of(
        {
            keys.MODEL: "gpt2",
            keys.PRE: "gpt-2",
            keys.TOKENS: tokens,
            keys.TOKEN_TYPE: [TokenType.NORMAL] * len(ordinary) + [TokenType.CONTROL] * (len(tokens) - len(ordinary)),
            keys.MERGES: ["a b"],
            keys.ADD_BOS: adds_bos(vocab) and "bos" in pieces,
            **{keys.SPECIAL_IDS[role]: tokens.index(piece) for role, piece in pieces.items()},
            **{key: vocab.get(key) for key in vocab.fields if keys.is_template(key)},
        }
    )
