"""Queries that exist only to be shown.

A long list is read in two parts: the keys of all that match, then the rows of the few keys on screen.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import fields

from migrator.core.assurance import Assurance
from migrator.core.moves import Move
from migrator.core.runs import Check, Event, Run
from migrator.core.sessions import SessionInfo
from migrator.core.snapshots import Summary
from migrator.core.stored import stored_json
from migrator.core.values import JsonObject
from migrator.store.sql import Tables, columns, marks
from migrator.store.tables.checks import ASSURANCE, WITH_DETAILS, to_check
from migrator.store.tables.moves import to_move
from migrator.views.runs import MoveRow

_EXTRACTED = '%"extracted":true%'
"""Matches a snapshot's stored Validation, so that a page of rows parses none."""
_MOVE_WIDTH = len(fields(Move))
_MATCHES = "LIKE lower(?) ESCAPE '!'"
_NEEDS_A_PERSON = """(state = 'blocked' OR session_id IN (
    SELECT session_id FROM holds WHERE run_id = ? AND closed_at IS NULL
    UNION SELECT c.session_id FROM holds h JOIN checks c ON c.run_id = h.run_id AND c.step = h.step
    WHERE h.run_id = ? AND h.closed_at IS NULL AND h.session_id IS NULL AND c.verdict <> 'pass'))"""

# Of a verified move `m`: the weakest word that any check since it moved has earned, which is also the first by alphabet.
_ASSURANCE_OF_MOVE = f"""CASE WHEN m.state <> 'verified' THEN NULL WHEN m.reason LIKE 'accepted by%' THEN 'accepted'
    ELSE coalesce((SELECT min({ASSURANCE}) FROM {WITH_DETAILS}
        WHERE run_id = m.run_id AND session_id = m.session_id AND kind <> 'rehearse'), 'screened') END"""


def _containing(text: str) -> str:
    return "%" + re.sub("[!%_]", r"!\g<0>", text) + "%"


