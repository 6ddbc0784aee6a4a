"""Reads trace files of every kind as JSON records: JSON, CSV and Parquet."""

import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

from migrator.core.errors import InputError
from migrator.formats.csv_files import require_decoded
from migrator.formats.json_files import ErrorHandler, JsonRecord, parse_records
from migrator.formats.lenient_json import as_text
from migrator.formats.parquet_files import is_parquet, read_parquet
from migrator.formats.text_files import Line, name_of, read_lines
from migrator.formats.traces.detect_format import detect_decoder
from migrator.formats.traces.file_warnings import FileWarnings
from migrator.formats.traces.list_files import CSV_SUFFIXES, JSON_SUFFIXES, TraceFile, list_files
from migrator.formats.traces.tables.columns import COLUMNS_HINT, Columns, TableOptions
from migrator.formats.traces.tables.csv_table import HEADER_LINES, CsvTable
from migrator.formats.traces.tables.message_table import MessageTable

RECORD_HINT = (
    'A record should be a conversation such as {"id": "s-1", "messages": [...]},'
    " or an export that `--format` lists."
)
_BEGINS_AS_JSON = re.compile(r"\s*(\{|\[\s*([{\[\]]|$))")
_ANOTHER_TABLE = "a table with no columns of messages or spans; see --column"
_NO_HEADER = f"none of the first {HEADER_LINES} lines names a column of roles and a column of text"


class FileReader:
    """Reads files as records. The rows of all tables of messages come last, as one record for each session."""

    def __init__(
        self, format_name: str | None, options: TableOptions, on_error: ErrorHandler, warnings: FileWarnings
    ) -> None:
        self._format = format_name
        self._options = options
        self._on_error = on_error
        self._warnings = warnings
        self._messages = MessageTable(options, on_error, warnings)

    def records(self, paths: Sequence[Path]) -> Iterator[JsonRecord]:
        """Yield the records in files, folders and stdin. Call this once."""
        with closing(self._messages):
            for file in list_files(paths, self._warnings):
                if is_parquet(file.path):
                    yield from self._read_parquet(file)
                else:
                    yield from self._read_text(file)
            yield from self._messages.sessions()

    def _read_text(self, file: TraceFile) -> Iterator[JsonRecord]:
        """Read JSON or CSV. A file of any name may be JSON, and one that has a header is CSV."""
        name = name_of(file.path)
        encoding = None if file.has_suffix(JSON_SUFFIXES) else self._options.encoding
        rest = read_lines(file.path, encoding)
        first = next((line for line in rest if line[1].strip()), None)
        if first is None:
            self._report_empty(file)
            return
        if _BEGINS_AS_JSON.match(first[1]) or (file.has_suffix(JSON_SUFFIXES) and self._format != "csv"):
            yield from self._read_json(file, chain([first], rest))
            return
        head = [first, *islice(rest, HEADER_LINES - 1)]
        if table := CsvTable.find(name, head, rest, self._options):
            yield from self._read_csv(file, table)
        elif self._format == "parquet" or file.has_suffix((".parquet",)):
            self._on_error(InputError.at(name, None, "this is not a Parquet file, or its start is damaged"))
        elif self._format == "csv" or file.has_suffix(CSV_SUFFIXES):
            self._report_no_header(file, head)
        else:
            yield from self._read_json(file, chain(head, rest))

    def _read_json(self, file: TraceFile, lines: Iterator[Line]) -> Iterator[JsonRecord]:
        is_empty = True
        for record in parse_records(name_of(file.path), lines, RECORD_HINT, self._on_error):
            is_empty = False
            yield record
        if is_empty:
            self._report_empty(file)

    def _read_csv(self, file: TraceFile, table: CsvTable) -> Iterator[JsonRecord]:
        if table.has_records:
            yield from table.records(self._on_error)
        elif not self._is_another_table(file, table.columns):
            table.add_messages(self._messages, self._warnings)
        else:
            return
        if table.is_empty:
            self._report_empty(file)

    def _read_parquet(self, file: TraceFile) -> Iterator[JsonRecord]:
        """Read a Parquet file. A row's number stands in for its line."""
        name = name_of(file.path)
        rest = read_parquet(file.path)
        first = next(rest, None)
        if first is None:
            self._report_empty(file)
            return
        rows = enumerate(chain([first], rest), 1)
        columns = Columns(list(first), self._options)
        is_known = (
            detect_decoder(first) or "user_input" in first or self._format not in (None, "parquet", "csv")
        )
        if is_known and "content" not in columns.fields:
            yield from (JsonRecord(row, name, number) for number, row in rows)
        elif not self._is_another_table(file, columns):
            columns.require_usable(name, None)
            for number, row in rows:
                self._messages.add(name, number, columns, list(map(as_text, row.values())))

    def _is_another_table(self, file: TraceFile, columns: Columns) -> bool:
        """Pass over a table that only shares a folder with traces, and return whether it is one."""
        if file.in_folder and not columns.describe_messages:
            self._warnings.pass_over(file.path, _ANOTHER_TABLE)
            return True
        return False

    def _report_no_header(self, file: TraceFile, head: list[Line]) -> None:
        if file.in_folder:
            self._warnings.pass_over(file.path, _ANOTHER_TABLE)
            return
        for number, text in head:
            require_decoded(name_of(file.path), number, text)
        self._on_error(InputError.at(name_of(file.path), None, _NO_HEADER, hint=COLUMNS_HINT))

    def _report_empty(self, file: TraceFile) -> None:
        if file.may_be_empty or (file.in_folder and not file.has_suffix(JSON_SUFFIXES)):
            self._warnings.pass_over(file.path, "empty")
        else:
            cause = "there are no conversations in this file"
            self._on_error(InputError.at(file.path, None, cause, hint=RECORD_HINT))
