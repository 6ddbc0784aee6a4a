"""Stores snapshots. A stored snapshot is never changed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from migrator.core.errors import DamagedSnapshotError, RemovedError
from migrator.core.runs import RunRecord
from migrator.core.snapshots import Snapshot, SnapshotContent, SnapshotPurpose, Summary, Validation
from migrator.core.stored_records import read_stored_json
from migrator.core.values import sha256
from migrator.store.layouts import cut_up, hashes_in, put_together
from migrator.store.sql import Row, Sql, TableBase, columns, placeholders, values_of
from migrator.store.tables.snapshot_pieces import PieceTable, PieceUse

_COLUMNS = columns(Snapshot)
_PURPOSE_INDEX = _COLUMNS.split(", ").index("purpose")
_WITH_CONTENTS = "snapshots s JOIN snapshot_contents ON snapshot_id = id"
_COPIES_AT_ONCE = 200


def _to_snapshot(row: Row) -> Snapshot:
    values = list(row)
    try:
        values[_PURPOSE_INDEX] = SnapshotPurpose(values[_PURPOSE_INDEX])
        values[-1] = _read_validation(values[-1])
    except ValueError:
        raise DamagedSnapshotError(f"The record of snapshot {row[0]} is damaged.") from None
    return Snapshot(*values)


@lru_cache(maxsize=256)  # most snapshots of a run have the same few
def _read_validation(text: str) -> Validation:
    return read_stored_json(Validation, text)


def _checked_copy(layout: object, pieces: Mapping[str, str], expected_hash: str) -> str | None:
    """Puts an exact copy together, and returns it if the whole of it has the expected hash."""
    exact = put_together(layout, pieces)
    if exact is None or sha256(exact) != expected_hash:
        return None
    return exact


def _pieces_of(layout: object, pieces: Mapping[str, str]) -> list[str]:
    """Returns those of a layout's pieces that are among `pieces`, in order."""
    return [pieces[hashed] for hashed in hashes_in(layout) if hashed in pieces]


