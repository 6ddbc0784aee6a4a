"""Stores the label that each run has begun to move."""

from migrator.core.audit import Actor
from migrator.core.labels import LABEL_EVENT, LABEL_FAILURE_EVENT, LabelMove, LabelState, PromptLabel
from migrator.core.values import digest_of
from migrator.store.sql import Row, Sql, TableBase, placeholders
from migrator.store.tables.events import EventTable
from migrator.text import storable

_COLUMNS = (
    "run_id, reference, address, prompt, label, old_version, new_version, state, problem, writing_until"
)
_SELECT = f"SELECT {_COLUMNS} FROM label_moves"


def _to_label_move(row: Row) -> LabelMove:
    run_id, reference, address, prompt, name, old, new, state, problem, writing_until = row
    label = PromptLabel(reference=reference, address=address, prompt=prompt, name=name)
    return LabelMove(run_id, label, old, new, LabelState(state), problem, writing_until)


def _stored_facts(move: LabelMove) -> list[str]:
    return [storable(fact) for fact in move.facts]


def label_seal(move: LabelMove) -> str:
    return f"sha256:{digest_of(_stored_facts(move))[:16]}"


class LabelMoveTable(TableBase):
    """Reads and writes the moves of labels. Saving one adds its audit event."""

    def __init__(self, sql: Sql, events: EventTable) -> None:
        super().__init__(sql)
        self._events = events

    def get(self, run_id: str) -> LabelMove | None:
        row = self._row(f"{_SELECT} WHERE run_id = ?", run_id)
        return _to_label_move(row) if row else None

    def newest_first(self) -> list[LabelMove]:
        """Returns the moves of all runs, on any target."""
        rows = self.sql.rows(f"{_SELECT} JOIN runs ON id = run_id ORDER BY number DESC")
        return list(map(_to_label_move, rows))

    def save(self, now: float, move: LabelMove, actor: Actor) -> None:
        self.sql.run("DELETE FROM label_moves WHERE run_id = ?", move.run_id)
        row = (move.run_id, *_stored_facts(move), move.writing_until)
        self.sql.run(f"INSERT INTO label_moves ({_COLUMNS}) VALUES ({placeholders(len(row))})", *row)
        kind = LABEL_FAILURE_EVENT if move.state.in_force and move.problem else LABEL_EVENT
        self._events.add(now, kind, actor, f"{move}; {label_seal(move)}", move.run_id)

    def end_write(self, run_id: str) -> None:
        """Notes that the driver no longer waits for its write, so that a rollback need not either."""
        self.sql.run("UPDATE label_moves SET writing_until = 0 WHERE run_id = ?", run_id)
