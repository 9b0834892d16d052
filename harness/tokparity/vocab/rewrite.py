"""Copy a whole GGUF with other tokenizer keys. Everything else stays byte for byte."""

import os
from collections.abc import Callable
from pathlib import Path

from tokparity.core.atomic import atomic_path, remove_abandoned_scratch
from tokparity.core.errors import TokparityError
from tokparity.vocab.data import Vocab
from tokparity.vocab.header import Header, file_fetch, tensor_descriptions
from tokparity.vocab.write import ALIGNMENT, pack_field, pack_start

_CHUNK_BYTES = 8 * 2**20


def rewrite(source: Path, header: Header, vocab: Vocab, target: Path, progress: Callable[[float], None]) -> None:
    alignment = header.get("general.alignment") or ALIGNMENT
    if not isinstance(alignment, int) or not 0 < alignment <= _CHUNK_BYTES:
        raise TokparityError(f"{source} is damaged: general.alignment is {alignment!r:.50}. Download it again.")
    remove_abandoned_scratch(target.parent)
    with atomic_path(target) as scratch, source.open("rb") as old, scratch.open("wb") as new:
        fetch, size = file_fetch(old), os.fstat(old.fileno()).st_size
        descriptions = tensor_descriptions(fetch, str(source), header)
        kept = {k: field for k, field in header.fields.items() if k in vocab.fields or not k.startswith("tokenizer.")}
        entries = []
        for key, field in {**kept, **vocab.fields}.items():
            if field is header.fields.get(key):
                start, end = header.spans[key]
                entries.append(fetch(start, end - start))
            else:
                entries.append(pack_field(key, field, header.byte_order))
        new.write(pack_start(header.version, header.tensor_count, len(entries), header.byte_order))
        new.writelines([*entries, descriptions])
        new.write(bytes(-new.tell() % alignment))
        # Tensors' offsets count from the start of their data, so they hold as they are.
        data_start = header.end + len(descriptions)
        old.seek(data_start + -data_start % alignment)
        while chunk := old.read(_CHUNK_BYTES):
            new.write(chunk)
            progress(old.tell() / size)
        new.flush()
        os.fsync(new.fileno())
