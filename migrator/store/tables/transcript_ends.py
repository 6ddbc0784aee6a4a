"""Stores hashes of the messages on which an imported transcript ends, if no reply has followed them.

An app may send those messages again. With the hashes, a gateway that cannot read transcripts stores them only once.
"""

from collections.abc import Sequence

from migrator.core.fingerprints import hash_unanswered
from migrator.core.messages import Message
from migrator.store.sql import TableBase


class TranscriptEndTable(TableBase):
    """Reads and writes the hashes. They count only until the transcript next changes."""

    def note(self, target: str, session_id: str, transcript: Sequence[Message]) -> None:
        """Notes how a session's transcript ends. `transcript` is all that the store now has of it."""
        hashes = hash_unanswered(transcript)
        if not hashes:
            return
        self.sql.run(
            """INSERT INTO transcript_ends (target, session_id, revision, hashes)
            SELECT target, session_id, revision, ? FROM transcripts WHERE target = ? AND session_id = ?
            ON CONFLICT (target, session_id) DO UPDATE SET revision = excluded.revision, hashes = excluded.hashes""",
            *(" ".join(hashes), target, session_id),
        )

    def unanswered(self, target: str, session_id: str) -> tuple[str, ...]:
        """Returns the hashes, or none if the transcript has changed since they were noted."""
        query = """SELECT hashes FROM transcript_ends JOIN transcripts USING (target, session_id, revision)
            WHERE target = ? AND session_id = ?"""
        row = self._row(query, target, session_id)
        return tuple(row[0].split()) if row else ()
