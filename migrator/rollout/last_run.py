"""Decides which run `last` stands for, and finds the other runs that it might have been taken for."""

from migrator.core.errors import InputError
from migrator.core.runs import Run, RunPurpose
from migrator.store import Tx


def find_last_run(tx: Tx, target: str | None, purpose: RunPurpose) -> Run:
    """Returns the newest run of a target or of all targets, unless that is a rehearsal which hides a rollout."""
    runs = tx.runs.newest_first(target, 1)
    if not runs:
        where = f" on `{target}`" if target else ""
        raise InputError(f"There has been no run{where} yet.", hint="Start one with `migrator run RUNBOOK`.")
    [newest] = runs
    rollout = _rollout_beside(tx, newest)
    if rollout is None:
        return newest
    match purpose:
        case RunPurpose.ROLL_BACK:
            return rollout
        case RunPurpose.PAUSE if rollout.status.open:
            return rollout
        case RunPurpose.DECIDE if rollout.status.open:
            raise InputError(
                f"`last` could mean the rehearsal {newest.id}, or {rollout.id}, which is open on `{rollout.target}`.",
                hint="Give the id of the one that you mean.",
            )
    return newest


def find_runs_in_force(tx: Tx) -> list[Run]:
    """Returns the runs of every target whose change is in force, for a moved session or for new ones, newest first."""
    runs = tx.runs.newest_first()
    for_new_sessions = set()
    for target in {run.target for run in runs}:
        for_new_sessions |= {ramp.run_id for ramp in tx.ramps.in_force(target)}
        if (default := tx.pins.default(target)) and default.run_id:
            for_new_sessions.add(default.run_id)
    return [run for run in runs if run.id in for_new_sessions or tx.moves.any_in_force(run.id)]


def _rollout_beside(tx: Tx, run: Run) -> Run | None:
    """Returns the run that was open on a rehearsal's target when it began. Returns None for any other run."""
    if not run.runbook.is_rehearsal:
        return None
    rollout = tx.runs.newest_rollout(run.target)
    if rollout and (rollout.ended_at is None or rollout.ended_at > run.started_at):
        return rollout
    return None
