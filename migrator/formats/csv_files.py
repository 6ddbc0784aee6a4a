"""Splits the lines of a CSV file into rows of cells, and refuses quoting that could be read in two ways."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from migrator.core.errors import InputError
from migrator.formats.text_files import NOT_TEXT, Line, check_decoded

MAX_CELL_CHARACTERS = 64_000_000
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=(.)', re.IGNORECASE)
_QUOTE_HINT = (
    'A cell that opens with a quote must end with one, and a quote inside it is written twice: "say ""hi""".'
    " A database's backslash escapes and unquoted text are not read: export as CSV."
)
_ENCODING_HINT = 'In Excel, save it as "CSV UTF-8". Or name its encoding, such as --encoding cp1252.'


class CsvLayout(NamedTuple):
    """How the cells of a file are set apart."""

    separator: str
    is_padded: bool
    """Whether spaces follow each separator, and are no part of the next cell."""


def possible_separators(first_line: str) -> str:
    """Return the separator that Excel's `sep=` line names, or else the usual ones."""
    stated = _SEPARATOR_LINE.match(first_line)
    return stated[1] if stated else _SEPARATORS


def split_header(line: str, separator: str) -> tuple[list[str], CsvLayout]:
    """Split a line that may be the header into names, and return them with the layout that it would give the file."""
    layout = CsvLayout(separator, is_padded=f"{separator} " in line)
    try:
        names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return [], layout
    return [name.strip() for name in names], layout


def read_rows(name: str, lines: Iterable[Line], layout: CsvLayout) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, after the line on which it starts."""
    first_line = 0

    def texts() -> Iterator[str]:
        nonlocal first_line
        for number, text in lines:
            first_line = first_line or number
            require_decoded(name, number, text)
            yield text

    # The limit is the whole process's, so it is never lowered.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_CHARACTERS))
    try:
        for cells in csv.reader(
            texts(), delimiter=layout.separator, skipinitialspace=layout.is_padded, strict=True
        ):
            if any(map(str.strip, cells)):
                yield first_line, cells
            first_line = 0
    except csv.Error as error:
        cause = "a quote in this row is not closed, or text follows the closing quote"
        if "field limit" in str(error):
            limit = f"{MAX_CELL_CHARACTERS // 1_000_000} million characters"
            cause = f"a quote in this row is not closed, or a cell is longer than {limit}"
        raise InputError.at(name, first_line, cause, hint=_QUOTE_HINT) from None


def require_decoded(name: str, number: int, text: str) -> None:
    """Raise InputError if a line contains bytes that could not be decoded."""
    try:
        check_decoded(text)
    except UnicodeError:
        raise InputError.at(name, number, NOT_TEXT, hint=_ENCODING_HINT) from None
