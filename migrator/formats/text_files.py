"""Reads the lines of a file or of stdin, gzipped or not, in any UTF or in an encoding that the operator names."""

import gzip
import io
import json
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from migrator.core.errors import InputError

STDIN = Path("-")
MAX_CHARACTERS = 256_000_000
"""The limit on the length of one line, or of a whole document that is not JSON Lines."""
MAX_UNPACK_RATIO = 500
"""A gzip file may unpack to this many times its size, or to `_ALWAYS_UNPACKED_BYTES`. gzip can reach about 1,000."""
NOT_TEXT = "this is not UTF-8 or UTF-16 text; save it as UTF-8"
PARQUET_SIGNATURE = b"PAR1"
_ALWAYS_UNPACKED_BYTES = 32_000_000
_GZIP_SIGNATURE = b"\x1f\x8b"
_NOT_TEXT_FILES = {
    b"PK\x03\x04": "it is a zip archive or a workbook; unpack it, or save the sheet as CSV",
    b"\xd0\xcf\x11\xe0": "it is a workbook; save the sheet as CSV",
    PARQUET_SIGNATURE: "it is Parquet, which is read only from a plain file, and not from a pipe or gzip",
}

Line = tuple[int, str]
"""A line's number, and its text with any line end as `\\n`."""


def name_of(path: Path) -> str:
    """Return what a message calls a path."""
    return "stdin" if path == STDIN else str(path)


def read_lines(path: Path, encoding: str | None = None) -> Iterator[Line]:
    """Yield every line. Bytes that cannot be decoded are let through, for `check_decoded` to find."""
    number = 0
    try:
        with _open_text(path, encoding) as text:
            while line := text.readline(MAX_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_CHARACTERS:
                    raise too_large(path, number)
                yield number, line.lstrip("\ufeff")  # files joined end to end have a byte-order mark each
    except UnicodeError:
        cause = f"this is not {encoding} text" if encoding else NOT_TEXT
        raise InputError.at(path, number + 1, cause) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError.at(path, None, "this gzip file is damaged or cut short") from None
    except OSError as error:
        raise InputError.at(path, None, f"cannot be read: {error.strerror or error}") from None


def check_decoded(line: str) -> None:
    """Raise UnicodeError if the line contains bytes that `read_lines` could not decode."""
    if not line.isascii():
        line.encode()


def too_large(name: object, line: int | None) -> InputError:
    cause = f"this record is longer than {MAX_CHARACTERS // 1_000_000} million characters"
    return InputError.at(name, line, cause, hint="Split it, or write it as JSON Lines.")


class _CountingReader(io.RawIOBase):
    """Counts the bytes read from a stream. Given the reader of the `packed` bytes, it also limits the unpacked size."""

    def __init__(self, inner: IO[bytes] | gzip.GzipFile, packed: "_CountingReader | None" = None) -> None:
        self.count = 0
        self._inner = inner
        self._packed = packed

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._inner.read(len(buffer))
        self.count += len(data)
        if self._packed and self.count > max(_ALWAYS_UNPACKED_BYTES, MAX_UNPACK_RATIO * self._packed.count):
            raise OSError(
                f"it unpacks to more than {MAX_UNPACK_RATIO} times its size; unpack it yourself if you trust it"
            )
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def _open_text(path: Path, encoding: str | None) -> Iterator[IO[str]]:
    """Open a file or stdin as text, unpacking it if it is gzip.

    The decoder works a block ahead and cannot name a line, which is why it lets bad bytes through.
    """
    with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as source:
        counted = _CountingReader(source)
        file = io.BufferedReader(counted)
        if file.peek(2).startswith(_GZIP_SIGNATURE):
            file = io.BufferedReader(_CountingReader(gzip.GzipFile(fileobj=file), counted))
        head = file.peek(4)
        if cause := _NOT_TEXT_FILES.get(head[:4]):
            raise OSError(cause)
        yield io.TextIOWrapper(file, encoding or json.detect_encoding(head), "surrogateescape")
