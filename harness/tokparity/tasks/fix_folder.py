"""Repair every GGUF of a folder into another, under the same names."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from tokparity.core.atomic import atomic_path
from tokparity.core.errors import TokparityError
from tokparity.run import Observer
from tokparity.sources.ggufs import expand, is_accessory, later_shards, open_gguf
from tokparity.sources.outputs import VOCABULARY, local_ggufs, require_writable
from tokparity.tasks.fix import Fixed, Fixer
from tokparity.tasks.fix_alone import FixerWithoutModel


def fix_folder(
    folder: Path, output: Path, fixer: Fixer | FixerWithoutModel, observer: Observer
) -> Iterator[tuple[str, Fixed | TokparityError]]:
    """Yield each file with its repair or its error, so that one which cannot be repaired does not stop the others."""
    if output.exists() and not output.is_dir():
        raise TokparityError(f"{folder} is a folder, and {output} is a file. Give -o a folder.")
    if folder.resolve().is_relative_to(output.resolve()):
        raise TokparityError(f"{output} holds the input, which is never changed. Give -o another folder.")
    ggufs = local_ggufs(str(folder))
    inputs = [*ggufs, *fixer.options.input_files()]
    for source in ggufs:
        require_writable(output / source.relative_to(folder), VOCABULARY, inputs, fixer.options.force)
    for source in map(Path, expand(str(folder))):
        target = output / source.relative_to(folder)
        try:
            if is_accessory((gguf := open_gguf(str(source))).header):
                observer.say(f"{source} is a projector, an adapter or the like, with no tokenizer to repair")
                continue
            if gguf.damage:
                raise TokparityError(f"{gguf.damage}. Download or copy it again, then repair it.")
            fixed = fixer.fix(str(source), target)
            for shard in later_shards(source):
                with atomic_path(target.with_name(shard.name)) as temporary:
                    shutil.copyfile(shard, temporary)
        except TokparityError as error:
            yield str(source), error
        else:
            yield str(source), fixed
