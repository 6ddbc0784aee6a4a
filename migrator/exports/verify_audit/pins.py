"""Compares each pin with the moves, the snapshots and the audit log, and stored instructions with their digests."""

from collections import defaultdict
from dataclasses import dataclass, replace

from migrator.core.moves import IN_FORCE
from migrator.core.ramps import drawn_pin
from migrator.core.runs import RunStatus
from migrator.core.sessions import Pin
from migrator.exports.verify_audit.defaults import DefaultHistory, may_be_unsealed, verify_default
from migrator.exports.verify_audit.findings import MALFORMED, Findings, Gap
from migrator.exports.verify_audit.log import AuditLog
from migrator.exports.verify_audit.logged_run import LoggedMove, LoggedRun
from migrator.exports.verify_audit.ramps import RampHistory
from migrator.exports.verify_audit.runs import read_frozen_migration
from migrator.exports.verify_audit.seals import Seals, TargetSeals
from migrator.exports.verify_audit.snapshots import ExactCopies
from migrator.store import Tx
from migrator.store.seals import note_seal, pin_hash


def verify_instructions(tx: Tx, findings: Findings) -> None:
    """Reports instructions that no longer match their digest, and digests in use that have no instructions."""
    for digest in tx.instructions.digests():
        try:
            intact = tx.instructions.get(digest).digest == digest
        except MALFORMED:
            intact = False
        if not intact:
            findings.problem(f"Instructions {str(digest)[:12]} were altered.")
    query = """SELECT digest FROM pins UNION SELECT digest FROM defaults
        UNION SELECT from_digest FROM moves UNION SELECT to_digest FROM moves
        UNION SELECT prior_default_digest FROM runs WHERE prior_default_digest IS NOT NULL
        EXCEPT SELECT digest FROM instructions ORDER BY 1"""
    for (digest,) in tx.sql.rows(query):
        findings.problem(f"Instructions {str(digest)[:12]} are missing.")


def all_targets(tx: Tx, log: AuditLog, seals: Seals) -> list[str]:
    """Returns every target that a table, a seal or the log names."""
    tables = ("defaults", "pins", "transcripts", "chunks", "snapshots", "runs")
    query = " UNION ".join(f"SELECT target FROM {table}" for table in tables)
    return sorted({target for (target,) in tx.sql.rows(query)}.union(log.defaults, seals), key=str)


def verify_pins(
    tx: Tx, target: str, log: AuditLog, seals: Seals, copies: ExactCopies, findings: Findings
) -> None:
    """Verifies a target's default, and the pin of each of its sessions."""
    history = verify_default(tx, target, log, seals[target], findings)
    checker = _PinChecker(tx, target, log, seals[target], copies, history, findings)
    query = (
        "SELECT session_id, digest, run_id, epoch, handover FROM pins WHERE target = ? ORDER BY session_id"
    )
    pins = {session_id: Pin(*pin) for session_id, *pin in tx.sql.rows(query, target)}
    for session_id in sorted(checker.pinned_sessions() - pins.keys()):
        findings.problem(f"The pin of session {session_id!r} on target `{target}` is missing.")
    for session_id, pin in pins.items():
        if fault := checker.compare(session_id, pin):
            findings.problem(f"The pin of session {session_id!r} on target `{target}` {fault}.")


@dataclass(frozen=True, slots=True)
class _AppliedMove:
    """A move that has changed its session's pin, with the pin from before."""

    run: LoggedRun
    logged: LoggedMove
    to_digest: str
    prior: Pin


