"""Reads JSON records from files as people save them: JSON Lines or one document, gzipped or not, in any UTF."""

import io
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NoReturn

from migrator.core.errors import InputError
from migrator.formats.lenient_json import parse_json, parse_json_at
from migrator.formats.text_files import (
    MAX_CHARACTERS,
    NOT_TEXT,
    Line,
    check_decoded,
    name_of,
    read_lines,
    too_large,
)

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
        on_error(InputError.at(file, line, NOT_TEXT))
    except ValueError as error:
        on_error(InputError.at(file, line, str(error), hint=hint))


def read_records(path: Path, hint: str = "", on_error: ErrorHandler = raise_error) -> Iterator[JsonRecord]:
    """Yield the records of a file or of stdin. JSON Lines, which are told by content and not by suffix, are streamed."""
    return parse_records(name_of(path), read_lines(path), hint, on_error)


def parse_records(
    name: str, all_lines: Iterable[Line], hint: str, on_error: ErrorHandler
) -> Iterator[JsonRecord]:
    """Yield the records in the lines of the file that is called `name`."""
    lines = ((number, text.rstrip("\n")) for number, text in all_lines if text and not text.isspace())
    head = list(islice(lines, 3))
    if not _are_json_lines([text for _, text in head]):
        with errors_at(name, None, hint, on_error):
            document = _join_lines(name, chain(head, lines))
            yield from _parse_document(name, document)
        return
    for number, text in chain(head, lines):
        with errors_at(name, number, hint, on_error):
            check_decoded(text)
            value = parse_json(text)
            if type(value) is list:
                yield from (JsonRecord(item, name, number, array_id=number) for item in value)
            else:
                yield JsonRecord(value, name, number)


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


def _join_lines(name: str, lines: Iterable[Line]) -> str:
    """Join numbered lines into one text, restoring the blank lines so that line numbers stay right."""
    text = io.StringIO()
    previous_number = 1
    for number, line in lines:
        with errors_at(name, number):
            check_decoded(line)
        text.write("\n" * (number - previous_number) + line)
        previous_number = number
        if text.tell() > MAX_CHARACTERS:
            raise too_large(name, None)
    return text.getvalue()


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
