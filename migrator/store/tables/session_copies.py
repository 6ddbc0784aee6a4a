"""Records which sessions are copies of another target's."""

from migrator.core.staging import SessionAddress
from migrator.store.sql import TableBase

COPIED = "session_copied"
"""The kind of the audit record of a copy. Its session is the original."""


def copy_detail(original_target: str, copy: SessionAddress) -> str:
    """Returns how the audit record of a copy begins. `verify` relies on its form."""
    return f"from {original_target} to {copy.id} on {copy.target}"


class SessionCopyTable(TableBase):
    """Reads and writes the link from each copy to its original."""

    def add(self, copy: SessionAddress, original: SessionAddress) -> None:
        statement = "INSERT INTO session_copies (target, session_id, original_target, original_id) VALUES (?, ?, ?, ?)"
        self.sql.run(statement, *copy, *original)

    def of(self, original: SessionAddress) -> list[SessionAddress]:
        """Returns the copies that were made directly from a session."""
        query = "SELECT target, session_id FROM session_copies WHERE original_target = ? AND original_id = ? ORDER BY 1, 2"
        return list(map(SessionAddress._make, self.sql.rows(query, *original)))

    def originals(self, original_target: str, target: str) -> set[str]:
        """Returns the ids of one target's sessions that have a copy on another."""
        query = "SELECT original_id FROM session_copies WHERE original_target = ? AND target = ?"
        return set(self._column(query, original_target, target))

    def erased_since(self, seq: int) -> set[str]:
        """Returns the ids of the sessions, of any target, that were erased after an audit record."""
        return set(self._column("SELECT session_id FROM events WHERE seq > ? AND kind = 'erased'", seq))
