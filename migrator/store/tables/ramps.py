"""Stores ramps, and what each decided for the new sessions that it could have chosen."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from migrator.core.quantities import parse_share
from migrator.core.ramps import Draw, Ramp
from migrator.core.session_filter import SessionFilter
from migrator.core.sessions import Pin
from migrator.core.stored_records import read_stored_json
from migrator.core.values import to_json
from migrator.store.sql import Row, TableBase, placeholders

_NAMES = (
    *("run_id", "step", "target", "percent", "salt", "lasting", "since", "closes_at"),
    *("cohort", "default_digest", "default_run_id", "changes"),
)
_COLUMNS = ", ".join(f"ramps.{name}" for name in _NAMES)
_WITH_RUNS = "ramps JOIN runs ON runs.id = ramps.run_id"
_NOT_ROLLED_BACK = "runs.status NOT IN ('rolled_back', 'rollback_incomplete')"
# It takes the time. Since this reads the run's status, whatever pauses, ends or rolls back a run need not know of ramps.
_IN_FORCE = f"""{_NOT_ROLLED_BACK}
    AND ramps.step = (SELECT max(step) FROM ramps AS of_run WHERE of_run.run_id = ramps.run_id)
    AND (ramps.lasting = 1 OR (runs.status IN ('running', 'waiting') AND runs.failed_gate = 0
                               AND (ramps.closes_at IS NULL OR ramps.closes_at > ?)))"""


class FirstPinFacts(NamedTuple):
    """What decides the pins of sessions that have none."""

    default: Pin | None
    ramps: list[Ramp]
    """Those in force, oldest first."""
    not_new: set[str]
    """The sessions that the store has a transcript of, as from an import. It is only looked up if there are ramps."""


@lru_cache(maxsize=256)
def _to_ramp(row: Row) -> Ramp | None:
    """Reads a row, or returns None if it is damaged: that must fail no turn and no rollback, and `verify` names it."""
    run_id, step, target, percent, salt, lasting, since, closes_at, cohort, *default, changes = row
    with suppress(ValueError, TypeError):
        return Ramp(
            run_id=run_id,
            step=step,
            target=target,
            share=parse_share(f"{percent}%"),
            salt=salt,
            lasting=bool(lasting),
            since=since,
            closes_at=closes_at,
            cohort=read_stored_json(SessionFilter, cohort),
            default=Pin(*default) if default[0] else None,
            changes={Pin(old, old_run_id): new for old, old_run_id, new in json.loads(changes)},
        )
    return None


def _to_ramps(rows: Iterable[Row]) -> list[Ramp]:
    return list(filter(None, map(_to_ramp, rows)))


class RampTable(TableBase):
    """Reads and writes ramps and their draws. Neither changes once it is stored."""

    def add(self, ramp: Ramp) -> None:
        default = (ramp.default.digest, ramp.default.run_id) if ramp.default else (None, None)
        changes = [[old.digest, old.run_id, new] for old, new in ramp.changes.items()]
        self.sql.run(
            f"INSERT INTO ramps ({', '.join(_NAMES)}) VALUES ({placeholders(len(_NAMES))})",
            *(ramp.run_id, ramp.step, ramp.target, ramp.share.percent, ramp.salt, int(ramp.lasting)),
            *(ramp.since, ramp.closes_at, ramp.cohort.model_dump_json(), *default, to_json(changes)),
        )

    def rows_by_step(self, run_id: str) -> dict[int, Row]:
        """Returns a run's ramps as they are stored, for their seals."""
        rows = self.sql.rows(f"SELECT {_COLUMNS} FROM ramps WHERE run_id = ? ORDER BY step", run_id)
        return {row[1]: row for row in rows}

    def of_run(self, run_id: str) -> list[Ramp]:
        """Returns every ramp that a run has had, oldest first."""
        return _to_ramps(self.rows_by_step(run_id).values())

    def in_force(self, target: str) -> list[Ramp]:
        """Returns the ramps that keep some of the target's new sessions from its default now, oldest first."""
        return self.first_pin_facts(target, []).ramps

    def first_pin_facts(self, target: str, session_ids: Sequence[str]) -> FirstPinFacts:
        """Reads all that decides these sessions' first pins, in the one round trip that the default alone takes."""
        query = f"""SELECT defaults.digest, defaults.run_id, defaults.epoch, transcripts.session_id, {_COLUMNS}
            FROM defaults LEFT JOIN ({_WITH_RUNS}) ON ramps.target = defaults.target AND {_IN_FORCE}
            LEFT JOIN transcripts ON transcripts.target = ramps.target
                AND transcripts.session_id IN ({placeholders(len(session_ids))})
            WHERE defaults.target = ? ORDER BY runs.number"""
        rows = self.sql.rows(query, self.sql.now(), *session_ids, target)
        if not rows:
            return FirstPinFacts(None, [], set())
        ramps = _to_ramps(dict.fromkeys(tuple(row[4:]) for row in rows if row[4]))
        not_new = {row[3] for row in rows if row[3]}
        return FirstPinFacts(Pin(*rows[0][:3]), [ramp for ramp in ramps if ramp.changes], not_new)

    def not_rolled_back(self, target: str) -> list[Ramp]:
        """Returns every ramp, replaced or not, of the target's runs that have not been rolled back, oldest first."""
        query = f"""SELECT {_COLUMNS} FROM {_WITH_RUNS} WHERE ramps.target = ? AND {_NOT_ROLLED_BACK}
            ORDER BY runs.number, ramps.step"""
        return _to_ramps(self.sql.rows(query, target))

    def add_draws(self, now: float, draws: Iterable[Draw]) -> None:
        self.sql.run_many(
            """INSERT INTO ramp_draws (run_id, session_id, step, chosen, prior_digest, prior_run_id, drawn_at)
            VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING""",
            (
                (
                    one.run_id,
                    one.session_id,
                    one.step,
                    int(bool(one.pin)),
                    one.prior.digest,
                    one.prior.run_id,
                    now,
                )
                for one in draws
            ),
        )

    def count_draws(self, run_id: str) -> tuple[int, int]:
        """Returns how many new sessions the run's ramps chose, and how many they left as the control group."""
        query = """SELECT count(*) FILTER (WHERE chosen = 1), count(*) FILTER (WHERE chosen = 0)
            FROM ramp_draws WHERE run_id = ?"""
        [(chosen, not_chosen)] = self.sql.rows(query, run_id)
        return chosen, not_chosen
