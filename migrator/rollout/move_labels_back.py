"""Moves back the labels of runs that have been rolled back.

It runs after the rollback has committed, so nothing that fails here undoes any of it. What is due follows from the
runs' status and the records of their labels, so any process can do it, with no runbook.
"""

import asyncio
from collections.abc import Collection
from dataclasses import replace

from migrator.core.audit import Actor
from migrator.core.errors import InputError, OutageError
from migrator.core.labels import LabelMove, LabelState
from migrator.prompt_sources.client import PromptSources
from migrator.rollout.move_label import describe_error, describe_target, write_label
from migrator.store import LockMode, Store, Tx

_POLL_SECONDS = 0.2


async def move_labels_back(
    store: Store, sources: PromptSources, actor: Actor, *, retry: Collection[str] = ()
) -> None:
    """Moves back each label that is due, newest first. A source's failure is recorded, and is not raised.

    One that has failed is tried again only for the runs in `retry`, or once a later run's move of it is undone.
    """
    undone: set[tuple[str, ...]] = set()
    for move in await store.read(_moves_of_rolled_back_runs):
        is_asked_for = move.run_id in retry or move.label.identity in undone
        if _is_due(move, is_asked_for=is_asked_for):
            outcome = await _move_back(store, sources, move, actor)
            if not outcome.state.in_force:
                undone.add(move.label.identity)


def _moves_of_rolled_back_runs(tx: Tx) -> list[LabelMove]:
    return [move for move in tx.labels.newest_first() if not tx.runs.is_not_rolled_back(move.run_id)]


def _is_due(move: LabelMove, *, is_asked_for: bool) -> bool:
    if move.state is LabelState.NOT_MOVED:
        return is_asked_for  # a write that timed out may have taken effect since
    return move.state.in_force and (is_asked_for or not move.problem)


async def _move_back(store: Store, sources: PromptSources, move: LabelMove, actor: Actor) -> LabelMove:
    """Tries to move one label back, and records how that went.

    It starts again if the record changes meanwhile, as it does when the driver's write ends.
    """
    while _is_due(move, is_asked_for=True):
        outcome = await _attempt(store, sources, move)
        if outcome is None:
            await asyncio.sleep(_POLL_SECONDS)
        elif await _record(store, move, outcome, actor):
            return outcome
        move = await store.read(_read_again, move)
    return move


async def _attempt(store: Store, sources: PromptSources, move: LabelMove) -> LabelMove | None:
    """Returns the record as it should now be, or None if a driver's write may still arrive."""
    if later_run := await store.read(_later_run_with_label, move):
        return _with_problem(move, f"run {later_run} has moved it since, and must be rolled back first")
    # The clock is read before the label, so that the write cannot arrive between the two.
    may_be_writing = await store.read(lambda tx: tx.now < move.writing_until)
    try:
        found = await sources.read_label(move.label)
        if found == move.new_version:
            await write_label(sources, move.label, move.new_version, move.old_version)
            return _settled(move, LabelState.MOVED_BACK)
    except (InputError, OutageError) as error:
        return _with_problem(move, describe_error(error))
    if may_be_writing:
        return None
    if found != move.old_version:
        return _settled(move, LabelState.LEFT, f"{describe_target(found)}, which is not the run's doing")
    if move.state is LabelState.MOVED:
        return _settled(move, LabelState.MOVED_BACK)
    return _settled(move, LabelState.NOT_MOVED)


def _settled(move: LabelMove, state: LabelState, why: str = "") -> LabelMove:
    return replace(move, state=state, problem=why, writing_until=0)


def _with_problem(move: LabelMove, problem: str) -> LabelMove:
    if move.state.in_force:
        return replace(move, problem=problem)
    return move


def _later_run_with_label(tx: Tx, move: LabelMove) -> str | None:
    """Returns a later run whose own move of the label is in force. Even the same version is then that run's."""
    for other in tx.labels.newest_first():
        if other.run_id == move.run_id:
            break
        if other.state.in_force and other.label.identity == move.label.identity:
            return other.run_id
    return None


def _read_again(tx: Tx, move: LabelMove) -> LabelMove:
    return tx.labels.get(move.run_id) or move


async def _record(store: Store, read: LabelMove, outcome: LabelMove, actor: Actor) -> bool:
    """Stores an outcome, unless the record is no longer as it was `read`. Returns whether it was."""

    def save(tx: Tx) -> bool:
        if _read_again(tx, read) != read:
            return False
        if outcome != read:
            tx.labels.save(tx.now, outcome, actor)
        return True

    return await store.write_with(LockMode.ALLOW_HOOKS, save)
