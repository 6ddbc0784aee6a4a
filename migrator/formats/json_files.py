"""Reads JSON records from files as people save them: JSON Lines or one document, gzipped or not, in any UTF."""

import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NoReturn

from migrator.core.errors import InputError
from migrator.formats.lenient_json import parse_json, parse_json_at

STDIN = Path("-")
MAX_CHARACTERS = 256_000_000
"""The limit on the length of one line, or of a whole document that is not JSON Lines."""
MAX_UNPACK_RATIO = 500
"""A gzip file may unpack to this many times its size, or to `_ALWAYS_UNPACKED_BYTES`. gzip can reach about 1,000."""
_ALWAYS_UNPACKED_BYTES = 32_000_000
_NOT_TEXT = "this is not UTF-8 or UTF-16 text; save it as UTF-8"
_SUFFIXES = (".json", ".jsonl", ".ndjson")
_GZIP_SIGNATURE = b"\x1f\x8b"
_ZIP_SIGNATURE = b"PK\x03\x04"
_SPACE = re.compile(r"[\s\ufeff]*")

ErrorHandler = Callable[[InputError], None]
"""A function that handles a bad record: it raises the error, or notes it and returns so that reading goes on."""


def raise_error(error: InputError) -> NoReturn:
    raise error from None


@dataclass(frozen=True, slots=True)
class JsonRecord:
    """One JSON value from a file, with its position. It is a line, a document, or one item if that is an array."""

    value: Any
    file: str
    line: int
    array_id: int = 0
    """A number that the items of one array share. It is 0 outside an array."""
    continues_session: bool = False
    """Whether its messages follow those in earlier records of its session, and repeat none of them."""


@contextmanager
def errors_at(
    file: object, line: int | None, hint: str = "", on_error: ErrorHandler = raise_error
) -> Iterator[None]:
    """Turn a ValueError in the block into an InputError that names the file and line, and pass it to `on_error`."""
    try:
        yield
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg.lower().removesuffix(' at')} at column {error.colno}"
        on_error(InputError.at(file, line or error.lineno, cause, hint=hint))
    except UnicodeError:
        on_error(InputError.at(file, line, _NOT_TEXT))
    except ValueError as error:
        on_error(InputError.at(file, line, str(error), hint=hint))


def expand_folders(paths: Iterable[Path]) -> Iterator[Path]:
    """Yield each path, replacing a folder with the JSON files under it that are not hidden."""
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long
            yield path
            continue
        found = [file for file in sorted(path.rglob("*")) if _is_visible_json_file(file, path)]
        if not found:
            raise InputError.at(path, None, "there are no .json or .jsonl files in this folder")
        yield from found


def _is_visible_json_file(file: Path, folder: Path) -> bool:
    has_json_suffix = file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
    is_hidden = any(part.startswith(".") for part in file.relative_to(folder).parts)
    return has_json_suffix and not is_hidden and file.is_file()


def read_records(path: Path, hint: str = "", on_error: ErrorHandler = raise_error) -> Iterator[JsonRecord]:
    """Yield the records of a file or of stdin. JSON Lines, which are told by content and not by suffix, are streamed."""
    name = "stdin" if path == STDIN else str(path)
    lines = _read_lines(path)
    head = list(islice(lines, 3))
    if not _are_json_lines([text for _, text in head]):
        with errors_at(name, None, hint, on_error):
            document = _join_lines(name, chain(head, lines))
            yield from _parse_document(name, document)
        return
    for number, text in chain(head, lines):
        with errors_at(name, number, hint, on_error):
            _check_decoded(text)
            value = parse_json(text)
            if type(value) is list:
                yield from (JsonRecord(item, name, number, array_id=number) for item in value)
            else:
                yield JsonRecord(value, name, number)


def _check_decoded(line: str) -> None:
    """Raise UnicodeError if the line contains bytes that `_read_lines` could not decode."""
    if not line.isascii():
        line.encode()


def _are_json_lines(head: list[str]) -> bool:
    """Tell from a file's first lines whether it is JSON Lines, even if the very first line is broken."""
    if head and head[0].strip() in ("[", "{"):
        return False
    for number, text in enumerate(head):
        if number == 0 or (text.startswith("{") and head[0].lstrip()[0] != "["):
            with suppress(ValueError):
                parse_json(text)
                return True
    return len(head) < 2


def _join_lines(name: str, lines: Iterable[tuple[int, str]]) -> str:
    """Join numbered lines into one text, restoring the blank lines so that line numbers stay right."""
    text = io.StringIO()
    previous_number = 1
    for number, line in lines:
        with errors_at(name, number):
            _check_decoded(line)
        text.write("\n" * (number - previous_number) + line)
        previous_number = number
        if text.tell() > MAX_CHARACTERS:
            raise _too_large(name, None)
    return text.getvalue()


def _too_large(name: object, line: int | None) -> InputError:
    cause = f"this JSON value is longer than {MAX_CHARACTERS // 1_000_000} million characters"
    return InputError.at(name, line, cause, hint="Split it, or write it as JSON Lines.")


def _parse_document(name: str, text: str) -> Iterator[JsonRecord]:
    """Yield each of the JSON values in `text`. An array is parsed an item at a time, so that each has a line number."""
    position = 0
    line = 1

    def advance(start: int) -> str:
        """Move to the first character from `start` on that is not a space, and return it, or "" at the end."""
        nonlocal position, line
        spaces = _SPACE.match(text, start)
        assert spaces is not None  # the pattern matches an empty string too
        line += text.count("\n", position, spaces.end())
        position = spaces.end()
        return text[position : position + 1]

    character = advance(0)
    while character:
        if character != "[":
            value, end = parse_json_at(text, position)
            yield JsonRecord(value, name, line)
            character = advance(end)
            continue
        array_id = position + 1
        character = advance(position + 1)
        while character != "]":
            value, end = parse_json_at(text, position)
            yield JsonRecord(value, name, line, array_id)
            character = advance(end)
            if character == ",":
                character = advance(position + 1)
            elif character != "]":
                raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
        character = advance(position + 1)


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


def _read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, with its number."""
    number = 0
    try:
        with _open_text(path) as text:
            while line := text.readline(MAX_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_CHARACTERS:
                    raise _too_large(path, number)
                line = line.lstrip("\ufeff")  # files that were joined end to end have a byte-order mark each
                if line and not line.isspace():
                    yield number, line.rstrip("\n")
    except UnicodeError:
        raise InputError.at(path, number + 1, _NOT_TEXT) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError.at(path, None, "this gzip file is damaged or cut short") from None
    except OSError as error:
        raise InputError.at(path, None, f"cannot be read: {error.strerror or error}") from None


@contextmanager
def _open_text(path: Path) -> Iterator[IO[str]]:
    """Open a file or stdin as text, unpacking it if it is gzip.

    The decoder works a block ahead and cannot name a line, so it lets bad bytes through for `_check_decoded` to find.
    """
    with nullcontext(sys.stdin.buffer) if path == STDIN else path.open("rb") as source:
        counted = _CountingReader(source)
        file = io.BufferedReader(counted)
        if file.peek(2).startswith(_GZIP_SIGNATURE):
            file = io.BufferedReader(_CountingReader(gzip.GzipFile(fileobj=file), counted))
        head = file.peek(4)
        if head.startswith(_ZIP_SIGNATURE):
            raise OSError("it is a zip archive; unpack it first")
        yield io.TextIOWrapper(file, json.detect_encoding(head), "surrogateescape")
