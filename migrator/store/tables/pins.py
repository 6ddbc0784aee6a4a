"""Stores instructions, and the pins that say which instructions each session gets."""

import json
from collections.abc import Iterable, Sequence

from migrator.core.instructions import Instructions
from migrator.core.sessions import Pin
from migrator.core.values import to_json
from migrator.store.sql import TableBase, placeholders

_PIN = "digest, run_id, epoch, handover"
_MOST_KNOWN = 100


class InstructionsTable(TableBase):
    """Reads and writes instructions. Each set is stored once, under its digest."""

    def add(self, instructions: Instructions) -> str:
        """Stores the instructions unless they are stored already, and returns their digest."""
        body = to_json(instructions.to_data())
        statement = "INSERT INTO instructions (digest, body) VALUES (?, ?) ON CONFLICT DO NOTHING"
        self.sql.run(statement, instructions.digest, body)
        return instructions.digest

    def digests(self) -> list[str]:
        return self._column("SELECT digest FROM instructions")

    def known_to(self, target: str) -> list[Instructions]:
        """Returns the instructions that the target's app and sessions may have had, its defaults first.

        Instructions belong to no target, so the others are any of the store's, up to a limit.
        """
        # It follows the defaults from run to run, since the first release's app role may not read a run's target.
        query = """WITH RECURSIVE defaults_so_far (default_digest, run_id) AS (
                SELECT digest, run_id FROM defaults WHERE target = ?
                UNION SELECT prior_default_digest, prior_default_run_id FROM runs JOIN defaults_so_far ON id = run_id
            )
            SELECT body FROM instructions
            ORDER BY EXISTS (SELECT 1 FROM defaults_so_far WHERE default_digest = digest) DESC, digest LIMIT ?"""
        bodies = self._column(query, target, _MOST_KNOWN)
        return [Instructions.from_data(json.loads(body)) for body in bodies]

    def has(self, digest: str) -> bool:
        return bool(self._row("SELECT 1 FROM instructions WHERE digest = ?", digest))

    def get(self, digest: str) -> Instructions:
        """Returns a new copy of the instructions, so that an app which edits its tools changes nobody else's."""
        body = self._value("SELECT body FROM instructions WHERE digest = ?", digest)
        return Instructions.from_data(json.loads(body))


class PinTable(TableBase):
    """Reads and writes each session's pin, and each target's default pin for new sessions."""

    def get(self, target: str, session_id: str) -> Pin | None:
        row = self._row(f"SELECT {_PIN} FROM pins WHERE target = ? AND session_id = ?", target, session_id)
        return Pin(*row) if row else None

    def many(self, target: str, session_ids: Sequence[str]) -> dict[str, Pin]:
        query = f"SELECT session_id, {_PIN} FROM pins WHERE target = ? AND session_id IN ({placeholders(len(session_ids))})"
        return {row[0]: Pin(*row[1:]) for row in self.sql.rows(query, target, *session_ids)}

    def any_session_on(self, target: str, digest: str) -> str | None:
        """Returns the id of one session that is pinned to these instructions, if any is."""
        query = "SELECT session_id FROM pins WHERE target = ? AND digest = ? ORDER BY session_id LIMIT 1"
        return next(iter(self._column(query, target, digest)), None)

    def add(self, now: float, target: str, session_ids: Iterable[str], pin: Pin) -> None:
        """Pins each of the sessions that has no pin yet."""
        self.add_each(now, target, ((session_id, pin) for session_id in session_ids))

    def add_each(self, now: float, target: str, pins: Iterable[tuple[str, Pin]]) -> int:
        """Gives each session its own pin, unless it has one already. Returns how many it pinned."""
        return self.sql.run_many(
            """INSERT INTO pins (target, session_id, digest, run_id, epoch, handover, pinned_at)
            VALUES (?, ?, ?, ?, 1, ?, ?) ON CONFLICT DO NOTHING""",
            ((target, session_id, pin.digest, pin.run_id, pin.handover, now) for session_id, pin in pins),
        )

    def change(self, target: str, session_id: str, digest: str, run_id: str | None, handover: str) -> None:
        """Replaces a session's pin, and raises its epoch."""
        self.change_each(target, run_id, [(session_id, digest, handover)])

    def change_each(self, target: str, run_id: str | None, pins: Iterable[tuple[str, str, str]]) -> None:
        """Replaces sessions' pins, and raises their epochs. Each item is a session id, a digest and a handover note."""
        self.sql.run_many(
            "UPDATE pins SET digest = ?, run_id = ?, handover = ?, epoch = epoch + 1"
            " WHERE target = ? AND session_id = ?",
            ((digest, run_id, handover, target, session_id) for session_id, digest, handover in pins),
        )

    def pinned_by_no_run_since(self, target: str, since: float) -> dict[str, str]:
        """Returns the digest of each session that was first pinned after `since`, and whose pin no run has set."""
        query = "SELECT session_id, digest FROM pins WHERE target = ? AND pinned_at > ? AND run_id IS NULL ORDER BY 1"
        return dict(self.sql.rows(query, target, since))

    def default(self, target: str) -> Pin | None:
        row = self._row("SELECT digest, run_id, epoch FROM defaults WHERE target = ?", target)
        return Pin(*row) if row else None

    def set_default(self, target: str, digest: str, run_id: str | None) -> None:
        self.sql.run(
            "INSERT INTO defaults (target, digest, run_id, epoch) VALUES (?, ?, ?, 1) ON CONFLICT (target)"
            " DO UPDATE SET digest = excluded.digest, run_id = excluded.run_id, epoch = defaults.epoch + 1",
            *(target, digest, run_id),
        )

    def targets(self) -> list[str]:
        return self._column("SELECT target FROM defaults ORDER BY target")
