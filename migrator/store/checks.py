"""Checks, queued and finished, and their reports."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from migrator.core.errors import RemovedError
from migrator.core.reports import Report, Verdict
from migrator.core.runs import NEVER_RAN, Check, CheckKind, Tally
from migrator.core.values import JsonObject, to_json
from migrator.store.sql import Row, Tables, columns, marks, values_of

_COLUMNS = columns(Check)
_ONE = "run_id = ? AND step = ? AND session_id = ?"
_REQUEUE = "UPDATE checks SET attempt = attempt + 1, verdict = NULL, score = NULL, critical = 0, note = ''"
_CONCLUSIVE = "verdict <> 'inconclusive'"


def to_check(row: Row) -> Check:
    check = Check(*row)
    verdict = Verdict(check.verdict) if check.verdict else None
    return replace(check, kind=CheckKind(check.kind), verdict=verdict, critical=bool(check.critical))


class Checks(Tables):
    def queue(self, checks: Iterable[Check]) -> None:
        statement = f"INSERT INTO checks ({_COLUMNS}) VALUES ({marks(11)}) ON CONFLICT DO NOTHING"
        self.sql.run_many(statement, map(values_of, checks))

    def requeue(self, run_id: str, step: int, session_id: str) -> None:
        self.sql.run(f"{_REQUEUE} WHERE {_ONE}", run_id, step, session_id)

    def requeue_inconclusive(self, run_id: str, step: int) -> int:
        return self.sql.run(
            f"{_REQUEUE} WHERE run_id = ? AND step = ? AND verdict = 'inconclusive'", run_id, step
        )

    def drop_queued(self, run_id: str, session_id: str | None = None) -> None:
        """A recheck stays on record, or its session would look as if it had never failed."""
        queued = "run_id = ? AND verdict IS NULL AND session_id = coalesce(?, session_id)"
        self.sql.run(f"DELETE FROM checks WHERE {queued} AND attempt = 1", run_id, session_id)
        self.sql.run(
            f"UPDATE checks SET verdict = 'inconclusive', score = 0, note = ? WHERE {queued}",
            *(NEVER_RAN, run_id, session_id),
        )

    def queued(self, run_id: str, step: int, limit: int) -> list[str]:
        query = "SELECT session_id FROM checks WHERE run_id = ? AND step = ? AND verdict IS NULL LIMIT ?"
        return self._column(query, run_id, step, limit)

    def count_queued(self, run_id: str) -> int:
        return int(self._value("SELECT count(*) FROM checks WHERE run_id = ? AND verdict IS NULL", run_id))

    def get(self, run_id: str, step: int, session_id: str) -> Check | None:
        row = self._row(f"SELECT {_COLUMNS} FROM checks WHERE {_ONE}", run_id, step, session_id)
        return to_check(row) if row else None

    def finish(self, check: Check, report: Report, inputs: str) -> None:
        key = (check.run_id, check.step, check.session_id)
        self.sql.run(
            f"UPDATE checks SET verdict = ?, score = ?, critical = ?, turns = ?, note = ? WHERE {_ONE}",
            *(check.verdict, check.score, check.critical, check.turns, check.note, *key),
        )
        self.sql.run(
            "INSERT INTO reports VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (run_id, session_id, step) DO UPDATE SET body = excluded.body, inputs = excluded.inputs",
            *(*key, to_json(report.model_dump(mode="json")), inputs),
        )

    def report(self, run_id: str, session_id: str, step: int | None = None) -> Report | None:
        """Of the given step, or else the session's latest."""
        query = """SELECT body FROM reports WHERE run_id = ? AND session_id = ? AND step = coalesce(?, step)
            ORDER BY step DESC LIMIT 1"""
        body = self._value(query, run_id, session_id, step)
        if body:
            return Report.model_validate(json.loads(body))
        query = (
            "SELECT max(removed) FROM checks WHERE run_id = ? AND session_id = ? AND step = coalesce(?, step)"
        )
        if how := self._value(query, run_id, session_id, step):
            raise RemovedError.of(f"this check of {session_id}", how)
        return None

    def inputs(self, check: Check) -> JsonObject:
        inputs: JsonObject = json.loads(
            self._value(
                f"SELECT inputs FROM reports WHERE {_ONE}", check.run_id, check.step, check.session_id
            )
        )
        return inputs

    def finished(self, run_id: str, session_id: str | None = None) -> list[Check]:
        """The worst first."""
        only, values = ("AND session_id = ?", [session_id]) if session_id else ("", [])
        query = f"""SELECT {_COLUMNS} FROM checks WHERE run_id = ? AND verdict IS NOT NULL {only}
            ORDER BY verdict = 'pass', score DESC, step, session_id"""
        return list(map(to_check, self.sql.rows(query, run_id, *values)))

    def tallies(self, run_id: str) -> dict[int, Tally]:
        verdicts = ", ".join(f"count(*) FILTER (WHERE verdict = '{verdict}')" for verdict in Verdict)
        query = f"""SELECT step, {verdicts}, sum(critical), sum(turns), avg(score) FILTER (WHERE {_CONCLUSIVE})
            FROM checks WHERE run_id = ? AND verdict IS NOT NULL GROUP BY step, kind = 'probe' ORDER BY kind = 'probe'"""
        parts = defaultdict(list)
        for step, *figures in self.sql.rows(query, run_id):
            parts[step].append(Tally(*figures))
        return {step: Tally.of(tallies) for step, tallies in parts.items()}

    def worst(self, run_id: str, limit: int) -> list[Check]:
        """Checks that did not pass, highest score first."""
        query = f"""SELECT {_COLUMNS} FROM checks WHERE run_id = ? AND verdict <> 'pass'
            ORDER BY {_CONCLUSIVE} DESC, score DESC, session_id LIMIT ?"""
        return list(map(to_check, self.sql.rows(query, run_id, limit)))
