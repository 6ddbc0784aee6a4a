"""Compares a run's ramps with the audit log, and its draws with its ramps."""

from collections import defaultdict

from migrator.core.ramps import Draw, Ramp
from migrator.core.sessions import Pin
from migrator.exports.verify_audit.findings import Findings
from migrator.exports.verify_audit.logged_run import LoggedRun
from migrator.store import Tx
from migrator.store.seals import seal_of


class RampHistory:
    """What the ramps of one target's runs have given to new sessions. Adding a run verifies its part."""

    def __init__(self, tx: Tx, target: str, findings: Findings) -> None:
        self._tx = tx
        self._target = target
        self._findings = findings
        self._ramps: dict[str | None, list[Ramp]] = {}
        self.chosen: dict[str, list[Draw]] = defaultdict(list)
        """For each session, the draws that chose it, oldest run first."""

    def add_run(self, run: LoggedRun) -> None:
        """Reports each ramp of the run that differs from the log, and each draw that its ramp would not have made."""
        seals = {step: seal_of(row) for step, row in self._tx.ramps.rows_by_step(run.id).items()}
        for step in sorted({*seals, *run.ramps}):
            subject = f"The ramp of step {step + 1} of run {run.id}"
            if step not in run.ramps:
                self._findings.problem(f"{subject} is not in the audit log.")
            elif step not in seals:
                self._findings.problem(f"{subject} is missing.")
            elif seals[step] != run.ramps[step].seal:
                self._findings.problem(f"{subject} was altered.")
        self._ramps[run.id] = self._tx.ramps.of_run(run.id)
        self._read_draws(run.id)

    def _read_draws(self, run_id: str) -> None:
        by_step = {ramp.step: ramp for ramp in self._ramps[run_id]}
        query = """SELECT session_id, step, chosen, prior_digest, prior_run_id FROM ramp_draws
            WHERE run_id = ? ORDER BY session_id"""
        for session_id, step, chosen, prior_digest, prior_run_id in self._tx.sql.rows(query, run_id):
            ramp = by_step.get(step)
            prior = Pin(prior_digest, prior_run_id)
            if ramp is None or prior not in ramp.changes or chosen != ramp.chooses(session_id):
                self._findings.problem(
                    f"The draw of session {session_id!r} in run {run_id} is not one that its ramp makes."
                )
            elif chosen:
                pin = Pin(ramp.changes[prior], run_id)
                self.chosen[session_id].append(Draw(run_id, session_id, step, prior, pin))

    def prior_pin(self, run_id: str, session_id: str) -> Pin | None:
        """Returns what the session would have begun on, if a ramp of this run chose it."""
        return next((one.prior for one in self.chosen.get(session_id, []) if one.run_id == run_id), None)

    def explains_without_a_draw(self, session_id: str, pin: Pin) -> bool:
        """Whether a ramp gave the session this pin for its first turn, which an older hook delivered from a spool."""
        ramps = self._ramps.get(pin.run_id, [])
        if not any(Pin(pin.digest, pin.run_id) in ramp.pins and ramp.chooses(session_id) for ramp in ramps):
            return False
        query = (
            "SELECT digest, run_id FROM turns WHERE target = ? AND session_id = ? ORDER BY started_at LIMIT 1"
        )
        return self._tx.sql.rows(query, self._target, session_id) == [(pin.digest, pin.run_id)]
