"""Carries out the `move_label` step.

No transaction covers both the store and a prompt source. So the move is recorded before it is written, and a rollback
that finds the record looks at the label, however far the write had got.
"""

from contextlib import suppress
from dataclasses import replace

from migrator.core.audit import DRIVER
from migrator.core.errors import InputError, MigratorError, OutageError
from migrator.core.holds import Decision, HoldKind
from migrator.core.labels import LEFT_ALONE, LabelChange, LabelMove, LabelState, PromptLabel, describe_version
from migrator.core.runs import Run, RunStatus
from migrator.prompt_sources.client import PromptSources
from migrator.rollout.context import RunContext
from migrator.rollout.perform_action import finish_step
from migrator.rollout.start_ramp import may_go_on
from migrator.store import Tx


async def move_label(context: RunContext, run: Run) -> None:
    """Moves the run's label and finishes the step, or holds the run. It is safe to call again after a crash."""
    change = run.migration.label_change
    assert change is not None
    if await context.store.write(_finish_if_settled, run, change):
        return
    try:
        await _move(context, run, change)
    except InputError as error:
        await context.store.write(_hold, run, f"{change.label} cannot be moved: {describe_error(error)}.")
    except OutageError as error:
        raise OutageError(f"{change.label} cannot be moved yet: {describe_error(error)}.") from None
    else:
        await context.store.write(_finish_if_settled, run, change)


async def _move(context: RunContext, run: Run, change: LabelChange) -> None:
    sources = context.prompt_sources
    label = change.label
    new = change.new.version
    move = LabelMove(run.id, label, change.old_version, new, LabelState.MOVING)
    found = await sources.read_label(label)
    if found not in (change.old_version, new):
        raise InputError(
            f"{describe_target(found)}, and the run expected {describe_version(change.old_version)}"
        )
    await _require_checked_text(sources, change)
    if found != new:
        if not await context.store.write(_begin_write, move, sources.time_limit(label.scheme)):
            return
        try:
            await write_label(sources, label, change.old_version, new)
        except MigratorError:
            await context.store.write(_end_unconfirmed_write, move)
            raise
    # This is recorded even if the run has been rolled back meanwhile, so that the label is then moved back.
    await context.store.write(
        lambda tx: tx.labels.save(tx.now, replace(move, state=LabelState.MOVED), DRIVER)
    )


async def write_label(sources: PromptSources, label: PromptLabel, old: str, new: str) -> None:
    """Moves a label and reads it again. Raises an error unless it then names `new`."""
    try:
        await sources.move_label(label, old, new)
    except MigratorError:
        # The reply may be all that was lost, or another process may have made the same move.
        with suppress(MigratorError):
            if await sources.read_label(label) == new:
                return
        raise
    found = await sources.read_label(label)
    if found != new:
        raise InputError(f"the write was accepted, and yet {describe_target(found)}")


def describe_target(version: str | None) -> str:
    """Says what a label was found to name."""
    if version is None:
        return "it no longer exists"
    return f"it names {describe_version(version)}"


def describe_error(error: MigratorError) -> str:
    """Returns an error and its hint as one clause, with no full stop at the end."""
    return ". ".join(part.rstrip(".") for part in (str(error), error.hint) if part)


async def _require_checked_text(sources: PromptSources, change: LabelChange) -> None:
    """Refuses a version that has been edited, since the label's readers would get what no check has seen."""
    now = await sources.read_again(change.new)
    if (now.hash, now.config_hash) != (change.new.hash, change.new.config_hash):
        raise InputError(f"{describe_version(now.version)} has been edited since the run read it")


def _is_at_step(tx: Tx, run: Run) -> bool:
    current = tx.runs.record(run.id)
    return current.status is RunStatus.RUNNING and current.step == run.step


def _finish_if_settled(tx: Tx, run: Run, change: LabelChange) -> bool:
    """Finishes the step if the label has moved or is to be left alone. Returns False if it is still to move."""
    if not _is_at_step(tx, run):
        return True
    note = _outcome(tx, run, change)
    if note:
        finish_step(tx, run, note)
    return note is not None


def _outcome(tx: Tx, run: Run, change: LabelChange) -> str | None:
    if change.skipped_because:
        return str(change)
    move = tx.labels.get(run.id)
    if move and move.state is LabelState.MOVED:
        return str(move)
    for hold in tx.holds.of_kinds(run.id, [HoldKind.LABEL], since_step=run.step):
        if hold.decision is Decision.SKIP:
            return f"{change.label} {LEFT_ALONE}: skipped by {hold.decided_by}"
    return None


def _begin_write(tx: Tx, move: LabelMove, seconds: float) -> bool:
    """Records that the label is about to move. Returns False if the run was paused or rolled back first."""
    if not may_go_on(tx, tx.runs.get(move.run_id)):
        return False
    tx.labels.save(tx.now, replace(move, writing_until=tx.now + seconds), DRIVER)
    return True


def _end_unconfirmed_write(tx: Tx, move: LabelMove) -> None:
    recorded = tx.labels.get(move.run_id)
    if recorded and recorded.state is LabelState.NOT_MOVED:  # a rollback stopped waiting before this write
        tx.labels.save(tx.now, move, DRIVER)
    tx.labels.end_write(move.run_id)


def _hold(tx: Tx, run: Run, detail: str) -> None:
    if _is_at_step(tx, run) and HoldKind.LABEL not in tx.holds.open_kinds(run.id):
        tx.holds.add(tx.now, run, HoldKind.LABEL, detail)