class SnapshotTable(TableBase):
    """Reads and writes snapshots.

    The exact copy and the summary are each stored as a layout, which names the pieces that snapshots share. On every
    read the exact copy is put together and compared with its hash.
    """

    def __init__(self, sql: Sql) -> None:
        super().__init__(sql)
        self.pieces = PieceTable(sql)

    def add(self, snapshot: Snapshot, content: SnapshotContent) -> None:
        self.add_each(snapshot.target, [(snapshot, content)])

    def add_each(self, target: str, taken: Sequence[tuple[Snapshot, SnapshotContent]]) -> None:
        """Stores snapshots of a target's sessions. Each shares what it can with its session's latest one."""
        latest = self._latest_layouts(target, [snapshot.session_id for snapshot, _ in taken])
        stored = self.pieces.named_in(layout for layouts in latest.values() for layout in layouts)
        records = []
        contents = []
        pieces: dict[str, str] = {}
        uses: list[PieceUse] = []
        for snapshot, content in taken:
            earlier_exact, earlier_summary = latest.get(snapshot.session_id, (None, None))
            exact, needed = cut_up(content.exact, _pieces_of(earlier_exact, stored))
            summary = None
            if content.summary:
                summary, more = cut_up(content.summary.model_dump_json(), _pieces_of(earlier_summary, stored))
                needed |= more
            pieces |= needed
            uses += [(target, snapshot.session_id, hashed) for hashed in needed]
            contents.append((snapshot.id, summary, content.raw_output, exact))
            *plain, validation = values_of(snapshot)
            records.append((*plain, validation.model_dump_json(), validation.score))
        self.sql.run_many(f"INSERT INTO snapshots ({_COLUMNS}, score) VALUES ({placeholders(13)})", records)
        self.sql.run_many(
            "INSERT INTO snapshot_contents (snapshot_id, summary, raw_output, exact) VALUES (?, ?, ?, ?)",
            contents,
        )
        self.pieces.add({hashed: piece for hashed, piece in pieces.items() if hashed not in stored}, uses)

    def _latest_layouts(self, target: str, session_ids: Sequence[str]) -> dict[str, Row]:
        """Returns the layouts of the exact copy and the summary in each session's latest snapshot with content."""
        query = f"""SELECT session_id, exact, summary FROM {_WITH_CONTENTS}
            WHERE target = ? AND session_id IN ({placeholders(len(session_ids))}) AND taken_at =
            (SELECT max(taken_at) FROM snapshots WHERE target = s.target AND session_id = s.session_id AND removed = '')"""
        return {row[0]: row[1:] for row in self.sql.rows(query, target, *session_ids)}

    def get(self, snapshot_id: str | None) -> Snapshot | None:
        row = self._row(f"SELECT {_COLUMNS} FROM snapshots WHERE id = ?", snapshot_id)
        return _to_snapshot(row) if row else None

    def intact(self, snapshot_ids: Sequence[str | None]) -> dict[str | None, Snapshot]:
        """Returns those of the snapshots that have all their pieces, and whose exact copy matches its hash."""
        query = f"""SELECT exact, summary, {_COLUMNS} FROM {_WITH_CONTENTS}
            WHERE id IN ({placeholders(len(snapshot_ids))})"""
        rows = self.sql.rows(query, *snapshot_ids)
        pieces = self.pieces.named_in(layout for row in rows for layout in row[:2])
        found: dict[str | None, Snapshot] = {}
        for row in rows:
            exact, summary = row[:2]
            snapshot = _to_snapshot(row[2:])
            if _checked_copy(exact, pieces, snapshot.hash) and pieces.keys() >= set(hashes_in(summary)):
                found[snapshot.id] = snapshot
        return found

    def taken_for_moves(self, run: RunRecord, session_ids: Sequence[str]) -> Iterator[tuple[str, str]]:
        """Yields each session with the newest intact exact copy that the run took in order to move it."""
        for start in range(0, len(session_ids), _COPIES_AT_ONCE):
            some = session_ids[start : start + _COPIES_AT_ONCE]
            query = f"""SELECT session_id, hash, exact FROM {_WITH_CONTENTS}
                WHERE target = ? AND session_id IN ({placeholders(len(some))}) AND run_id = ? AND purpose = ?
                ORDER BY taken_at"""
            rows = self.sql.rows(query, run.target, *some, run.id, SnapshotPurpose.MOVE)
            pieces = self.pieces.named_in(layout for _, _, layout in rows)
            newest = {
                session_id: exact
                for session_id, hashed, layout in rows
                if (exact := _checked_copy(layout, pieces, hashed))
            }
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
        layout = self._value("SELECT exact FROM snapshot_contents WHERE snapshot_id = ?", snapshot.id)
        if layout is None:
            removal = self._value("SELECT removed FROM snapshots WHERE id = ?", snapshot.id)
            if removal:
                raise RemovedError.of(f"snapshot {snapshot.id}", removal)
        exact = _checked_copy(layout, self.pieces.named_in([layout]), snapshot.hash)
        if exact is None:
            raise DamagedSnapshotError(f"The exact copy in snapshot {snapshot.id} does not match its hash.")
        return exact

    def summary(self, snapshot_id: str | None) -> Summary | None:
        """Returns the snapshot's summary, or None if it has none or that has lost a piece.

        Recovery needs only the exact copy, so a damaged summary must not stop it.
        """
        layout = self._summary_layout(snapshot_id)
        text = put_together(layout, self.pieces.named_in([layout]))
        return read_stored_json(Summary, text) if text else None

    def summary_lacks_a_piece(self, snapshot_id: str) -> bool:
        """Whether a piece of the snapshot's summary is missing or altered."""
        layout = self._summary_layout(snapshot_id)
        return self.pieces.named_in([layout]).keys() != set(hashes_in(layout))

    def _summary_layout(self, snapshot_id: str | None) -> object:
        return self._value("SELECT summary FROM snapshot_contents WHERE snapshot_id = ?", snapshot_id)

    def content(self, snapshot: Snapshot) -> SnapshotContent:
        exact = self.exact_copy(snapshot)
        raw_output = self._value(
            "SELECT raw_output FROM snapshot_contents WHERE snapshot_id = ?", snapshot.id
        )
        return SnapshotContent(exact, self.summary(snapshot.id), raw_output)
