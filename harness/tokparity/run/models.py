"""Load the model that a run names."""

from tokparity.diagnose.subject import Subject
from tokparity.run.options import Options
from tokparity.sources.ggufs import names_a_gguf, open_gguf
from tokparity.sources.hub import find_model
from tokparity.sources.models import Model, select_models
from tokparity.tokenizer.gguf_reference import files_of, open_reference


class LastModel:
    """This keeps the last model loaded, for callers that make several runs with one."""

    def __init__(self) -> None:
        self._held: dict[tuple[object, ...], Subject] = {}

    def subject(self, model: Model, options: Options) -> Subject:
        key = (model, options.reference, options.trust_remote_code)
        if key not in self._held:
            self._held.clear()
            if options.ggufs and names_a_gguf(model.source):
                files = files_of(open_gguf(model.source))
            else:
                files = find_model(model.source, options.trust_remote_code)
            self._held[key] = Subject(model, open_reference(files, options.reference, options.trust_remote_code))
        return self._held[key]

    def only(self, options: Options) -> Subject:
        """Load the model of a command that takes only one."""
        return self.subject(select_models(options.models, options.models_file)[0], options)
