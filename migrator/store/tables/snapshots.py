"""Stores snapshots. A stored snapshot is never changed."""

from collections.abc import Iterator, Sequence
from typing import TypeGuard

from migrator.core.errors import DamagedSnapshotError, RemovedError
from migrator.core.runs import RunRecord
from migrator.core.snapshots import Snapshot, SnapshotContent, SnapshotPurpose, Summary, Validation
from migrator.core.stored_records import read_stored_json
from migrator.core.values import sha256
from migrator.store.sql import Row, TableBase, columns, placeholders, values_of

_COLUMNS = columns(Snapshot)
_COPIES_AT_ONCE = 200


def _to_snapshot(row: Row) -> Snapshot:
    values = dict(zip(_COLUMNS.split(", "), row, strict=True))
    try:
        values.update(
            purpose=SnapshotPurpose(values["purpose"]), validation=read_stored_json(Validation, row[-1])
        )
    except ValueError:
        raise DamagedSnapshotError(f"The record of snapshot {row[0]} is damaged.") from None
    return Snapshot(**values)


def _matches_hash(exact: object, snapshot: Snapshot) -> TypeGuard[str]:
    return isinstance(exact, str) and sha256(exact) == snapshot.hash


class SnapshotTable(TableBase):
    """Reads and writes snapshots.

    A snapshot's exact copy of the session is compared with its hash on every read.
    """

    def add(self, snapshot: Snapshot, content: SnapshotContent) -> None:
        *plain, validation = values_of(snapshot)
        self.sql.run(
            f"INSERT INTO snapshots ({_COLUMNS}, score) VALUES ({placeholders(13)})",
            *(*plain, validation.model_dump_json(), validation.score),
        )
        summary = content.summary.model_dump_json() if content.summary else None
        self.sql.run(
            "INSERT INTO snapshot_contents (snapshot_id, summary, raw_output, exact) VALUES (?, ?, ?, ?)",
            snapshot.id,
            summary,
            content.raw_output,
            content.exact,
        )

    def get(self, snapshot_id: str | None) -> Snapshot | None:
        row = self._row(f"SELECT {_COLUMNS} FROM snapshots WHERE id = ?", snapshot_id)
        return _to_snapshot(row) if row else None

    def intact(self, snapshot_ids: Sequence[str | None]) -> dict[str | None, Snapshot]:
        """Returns those of the snapshots whose exact copy is still stored and matches its hash."""
        query = f"""SELECT exact, {_COLUMNS} FROM snapshots JOIN snapshot_contents ON snapshot_id = id
            WHERE id IN ({placeholders(len(snapshot_ids))})"""
        found = ((row[0], _to_snapshot(row[1:])) for row in self.sql.rows(query, *snapshot_ids))
        return {snapshot.id: snapshot for exact, snapshot in found if _matches_hash(exact, snapshot)}

    def taken_for_moves(self, run: RunRecord, session_ids: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yields each session with the newest intact exact copy that the run took in order to move it."""
        for start in range(0, len(session_ids), _COPIES_AT_ONCE):
            some = session_ids[start : start + _COPIES_AT_ONCE]
            query = f"""SELECT session_id, hash, exact FROM snapshots JOIN snapshot_contents ON snapshot_id = id
                WHERE target = ? AND session_id IN ({placeholders(len(some))}) AND run_id = ? AND purpose = ?
                ORDER BY taken_at"""
            rows = self.sql.rows(query, run.target, *some, run.id, SnapshotPurpose.MOVE)
            newest = {session_id: exact for session_id, hashed, exact in rows if sha256(str(exact)) == hashed}
            yield from newest.items()

    def of_session(self, target: str, session_id: str) -> list[Snapshot]:
        """Returns the session's snapshots, newest first."""
        query = f"SELECT {_COLUMNS} FROM snapshots WHERE target = ? AND session_id = ? ORDER BY taken_at DESC"
        return list(map(_to_snapshot, self.sql.rows(query, target, session_id)))

    def ids(self) -> list[str]:
        return self._column("SELECT id FROM snapshots ORDER BY id")

    def exact_copy(self, snapshot: Snapshot) -> str:
        """Returns the snapshot's exact copy of the session.

        Raises RemovedError if it has expired or been erased, and DamagedSnapshotError if it does not match its
        hash.
        """
        exact = self._value("SELECT exact FROM snapshot_contents WHERE snapshot_id = ?", snapshot.id)
        if exact is None:
            removal = self._value("SELECT removed FROM snapshots WHERE id = ?", snapshot.id)
            if removal:
                raise RemovedError.of(f"snapshot {snapshot.id}", removal)
        if not _matches_hash(exact, snapshot):
            raise DamagedSnapshotError(f"The exact copy in snapshot {snapshot.id} does not match its hash.")
        return exact

    def content(self, snapshot: Snapshot) -> SnapshotContent:
        exact = self.exact_copy(snapshot)
        query = "SELECT summary, raw_output FROM snapshot_contents WHERE snapshot_id = ?"
        [(summary_json, raw_output)] = self.sql.rows(query, snapshot.id)
        summary = read_stored_json(Summary, summary_json) if summary_json else None
        return SnapshotContent(exact, summary, raw_output)
