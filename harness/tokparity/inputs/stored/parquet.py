"""Stream the rows of a Parquet file."""

from collections.abc import Sequence
from pathlib import Path

from tokparity.core.errors import TokparityError
from tokparity.inputs.stored.records import Records, find

_ROWS = 256
_BUFFER_BYTES = 2**20


def parquet_rows(path: Path, wanted: Sequence[str]) -> Records:
    """Yield the rows with only the `wanted` columns read. Any other column holds an empty string, or 0."""
    try:
        import pyarrow
        import pyarrow.parquet
    except ImportError as error:
        raise TokparityError(
            f"{path} is Parquet, which takes one more library. Run `pip install 'tokparity[parquet]'`."
        ) from error
    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False) as file:
            names = file.schema_arrow.names
            found = (find(name, names) or find(name.partition(".")[0], names) for name in wanted)
            columns = list(dict.fromkeys(filter(None, found)))
            others = {field.name: 0 if pyarrow.types.is_primitive(field.type) else "" for field in file.schema_arrow}
            if not columns:
                yield 1, others
                return
            batches = file.iter_batches(_ROWS, columns=columns, use_threads=False)
            yield from enumerate((others | row for batch in batches for row in batch.to_pylist()), 1)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise TokparityError(
            f"cannot read {path} as Parquet: {str(error).rstrip('.')}. Download or write it again, uncompressed."
        ) from error
