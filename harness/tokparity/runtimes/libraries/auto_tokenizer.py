"""`autotokenizer@VERSION`: the `AutoTokenizer` of that transformers, on the tokenizers that pip chooses for it."""

import json
import os
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from pathlib import Path
from typing import Any
from unittest import mock

from tokparity.core.answers import EncodeOptions, Ids

_SETTINGS = {
    **dict.fromkeys(("HF_HUB_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "TRANSFORMERS_NO_ADVISORY_WARNINGS"), "1"),
    **dict.fromkeys(("USE_TORCH", "USE_TF", "USE_FLAX"), "0"),  # Ours may not fit this release, and no model is run.
    "TOKENIZERS_PARALLELISM": "false",
}
_SPLITS_SPECIAL_TOKENS = (4, 42)
"""Before this release, a tokenizer with a Rust backend ignores or refuses `split_special_tokens` in a call."""
_RENDERING_MODULE = "transformers.utils.chat_template_utils"


def _names_a_class(folder: Path) -> bool:
    stated = {"config.json": "model_type", "tokenizer_config.json": "tokenizer_class"}
    return any((folder / n).is_file() and key in json.loads((folder / n).read_bytes()) for n, key in stated.items())


def _clock_at(moment: datetime) -> AbstractContextManager[object]:
    """Stop the clock of `strftime_now`, in a release that has that function."""
    stopped = type("Stopped", (datetime,), {"now": staticmethod(lambda tz=None: moment)})
    module = sys.modules.get(_RENDERING_MODULE)
    return mock.patch.object(module, "datetime", stopped) if hasattr(module, "datetime") else nullcontext()


class AutoTokenizer:
    can_be_forked = True

    def __init__(self, model: str, packages: str, *, trust_remote_code: bool = False) -> None:
        os.environ.update(_SETTINGS)
        sys.path.insert(0, packages)
        import tokenizers
        import transformers

        self.version = f"{transformers.__version__} (tokenizers {tokenizers.__version__})"
        is_bare = Path(model, "tokenizer.json").is_file() and not _names_a_class(Path(model))
        loader = transformers.PreTrainedTokenizerFast if is_bare else transformers.AutoTokenizer
        self._tokenizer: Any = loader.from_pretrained(model, trust_remote_code=trust_remote_code)
        release = tuple(map(int, transformers.__version__.split(".")[:2]))
        self.fixed = {} if release >= _SPLITS_SPECIAL_TOKENS else {"parse_special": True}
        if hasattr(self._tokenizer, "apply_chat_template"):
            self.encode_chats = self._encode_chats

    def _encoded(self, *texts: list[str], options: EncodeOptions, **more: bool) -> Any:
        more |= {} if self.fixed else {"split_special_tokens": not options.parse_special}
        whole = {"padding": False, "truncation": False, "verbose": False}
        return self._tokenizer(*texts, add_special_tokens=options.add_special, **whole, **more)

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        return list(self._encoded(list(texts), options=options)["input_ids"])

    def encode_pairs(self, pairs: Sequence[dict[str, str]]) -> list[dict[str, Ids]]:
        halves = ([pair[half] for pair in pairs] for half in ("query", "document"))
        found = self._encoded(*halves, options=EncodeOptions(), return_token_type_ids=True)
        return [{"ids": a, "types": b} for a, b in zip(found["input_ids"], found["token_type_ids"], strict=True)]

    def decode(self, batch: Sequence[Ids]) -> list[bytes]:
        return [self._tokenizer.decode(ids, skip_special_tokens=False).encode() for ids in batch]

    def pieces(self, ids: Sequence[int]) -> list[bytes | Exception]:
        found = self._tokenizer.convert_ids_to_tokens(list(ids))
        return [LookupError("no such id") if piece is None else piece.encode() for piece in found]

    def _encode_chats(self, chats: Sequence[dict[str, Any]]) -> list[Ids]:
        return self.encode(list(map(self._prompt, chats)), EncodeOptions(add_special=False))

    def _prompt(self, chat: dict[str, Any]) -> str:
        more = {"chat_template": chat["template"], "add_generation_prompt": chat["add_generation_prompt"]}
        more |= {"tools": chat["tools"]} if chat["tools"] else {}
        with _clock_at(datetime.fromisoformat(chat["now"])):
            return str(
                self._tokenizer.apply_chat_template(chat["messages"], tokenize=False, **chat["variables"] | more)
            )
