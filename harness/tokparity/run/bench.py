"""What the stages of a run work with: the loaded model, the file, the running runtimes and their answers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from tokparity.checks.readers import Runtimes
from tokparity.checks.recording import Recording
from tokparity.checks.sides import Sides, Workers
from tokparity.core import sandbox
from tokparity.diagnose.subject import Subject
from tokparity.inputs.generators import Material
from tokparity.inputs.material import material_of
from tokparity.run.cluster import Bundle, open_cluster
from tokparity.run.options import Options
from tokparity.run.processes import local_workers
from tokparity.sources.ggufs import GgufFile, names_a_gguf, open_gguf
from tokparity.sources.hub import ModelFiles, find_model
from tokparity.sources.models import Model, select_models
from tokparity.tokenizer.gguf_reference import files_of, open_reference


@dataclass(frozen=True)
class Bench:
    """The model, the file and the running runtimes of one run, and the recording of their answers."""

    subject: Subject
    gguf: GgufFile
    runtimes: Runtimes
    recording: Recording
    options: Options
    progress: Callable[[str, float], None]
    so_far: Callable[[str], None]
    say: Callable[[str], None]

    @cached_property
    def material(self) -> Material:
        return material_of(self.subject.reference, self.gguf.vocab, self.options.suite)

    @cached_property
    def workers(self) -> Workers:
        options, reference, client = self.options, self.subject.reference, self.runtimes.under_test
        if options.cluster is None:
            return local_workers(
                Sides(reference, self.gguf.vocab, self.runtimes.start), options.jobs, options.limits.seconds
            )
        bundle = Bundle(reference, client.gguf, self.runtimes.spec, client.greeting.version, options.limits)
        return self.runtimes.enter_context(open_cluster(options.cluster, bundle))


class LastModel:
    """This keeps the last model loaded, for callers that make several runs with one."""

    def __init__(self, find: Callable[[str, bool], ModelFiles] = find_model) -> None:
        self._find = find
        self._held: dict[tuple[object, ...], Subject] = {}

    def subject(self, model: Model, options: Options) -> Subject:
        key = (model, options.reference, options.trust_remote_code)
        if key not in self._held:
            self._held.clear()
            sandbox.stop()
            if options.ggufs and names_a_gguf(model.source):
                files = files_of(open_gguf(model.source))
            else:
                files = self._find(model.source, options.trust_remote_code)
            self._held[key] = Subject(model, open_reference(files, options.reference, options.trust_remote_code))
        return self._held[key]

    def only(self, options: Options) -> Subject:
        """Load the model of a command that takes only one."""
        return self.subject(select_models(options.models, options.models_file)[0], options)
