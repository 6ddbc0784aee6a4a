"""JSON out of files as people save them: lines or one document, packed or not, in any Unicode encoding."""

import gzip
import io
import json
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NoReturn

from migrator.core.errors import InputError
from migrator.formats.lenient_json import parse, parse_at

STDIN = Path("-")
MAX_CHARACTERS = 256_000_000
"""Of one line, or of a document that is not JSON Lines."""
MAX_UNPACKING = 500
"""Times its packed size, for a file that unpacks to more than `_SMALL`. gzip itself stops near 1,000."""
_SMALL = 32_000_000
_NOT_TEXT = "this is not UTF-8 or UTF-16 text; save it as UTF-8"
_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SPACE = re.compile(r"[\s\ufeff]*")

Refuse = Callable[[InputError], None]
"""Raises the error, or notes it so that reading goes on."""


def refuse_all(error: InputError) -> NoReturn:
    raise error from None


@dataclass(frozen=True, slots=True)
class Record:
    """A line of JSON Lines, a document, or one item of either if that is an array."""

    value: Any
    file: str
    line: int
    array: int = 0
    """Items of one array share this."""
    part: bool = False
    """Whether it follows on from earlier records of its session, and repeats none of them."""


@contextmanager
def errors_at(file: object, line: int | None, hint: str = "", refuse: Refuse = refuse_all) -> Iterator[None]:
    try:
        yield
    except json.JSONDecodeError as error:
        cause = f"not valid JSON: {error.msg.lower().removesuffix(' at')} at column {error.colno}"
        refuse(InputError.at(file, line or error.lineno, cause, hint=hint))
    except UnicodeError:
        refuse(InputError.at(file, line, _NOT_TEXT))
    except ValueError as error:
        refuse(InputError.at(file, line, str(error), hint=hint))


def files_in(paths: Iterable[Path]) -> Iterator[Path]:
    """A folder stands for the JSON files under it, hidden ones apart."""
    for path in paths:
        if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long
            yield path
            continue
        found = [
            file
            for file in sorted(path.rglob("*"))
            if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)
            and not any(part.startswith(".") for part in file.relative_to(path).parts)
            and file.is_file()
        ]
        if not found:
            raise InputError.at(path, None, "there are no .json or .jsonl files in this folder")
        yield from found


def read_records(path: Path, hint: str = "", refuse: Refuse = refuse_all) -> Iterator[Record]:
    """JSON Lines are streamed. The name's suffix is not asked."""
    name, lines = "stdin" if path == STDIN else str(path), _lines(path)
    head = list(islice(lines, 3))
    if not _are_json_lines([text for _, text in head]):
        with errors_at(name, None, hint, refuse):
            yield from _document(name, _joined(name, chain(head, lines)))
        return
    for number, text in chain(head, lines):
        with errors_at(name, number, hint, refuse):
            text.isascii() or text.encode()
            value = parse(text)
            yield from (
                (Record(v, name, number, number) for v in value)
                if type(value) is list
                else [Record(value, name, number)]
            )


def _are_json_lines(head: list[str]) -> bool:
    """A first line that is broken must not make a document of the rest."""
    if head and head[0].strip() in ("[", "{"):
        return False
    for number, text in enumerate(head):
        if number == 0 or (text.startswith("{") and head[0].lstrip()[0] != "["):
            with suppress(ValueError):
                parse(text)
                return True
    return len(head) < 2


def _joined(name: str, lines: Iterable[tuple[int, str]]) -> str:
    text, written = io.StringIO(), 1
    for number, line in lines:
        with errors_at(name, number):
            line.isascii() or line.encode()
        text.write("\n" * (number - written) + line)
        written = number
        if text.tell() > MAX_CHARACTERS:
            raise _too_large(name, None)
    return text.getvalue()


def _too_large(name: object, line: int | None) -> InputError:
    cause = f"this JSON value is longer than {MAX_CHARACTERS // 1_000_000} million characters"
    return InputError.at(name, line, cause, hint="Split it, or write it as JSON Lines.")


def _document(name: str, text: str) -> Iterator[Record]:
    """Arrays are taken an item at a time, so that each has a line. Several documents may follow each other."""
    at, line = 0, 1

    def skip(start: int) -> str:
        nonlocal at, line
        end = found.end() if (found := _SPACE.match(text, start)) else start
        at, line = end, line + text.count("\n", at, end)
        return text[at : at + 1]

    following = skip(0)
    while following:
        if following != "[":
            value, end = parse_at(text, at)
            yield Record(value, name, line)
            following = skip(end)
            continue
        array, following = at + 1, skip(at + 1)
        while following != "]":
            value, end = parse_at(text, at)
            yield Record(value, name, line, array)
            if (following := skip(end)) not in (",", "]"):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, at)
            following = skip(at + 1) if following == "," else following
        following = skip(at + 1)


class _Counted(io.RawIOBase):
    def __init__(self, inner: IO[bytes] | gzip.GzipFile, packed: "_Counted | None" = None) -> None:
        self.count = 0
        self._inner, self._packed = inner, packed

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._inner.read(len(buffer))
        self.count += len(data)
        if self._packed and self.count > max(_SMALL, MAX_UNPACKING * self._packed.count):
            raise OSError(
                f"it unpacks to more than {MAX_UNPACKING} times its size; unpack it yourself if you trust it"
            )
        buffer[: len(data)] = data
        return len(data)


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    """Those that are not blank. Bad bytes are let through to be found by line, as the decoder works a block ahead."""
    number = 0
    try:
        with ExitStack() as stack:
            counted = _Counted(sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb")))
            file = io.BufferedReader(counted)
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = io.BufferedReader(_Counted(gzip.GzipFile(fileobj=file), counted))
            if file.peek(4).startswith(b"PK\x03\x04"):
                raise OSError("it is a zip archive; unpack it first")
            text = io.TextIOWrapper(file, json.detect_encoding(file.peek(4)), "surrogateescape")
            while line := text.readline(MAX_CHARACTERS + 1):
                number += 1
                if len(line) > MAX_CHARACTERS:
                    raise _too_large(path, number)
                # Files that were joined end to end have a byte-order mark each.
                if not (line := line.lstrip("\ufeff")).isspace() and line:
                    yield number, line.rstrip("\n")
    except UnicodeError:
        raise InputError.at(path, number + 1, _NOT_TEXT) from None
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError.at(path, None, "this gzip file is damaged or cut short") from None
    except OSError as error:
        raise InputError.at(path, None, f"cannot be read: {error.strerror or error}") from None
