"""Collects the rows of tables of messages on disk, and gives back one record for each session."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import groupby

from migrator.core.errors import InputError
from migrator.core.sessions import check_session_id
from migrator.core.values import JsonObject
from migrator.formats.json_files import ErrorHandler, JsonRecord
from migrator.formats.traces.disk_sort import DiskSorter
from migrator.formats.traces.file_warnings import FileWarnings
from migrator.formats.traces.metadata import plain_values
from migrator.formats.traces.tables.columns import Columns, TableOptions, plain_word
from migrator.formats.traces.tables.repeated_rows import without_repeats
from migrator.formats.traces.tables.row_messages import rows_to_messages
from migrator.formats.traces.tables.row_order import ORDER_FIELDS, RowSorter
from migrator.formats.traces.tables.rows import MessageRow, role_words
from migrator.formats.traces.tables.session_doubts import doubt_session
from migrator.text import clip

_VERBATIM_FIELDS = ("content", "result", "prompt")
_NO_CALLS = ("[]", "{}")
"""An empty list, as JSON and as PostgreSQL write it."""
_ROUNDED_NUMBER = re.compile(r"\d([.,]\d+)?E\+\d+|\d{1,3}([,'\u00a0\u202f]\d{3})+", re.IGNORECASE)
_WITH_ZERO_FRACTION = re.compile(r"(\d+)[.,]0+")
_ID_HINT = (
    "Export it again with that column as text. A spreadsheet rounds a long number, which can merge sessions."
)
_EMPTY_CELL_HINT = "Fill it in on every row, and remove rows that are not messages, such as totals."
_MAYBE_ABOUT_TOOLS = re.compile("tool|function")
_MAX_ROLE_LENGTH = 40


class MessageTable:
    """The rows of every table of messages in one import. A session's rows may be anywhere among them."""

    def __init__(self, options: TableOptions, on_error: ErrorHandler, warnings: FileWarnings) -> None:
        self._roles = role_words(options.roles)
        self._on_error = on_error
        self._warnings = warnings
        self._rows: DiskSorter[MessageRow | None] = DiskSorter()
        """The rows by session. None marks a session that has lost a row, and so must be left out."""
        self._previous_key = ""
        self._session_columns: set[str] = set()
        """The other columns that seem to describe a session, since most rows of one have the same value."""
        self._varying_columns: dict[str, MessageRow] = {}

    def add(self, file: str, line: int, columns: Columns, cells: list[str]) -> None:
        """Add a row, whose empty cells are ""."""
        row = MessageRow(file, line, "", _field_cells(columns, cells), _other_cells(columns, cells))
        key = self._previous_key  # if this row names no session, it may well be of the one above
        try:
            key = _session_key(row) if "session" in columns.fields else f"file {file}"
            if "role" in columns.fields:
                row = row._replace(role=self._read_role(row))
        except InputError as error:
            self._on_error(error)
            self._rows.add(key, None)
        else:
            self._rows.add(key, row)
            if row.role == "user" and "content" not in row.cells:
                self._warnings.add(f"{file}:{line}", "this user message has no text")
        self._previous_key = key

    def refuse_ragged(self, error: InputError, columns: Columns, cells: list[str]) -> None:
        """Refuse a row whose cells have shifted. If that is only skipped, so is each session that it may be part of."""
        self._on_error(error)
        position = columns.fields.get("session")
        if position is None or len(cells) < len(columns.names):  # it may be the rest of the row above
            self._rows.add(self._previous_key, None)
        if position is not None:
            for shifted in (position, position + len(cells) - len(columns.names)):
                if 0 <= shifted < len(cells):
                    self._rows.add(f"session {cells[shifted].strip()}", None)

    def sessions(self) -> Iterator[JsonRecord]:
        """Yield each session as a conversation. Call this once, after every row has been added."""
        sorter = RowSorter(self._all_rows, self._warnings)
        for _, group in self._rows.groups():
            marked = list(group)
            rows = list(filter(None, marked))
            if len(rows) == len(marked):
                try:
                    yield from self._to_records(rows, sorter)
                except InputError as error:
                    self._on_error(error)
            elif rows:
                cause = "this session is left out, since a row that was skipped may be part of it"
                self._on_error(rows[0].error(cause))
        self._warn_of_unread_columns()

    def close(self) -> None:
        self._rows.close()

    def _all_rows(self) -> Iterator[list[MessageRow]]:
        return (list(filter(None, group)) for _, group in self._rows.groups())

    def _read_role(self, row: MessageRow) -> str:
        word = row.cells.get("role", "")
        if role := self._roles.get(plain_word(word)):
            return role
        if not word:
            raise row.error("this row has no role", _EMPTY_CELL_HINT)
        hint = "Say what it means, as in --role Shopper=user, or name another column with --column role=NAME."
        if len(word) > _MAX_ROLE_LENGTH:  # it may be what someone said, which stays out of errors
            raise row.error("this row's role is not a known one", hint)
        raise row.error(f"the role `{clip(word)}` is not a known one", hint)

    def _to_records(self, rows: list[MessageRow], sorter: RowSorter) -> list[JsonRecord]:
        self._check_id_is_as_exported(rows[0])
        if any(field in row.cells for row in rows for field in ORDER_FIELDS):
            copies = [without_repeats(rows, self._warnings)]
        else:  # nothing says how the files' rows fit together, so each file must have the session from its start
            copies = [list(copy) for _, copy in groupby(rows, lambda row: row.file)]
        for doubt in doubt_session(copies[0]):
            self._warnings.add(f"{rows[0].file}:{rows[0].line}", doubt)
        return [
            JsonRecord(self._to_conversation(sorter.sort(copy)), copy[0].file, copy[0].line)
            for copy in copies
        ]

    def _check_id_is_as_exported(self, row: MessageRow) -> None:
        """Refuse an id such as `12.0` if it is 12 with a format: all ids are like it, or 12 is there as well."""
        number = _WITH_ZERO_FRACTION.fullmatch(row.cells.get("session", ""))
        if number and (f"session {number[1]}" in self._rows or self._all_ids_have_zero_fractions):
            raise row.error(f"the session id `{number[0]}` has been formatted as a number", _ID_HINT)

    @cached_property
    def _all_ids_have_zero_fractions(self) -> bool:
        ids = (rows[0].cells.get("session", "") for rows in self._all_rows() if rows)
        return all(map(_WITH_ZERO_FRACTION.fullmatch, ids))

    def _to_conversation(self, rows: list[MessageRow]) -> JsonObject:
        conversation: JsonObject = {"id": rows[0].cells.get("session"), "messages": rows_to_messages(rows)}
        for row in rows:
            if "prompt" in row.cells:
                conversation["system"] = row.cells["prompt"]
            if "tools" in row.cells:
                conversation["tools"] = row.cells["tools"]
        if metadata := plain_values(*(row.cells.get("metadata") for row in rows), self._attributes(rows)):
            conversation["metadata"] = metadata
        return conversation

    def _attributes(self, rows: list[MessageRow]) -> JsonObject:
        """Return the other columns that describe the session: its first row has a value, and no row has another."""
        attributes = {}
        for name in {name: None for row in rows for name in row.others}:
            values = Counter(row.others[name] for row in rows if name in row.others)
            if len(values) == 1 and name in rows[0].others:
                attributes[name] = rows[0].others[name]
            else:
                self._varying_columns.setdefault(name, rows[0])
            if 2 * max(values.values()) > max(len(rows), 2):
                self._session_columns.add(name)
        return attributes

    def _warn_of_unread_columns(self) -> None:
        for name, row in self._varying_columns.items():
            place = f"{row.file}:{row.line}"
            if _MAYBE_ABOUT_TOOLS.search(name):
                self._warnings.add(
                    place, f"the column `{name}` was not read; if it is part of a tool call, see --column"
                )
            elif name in self._session_columns:
                cause = f"the column `{name}` is not an attribute of the sessions in which it varies, such as this one"
                self._warnings.add(place, cause)


def _field_cells(columns: Columns, cells: list[str]) -> dict[str, str]:
    found = {}
    for field, position in columns.fields.items():
        cell = cells[position] if field in _VERBATIM_FIELDS else cells[position].strip()
        if cell:
            found[field] = cell
    if found.get("tool_calls") in _NO_CALLS:
        del found["tool_calls"]
    date = found.pop("date", "")
    time = found.get("time", "")
    if date and (not time or ":" in time[:3]):  # the time of day has a column of its own, or there is none
        found["time"] = f"{date} {time}".strip()
    return found


def _other_cells(columns: Columns, cells: list[str]) -> dict[str, str]:
    stripped = ((name, cells[position].strip()) for name, position in columns.others.items())
    return {name: unicodedata.normalize("NFC", cell) for name, cell in stripped if cell}


def _session_key(row: MessageRow) -> str:
    session_id = row.cells.get("session")
    if session_id is None:
        raise row.error("this row has no session id", _EMPTY_CELL_HINT)
    if _ROUNDED_NUMBER.fullmatch(session_id):
        raise row.error(f"the session id `{session_id}` has been formatted as a number", _ID_HINT)
    try:
        return f"session {check_session_id(session_id)}"
    except ValueError as error:
        raise row.error(str(error)) from None
