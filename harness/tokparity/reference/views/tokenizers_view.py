"""The view `tokenizers` runs `tokenizer.json` alone. BOS, EOS and the chat template come from transformers."""

import dataclasses
import json
from collections.abc import Sequence
from functools import cached_property
from typing import Any

from tokparity.core.answers import EncodeOptions, Ids
from tokparity.core.errors import TokparityError
from tokparity.reference.corrections import components_only
from tokparity.reference.describe import describe
from tokparity.reference.facts import Facts
from tokparity.reference.load import stages_in, tokenizer_json
from tokparity.reference.reading import MATCHING_FLAGS, STAGES, Reading, read_as, with_model
from tokparity.reference.switch import Switch
from tokparity.reference.views.transformers_view import TransformersView
from tokparity.reference.views.view import encode_with
from tokparity.sources.hub import ModelFiles


def _added_token(stored: dict[str, Any]) -> Any:
    from tokenizers import AddedToken

    return AddedToken(stored["content"], special=stored["special"], **{flag: stored[flag] for flag in MATCHING_FLAGS})


class TokenizersView:
    def __init__(self, files: ModelFiles, auto: TransformersView, reading: Reading) -> None:
        from tokenizers import Tokenizer

        path = tokenizer_json(files)
        if path is None:
            raise TokparityError(f"{files.label} has no tokenizer.json. Choose another --reference.")
        file = stages_in(path)
        self._state: dict[str, Any] | None = None
        # The model takes seconds to load, and transformers mostly has the very same.
        if not reading.spaced and (shared := auto.model_if_equal(file["model"])):
            model, model_state = shared
            stages = components_only(file, STAGES)
            self.backend = read_as(with_model(stages, model, map(_added_token, file.get("added_tokens", ()))), reading)
            self._state = json.loads(stages.to_str()) | {"model": model_state}
        else:
            self.backend = read_as(Tokenizer.from_file(str(path)), reading)
        self._files, self._auto = files, auto
        self._parsing = Switch(lambda on: setattr(self.backend, "encode_special_tokens", not on))

    @cached_property
    def facts(self) -> Facts:
        state = self._state or json.loads(self.backend.to_str())
        facts = describe(self._auto.tokenizer, self.backend, state, self._files, [])
        return dataclasses.replace(facts, clean_spaces=False)

    def encode(self, texts: Sequence[str], options: EncodeOptions) -> list[Ids]:
        with self._parsing.held(options.parse_special):
            return encode_with(self.backend, texts, options)

    def decode(self, batch: Sequence[Ids], cleaned: bool = True) -> list[str]:
        with self._parsing.held(True):
            return list(self.backend.decode_batch(batch, skip_special_tokens=False))

    def clean(self, text: str) -> str:
        return text
