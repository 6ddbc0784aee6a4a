"""Decides whether a runbook's change has passed on the target that it `requires`."""

import shlex
from collections.abc import Iterator

from migrator.core.errors import ConflictError, InputError
from migrator.core.holds import Decision
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.migration import Migration
from migrator.core.runs import Run, RunStatus
from migrator.core.staging import InheritedCause, StagingPass
from migrator.store import Tx
from migrator.text import plural

_NOT_GIVEN = Instructions("\0", [{"\0": None}], {"\0": None})
"""Fills the parts that a file leaves out, with values that no file can give."""


def find_pass(tx: Tx, migration: Migration, runbook_file: str = "RUNBOOK") -> StagingPass | None:
    """Returns the run that meets the runbook's `requires`, or None if it requires nothing.

    Raises InputError if it is not met. That says why, and what to run.
    """
    target = migration.runbook.required_target
    if target is None:
        return None
    unmet = f"The runbook requires that this change has passed on `{target}`"
    run_it = f"`{shlex.join(['migrator', 'run', runbook_file, '--target', target])}`"
    # A repeat tries only the sessions that failed before, which is no pass of the runbook.
    runs = [run for run in tx.runs.newest_first(target) if not run.migration.repeats]
    attempts = [run for run in runs if not run.readable or not _differences(migration, run.migration)]
    if not attempts:
        raise InputError(f"{unmet}, and {_describe_nearest(migration, runs)}.", hint=f"Run {run_it} first.")

    latest = attempts[0]
    # A rehearsal serves no turn, so it cannot make up for a rollout that failed.
    latest_rollout = next((run for run in attempts if not run.runbook.is_rehearsal), latest)
    for run in (latest, latest_rollout):
        if fault := _why_not_passed(tx, run, migration):
            raise InputError(
                f"{unmet}, and its run there, {run.id}, {fault}.", hint=_next_step(tx, run, run_it)
            )
    causes = list(_accepted_causes(tx, latest))
    return StagingPass(
        target=target, run_id=latest.id, checked=tx.checks.count_judged_sessions(latest.id), causes=causes
    )


def require_same_pass(tx: Tx, migration: Migration) -> None:
    """Raises an error unless the pass that the plan found still stands."""
    if find_pass(tx, migration) != migration.staging:
        raise ConflictError(
            f"The runs on `{migration.runbook.required_target}` have changed since the plan was made.",
            hint="Plan it again.",
        )


def _content(instructions: PartialInstructions) -> str:
    """Returns a digest of what a file gives, whatever the file is called."""
    as_written = instructions.model_copy(update={"renames": []})
    return as_written.applied_to(_NOT_GIVEN).digest


def _change(migration: Migration) -> dict[str, object]:
    """Returns what a migration does to a session, by the runbook key that says so."""
    runbook = migration.runbook
    return {
        "from": set(map(_content, migration.all_old)),
        "to": _content(migration.new.model_copy(update={"slot_defaults": {}})),
        "slots": migration.new.slot_defaults,
        "tools.rename": runbook.tools.rename,
        "handover": runbook.handover,
        "earlier_handovers": runbook.earlier_handovers,
        "rollback_handover": runbook.rollback_handover,
    }


def _differences(migration: Migration, other: Migration) -> list[str]:
    theirs = _change(other)
    return [key for key, value in _change(migration).items() if value != theirs[key]]


def _describe_nearest(migration: Migration, runs: list[Run]) -> str:
    if not runs:
        return "nothing has run there"
    nearest = min(runs, key=lambda run: len(_differences(migration, run.migration)))
    keys = ", ".join(f"`{key}`" for key in _differences(migration, nearest.migration))
    return f"it has not run there: the nearest run, {nearest.id}, differs in {keys}"


def _why_not_passed(tx: Tx, run: Run, migration: Migration) -> str | None:
    """Says why a run is no evidence that the migration's change is safe, or returns None if it is."""
    if not run.readable:
        return "has a runbook that cannot be read, so it may be a failed attempt"
    if run.rollback_due is not None:
        return "is about to be rolled back"
    if run.status.open:
        return f"is still {run.status}"
    if run.status is RunStatus.STOPPED:
        return f"did not complete ({run.note})"
    if run.status is not RunStatus.COMPLETED:
        return f"was rolled back ({run.note})"

    judged = tx.checks.count_judged_sessions(run.id)
    unsettled = tx.checks.count_undecided_sessions(run.id)
    if not judged:
        return "completed with no evidence: no replay or watch reached a verdict"
    if unsettled > migration.runbook.replay.inconclusive_above.fraction * (judged + unsettled):
        return f"completed with too little evidence: {unsettled:,} of {plural(judged + unsettled, 'session')} got no verdict"
    for cause in tx.causes.all(run.id):
        if cause.cause.firm and cause.decision is None and cause.id not in migration.runbook.accept:
            return f"found a cause that nobody accepted, and that `accept` does not list ({cause.id}: {cause.cause.summary})"
    return None


def _next_step(tx: Tx, run: Run, run_it: str) -> str:
    if run.status.open:
        return f"See what it needs with `migrator status {run.id}`."
    if tx.moves.any_in_force(run.id):
        return f"To try again: `migrator rollback {run.id}`, then {run_it}."
    return f"To try again: {run_it}."


def _accepted_causes(tx: Tx, run: Run) -> Iterator[InheritedCause]:
    """Yields the causes that were accepted in a run. One that it took over keeps the name of whoever first did."""
    inherited = {cause.id: cause for cause in run.migration.inherited_causes}
    yield from inherited.values()
    for cause in sorted(tx.causes.all(run.id), key=lambda cause: cause.id):
        if cause.decision is Decision.ACCEPT and cause.id not in inherited:
            yield InheritedCause(
                id=cause.id, summary=cause.cause.summary, accepted_by=cause.decided_by or "", run_id=run.id
            )
