"""What the stages of a run work with: the loaded model, the file and the running runtimes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from tokparity.audit.loaded_model import LoadedModel
from tokparity.checks.readers import Runtimes
from tokparity.checks.sides import Sides, Workers
from tokparity.inputs.generators import Material
from tokparity.inputs.material import material_of
from tokparity.run.cluster import Bundle, open_cluster
from tokparity.run.options import Observer, Options
from tokparity.run.processes import local_workers
from tokparity.sources.ggufs import GgufFile


@dataclass(frozen=True, kw_only=True)
class Context:
    """One model, one file and one runtime. No stage stores a result here: each returns its own."""

    model: LoadedModel
    gguf: GgufFile
    runtimes: Runtimes
    options: Options
    observer: Observer
    scratch: Path

    @property
    def progress(self) -> Callable[[str, float], None]:
        return self.observer.progress

    @cached_property
    def material(self) -> Material:
        """What the suites need to know of this tokenizer."""
        return material_of(self.model.reference, self.gguf.vocab, self.options.suite)

    @cached_property
    def workers(self) -> Workers:
        """The processes, here or on a cluster, that take shards through both sides."""
        options = self.options
        reference = self.model.reference
        client = self.runtimes.under_test
        if options.cluster is None:
            sides = Sides(reference, self.gguf.vocab, self.runtimes.start)
            return local_workers(sides, options.jobs, options.limits.seconds)
        bundle = Bundle(reference, client.gguf, self.runtimes.spec, client.greeting.version, options.limits)
        return self.runtimes.enter_context(open_cluster(options.cluster, bundle))
