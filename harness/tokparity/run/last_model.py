"""Load a model, and keep it for callers that make several runs with one."""

import gc
from collections.abc import Callable

from tokparity.audit.loaded_model import LoadedModel
from tokparity.run.options import Options
from tokparity.sources.ggufs import names_a_gguf, open_gguf
from tokparity.sources.hub import ModelFiles, find_model
from tokparity.sources.models import Model, select_models
from tokparity.tokenizer.gguf_reference import files_of, open_reference


class LastModel:
    """A cache of one loaded model. Only the last is kept, since one can take a gigabyte."""

    def __init__(self, find: Callable[[str, bool], ModelFiles] = find_model) -> None:
        self._find = find
        self._held: dict[tuple[object, ...], LoadedModel] = {}

    def load(self, model: Model, options: Options) -> LoadedModel:
        key = (model, options.reference, options.trust_remote_code)
        if key not in self._held:
            if self._held:
                self._held.clear()
                gc.collect()  # A model refers to itself, and the collector is set to run rarely.
            if options.ggufs and names_a_gguf(model.source):
                files = files_of(open_gguf(model.source))
            else:
                files = self._find(model.source, options.trust_remote_code)
            self._held[key] = LoadedModel(model, open_reference(files, options.reference, options.trust_remote_code))
        return self._held[key]

    def only(self, options: Options) -> LoadedModel:
        """Load the model of a command that takes only one."""
        return self.load(select_models(options.models, options.models_file)[0], options)
