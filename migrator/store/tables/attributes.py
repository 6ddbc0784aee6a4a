"""Stores sessions' attributes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from migrator.store.sql import TableBase, placeholders
from migrator.store.tables.turns import TurnRecord

_INSERT = "INSERT INTO attributes (target, session_id, name, value, set_at)"
_UNLESS_OLDER = """ON CONFLICT (target, session_id, name) DO UPDATE SET value = excluded.value, set_at = excluded.set_at
    WHERE attributes.set_at <= excluded.set_at"""


class AttributeTable(TableBase):
    """Reads and writes attributes. A later value replaces an earlier one."""

    def set_each(self, sessions: Iterable[tuple[str, str, Mapping[str, str]]]) -> None:
        """Sets attributes. Each item is a target, a session id, and that session's values by name."""
        now = self.sql.now()
        self.set_as_of((*session, now) for session in sessions)

    def set_as_of(self, sessions: Iterable[tuple[str, str, Mapping[str, str], float]]) -> None:
        """Does the same as `set_each`, with the time at which each item was stated. A newer value stays."""
        rows = [
            (target, session_id, name, value, at)
            for target, session_id, attributes, at in sessions
            for name, value in attributes.items()
        ]
        # They are written in order of key, so that two hooks cannot each wait for a row that the other has locked.
        rows.sort(key=lambda row: row[:3])
        self.sql.run_many(f"{_INSERT} VALUES (?, ?, ?, ?, ?) {_UNLESS_OLDER}", rows)

    def set_from_open_turns(self, turns: Iterable[TurnRecord]) -> None:
        """Sets the turns' attributes as of when each began.

        A turn that has ended sets none, since its session may have been erased since.
        """
        rows = [
            (turn.target, turn.session_id, name, value, turn.id)
            for turn in turns
            for name, value in turn.attributes.items()
        ]
        rows.sort(key=lambda row: row[:3])
        self.sql.run_many(
            f"{_INSERT} SELECT ?, ?, ?, ?, started_at FROM turns WHERE id = ? AND ended_at IS NULL {_UNLESS_OLDER}",
            rows,
        )

    def many(self, target: str, session_ids: Sequence[str]) -> dict[str, dict[str, str]]:
        """Returns the attributes of each of the sessions that has any."""
        query = f"""SELECT session_id, name, value FROM attributes
            WHERE target = ? AND session_id IN ({placeholders(len(session_ids))})"""
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for session_id, name, value in self.sql.rows(query, target, *session_ids):
            found[session_id][name] = value
        return dict(found)

    def names(self, target: str) -> list[str]:
        """Returns the names of the attributes that any of the target's sessions has."""
        return self._column("SELECT DISTINCT name FROM attributes WHERE target = ? ORDER BY name", target)
