"""Stores the pieces that snapshots share, and which sessions need each. `store/layouts.py` says what a piece is.

Pieces are added and released only under the write lock, in the transaction that adds or removes their snapshot. So
a removal cannot take a piece from under a snapshot that is being stored.
"""

from collections.abc import Collection, Iterable, Mapping

from migrator.store.layouts import MARK, hash_piece, hashes_in
from migrator.store.sql import TableBase, placeholders

PieceUse = tuple[str, str, str]
"""A target, a session id, and the hash of a piece that one of the session's snapshots needs."""

_HASHES_AT_ONCE = 500


class PieceTable(TableBase):
    """Reads, adds and releases pieces. A piece is compared with its hash on every read."""

    def named_in(self, layouts: Iterable[object]) -> dict[str, str]:
        """Returns the pieces that these layouts name, by hash. It leaves out any that is missing or altered."""
        hashes = list({hashed for layout in layouts for hashed in hashes_in(layout)})
        pieces = {}
        for start in range(0, len(hashes), _HASHES_AT_ONCE):
            some = hashes[start : start + _HASHES_AT_ONCE]
            query = f"SELECT hash, body FROM snapshot_pieces WHERE hash IN ({placeholders(len(some))})"
            for hashed, body in self.sql.rows(query, *some):
                if isinstance(body, str) and hash_piece(body) == hashed:
                    pieces[hashed] = body
        return pieces

    def add(self, pieces: Mapping[str, str], uses: Iterable[PieceUse]) -> None:
        """Stores pieces by their hashes. One that is stored already but was altered is put right."""
        self.sql.run_many(
            """INSERT INTO snapshot_pieces (hash, body) VALUES (?, ?)
            ON CONFLICT (hash) DO UPDATE SET body = excluded.body WHERE snapshot_pieces.body <> excluded.body""",
            pieces.items(),
        )
        self.sql.run_many(
            "INSERT INTO piece_uses (target, session_id, hash) VALUES (?, ?, ?) ON CONFLICT DO NOTHING", uses
        )

    def release(self, target: str, session_ids: Collection[str]) -> None:
        """Gives up the pieces that these sessions' snapshots no longer name, and deletes those that nobody needs."""
        theirs = f"target = ? AND session_id IN ({placeholders(len(session_ids))})"
        recorded = self.sql.rows(
            f"SELECT target, session_id, hash FROM piece_uses WHERE {theirs}", target, *session_ids
        )
        ended = set(recorded) - self._needed(theirs, target, *session_ids)
        self.sql.run_many("DELETE FROM piece_uses WHERE target = ? AND session_id = ? AND hash = ?", ended)
        self.sql.run_many(
            "DELETE FROM snapshot_pieces WHERE hash = ? AND NOT EXISTS (SELECT 1 FROM piece_uses WHERE hash = ?)",
            {(hashed, hashed) for _, _, hashed in ended},
        )

    def _needed(self, condition: str, *values: object) -> set[PieceUse]:
        """Returns the uses that the layouts of the matching snapshots call for."""
        query = f"""SELECT target, session_id, exact, summary FROM snapshots
            JOIN snapshot_contents ON snapshot_id = id WHERE {condition}"""
        return {
            (target, session_id, hashed)
            for target, session_id, exact, summary in self.sql.rows(query, *values)
            for hashed in hashes_in(exact) + hashes_in(summary)
        }

    def misrecorded_sessions(self) -> list[tuple[str, str]]:
        """Returns the target and id of each session whose recorded uses are not those that its snapshots call for."""
        recorded = set(self.sql.rows("SELECT target, session_id, hash FROM piece_uses"))
        # A copy that is stored whole names no piece, and is large.
        needed = self._needed("exact LIKE ? OR summary LIKE ?", *[f"%{MARK}%"] * 2)
        return sorted({(target, session_id) for target, session_id, _ in recorded ^ needed}, key=str)

    def count_unused(self) -> int:
        """Counts the pieces that no session is recorded as using, and so that no removal would reach."""
        query = """SELECT count(*) FROM snapshot_pieces p
            WHERE NOT EXISTS (SELECT 1 FROM piece_uses u WHERE u.hash = p.hash)"""
        return int(self._value(query))
