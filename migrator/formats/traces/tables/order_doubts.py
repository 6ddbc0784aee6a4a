"""Finds signs that the order which a table gives a session's rows is not the one in which they were said."""

import re
from calendar import SUNDAY
from datetime import UTC, datetime, timedelta
from itertools import groupby, pairwise

from migrator.formats.traces.tables.rows import MessageRow
from migrator.formats.traces.tables.times import read_any_time

_WELL_FORMED = re.compile(r"s*(u(c[ct]*)?a)*(u(c[ct]*)?)?")
"""A plain conversation, as the first letters of its rows' roles: each question, then any calls, then the answer."""
_GROUPED_BY_ROLE = re.compile(r"[ac]{2,}s*t*u{2,}")
_LAST_HOUR_OF_CLOCK_CHANGES = 3


def is_well_formed(rows: list[MessageRow]) -> bool:
    return bool(_WELL_FORMED.fullmatch(_role_letters(rows)))


def _role_letters(rows: list[MessageRow]) -> str:
    return "".join("c" if row.makes_call else row.role[:1] or "?" for row in rows)


def doubt_order(in_file: list[MessageRow], ordered: list[MessageRow]) -> str:
    """Say why a session's rows may not belong in the order of `ordered`, or return ""."""
    if ordered != in_file and is_well_formed(in_file) and _clock_goes_back(in_file):
        return (
            "this session was sorted by a clock that may have gone back, or lacks AM and PM;"
            " export UTC, or give --column time= alone"
        )
    if is_well_formed(ordered):
        return ""
    if is_well_formed(_by_id(ordered)):
        return (
            "this session's ids give a likelier order than was used; to use them, give --column time= alone"
        )
    if is_well_formed(_with_questions_first(ordered)):
        return "a reply shares its time or turn with a question, and was left before it, as in the file"
    if _GROUPED_BY_ROLE.fullmatch(_role_letters(ordered)):
        return "this session has all its replies before its questions, so the file may be sorted by role"
    return ""


def _by_id(rows: list[MessageRow]) -> list[MessageRow]:
    """Sort by the ids if they are numbers. Two numbers of one length sort as their digits do."""
    if not all(row.cells.get("id", "").isdecimal() for row in rows):
        return rows
    return sorted(rows, key=lambda row: (len(row.cells["id"]), row.cells["id"]))


def _with_questions_first(rows: list[MessageRow]) -> list[MessageRow]:
    def place(row: MessageRow) -> object:
        return [row.cells[field] for field in ("turn", "index", "time") if field in row.cells] or row.line

    ties = (tied for _, tied in groupby(rows, place))
    return [row for tied in ties for row in sorted(tied, key=lambda row: row.role not in ("system", "user"))]


def _clock_goes_back(rows: list[MessageRow]) -> bool:
    """Return whether times with no zone step back just once, as at the end of summer time or from 12:59 to 01:00."""
    moments = [read_any_time(row.cells.get("time", "")) for row in rows]
    times = [datetime.fromtimestamp(one.value, UTC) for one in moments if one and one.kind == "local"]
    match [(before, after) for before, after in pairwise(times) if after < before]:
        case [(before, after)] if before.date() == after.date():
            if before.hour == 12 and after.hour < 12:
                return True
            is_when_clocks_change = before.hour <= _LAST_HOUR_OF_CLOCK_CHANGES and before.weekday() == SUNDAY
            return is_when_clocks_change and before - after < timedelta(hours=1)
    return False
