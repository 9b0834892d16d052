"""`make advisories`: run each advisory's example in every build of its runtime, and write where it shows."""

import argparse
import itertools
import json
import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "fixtures"))

from copies import NPM, copy_of
from tokparity.checks.registry import case_of
from tokparity.core.atomic import write_text
from tokparity.diagnose.advisories import advisories_in
from tokparity.run.last_model import LastModel
from tokparity.run.options import Options
from tokparity.run.runner import run

MODELS = Path(__file__).parents[1] / "vocabs" / "models.toml"
BUILDS = {
    "llama-cpp": {"5649": "llama.cpp@5649", "9222": "llama.cpp@9222", "v0.9.0": "node-llama-cpp@3.22.3"},
    "mistralrs": {"0.9.5": "mistralrs@0.9.5"},
    "openvino": {"2026.4.1": "openvino@2026.4.1"},
    "ollama": {"0.24.0": "ollama@0.24.0"},
    "vllm": {"0.36.0": "vllm@0.36.0"},
    "tokenizers": {"1.0.1": "tokenizers@1.0.1"},
    "autotokenizer": {"5.27.1": "autotokenizer@5.27.1"},
    "tokenizers-js": {"0.2.0": "tokenizers.js@0.2.0"},
}
"""For each folder of advisories: its builds, the oldest first, each with the `--impl` that runs it."""
NO_ENCODERS = ("llama.cpp@5649",)
"""The servers of these builds die on a stand-in embedder or reranker, so `pair` and `length` tell nothing there."""
SEEN, GONE, UNDETERMINED = "seen", "gone", "undetermined"


def checked(advisories, spec, loaded):
    """Check the examples of some advisories of one model in one run."""
    examples = [advisory.difference for advisory in advisories]
    model = advisories[0].model
    options = Options(
        models=[copy_of(model) if model in NPM else model],
        models_file=MODELS,
        impls=[spec],
        suite="none",
        checks=list(dict.fromkeys(example.check for example in examples)),
        inputs=examples,
        advise=False,
        max_errors=len(examples),
        jobs=1,
    )
    (result,) = run(options, loaded=loaded).runs
    if result.unavailable:
        sys.exit(f"error: {model} in {spec}: {result.error}")
    return result


def state_of(advisory, result):
    """A bug is gone only if its example was asked and is right. Another fault there leaves that open."""
    if any(finding.advisory and finding.advisory.name == advisory.name for finding in result.every_finding):
        return SEEN
    example = advisory.difference
    if example.check not in result.ran or result.stuck or result.omitted:
        return UNDETERMINED
    if case_of(example) is None:
        return GONE if result.checks[example.check].status == "pass" else UNDETERMINED
    return UNDETERMINED if case_of(example) in map(case_of, result.differences) else GONE


def states(advisories, builds):
    """Return {advisory's name: {build: state}} for these advisories of one runtime."""
    found = {advisory.name: {} for advisory in advisories}
    loaded = LastModel()
    for _, group in itertools.groupby(sorted(advisories, key=lambda one: one.model), key=lambda one: one.model):
        of_one_model = list(group)
        for build, spec in builds.items():
            if asked := [one for one in of_one_model if case_of(one.difference) or spec not in NO_ENCODERS]:
                result = checked(asked, spec, loaded)
                for advisory in asked:
                    found[advisory.name][build] = state_of(advisory, result)
                    print(f"{advisory.name} in {build}: {found[advisory.name][build]}", flush=True)
    return found


def history(by_build):
    """Return the builds that have a bug, and the first after them in which it is gone."""
    seen_in = [build for build, state in by_build.items() if state == SEEN]
    later = list(by_build)[list(by_build).index(seen_in[-1]) + 1 :] if seen_in else []
    return seen_in, next((build for build in later if by_build[build] == GONE), None)


def record(advisory, seen_in, fixed_in):
    text = re.sub(r"(?m)^(seen_in|fixed_in) = .*\n", "", advisory.path.read_text("utf-8"))
    text += f"seen_in = {json.dumps(seen_in)}\n"
    if fixed_in:
        text += f"fixed_in = {json.dumps(fixed_in)}\n"
    write_text(advisory.path, text)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="runtimes or advisories, in place of all")
    names = parser.parse_args().names
    unseen = []
    for runtime, builds in BUILDS.items():
        advisories = [one for one in advisories_in(runtime) if not names or {runtime, one.name} & set(names)]
        found = states(advisories, builds)
        for advisory in advisories:
            seen_in, fixed_in = history(found[advisory.name])
            if seen_in:
                record(advisory, seen_in, fixed_in)
            else:
                unseen.append(advisory.name)
    if unseen:
        sys.exit(f"error: no build shows {', '.join(unseen)}. Correct the example or the deviation.")


if __name__ == "__main__":
    main()
