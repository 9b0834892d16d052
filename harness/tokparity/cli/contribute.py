"""`contribute` gives what a pull request to llama.cpp needs for a tokenizer."""

import argparse
from collections.abc import Iterator
from pathlib import Path

from tokparity.audit.loaded_model import LoadedModel
from tokparity.cli.console import model_options, print_lines
from tokparity.cli.convert import name_list, print_conversion
from tokparity.cli.tokens import write_pair
from tokparity.core.notation import printable
from tokparity.run import LastModel
from tokparity.run.options import versions
from tokparity.runtimes.spec import kind_of
from tokparity.sources.outputs import VOCABULARY, require_writable
from tokparity.tasks.contribute.checkout import read_converter, usual_texts
from tokparity.tasks.contribute.naming import Hashed, fitting_names, hashed, vocabulary
from tokparity.tasks.set_apart import require_writable_pair, texts_for
from tokparity.tokenizer.builtin.pre_names import PRE_NAMES
from tokparity.vocab.steps import BYTES, EACH_DIGIT, Step, dump_steps


def contribute(args: argparse.Namespace) -> int:
    if args.impl:
        kind_of(args.impl)
    converter, loaded = read_converter(args.checkout), LastModel()
    model = loaded.only(model_options(args))
    known, corrected = (hashed(model, converter, view) for view in ("transformers", "auto"))
    name, conversion = vocabulary(model, known if known.name else corrected, args.pre)
    path = args.output / name
    require_writable(path, VOCABULARY, model_options(args).input_files(), args.force)
    require_writable_pair(path, model_options(args).input_files(), args.force)
    texts = texts_for(path, args.texts) if args.texts else usual_texts(args.checkout)
    lines = [*_name_lines(model), f"INFO hash: {known.digest}", _known_line(known, converter.path, model)]
    if corrected.digest != known.digest:
        lines.append(
            f"WARN transformers {versions()['transformers']} departs from the model's tokenizer.json on the probe "
            f"text. With a version that follows that file, the hash is {corrected.digest}"
        )
        lines.append(_known_line(corrected, converter.path, model))
    print_lines(map(printable, lines))
    conversion.write(path)
    print_conversion(conversion, path)
    print_lines(f"WARN {printable(warning)}" for warning in model.warnings_on(conversion))
    code = write_pair(args, str(path), path, texts, loaded)
    if not args.impl:
        print("WARN no runtime has tried this pair. Add --impl llama.cpp:BUILD_DIR, or --impl llama.cpp@latest")
    return code


def _name_lines(model: LoadedModel) -> Iterator[str]:
    if not (names := model.names):
        yield f"INFO no pre name is needed: this tokenizer is written with model = {model.conversion().vocab.family}"
    elif fitting := fitting_names(model):
        yield f"INFO pre names that fit: {name_list(fitting)}"
    else:
        yield "INFO no pre name fits. A new one needs these steps, in this order:"
        yield from (f"     {_step(step)}" for step in names.ours.split if step != BYTES)
        yield f"     ignore_merges = {str(names.ignore_merges).lower()}"
        yield "INFO give them a name in src/llama-vocab.cpp, build, and add --pre NAME --impl llama.cpp:BUILD_DIR"


def _step(step: Step) -> str:
    match step:
        case _ if step == EACH_DIGIT:
            return r"pattern: \p{N}"
        case ("split", pattern, "isolated", _):
            return f"pattern: {pattern}"
        case ("split", pattern, "removed", True):
            return f"pattern, with what it does not match dropped: {pattern}"
    return f"not a plain pattern, so it needs code: {dump_steps((step,))}"


def _known_line(known: Hashed, path: Path, model: LoadedModel) -> str:
    if known.name is None:
        return f"INFO {path} does not know this hash"
    lead = f"{path} knows this hash as {known.name}"
    if known.fits:
        return f"INFO {lead}, which fits"
    if known.fits is False:
        return f"WARN {lead}, which does not fit: {'; '.join(known.misfits)}"
    if model.conversion().vocab.family == "bert":
        return f"INFO {lead}; WordPiece takes no split from that name"
    why = "is written in another family here" if known.name in PRE_NAMES else "has a name that is new to tokparity"
    return (
        f"WARN {lead}. Whether that fits was not checked, as this tokenizer {why}. "
        "Pass the converter's own file to `tokparity check MODEL --gguf FILE --impl SPEC`"
    )
