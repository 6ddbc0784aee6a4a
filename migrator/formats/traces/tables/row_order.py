"""Puts the rows of a session in the order in which they were said, or says why that cannot be known."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby, pairwise

from migrator.core.errors import InputError
from migrator.formats.traces.file_warnings import FileWarnings
from migrator.formats.traces.tables.order_doubts import doubt_order, is_well_formed
from migrator.formats.traces.tables.rows import MessageRow
from migrator.formats.traces.tables.times import DATE_ORDERS, DateOrder, read_any_time, read_time
from migrator.text import clip

ORDER_FIELDS = ("turn", "index", "time", "id")
"""Rows are ordered by the first of these that the table has, and ties are broken by the next."""
_WHOLE_NUMBER = re.compile(r"-?\d{1,30}(?=([.,]00?)?$)")
_YEAR_SECONDS = 365 * 24 * 3600
_FIRST = float("-inf")

_Key = tuple[float, ...]


class RowSorter:
    """Sorts sessions. Where one session's rows leave a doubt, it looks at what the rest of their file shows."""

    def __init__(
        self, all_sessions: Callable[[], Iterator[list[MessageRow]]], warnings: FileWarnings
    ) -> None:
        self._all_sessions = all_sessions
        self._warnings = warnings

    def sort(self, rows: list[MessageRow]) -> list[MessageRow]:
        """Sort one session's rows, which come in the order of the files. Raises InputError."""
        ordered = self._sort(rows)
        if doubt := doubt_order(rows, ordered):
            self._warnings.add(f"{rows[0].file}:{rows[0].line}", doubt)
        return ordered

    def _sort(self, rows: list[MessageRow]) -> list[MessageRow]:
        keys = self._choose_keys(rows)
        distinct = len(set(keys))
        ordered = [rows[position] for position in _ranks(keys)]
        _check_index(ordered)
        if distinct == len(rows):
            return ordered
        if not keys[0]:
            if not is_well_formed(rows) and is_well_formed(rows[::-1]):
                cause = (
                    "this session may be newest first, but has no index or time, so it was read from the top"
                )
                self._warnings.add(f"{rows[0].file}:{rows[0].line}", cause)
            return rows
        if _ascends(keys) and (distinct > 1 or rows[0].file not in self._unsorted_files):
            return rows
        ties_reversed = [rows[-1 - position] for position in _ranks(keys[::-1])]
        return self._break_ties(ordered, ties_reversed)

    def _break_ties(self, *orders: list[MessageRow]) -> list[MessageRow]:
        """Choose the only one of `orders` that makes a conversation."""
        first = orders[0][0]
        cause = "rows of this session share a time or an index, and the file is not oldest first"
        match list(filter(is_well_formed, orders)):
            case [only]:
                self._warnings.add(f"{first.file}:{first.line}", f"{cause}, so their roles gave the order")
                return only
        hint = "Export it oldest first, or with a column that numbers the messages: --column index=NAME."
        raise first.error(f"{cause}, so their order is unknown", hint)

    def _choose_keys(self, rows: list[MessageRow]) -> list[_Key]:
        """Return what each row is sorted by. A date is read in each of DATE_ORDERS, in case that matters."""
        readings: dict[DateOrder, list[_Key]] = {}
        errors = []
        for order in DATE_ORDERS:
            try:
                readings[order] = _sort_keys(rows, order)
            except InputError as error:
                errors.append(error)
        if not readings:
            raise errors[0]
        if not _agree(readings.values()):
            readings = {order: readings[order] for order in self._likely_orders(rows, set(readings))}
        if not _agree(readings.values()):
            date = clip(rows[-1].cells.get("time", ""), 40)
            cause = f"a date such as `{date}` may have the day or the month first, or the year"
            hint = "Export the times as 2026-01-31 09:30:00."
            raise rows[-1].error(f"{cause}, which changes this session's order", hint)
        return next(iter(readings.values()))

    def _likely_orders(self, rows: list[MessageRow], readable: set[DateOrder]) -> set[DateOrder]:
        """Narrow the orders in which a session's dates can be read to those that its files and its length allow."""
        orders = readable.intersection(*(self._date_orders[row.file] for row in rows))
        if "year" not in orders or len(orders) == 1:
            return orders
        # Nearly any dd/mm/yy is a valid yy/mm/dd too, but the wrong one turns a session's days into years.
        if _lasts_years(rows, "year"):
            return orders - {"year"}
        if all(_lasts_years(rows, order) for order in orders - {"year"}):
            cause = (
                "the dates were read with the year first, since this session would otherwise last for years"
            )
            self._warnings.add(f"{rows[0].file}:{rows[0].line}", cause)
            return {"year"}
        return orders

    @cached_property
    def _date_orders(self) -> dict[str, set[DateOrder]]:
        """For each file, the orders in which all of its dates can be read: 31/01/2026 leaves only one."""
        orders: dict[str, set[DateOrder]] = {}
        for rows in self._all_sessions():
            for row in rows:
                possible = orders.setdefault(row.file, set(DATE_ORDERS))
                text = row.cells.get("time", "")
                if readable := {order for order in DATE_ORDERS if read_time(text, order)}:
                    possible &= readable
        return orders

    @cached_property
    def _unsorted_files(self) -> set[str]:
        """The files in which some session is not oldest first."""
        files = set()
        for session in self._all_sessions():
            for file, rows in groupby(session, lambda row: row.file):
                with suppress(InputError):  # it is raised when that session is sorted
                    if not _ascends(self._choose_keys(list(rows))):
                        files.add(file)
        return files


