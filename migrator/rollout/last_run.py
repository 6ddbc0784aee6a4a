"""Decides which run `last` stands for. A rehearsal may be newer than the run that users are exposed to."""

from migrator.core.errors import InputError
from migrator.core.runs import Run, RunPurpose
from migrator.store import Tx


def find_last_run(tx: Tx, target: str | None, purpose: RunPurpose) -> Run:
    """Returns the newest run of a target or of all targets, unless that is a rehearsal which hides a rollout."""
    runs = tx.runs.newest_first(target, 1)
    if not runs:
        raise InputError("There has been no run yet.", hint="Start one with `migrator run RUNBOOK`.")
    [newest] = runs
    match purpose:
        case RunPurpose.ROLL_BACK:
            return tx.runs.newest_rollout(target) or newest
        case RunPurpose.PAUSE if newest.runbook.is_rehearsal:
            return tx.runs.newest_rollout(target, only_open=True) or newest
        case RunPurpose.DECIDE if newest.runbook.is_rehearsal:
            if rollout := tx.runs.newest_rollout(newest.target, only_open=True):
                raise InputError(
                    f"`last` could mean the rehearsal {newest.id}, or {rollout.id}, which is open on `{rollout.target}`.",
                    hint="Give the id of the one that you mean.",
                )
    return newest
