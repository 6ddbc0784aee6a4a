"""Contains the queries whose results are only displayed.

A long list is read in two parts: the keys of all rows that match, then the few rows that are on screen.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import fields, replace

from migrator.core.assurance import Assurance
from migrator.core.audit import Event
from migrator.core.checks import Check
from migrator.core.moves import IN_FORCE, Move, MoveState
from migrator.core.reports import Verdict
from migrator.core.runs import Run
from migrator.core.sessions import SessionInfo
from migrator.core.values import JsonObject
from migrator.store.sql import TableBase, columns, literals, placeholders
from migrator.store.tables.checks import ASSURANCE, WITH_DETAILS, to_check
from migrator.store.tables.moves import to_move
from migrator.store.tables.transcripts import to_session_info
from migrator.views.runs import MoveRow
from migrator.views.sorting import SortOrder

_EXTRACTED = '%"extracted":true%'
"""A LIKE pattern for a snapshot's stored validation, so that a page of rows need not parse any JSON."""
_MOVE_WIDTH = len(fields(Move))
_MATCHES = "LIKE lower(?) ESCAPE '!'"
_STATE_WORDS = "CASE state WHEN 'reverted' THEN 'reverted rolled back' ELSE state END"
_NEEDS_A_PERSON = """(state = 'blocked' OR session_id IN (
    SELECT session_id FROM holds WHERE run_id = ? AND closed_at IS NULL
    UNION SELECT c.session_id FROM holds h JOIN checks c ON c.run_id = h.run_id AND c.step = h.step
    WHERE h.run_id = ? AND h.closed_at IS NULL AND h.session_id IS NULL AND c.verdict <> 'pass'))"""

# This gives the assurance of a verified move `m`: the weakest among its checks since it moved, which is also the first
# by alphabet.
_ASSURANCE_OF_MOVE = f"""CASE WHEN m.state <> 'verified' THEN NULL WHEN m.reason LIKE 'accepted by%' THEN 'accepted'
    ELSE coalesce((SELECT min({ASSURANCE}) FROM {WITH_DETAILS}
        WHERE run_id = m.run_id AND session_id = m.session_id AND kind <> 'rehearse'), 'screened') END"""

# This gives the kind of an event `e` as it is shown. Every pass is stored as `verified`, whatever its grounds.
_SHOWN_KIND = f"""CASE WHEN e.kind <> 'verified' THEN e.kind WHEN e.detail LIKE 'accepted by%' THEN 'accepted'
    ELSE coalesce((SELECT min({ASSURANCE}) FROM {WITH_DETAILS}
        WHERE run_id = e.run_id AND session_id = e.session_id AND kind <> 'rehearse'), 'screened') END"""
_KIND_WORDS = f"""CASE WHEN kind IN ('reverted', 'rolled_back') THEN kind || ' rolled back'
    ELSE {_SHOWN_KIND} END"""

_MOVE_COLUMNS = {
    "session": "session_id",
    "state": f"coalesce({_ASSURANCE_OF_MOVE}, state)",
    "on": f"CASE WHEN state IN ({literals(IN_FORCE)}) THEN 'new' WHEN state <> 'blocked' THEN 'old' END",
    "turns": "turns",
    "complete": "(SELECT score FROM snapshots WHERE id = m.snapshot_id)",
    "regress": """(SELECT CASE WHEN verdict <> 'inconclusive' AND (verdict <> 'pass' OR c.turns > 0)
        AND (kind <> 'rehearse' OR m.applied_at IS NULL) THEN score END FROM checks c
        WHERE c.run_id = m.run_id AND c.session_id = m.session_id ORDER BY c.step DESC LIMIT 1)""",
    "note": "nullif(reason, '')",
}
"""What each column of a run's table is sorted by. It is NULL where the column shows nothing."""


def _like_containing(text: str) -> str:
    return "%" + re.sub("[!%_]", r"!\g<0>", text) + "%"


