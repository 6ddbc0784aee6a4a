"""Stores sessions' attributes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from migrator.store.sql import TableBase, placeholders


class AttributeTable(TableBase):
    """Reads and writes attributes. A later value replaces an earlier one."""

    def set_each(self, sessions: Iterable[tuple[str, str, Mapping[str, str]]]) -> None:
        """Sets attributes. Each item is a target, a session id, and that session's values by name."""
        latest = {
            (target, session_id, name): value
            for target, session_id, attributes in sessions
            for name, value in attributes.items()
        }
        # They are written in order of key, so that two hooks cannot each wait for a row that the other has locked.
        self.sql.run_many(
            """INSERT INTO attributes (target, session_id, name, value) VALUES (?, ?, ?, ?)
            ON CONFLICT (target, session_id, name) DO UPDATE SET value = excluded.value
            WHERE attributes.value <> excluded.value""",
            ((*key, value) for key, value in sorted(latest.items())),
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
