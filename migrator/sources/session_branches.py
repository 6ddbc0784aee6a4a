"""Reads the branches of the Agents SDK's AdvancedSQLiteSession.

It keeps the messages of all of a session's branches in one table, and says in `message_structure` which has which.
Which branch is the current one is known only to the app, so the one that was written last is taken for it.
"""

from collections import defaultdict
from collections.abc import Sequence

from migrator.core.values import JsonObject
from migrator.sources.database import Database, Statement, in_list
from migrator.sources.table_source import RowsBySession

_PLACE_COLUMNS = ("message_type", "sequence_number", "user_turn_number", "branch_turn_number", "tool_name")
_UNPLACED = "it has several branches, and its latest message is in none of them"


async def has_branch_table(database: Database, messages_table: str) -> bool:
    """Whether the database has a `message_structure` for this table. A file has only one, whatever tables it has."""
    if not await database.columns("message_structure") or not await database.columns("sqlite_master"):
        return False
    query = """SELECT "table" AS name FROM pragma_foreign_key_list('message_structure') WHERE "from" = 'message_id'"""
    owners = [row["name"].lower() for row in await database.rows(query)]
    return not owners or messages_table.lower() in owners


async def read_branched_rows(
    database: Database, sessions_table: str, messages_table: str, session_ids: Sequence[str]
) -> RowsBySession:
    """Read each session's current branch as its `items`, with its other branches beside that."""
    placeholders, values = in_list(session_ids)
    place = ", ".join(f"b.{column}" for column in _PLACE_COLUMNS)
    query = f"""SELECT s.session_id, m.id, m.message_data, b.branch_id, {place} FROM {sessions_table} s
        LEFT JOIN {messages_table} m ON m.session_id = s.session_id
        LEFT JOIN message_structure b ON b.message_id = m.id AND b.session_id = m.session_id
        WHERE s.session_id IN {placeholders} ORDER BY b.sequence_number, m.id"""
    rows_of = defaultdict(list)
    for row in await database.rows(query, **values):
        rows_of[row["session_id"]].append(row)
    return {session_id: _sort_into_branches(rows) for session_id, rows in rows_of.items()}


def _sort_into_branches(rows: list[JsonObject]) -> JsonObject:
    """Build the stored form of one session from its rows, which are in the order in which they joined a branch."""
    rows = [row for row in rows if row["message_data"] is not None]
    by_id = sorted(rows, key=lambda row: row["id"])
    branches = defaultdict(list)
    for row in rows:
        if row["branch_id"] is not None:
            branches[row["branch_id"]].append(row)
    if not rows or by_id[-1]["branch_id"] is None:  # a plain SQLiteSession wrote last, and it reads every row
        if len(branches) > 1:
            return {"items": _items(by_id), "problem": _UNPLACED}
        return {"items": _items(by_id)}

    name = rows[-1]["branch_id"]
    current = branches.pop(name)
    stored = {
        "items": _items(current),
        "branch": name,
        "structure": [{column: row[column] for column in _PLACE_COLUMNS} for row in current],
    }
    if branches:
        stored["other_branches"] = {other: _items(its_rows) for other, its_rows in branches.items()}
    return stored


def _items(rows: list[JsonObject]) -> list[object]:
    return [row["message_data"] for row in rows]


def items_of_other_branches(stored: JsonObject) -> list[object]:
    """Return the items that other branches have, from where each parts from the current one."""
    items = []
    for branch in stored.get("other_branches", {}).values():
        shared = 0
        for own, other in zip(stored["items"], branch, strict=False):
            if own != other:
                break
            shared += 1
        items += branch[shared:]
    return items


def add_to_main_branch(messages_table: str, session_id: str, place: JsonObject) -> Statement:
    """Return the statement that puts a session's newest message on the branch that the SDK opens by default."""
    placeholders = ", ".join(f":{column}" for column in _PLACE_COLUMNS)
    statement = f"""INSERT INTO message_structure (session_id, message_id, branch_id, {", ".join(_PLACE_COLUMNS)})
        SELECT :id, max(id), 'main', {placeholders} FROM {messages_table} WHERE session_id = :id"""
    return statement, {"id": session_id, **place}
