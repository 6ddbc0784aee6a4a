"""Drops the rows of a session that overlapping exports repeat."""

from collections import Counter

from migrator.formats.traces.file_warnings import FileWarnings
from migrator.formats.traces.tables.rows import MessageRow
from migrator.formats.traces.tables.times import read_any_time

_COMPARED_FIELDS = ("id", "index", "turn", "content", "tool_calls", "tool", "arguments", "result", "call_id")
_MIN_DISTINCTIVE_LENGTH = 20
"""A user may well write something shorter than this twice."""


def without_repeats(rows: list[MessageRow], warnings: FileWarnings) -> list[MessageRow]:
    """Return the rows, with each message once.

    A user can say the same thing twice in a minute, so equal rows of one file both stay, unless an id or an index
    shows that they are one message.
    """
    identities = list(map(_identity, rows))
    numbers = {(row.cells.get("id"), row.cells.get("index")) for row in rows}
    is_numbered = (None, None) not in numbers and len(numbers) == len(set(identities))
    in_file: Counter[tuple[str, object]] = Counter()
    times_kept: Counter[object] = Counter()
    kept = []
    for row, identity in zip(rows, identities, strict=True):
        in_file[row.file, identity] += 1
        if times_kept[identity] < (1 if is_numbered else in_file[row.file, identity]):
            times_kept[identity] += 1
            kept.append(row)
    _warn_of_near_repeats(kept, warnings)
    return kept


def _identity(row: MessageRow) -> object:
    """Return what stays the same when a row is exported again, even to another kind of file."""
    time = row.cells.get("time", "")
    moment = read_any_time(time) if time else None
    cells = ("".join(row.cells.get(field, "").split()) for field in _COMPARED_FIELDS)
    return row.role, moment.value if moment else time, *cells


def _warn_of_near_repeats(rows: list[MessageRow], warnings: FileWarnings) -> None:
    """Warn if two files seem to have one message, as when a spreadsheet has dropped the seconds from one's times."""
    first_files: dict[str, str] = {}
    for row in rows:
        text = row.cells.get("content", "")
        is_distinctive = row.role == "user" and len(text) >= _MIN_DISTINCTIVE_LENGTH
        if is_distinctive and first_files.setdefault(text, row.file) != row.file:
            cause = "another file has this message at another time or index, so it is in its session twice"
            warnings.add(f"{row.file}:{row.line}", cause)
            return
