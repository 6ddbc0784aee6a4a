"""Reads the rows of a Parquet file as JSON objects, a few at a time. It needs the `parquet` extra."""

import math
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from migrator.core.errors import InputError
from migrator.core.values import JsonObject
from migrator.extras import needs_extra
from migrator.formats.text_files import PARQUET_SIGNATURE, STDIN

_BATCH_ROWS = 128
_BUFFER_BYTES = 65_536
"""With no buffer, a column's whole share of a row group is read at once, and one row group may be the whole file."""
_EXACT_FLOATS = 2**53
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def is_parquet(path: Path) -> bool:
    """Return whether a path is a Parquet file. A pipe is left unread, and an error is left for its reader to report."""
    with suppress(OSError):
        if path != STDIN and path.is_file():
            with path.open("rb") as file:
                return file.read(len(PARQUET_SIGNATURE)) == PARQUET_SIGNATURE
    return False


def read_parquet(path: Path) -> Iterator[JsonObject]:
    """Yield each row. It includes the columns that a partitioned export keeps in folder names, as `tenant=acme/`."""
    with needs_extra("parquet", f"Reading {path}"):
        import pyarrow
        import pyarrow.parquet

    partitions = _partitions(path)
    try:
        with (
            path.open("rb") as source,
            pyarrow.parquet.ParquetFile(source, pre_buffer=False, buffer_size=_BUFFER_BYTES) as file,
        ):
            for batch in file.iter_batches(_BATCH_ROWS, use_threads=False):
                columns = [_column_values(column) for column in batch.columns]
                for values in zip(*columns, strict=True):
                    yield partitions | dict(zip(batch.schema.names, values, strict=True))
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        cause = f"this Parquet file is damaged or cut short, or has a type that cannot be read: {error}"
        raise InputError.at(path, None, cause) from None


def _partitions(path: Path) -> JsonObject:
    pairs = (folder.split("=", 1) for folder in path.parent.parts if "=" in folder)
    return {unquote(name): None if value == _NULL_PARTITION else unquote(value) for name, value in pairs}


def _column_values(column: Any) -> list[object]:
    import pyarrow

    if pyarrow.types.is_timestamp(column.type):
        # Python's times have no nanoseconds, and a time zone would need the system's database. This gives UTC.
        column = column.cast(pyarrow.timestamp("us"), safe=False)
    return list(map(_to_json, column.to_pylist(maps_as_pydicts="lossy")))


def _to_json(value: object) -> object:
    match value:
        case None | str() | int():
            return value
        case float() if value.is_integer() and abs(value) < _EXACT_FLOATS:
            return int(value)  # pandas turns whole numbers into floats when one is missing
        case float():
            return value if math.isfinite(value) else None
        case list():
            return list(map(_to_json, value))
        case dict():
            return {str(_to_json(key)): _to_json(item) for key, item in value.items()}
        case bytes():
            # Some databases write their text as binary. Anything else that is binary is likely an id.
            with suppress(UnicodeError):
                return value.decode()
            return value.hex()
    return str(value)
