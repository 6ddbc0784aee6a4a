"""Stores checks, both queued and finished, and their reports."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from migrator.core.assurance import Assurance
from migrator.core.checks import NEVER_RAN, NOT_TESTED, Check, CheckKind, CheckTotals, silent_agents
from migrator.core.errors import RemovedError
from migrator.core.reports import Report, Verdict
from migrator.core.stored_records import read_stored_json
from migrator.core.values import JsonObject, to_json
from migrator.store.packing import pack, unpack
from migrator.store.sql import Row, TableBase, and_equals, columns, placeholders, values_of

_COLUMNS = columns(Check)
_ONE_CHECK = "run_id = ? AND step = ? AND session_id = ?"
_REQUEUE = "UPDATE checks SET attempt = attempt + 1, verdict = NULL, score = NULL, critical = 0, note = ''"
_CONCLUSIVE = "verdict <> 'inconclusive'"
WITH_DETAILS = "checks LEFT JOIN check_details USING (run_id, session_id, step)"
# This gives the assurance of a check that passed. A check from before assurances were stored counts as verified only
# if nothing in it differed.
ASSURANCE = """CASE WHEN verdict = 'pass' AND kind <> 'probe'
    THEN coalesce(assurance, CASE WHEN score = 0 THEN 'verified' ELSE 'screened' END) END"""


def to_check(row: Row) -> Check:
    check = Check(*row)
    verdict = Verdict(check.verdict) if check.verdict else None
    return replace(check, kind=CheckKind(check.kind), verdict=verdict, critical=bool(check.critical))


class CheckTable(TableBase):
    """Reads and writes checks. A check is queued for as long as it has no verdict."""

    def queue(self, checks: Iterable[Check]) -> None:
        statement = f"INSERT INTO checks ({_COLUMNS}) VALUES ({placeholders(11)}) ON CONFLICT DO NOTHING"
        self.sql.run_many(statement, map(values_of, checks))

    def reopen(self, run_id: str, step: int, session_id: str) -> bool:
        """Queues a check again as the same attempt, so that it reuses its stored model replies.

        Returns False if there is no such check, or its content has been removed.
        """
        query = f"""UPDATE checks SET verdict = NULL, score = NULL, critical = 0, note = ''
            WHERE removed = '' AND {_ONE_CHECK}"""
        return bool(self.sql.run(query, run_id, step, session_id))

    def requeue_inconclusive(self, run_id: str, step: int) -> int:
        """Queues a new attempt at each inconclusive check of the step, and returns how many."""
        return self.sql.run(
            f"{_REQUEUE} WHERE run_id = ? AND step = ? AND verdict = 'inconclusive'", run_id, step
        )

    def drop_queued(self, run_id: str, session_id: str | None = None) -> None:
        """Cancels the queued checks of a run, or of one of its sessions.

        A check that has run before is marked inconclusive and not deleted, or its session would look as if it had
        never failed.
        """
        queued = "run_id = ? AND verdict IS NULL AND session_id = coalesce(?, session_id)"
        has_run = """EXISTS (SELECT 1 FROM reports r
            WHERE r.run_id = checks.run_id AND r.session_id = checks.session_id AND r.step = checks.step)"""
        self.sql.run(
            f"DELETE FROM checks WHERE {queued} AND attempt = 1 AND NOT {has_run}", run_id, session_id
        )
        self.sql.run(
            f"UPDATE checks SET verdict = 'inconclusive', score = 0, note = ? WHERE {queued}",
            *(NEVER_RAN, run_id, session_id),
        )

    def next_queued(self, run_id: str, limit: int) -> tuple[int, list[str]]:
        """Returns the earliest step that has queued checks, and their sessions.

        That step may have ended already.
        """
        step = self._value("SELECT min(step) FROM checks WHERE run_id = ? AND verdict IS NULL", run_id)
        if step is None:
            return 0, []
        query = "SELECT session_id FROM checks WHERE run_id = ? AND step = ? AND verdict IS NULL LIMIT ?"
        return step, self._column(query, run_id, step, limit)

    def count_passed_or_queued(self, run_id: str, limit: int) -> int:
        """Counts, up to `limit`, the replays of moved sessions that have passed or are still queued."""
        query = """SELECT count(*) FROM (SELECT 1 FROM checks
            WHERE run_id = ? AND kind = 'verify' AND coalesce(verdict, 'pass') = 'pass' LIMIT ?) AS promising"""
        return int(self._value(query, run_id, limit))

    def count_passed_sessions(self, run_id: str) -> int:
        """Counts the sessions whose replay passed."""
        query = "SELECT count(DISTINCT session_id) FROM checks WHERE run_id = ? AND verdict = 'pass' AND kind <> 'probe'"
        return int(self._value(query, run_id))

    def count_judged_sessions(self, run_id: str) -> int:
        """Counts the sessions with a replay or a watch that reached a verdict, good or bad."""
        query = f"SELECT count(DISTINCT session_id) FROM checks WHERE run_id = ? AND {_CONCLUSIVE} AND kind <> 'probe'"
        return int(self._value(query, run_id))

    def count_undecided_sessions(self, run_id: str) -> int:
        """Counts the sessions whose replays are all inconclusive or still to come."""
        query = """SELECT count(*) FROM (SELECT 1 FROM checks WHERE run_id = ? AND kind <> 'probe' GROUP BY session_id
            HAVING count(*) FILTER (WHERE verdict <> 'inconclusive') = 0) AS unsettled"""
        return int(self._value(query, run_id))

    def agents_never_heard(self, run_id: str) -> set[str]:
        """Returns the changed agents that spoke in none of the run's replays with a verdict, as their notes name them."""
        replays = f"FROM checks WHERE run_id = ? AND kind <> 'probe' AND {_CONCLUSIVE}"
        if self._row(f"SELECT 1 {replays} AND note NOT LIKE ? LIMIT 1", run_id, f"%{NOT_TESTED}%"):
            return set()
        silent = [silent_agents(note) for note in self._column(f"SELECT DISTINCT note {replays}", run_id)]
        return set.intersection(*silent) if silent else set()

    def replay_passed(self, run_id: str, session_id: str) -> bool:
        """Whether the replay that the session got when it moved has passed."""
        query = "SELECT 1 FROM checks WHERE run_id = ? AND session_id = ? AND kind = 'verify' AND verdict = 'pass'"
        return bool(self._row(query, run_id, session_id))

    def any_flagged(self, run_id: str, session_id: str) -> bool:
        """Whether any check of the session since it moved needs a person, or is waiting to be retried."""
        query = """SELECT 1 FROM checks WHERE run_id = ? AND session_id = ? AND kind <> 'rehearse'
            AND (verdict IN ('review', 'block') OR (verdict IS NULL AND attempt > 1))"""
        return bool(self._row(query, run_id, session_id))

    def inconclusive_retry_note(self, run_id: str, session_id: str) -> str | None:
        """Returns why a retried check of the session since it moved was inconclusive, if one was."""
        query = """SELECT note FROM checks WHERE run_id = ? AND session_id = ?
            AND kind <> 'rehearse' AND verdict = 'inconclusive' AND attempt > 1 ORDER BY step"""
        note: str | None = self._value(query, run_id, session_id)
        return note

    def requeue_flagged(self, run_id: str, session_id: str) -> None:
        """Queues a fresh attempt at each check of a moved session that did not pass."""
        condition = "run_id = ? AND session_id = ? AND kind <> 'rehearse' AND verdict <> 'pass'"
        self.sql.run(f"{_REQUEUE} WHERE {condition}", run_id, session_id)

    def count_queued(self, run_id: str) -> int:
        return int(self._value("SELECT count(*) FROM checks WHERE run_id = ? AND verdict IS NULL", run_id))

    def get(self, run_id: str, step: int, session_id: str) -> Check | None:
        row = self._row(f"SELECT {_COLUMNS} FROM checks WHERE {_ONE_CHECK}", run_id, step, session_id)
        return to_check(row) if row else None

    def finish(self, check: Check, report: Report, inputs: str) -> None:
        """Stores a check's verdict, its report, and the inputs that it ran on."""
        key = (check.run_id, check.step, check.session_id)
        self.sql.run(
            f"UPDATE checks SET verdict = ?, score = ?, critical = ?, turns = ?, note = ? WHERE {_ONE_CHECK}",
            *(check.verdict, check.score, check.critical, check.turns, check.note, *key),
        )
        self.sql.run(
            "INSERT INTO reports (run_id, step, session_id, body, inputs) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (run_id, session_id, step) DO UPDATE SET body = excluded.body, inputs = excluded.inputs",
            *(*key, pack(to_json(report.model_dump(mode="json"))), inputs),
        )
        by_chance = sum(suspect.outcome == "chance" for suspect in report.suspects)
        self.sql.run(
            """INSERT INTO check_details (run_id, step, session_id, assurance, trend, by_chance) VALUES (?, ?, ?, ?, ?, ?)
            ON CONFLICT (run_id, session_id, step)
            DO UPDATE SET assurance = excluded.assurance, trend = excluded.trend, by_chance = excluded.by_chance""",
            *(*key, report.assurance, report.cumulative_degradation_detected, by_chance),
        )

    def report(self, run_id: str, session_id: str, step: int | None = None) -> Report | None:
        """Returns the session's report from the given step, or else its latest.

        Returns None if there is none, and raises RemovedError if it has expired or been erased.
        """
        query = """SELECT body FROM reports WHERE run_id = ? AND session_id = ? AND step = coalesce(?, step)
            ORDER BY step DESC LIMIT 1"""
        body = self._value(query, run_id, session_id, step)
        if body:
            return read_stored_json(Report, unpack(body))
        query = (
            "SELECT max(removed) FROM checks WHERE run_id = ? AND session_id = ? AND step = coalesce(?, step)"
        )
        if removal := self._value(query, run_id, session_id, step):
            raise RemovedError.of(f"this check of {session_id}", removal)
        return None

    def inputs(self, check: Check) -> JsonObject:
        """Returns the inputs that were stored with the check's latest report, or {} if it has none."""
        body = self._value(
            f"SELECT inputs FROM reports WHERE {_ONE_CHECK}", check.run_id, check.step, check.session_id
        )
        inputs: JsonObject = json.loads(body or "{}")
        return inputs

    def assurances(self, run_id: str) -> dict[tuple[str, int], Assurance]:
        """Returns the assurance of each check that passed, by session and step."""
        query = f"SELECT session_id, step, {ASSURANCE} FROM {WITH_DETAILS} WHERE run_id = ?"
        rows = self.sql.rows(query, run_id)
        return {(session_id, step): Assurance(assurance) for session_id, step, assurance in rows if assurance}

    def finished(self, run_id: str, session_id: str | None = None) -> list[Check]:
        """Returns the finished checks of a run, or of one of its sessions, worst first."""
        only, values = and_equals("session_id", session_id or None)
        query = f"""SELECT {_COLUMNS} FROM checks WHERE run_id = ? AND verdict IS NOT NULL{only}
            ORDER BY verdict = 'pass', score DESC, step, session_id"""
        return list(map(to_check, self.sql.rows(query, run_id, *values)))

    def tallies(self, run_id: str) -> dict[int, CheckTotals]:
        """Returns the totals of the finished checks in each step."""
        verdicts = ", ".join(f"count(*) FILTER (WHERE verdict = '{verdict}')" for verdict in Verdict)
        assurances = ", ".join(
            f"count(*) FILTER (WHERE {ASSURANCE} = '{assurance}')" for assurance in Assurance
        )
        query = f"""SELECT step, {verdicts}, sum(critical), sum(turns), avg(score) FILTER (WHERE {_CONCLUSIVE}),
                {assurances}, coalesce(sum(trend), 0), coalesce(sum(by_chance), 0)
            FROM {WITH_DETAILS} WHERE run_id = ? AND verdict IS NOT NULL
            GROUP BY step, kind = 'probe' ORDER BY kind = 'probe'"""
        parts = defaultdict(list)
        for step, *counts in self.sql.rows(query, run_id):
            parts[step].append(CheckTotals(*counts))
        return {step: CheckTotals.of(tallies) for step, tallies in parts.items()}

    def worst(self, run_id: str, limit: int) -> list[Check]:
        """Returns the checks that did not pass, highest score first and the inconclusive ones last."""
        query = f"""SELECT {_COLUMNS} FROM checks WHERE run_id = ? AND verdict <> 'pass'
            ORDER BY {_CONCLUSIVE} DESC, score DESC, session_id LIMIT ?"""
        return list(map(to_check, self.sql.rows(query, run_id, limit)))