def _ranks(keys: list[_Key]) -> list[int]:
    return sorted(range(len(keys)), key=keys.__getitem__)


def _ascends(values: Sequence[_Key] | Sequence[float]) -> bool:
    return list(values) == sorted(values)


def _lasts_years(rows: list[MessageRow], order: DateOrder) -> bool:
    times = _times([row for row in rows if "time" in row.cells], order)
    return max(times) - min(times) >= _YEAR_SECONDS


def _agree(readings: Iterable[list[_Key]]) -> bool:
    return len({tuple(_ranks(keys)) for keys in readings}) == 1


def _sort_keys(rows: list[MessageRow], order: DateOrder) -> list[_Key]:
    """Read as many of ORDER_FIELDS as it takes to tell the rows apart. Raises InputError."""
    keys: list[_Key] = [()] * len(rows)
    for field in ORDER_FIELDS:
        if len(set(keys)) == len(rows):
            break
        filled = [row for row in rows if field in row.cells]
        if not filled or (field == "id" and not all(_WHOLE_NUMBER.match(row.cells["id"]) for row in filled)):
            continue
        values = _times(filled, order) if field == "time" else [_number(row, field) for row in filled]
        if empty := next((row for row in rows if field not in row.cells and row.role != "system"), None):
            if _ascends(values):
                continue
            raise empty.error(f"this row has no {field}, and the rows are out of order", _ignore_hint(field))
        remaining = iter(values)
        keys = [
            (*key, next(remaining) if field in row.cells else _FIRST)
            for key, row in zip(keys, rows, strict=True)
        ]
    return keys


def _number(row: MessageRow, field: str) -> int:
    if number := _WHOLE_NUMBER.match(row.cells[field]):
        return int(number[0])
    raise row.error(
        f"the {field} `{clip(row.cells[field], 40)}` is not a plain whole number", _ignore_hint(field)
    )


def _times(rows: list[MessageRow], order: DateOrder) -> list[float]:
    moments = [read_time(row.cells["time"], order) for row in rows]
    for row, moment in zip(rows, moments, strict=True):
        if not (moment or read_any_time(row.cells["time"])):
            raise _bad_time(row, "is not a whole date and time, or a spreadsheet has rounded it")
    for row, moment in zip(rows, moments, strict=True):
        if not (moment and moments[0] and moment.kind == moments[0].kind):
            raise _bad_time(row, "is not written like the other times of its session")
    return [moment.value for moment in moments if moment]


def _bad_time(row: MessageRow, problem: str) -> InputError:
    hint = f"Export the times as 2026-01-31 09:30:00. {_ignore_hint('time')}"
    return row.error(f"the time `{clip(row.cells['time'], 40)}` {problem}", hint)


def _check_index(ordered: list[MessageRow]) -> None:
    """Raise InputError if the column that was taken for the index does not seem to number this session's messages."""
    numbered = [row for row in ordered if "index" in row.cells]
    questions = [row for row in numbered if row.role == "user"]
    for earlier, later in pairwise(questions):
        if all(earlier.cells.get(field) == later.cells.get(field) for field in ("turn", "index")):
            cause = (
                f"this user message has the same session and index as that of {earlier.file}:{earlier.line}"
            )
            raise later.error(cause, f"Two conversations may share an id. {_ignore_hint('index')}")
    if _runs_backwards([row for row in numbered if "time" in row.cells]):
        hint = "Give --column index= alone to order by time, or --column time= alone to order by index."
        raise numbered[0].error("the index and the time give this session opposite orders", hint)


def _runs_backwards(rows: list[MessageRow]) -> bool:
    """Return whether the rows' times can be read, and are newest first however they are read."""
    is_readable = False
    for order in ("day", "month"):
        with suppress(InputError):
            times = _times(rows, order)
            if len(set(times)) < 2 or not _ascends(times[::-1]):
                return False
            is_readable = True
    return is_readable


def _ignore_hint(field: str) -> str:
    return f"To order the rows without that column, give --column {field}= alone."