class ViewQueries(Tables):
    # Moves

    def positions(self, run_id: str, text: str, *, needy: bool) -> list[int]:
        """Of the moves whose session, state or reason holds `text`; if `needy`, only those behind a hold."""
        only, values = (f"AND {_NEEDS_A_PERSON}", (run_id, run_id)) if needy else ("", ())
        state = f"coalesce({_ASSURANCE_OF_MOVE}, state)" if text else "state"
        query = f"""SELECT position FROM moves m WHERE run_id = ?
            AND lower(session_id || ' ' || {state} || ' ' || reason) {_MATCHES} {only} ORDER BY position"""
        return self._column(query, run_id, _containing(text), *values)

    def move_rows(self, run_id: str, positions: Sequence[int]) -> list[MoveRow]:
        """A position never changes, so a page costs the same anywhere in a fleet."""
        query = f"""SELECT {columns(Move, "m.")}, s.score, s.validation LIKE ?,
                EXISTS (SELECT 1 FROM turns WHERE run_id = m.run_id AND session_id = m.session_id),
                {_ASSURANCE_OF_MOVE}, {columns(Check, "c.")}
            FROM moves m
            LEFT JOIN snapshots s ON s.id = m.snapshot_id
            LEFT JOIN checks c ON c.run_id = m.run_id AND c.session_id = m.session_id AND c.step =
                (SELECT max(step) FROM checks WHERE run_id = m.run_id AND session_id = m.session_id)
            WHERE m.run_id = ? AND m.position IN ({marks(len(positions))})"""
        rows = []
        for row in self.sql.rows(query, _EXTRACTED, run_id, *positions):
            completeness, extracted, served, word, *check = row[_MOVE_WIDTH:]
            latest = to_check(tuple(check)) if check[0] else None
            assurance = Assurance(word) if word else None
            move = to_move(row[:_MOVE_WIDTH])
            rows.append(MoveRow(move, completeness, latest, bool(served), assurance, bool(extracted)))
        return rows

    def summary(self, snapshot_id: str | None) -> Summary | None:
        body = self._value("SELECT summary FROM snapshot_contents WHERE snapshot_id = ?", snapshot_id)
        return stored_json(Summary, body) if body else None

    # Whole runs

    def assurance(self, run_id: str) -> dict[Assurance, int]:
        """Divides the run's verified moves by what that means for each."""
        query = f"SELECT {_ASSURANCE_OF_MOVE}, count(*) FROM moves m WHERE run_id = ? AND state = 'verified' GROUP BY 1"
        counts: dict[str, int] = dict(self.sql.rows(query, run_id))
        return {word: counts.get(word, 0) for word in Assurance}

    def stages(self, run_id: str, step: int) -> dict[str, int]:
        query = """SELECT count(snapshot_id), count(*) FILTER (WHERE state = 'ready' OR applied_at IS NOT NULL),
            count(applied_at), count(*) FILTER (WHERE state = 'verified') FROM moves WHERE run_id = ? AND step = ?"""
        [counts] = self.sql.rows(query, run_id, step)
        return dict(zip(("snapshot", "validate", "apply", "check"), counts, strict=True))

    def histograms(self, run_id: str) -> dict[int, list[int]]:
        """A tenth includes its upper end, as a threshold does: 0.30 is not above 0.3."""
        histograms: dict[int, list[int]] = {}
        query = """SELECT step, CAST(round(score * 100) AS INTEGER), count(*) FROM checks
            WHERE run_id = ? AND verdict <> 'inconclusive' GROUP BY 1, 2"""
        for step, hundredths, count in self.sql.rows(query, run_id):
            histograms.setdefault(step, [0] * 10)[max(hundredths - 1, 0) // 10] += count
        return histograms

    def changes(self, run_id: str) -> list[tuple[str, str]]:
        """Each pair of digests that the run moves a session from and to."""
        return self.sql.rows("SELECT DISTINCT from_digest, to_digest FROM moves WHERE run_id = ?", run_id)

    def earlier_handovers(self, run_id: str) -> dict[str, list[str]]:
        """Returns the notes that sessions had when the run took their snapshots, by the digest they were on."""
        query = "SELECT DISTINCT from_digest, prior_handover FROM moves WHERE run_id = ? AND snapshot_id IS NOT NULL"
        handovers: dict[str, list[str]] = {}
        for digest, handover in sorted(self.sql.rows(query, run_id)):
            handovers.setdefault(digest, []).append(handover)
        return handovers

    def returned_models(self, run_id: str) -> list[str]:
        """Those that answered the run's first and last replays."""
        ends = (
            f"SELECT body FROM operations WHERE run_id = ? ORDER BY seq {order} LIMIT 100"
            for order in ("ASC", "DESC")
        )
        calls = [json.loads(body)["attributes"] for query in ends for body in self._column(query, run_id)]
        return sorted(
            {call.get("gen_ai.response.model") or "" for call in calls if call["migrator.role"] == "agent"}
            - {""}
        )

    def contexts_around(self, run: Run, key: str) -> list[JsonObject]:
        """The latest context with `key` from before the run, and from a turn under its instructions."""
        query = """SELECT body FROM turn_contexts JOIN turns ON id = turn_id
            WHERE target = ? AND {} AND body LIKE ? ORDER BY started_at DESC LIMIT 1"""
        sides = {"started_at < ?": run.started_at, "run_id = ?": run.id}
        found = (
            self._value(query.format(side), run.target, value, f'%"{key}":%') for side, value in sides.items()
        )
        return [json.loads(body or "{}") for body in found]

    def births(self, run: Run) -> tuple[int, int, int]:
        """Sessions with no move: born in the run on an earlier default, on the run's own, and taken back."""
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
        return int(self._value("SELECT count(DISTINCT session_id) FROM turns WHERE run_id = ?", run_id))

    # Events

    def event_numbers(self, run_id: str, text: str) -> list[int]:
        words = " || ' ' || ".join(("coalesce(session_id, '')", "kind", "actor", "detail", "reason"))
        query = f"SELECT seq FROM events WHERE run_id = ? AND lower({words}) {_MATCHES} ORDER BY seq"
        return self._column(query, run_id, _containing(text))

    def events(self, numbers: Sequence[int]) -> list[Event]:
        query = f"SELECT {columns(Event)} FROM events WHERE seq IN ({marks(len(numbers))})"
        return [Event(*row) for row in self.sql.rows(query, *numbers)]

    # Sessions of the built-in source

    def session_ids(self, target: str, text: str, limit: int) -> list[str]:
        query = f"""SELECT session_id FROM transcripts WHERE target = ? AND lower(session_id) {_MATCHES}
            ORDER BY session_id LIMIT ?"""
        return self._column(query, target, _containing(text), limit)

    def listings(self, target: str, session_ids: Sequence[str]) -> list[SessionInfo]:
        query = f"""SELECT session_id, turns, waiting, active_at FROM transcripts
            WHERE target = ? AND session_id IN ({marks(len(session_ids))})"""
        return [
            SessionInfo(id_, turns, bool(w), at)
            for id_, turns, w, at in self.sql.rows(query, target, *session_ids)
        ]

    def pinned(self, target: str) -> dict[str, int]:
        query = "SELECT digest, count(*) FROM pins WHERE target = ? GROUP BY 1 ORDER BY 2 DESC, 1"
        return dict(self.sql.rows(query, target))
