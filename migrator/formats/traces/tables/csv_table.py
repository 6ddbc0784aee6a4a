"""Finds the header of a CSV file, and reads the rows under it as messages or as a tracing tool's records."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Self

from migrator.core.errors import InputError
from migrator.formats.csv_files import CsvLayout, possible_separators, read_rows, split_header
from migrator.formats.json_files import ErrorHandler, JsonRecord
from migrator.formats.lenient_json import snake_case
from migrator.formats.text_files import Line
from migrator.formats.traces.file_warnings import FileWarnings
from migrator.formats.traces.tables.cell_doubts import doubt_cells
from migrator.formats.traces.tables.columns import Columns, TableOptions, plain_word
from migrator.formats.traces.tables.message_table import MessageTable
from migrator.text import plural

HEADER_LINES = 50
"""The header is looked for in this many lines, since a title and notes may come before it."""
_MAX_HEADER_CHARACTERS = 20_000
_RECORD_COLUMNS = (
    {"id", "trace_id", "type", "start_time"},  # Langfuse's observations
    {"id", "timestamp", "session_id", "input", "output"},  # Langfuse's traces
    {"id", "run_type", "inputs"},  # LangSmith's runs
)
_NULLS = frozenset({"\\N", "NULL", "null", "(null)", "[NULL]", "<null>", "None", "NaN", "nan", "N/A", "#N/A"})
_PSQL_FOOTER = re.compile(r"\(\d+ rows?\)")
_RAGGED_HINT = (
    "Put quotes round text that contains the separator or a line break, and remove notes below the table."
)


@dataclass(slots=True)
class CsvTable:
    """A CSV file whose header has been found. Its rows can be read once."""

    file: str
    header_line: int
    columns: Columns
    layout: CsvLayout
    lines: Iterator[Line]
    """The lines after the header."""
    is_empty: bool = field(default=True, init=False)
    """Whether no row has been read."""

    @classmethod
    def find(cls, file: str, head: list[Line], rest: Iterator[Line], options: TableOptions) -> Self | None:
        """Take as the header the line of `head`, and the separator, that give the most known columns."""
        best = None
        for position, (number, text) in enumerate(head):
            if len(text) > _MAX_HEADER_CHARACTERS or text.startswith("{"):
                continue
            for separator in options.separator or possible_separators(head[0][1]):
                if separator not in text:
                    continue
                names, layout = split_header(text, separator)
                table = cls(file, number, Columns(names, options), layout, chain(head[position + 1 :], rest))
                if table.has_records or table.columns.fields.keys() >= {"session", "role", "content"}:
                    return table
                if len(table.columns.fields) > (len(best.columns.fields) if best else 1):
                    best = table
        return best

    @property
    def has_records(self) -> bool:
        """Whether a row is a span or a whole conversation, and not one message."""
        if "content" in self.columns.fields:
            return False
        keys = set(map(snake_case, self.columns.names))
        has_conversations = "messages" in keys and "role" not in self.columns.fields
        return has_conversations or any(keys >= needed for needed in _RECORD_COLUMNS)

    def records(self, on_error: ErrorHandler) -> Iterator[JsonRecord]:
        """Yield each row as an object. The decoders parse the cells that contain JSON."""
        keys = list(map(snake_case, self.columns.names))
        for line, cells, error in self._rows():
            if error:
                on_error(error)
                continue
            values = (None if cell in ("", "\\N", "NULL") else cell for cell in cells)
            yield JsonRecord(dict(zip(keys, values, strict=False)), self.file, line)

    def add_messages(self, messages: MessageTable, warnings: FileWarnings) -> None:
        """Add each row to `messages`."""
        self.columns.require_usable(self.file, self.header_line)
        for line, cells, error in self._rows():
            if error:
                messages.refuse_ragged(error, self.columns, cells)
                continue
            cleaned = self._without_nulls(cells)
            if doubt := self._doubt_about_text(cells, cleaned):
                warnings.add(f"{self.file}:{line}", doubt)
            messages.add(self.file, line, self.columns, cleaned)

    def _rows(self) -> Iterator[tuple[int, list[str], InputError | None]]:
        """Yield each row but a repeated header and psql's count, with an error if its cells may be under the wrong names.

        Rows may differ from the header by empty columns at the end, but only if all do. Otherwise an empty cell
        at the end may have been pushed there by a separator in the text.
        """
        header = [plain_word(name) for name in self.columns.names]
        named = max(position for position, word in enumerate(header, 1) if word)
        first_line = width = 0
        for line, cells in read_rows(self.file, self.lines, self.layout):
            if len(cells) >= named and all(map(_is_name, cells, header)):
                continue
            if len(cells) == 1 and _PSQL_FOOTER.fullmatch(cells[0]):
                continue
            self.is_empty = False
            if len(cells) < named or any(map(str.strip, cells[named:])):
                cause = f"this row has {plural(len(cells), 'cell')}, and the header names {named}"
            elif width and len(cells) != width:
                cause = (
                    f"this row has {plural(len(cells), 'cell')}, and the one on line {first_line} has {width}"
                )
            else:
                first_line = first_line or line
                width = len(cells)
                yield line, cells, None
                continue
            yield line, cells, InputError.at(self.file, line, cause, hint=_RAGGED_HINT)

    def _without_nulls(self, cells: list[str]) -> list[str]:
        """Empty the cells that stand for no value. In text and results, only a database's own words for it do."""
        cleaned = ["" if cell.strip() in _NULLS else cell for cell in cells]
        for name in ("content", "result"):
            position = self.columns.fields.get(name)
            if position is not None and cells[position] not in ("\\N", "NULL"):
                cleaned[position] = cells[position]
        return cleaned

    def _doubt_about_text(self, cells: list[str], cleaned: list[str]) -> str:
        fields = self.columns.fields
        has_tool = any(cleaned[fields[name]] for name in ("tool_calls", "tool", "call_id") if name in fields)
        by_field = {name: cells[position] for name, position in fields.items()}
        return doubt_cells(by_field, self.layout.separator, has_tool=has_tool)


def _is_name(cell: str, word: str) -> bool:
    return len(cell) <= _MAX_HEADER_CHARACTERS and plain_word(cell) == word