class ViewQueries(TableBase):
    """Reads the counts and pages that the console, the commands and the reports show."""

    # Moves

    def move_positions(
        self, run_id: str, text: str, *, needs_a_person: bool, order: SortOrder | None = None
    ) -> list[int]:
        """Returns the positions of the moves whose session id, state or reason contains `text`.

        It can limit them to those that are blocked, or that an open hold or ticket is about.
        """
        only = ""
        values = [run_id, _like_containing(text)]
        if needs_a_person:
            only = f"AND {_NEEDS_A_PERSON}"
            values += [run_id, run_id]
        state = f"coalesce({_ASSURANCE_OF_MOVE}, {_STATE_WORDS})" if text else "state"
        first_by = f"{order.to_sql(_MOVE_COLUMNS[order.by])}, " if order else ""
        query = f"""SELECT position FROM moves m WHERE run_id = ?
            AND lower(session_id || ' ' || {state} || ' ' || reason) {_MATCHES} {only} ORDER BY {first_by}position"""
        return self._column(query, *values)

    def move_rows(self, run_id: str, positions: Sequence[int]) -> list[MoveRow]:
        """Returns the moves at these positions, each with its snapshot's score and its latest check.

        A position never changes, so a page costs the same anywhere in a large run.
        """
        query = f"""SELECT {columns(Move, "m.")}, s.score, s.validation LIKE ?,
                EXISTS (SELECT 1 FROM turns WHERE run_id = m.run_id AND session_id = m.session_id),
                {_ASSURANCE_OF_MOVE}, {columns(Check, "c.")}
            FROM moves m
            LEFT JOIN snapshots s ON s.id = m.snapshot_id
            LEFT JOIN checks c ON c.run_id = m.run_id AND c.session_id = m.session_id AND c.step =
                (SELECT max(step) FROM checks WHERE run_id = m.run_id AND session_id = m.session_id)
            WHERE m.run_id = ? AND m.position IN ({placeholders(len(positions))})"""
        rows = []
        for row in self.sql.rows(query, _EXTRACTED, run_id, *positions):
            completeness, extracted, served, assurance_name, *check = row[_MOVE_WIDTH:]
            latest = to_check(tuple(check)) if check[0] else None
            assurance = Assurance(assurance_name) if assurance_name else None
            move = to_move(row[:_MOVE_WIDTH])
            rows.append(MoveRow(move, completeness, latest, bool(served), assurance, bool(extracted)))
        return rows

    # Whole runs

    def count_by_assurance(self, run_id: str) -> dict[Assurance, int]:
        """Counts the run's verified moves by their assurance."""
        query = f"SELECT {_ASSURANCE_OF_MOVE}, count(*) FROM moves m WHERE run_id = ? AND state = 'verified' GROUP BY 1"
        counts: dict[str, int] = dict(self.sql.rows(query, run_id))
        return {assurance: counts.get(assurance, 0) for assurance in Assurance}

    def stages(self, run_id: str, step: int) -> dict[str, int]:
        """Counts how many of a wave's moves have got through each stage."""
        query = """SELECT count(snapshot_id), count(*) FILTER (WHERE state = 'ready' OR applied_at IS NOT NULL),
            count(applied_at), count(*) FILTER (WHERE state = 'verified') FROM moves WHERE run_id = ? AND step = ?"""
        [counts] = self.sql.rows(query, run_id, step)
        return dict(zip(("snapshot", "validate", "apply", "check"), counts, strict=True))

    def histograms(self, run_id: str) -> dict[int, dict[Verdict, list[int]]]:
        """Counts each step's scores in ten bins for each verdict. A check with a firm cause counts as blocked.

        A bin includes its upper end, as a threshold does: 0.30 is not above 0.3.
        """
        histograms: dict[int, dict[Verdict, list[int]]] = {}
        query = """SELECT step, CASE WHEN critical = 1 THEN 'block' ELSE verdict END,
            CAST(round(score * 100) AS INTEGER), count(*) FROM checks
            WHERE run_id = ? AND verdict <> 'inconclusive' GROUP BY 1, 2, 3"""
        for step, verdict, hundredths, count in self.sql.rows(query, run_id):
            bins = histograms.setdefault(step, {}).setdefault(Verdict(verdict), [0] * 10)
            bins[max(hundredths - 1, 0) // 10] += count
        return histograms

    def worst_checked(self, run_id: str, step: int, limit: int) -> list[str]:
        """Returns the sessions that a step has checked: those that did not pass, and then the others, by score."""
        query = """SELECT session_id FROM checks WHERE run_id = ? AND step = ? AND verdict IS NOT NULL
            ORDER BY verdict = 'pass', coalesce(score, 0) DESC, session_id LIMIT ?"""
        return self._column(query, run_id, step, limit)

    def failed_sessions(self, run_id: str) -> list[str]:
        """Returns the sessions that show a cause which nobody accepted, or that were flagged with no cause."""
        query = """SELECT e.session_id FROM cause_examples e JOIN causes c ON c.run_id = e.run_id AND c.id = e.cause_id
                WHERE e.run_id = ? AND coalesce(c.decision, '') <> 'accept'
            UNION SELECT session_id FROM checks WHERE run_id = ? AND verdict IN ('review', 'block')
                AND session_id NOT IN (SELECT session_id FROM cause_examples WHERE run_id = ?)
            ORDER BY 1"""
        return self._column(query, run_id, run_id, run_id)

    def digest_pairs(self, run_id: str) -> list[tuple[str, str]]:
        """Returns each distinct pair of digests that the run moves a session from and to."""
        return self.sql.rows("SELECT DISTINCT from_digest, to_digest FROM moves WHERE run_id = ?", run_id)

    def earlier_handovers(self, run_id: str) -> dict[str, list[str]]:
        """Returns the handover notes that sessions had when the run took their snapshots, by the digest they were on."""
        query = "SELECT DISTINCT from_digest, prior_handover FROM moves WHERE run_id = ? AND snapshot_id IS NOT NULL"
        handovers: dict[str, list[str]] = {}
        for digest, handover in sorted(self.sql.rows(query, run_id)):
            handovers.setdefault(digest, []).append(handover)
        return handovers

    def contexts_around(self, run: Run, key: str) -> list[JsonObject]:
        """Returns two turn contexts that have `key`: the latest from before the run, and the latest that it served.

        Either is {} if there is none.
        """

        def latest(condition: str, value: object) -> JsonObject:
            query = f"""SELECT body FROM turn_contexts JOIN turns ON id = turn_id
                WHERE target = ? AND {condition} AND body LIKE ? ORDER BY started_at DESC LIMIT 1"""
            body = self._value(query, run.target, value, f'%"{key}":%')
            context: JsonObject = json.loads(body or "{}")
            return context

        return [latest("started_at < ?", run.started_at), latest("run_id = ?", run.id)]

    def count_new_sessions(self, run: Run) -> tuple[int, int, int]:
        """Counts the sessions that began after the run started, and so have no move.

        Returns how many began on an earlier default, how many are on the run's own, and how many were rolled
        back.
        """
        no_move = "NOT EXISTS (SELECT 1 FROM moves m WHERE m.run_id = ? AND m.session_id = pins.session_id)"
        taken_back = "SELECT session_id FROM reverted_births WHERE run_id = ?"
        ended = run.ended_at or float("inf")
        on_old, on_new = self.sql.rows(
            f"""SELECT count(*) FILTER (WHERE coalesce(run_id, '') <> ? AND pinned_at <= ?
                                        AND session_id NOT IN ({taken_back})),
                       count(*) FILTER (WHERE run_id = ?)
            FROM pins WHERE target = ? AND pinned_at > ? AND {no_move}""",
            *(run.id, ended, run.id, run.id, run.target, run.started_at, run.id),
        )[0]
        return on_old, on_new, self._value(f"SELECT count(*) FROM ({taken_back}) AS back", run.id)

    def sessions_served(self, run_id: str) -> int:
        """Counts the sessions that have had a turn with the run's instructions."""
        return int(self._value("SELECT count(DISTINCT session_id) FROM turns WHERE run_id = ?", run_id))

    # Events

    def event_numbers(self, run_id: str, text: str) -> list[int]:
        """Returns the numbers of the run's events that contain `text`."""
        if not text:
            return self._column("SELECT seq FROM events WHERE run_id = ? ORDER BY seq", run_id)
        words = " || ' ' || ".join(("coalesce(session_id, '')", _KIND_WORDS, "actor", "detail", "reason"))
        query = f"SELECT seq FROM events e WHERE run_id = ? AND lower({words}) {_MATCHES} ORDER BY seq"
        return self._column(query, run_id, _like_containing(text))

    def events(self, numbers: Sequence[int]) -> list[Event]:
        query = f"SELECT {columns(Event)} FROM events WHERE seq IN ({placeholders(len(numbers))})"
        return self.as_shown([Event(*row) for row in self.sql.rows(query, *numbers)])

    def as_shown(self, events: Sequence[Event]) -> list[Event]:
        """Returns the events for a person to read, with `verified` told apart from `screened` and `accepted`.

        Those that it changes no longer match their hashes, so they are not for JSON, bundles or `verify`.
        """
        passes = [event.seq for event in events if event.kind == MoveState.VERIFIED]
        if not passes:
            return list(events)
        query = f"SELECT seq, {_SHOWN_KIND} FROM events e WHERE seq IN ({placeholders(len(passes))})"
        kinds: dict[int, str] = dict(self.sql.rows(query, *passes))
        return [replace(event, kind=kinds.get(event.seq, event.kind)) for event in events]

    # Sessions of the built-in source

    def session_infos(self, target: str, session_ids: Sequence[str]) -> list[SessionInfo]:
        query = f"""SELECT session_id, turns, waiting, active_at FROM transcripts
            WHERE target = ? AND session_id IN ({placeholders(len(session_ids))})"""
        return list(map(to_session_info, self.sql.rows(query, target, *session_ids)))

    def count_pins_by_digest(self, target: str) -> dict[str, int]:
        """Counts the target's sessions by the digest that they are pinned to, commonest first."""
        query = "SELECT digest, count(*) FROM pins WHERE target = ? GROUP BY 1 ORDER BY 2 DESC, 1"
        return dict(self.sql.rows(query, target))
