"""The statements of a rollback. Each covers a whole run at once, or one session of it."""

from migrator.core.moves import IN_FORCE, MoveState, leading_to
from migrator.core.rollbacks import Aftermath
from migrator.core.runs import Run
from migrator.core.stored import stored_json
from migrator.store.sql import Tables, literals

_IN_FORCE = literals(IN_FORCE)


def _only(session_id: str | None, column: str = "session_id") -> tuple[str, tuple[str, ...]]:
    return ("", ()) if session_id is None else (f" AND {column} = ?", (session_id,))


class Reversals(Tables):
    def later_runs(self, run_id: str, session_id: str | None) -> dict[str, int]:
        """The runs that moved sessions on from this run's pins, newest first, each with how many."""
        only, value = _only(session_id)
        query = f"""SELECT run_id, count(*) FROM moves JOIN runs ON id = run_id
            WHERE prior_run_id = ? AND state IN ({_IN_FORCE}){only} GROUP BY run_id, number ORDER BY number DESC"""
        return dict(self.sql.rows(query, run_id, *value))

    def revert_moves(self, run: Run, session_id: str | None, reason: str) -> int:
        """Returns each pin that the run still owns to what its snapshot saw, and blocks the other moves."""
        only, value = _only(session_id, "moves.session_id")
        its_pin = "pins.target = ? AND pins.session_id = moves.session_id AND moves.run_id = ?"
        owned = f"{its_pin} AND pins.run_id = moves.run_id"
        if self.later_runs(run.id, session_id):
            self.sql.run(
                f"""UPDATE moves SET state = 'blocked', reason = 'moved since by ' || pins.run_id FROM pins
                WHERE {its_pin} AND pins.run_id <> moves.run_id
                AND state IN ({literals(leading_to(MoveState.BLOCKED))}){only}""",
                *(run.target, run.id, *value),
            )
            among, values = f"FROM pins WHERE {owned}", [run.target, run.id]
        else:  # it owns the pin of every move in force, so the costly join can be spared
            among, values = "WHERE run_id = ?", [run.id]
        reverted = self.sql.run(
            f"UPDATE moves SET state = 'reverted', reason = ? {among} AND state IN ({_IN_FORCE}){only}",
            *(reason, *values, *value),
        )
        self.sql.run(
            f"""UPDATE pins SET digest = from_digest, run_id = prior_run_id, handover = prior_handover,
            epoch = epoch + 1 FROM moves WHERE {owned} AND state = 'reverted'{only}""",
            *(run.target, run.id, *value),
        )
        return reverted

    def revert_births(self, run: Run, session_id: str | None) -> int:
        """Call after `revert_moves`: a pin that the run owns then is one that was born on its default."""
        if run.prior_default_digest is None:
            return 0
        only, value = _only(session_id)
        born = f"target = ? AND run_id = ?{only}"
        self.sql.run(
            f"INSERT INTO reverted_births SELECT run_id, session_id FROM pins WHERE {born} ON CONFLICT DO NOTHING",
            *(run.target, run.id, *value),
        )
        return self.sql.run(
            f"UPDATE pins SET digest = ?, run_id = ?, handover = '', epoch = epoch + 1 WHERE {born}",
            *(run.prior_default_digest, run.prior_default_run_id, run.target, run.id, *value),
        )

    def reverted_births(self, run_id: str) -> list[str]:
        return self._column("SELECT session_id FROM reverted_births WHERE run_id = ? ORDER BY 1", run_id)

    def save_aftermath(self, run_id: str, aftermath: Aftermath) -> None:
        self.sql.run(
            "INSERT INTO aftermaths VALUES (?, ?, ?) ON CONFLICT (run_id, session_id) DO UPDATE SET body = excluded.body",
            *(run_id, aftermath.session_id, aftermath.model_dump_json()),
        )

    def aftermaths(self, run_id: str) -> list[Aftermath]:
        bodies = self._column("SELECT body FROM aftermaths WHERE run_id = ? ORDER BY session_id", run_id)
        return [stored_json(Aftermath, body) for body in bodies]