class _PinChecker:
    """Works out what each pin of one target should be."""

    def __init__(
        self,
        tx: Tx,
        target: str,
        log: AuditLog,
        seals: TargetSeals,
        copies: ExactCopies,
        history: DefaultHistory,
        findings: Findings,
    ) -> None:
        self._tx = tx
        self._target = target
        self._log = log
        self._seals = seals
        self._copies = copies
        self._history = history
        self._findings = findings
        self._unsealed_imports = may_be_unsealed(tx, target, log, seals)
        self._ramps = RampHistory(tx, target, findings)
        self._runbook_notes: dict[str, str] = {}
        self._rollback_notes: dict[str, str] = {}
        self._moves: dict[str, list[_AppliedMove]] = defaultdict(list)
        self._reverted_as_new: dict[str, list[str]] = defaultdict(list)
        """For each session, the runs that rolled it back after it had begun on their default or ramp."""
        for run in log.runs.values():
            if run.target == target:
                self._read_run(run)

    def _read_run(self, run: LoggedRun) -> None:
        self._ramps.add_run(run)
        self._rollback_notes[run.id] = self._tx.runs.rollback_note(run.id)
        query = "SELECT session_id, to_digest, from_digest, prior_run_id, prior_handover FROM moves WHERE run_id = ?"
        for session_id, to_digest, from_digest, prior_run_id, handover in self._tx.sql.rows(query, run.id):
            logged = run.move(session_id)
            if logged.pin_changes:
                prior = Pin(from_digest, prior_run_id, handover=handover)
                self._moves[session_id].append(_AppliedMove(run, logged, to_digest, prior))
        for session_id in run.enrolled_new_sessions.union(self._tx.rollbacks.reverted_new_sessions(run.id)):
            self._reverted_as_new[session_id].append(run.id)

    def pinned_sessions(self) -> set[str]:
        """Returns the sessions that are known to have had a pin. migrator never removes a pin."""
        query = """SELECT session_id FROM turns JOIN instructions USING (digest) WHERE target = ?
            UNION SELECT session_id FROM snapshots WHERE target = ?
            UNION SELECT session_id FROM moves JOIN runs ON id = run_id WHERE target = ?"""
        rows = self._tx.sql.rows(query, self._target, self._target, self._target)
        known = {session_id for (session_id,) in rows}
        return known.union(self._seals.pins, self._reverted_as_new, self._ramps.chosen)

    def compare(self, session_id: str, pin: Pin) -> str | None:
        """Says how a session's pin differs from what it should be, or returns None if it does not."""
        moves = self._moves.get(session_id, [])
        new_in_runs = self._reverted_as_new.get(session_id, [])
        snapshot_ids = self._copies.ids[self._target].get(session_id, [])
        snapshot_pins = [self._copies.pins[snapshot_id] for snapshot_id in snapshot_ids]
        rolled_back_by = [move.run.id for move in moves if move.logged.taken_out] + new_in_runs
        earlier_forms = _without_rollback_notes(
            pin, [self._rollback_notes[run_id] for run_id in rolled_back_by]
        )
        in_force = [move for move in moves if move.logged.state in IN_FORCE]

        if in_force:
            if not any(self._was_set_by(form, in_force[-1]) for form in earlier_forms):
                return f"is not the one that run {in_force[-1].run.id} gave it"
        elif moves or new_in_runs:
            restored = self._pin_after_rollback(session_id, moves, new_in_runs)
            if restored not in set(map(_without_epoch, earlier_forms)):
                return "is not the one that its rollback restored"
        elif drawn := drawn_pin(self._ramps.chosen.get(session_id, [])):
            if _without_epoch(pin) != drawn or self._is_rolled_back(drawn):
                return f"is not the one that the ramp of run {drawn.run_id} gave it"
        elif not self._is_a_first_pin(session_id, pin, snapshot_pins):
            return "is not one that an import, a restore or a default gave it"
        if any(earlier.epoch >= pin.epoch and earlier != pin for earlier in snapshot_pins):
            return "is not the one that its snapshot saw"
        if pin.epoch <= len(new_in_runs) + sum(move.logged.pin_changes for move in moves):
            return "has an epoch that was set back"
        return None

    def _was_set_by(self, pin: Pin, move: _AppliedMove) -> bool:
        if (pin.digest, pin.run_id) != (move.to_digest, move.run.id):
            return False
        if move.logged.seal:
            return note_seal(pin.handover) == (move.logged.note_seal or note_seal(""))
        return note_seal(pin.handover) == note_seal(self._runbook_note(move.run.id))

    def _runbook_note(self, run_id: str) -> str:
        """Returns the handover note that the first release, which sealed none, gave each session of a run."""
        if run_id not in self._runbook_notes:
            self._runbook_notes[run_id] = (
                read_frozen_migration(self._tx, run_id)["runbook"].get("handover") or ""
            )
        return self._runbook_notes[run_id]

    def _pin_after_rollback(
        self, session_id: str, moves: list[_AppliedMove], new_in_runs: list[str]
    ) -> Pin | None:
        """Returns the pin from before the first move or, for a run's new session, the one that it would have had."""
        if moves and moves[0].prior.run_id not in new_in_runs:
            return moves[0].prior
        run_id = new_in_runs[0]
        return (
            self._ramps.prior_pin(run_id, session_id)
            or self._history.replaced.get(run_id)
            or self._log.runs[run_id].first_ramp_origin
        )

    def _is_rolled_back(self, pin: Pin) -> bool:
        owner = self._log.runs.get(pin.run_id or "")
        return owner is not None and owner.ending is RunStatus.ROLLED_BACK

    def _is_a_first_pin(self, session_id: str, pin: Pin, snapshot_pins: list[Pin]) -> bool:
        """Whether an import, a restore or a default could have given this pin to a session that no run has moved."""
        if sealed := self._seals.pins.get(session_id):
            return pin.run_id is None and sealed == pin_hash(pin.digest, pin.handover)
        if self._is_rolled_back(pin):
            return False
        restored = session_id in self._log.unsealed.restored
        imported = self._unsealed_imports and not pin.handover
        if pin.run_id is None and (restored or imported):
            if not snapshot_pins:
                self._findings.gap(Gap.PIN)
            return True
        on_a_default = self._history.includes(pin)
        if not snapshot_pins and (len(self._history.defaults) > 1 or not on_a_default):
            self._findings.gap(Gap.FIRST_PIN)
        return not pin.handover and (
            on_a_default
            or self._ramps.explains_without_a_draw(session_id, pin)
            or self._began_after_a_backup(session_id, pin)
        )

    def _began_after_a_backup(self, session_id: str, pin: Pin) -> bool:
        """Whether the session began on a run's default that this store has no record of.

        That happens when a store is restored from a backup taken before the run switched the default, and an app's
        spool then delivers a session that began after the switch.
        """
        query = "SELECT DISTINCT digest, run_id FROM turns WHERE target = ? AND session_id = ? AND digest IS NOT NULL"
        if self._tx.sql.rows(query, self._target, session_id) != [(pin.digest, pin.run_id)]:
            return False
        query = "SELECT 1 FROM moves WHERE run_id = ? AND to_digest = ? LIMIT 1"
        return bool(self._tx.sql.rows(query, pin.run_id, pin.digest))


def _without_rollback_notes(pin: Pin, notes: list[str]) -> set[Pin]:
    """Returns the pin, and each that it may have been before rollbacks added any of these notes to it."""
    forms = {pin}
    for note in set(filter(None, notes)):
        if pin.handover == note or pin.handover.endswith(f"\n\n{note}"):
            handover = pin.handover.removesuffix(note).removesuffix("\n\n")
            forms |= _without_rollback_notes(
                replace(pin, handover=handover), [other for other in notes if other != note]
            )
    return forms


def _without_epoch(pin: Pin) -> Pin:
    return Pin(pin.digest, pin.run_id, handover=pin.handover)
