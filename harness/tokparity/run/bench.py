"""What the stages of one run work with."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from tokparity.checks.readers import Runtimes
from tokparity.checks.recording import Recording
from tokparity.checks.sides import Sides, Workers
from tokparity.diagnose.subject import Subject
from tokparity.inputs.generators import Material
from tokparity.inputs.material import material_of
from tokparity.run.cluster import bundle_of, open_cluster
from tokparity.run.options import Options
from tokparity.run.processes import local_workers
from tokparity.sources.ggufs import GgufFile


@dataclass(frozen=True)
class Bench:
    """The model, the file and the running runtimes of one run, and the recording of their answers."""

    subject: Subject
    gguf: GgufFile
    runtimes: Runtimes
    recording: Recording
    options: Options
    progress: Callable[[str, float], None]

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
        bundle = bundle_of(reference, client.gguf, self.runtimes.spec, client.greeting.version, options.limits)
        return self.runtimes.enter_context(open_cluster(options.cluster, bundle))
