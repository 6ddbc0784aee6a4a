"""Carries out the commands that change something, such as pause or roll back, through `migrator.api`."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any, TypeVar

from migrator.api import Migrator
from migrator.core.errors import MigratorError, StoreError
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.plans import Plan
from migrator.core.rollbacks import ROLLBACK_KEY_REASON
from migrator.core.runs import Run
from migrator.text import plural
from migrator.tui.render.holds import HOLD_TITLES

Command = Coroutine[Any, Any, str]
"""A command returns the message to show the operator, which may be empty."""

T = TypeVar("T")

_SLOW_SECONDS = 1.5
_DECISION_MESSAGES = {
    Decision.ACCEPT: "Accepted",
    Decision.RETRY: "Trying again",
    Decision.SKIP: "Skipped",
    Decision.ROLLBACK: "Rolled back",
}


class CommandSender:
    """Runs the operator's commands in the background, as in `commands.send(commands.pause(run_id))`.

    Each is a task of its own, so a locked store does not freeze the keys, and closing a screen cancels nothing.
    """

    def __init__(self, migrator: Migrator, report: Callable[[str | MigratorError], None]) -> None:
        self.starting_driver = False
        self._migrator = migrator
        self._runs = migrator.runs
        self._report = report
        self._tasks: set[asyncio.Task[bool]] = set()

    def send(self, command: Command) -> asyncio.Task[bool]:
        """Start a command, and report how it ends. The task's result is whether it succeeded."""
        task = asyncio.create_task(self._run_and_report(command))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def wait_for_all(self) -> None:
        """Wait until every command has ended, so that a key pressed just before quitting still takes effect."""
        while self._tasks:
            await asyncio.gather(*self._tasks)

    async def _run_and_report(self, command: Command) -> bool:
        try:
            self._report(await command)
        except MigratorError as error:
            self._report(error)
            return False
        return True

    async def _say_if_slow(self, work: Awaitable[T], message: str) -> T:
        timer = asyncio.get_running_loop().call_later(_SLOW_SECONDS, self._report, message)
        try:
            return await work
        finally:
            timer.cancel()

    async def start(self, plan: Plan, reason: str, on_started: Callable[[Run], None]) -> str:
        starter = self._migrator.repeats if plan.migration.repeats else self._runs
        run = await starter.start(plan, reason)
        on_started(run)
        await self._ensure_driver(run.id)
        return ""

    async def resume(self, run_id: str) -> str:
        await self._runs.resume(run_id)
        await self._ensure_driver(run_id)
        return ""

    async def pause(self, run_id: str) -> str:
        await self._runs.pause(run_id)
        return ""

    async def stop(self, run_id: str, reason: str) -> str:
        await self._runs.stop(run_id, reason)
        return ""

    async def decide(self, holds: Sequence[Hold], decision: Decision, reason: str) -> str:
        first = holds[0]
        await self._runs.decide(first.run_id, [hold.id for hold in holds], decision, reason)
        await self._ensure_driver(first.run_id)
        if first.kind is HoldKind.APPROVAL:
            return "Approved."
        subject = first.session_id or HOLD_TITLES[first.kind]
        if len(holds) > 1:
            subject = plural(len(holds), "hold")
        return f"{_DECISION_MESSAGES[decision]}: {subject}."

    async def decide_cause(self, run_id: str, cause_id: str, decision: Decision, reason: str) -> str:
        await self._runs.decide_cause(run_id, cause_id, decision, reason)
        await self._ensure_driver(run_id)
        return f"{_DECISION_MESSAGES[decision]}: cause {cause_id}."

    async def roll_back_session(self, run_id: str, session_id: str, reason: str) -> str:
        try:
            rollback = await self._say_if_slow(
                self._runs.rollback(run_id, session_id=session_id, reason=reason),
                f"Still rolling back {session_id}: the store is slow or locked.",
            )
        except StoreError as error:
            raise MigratorError(
                f"The rollback of {session_id} is not confirmed. {error}", hint=error.hint
            ) from error
        self.send(self._record_post_rollback_activity(run_id))
        if rollback.stuck:
            raise MigratorError(
                f"{session_id} was not rolled back: the store has lost its earlier instructions."
            )
        if not rollback.complete:
            later_runs = ", ".join(rollback.blocked_by)
            raise MigratorError(f"{session_id} was not rolled back: {later_runs} has moved it since.")
        if rollback.skipped:
            return f"{session_id} will not be moved."
        return f"Rolled back: {session_id}."

    async def export(self, run_id: str, out: Path, reason: str) -> str:
        """Export the run as a redacted bundle.

        It opens its own connection. On the shared one, its long read would keep a rollback from showing.
        """
        self._report("Exporting. The console stays live meanwhile.")
        async with self._migrator.with_own_connection() as own:
            await own.exports.export(run_id, None, out, unredacted=False, reason=reason)
        return f"Exported to {out}."

    async def schedule_rollback(self, run_id: str) -> str:
        try:
            await self._runs.schedule_rollback(run_id)
        except StoreError as error:
            raise MigratorError(
                f"The rollback of {run_id} is not confirmed. Try again once the store answers. {error}"
            ) from error
        return ""

    async def roll_back_now(self, run_id: str) -> str:
        await self._runs.rollback(run_id, reason=ROLLBACK_KEY_REASON)
        return ""

    async def cancel_rollback(self, run_id: str) -> str:
        if await self._runs.cancel_rollback(run_id):
            return "The rollback is cancelled."
        raise MigratorError("It was too late to cancel the rollback.")

    async def _record_post_rollback_activity(self, run_id: str) -> str:
        """Have the run record what its rolled-back sessions did on the new instructions."""
        await self._runs.post_rollback_activity(run_id)
        return ""

    async def _ensure_driver(self, run_id: str) -> None:
        self.starting_driver = True
        try:
            await self._runs.ensure_driver(run_id)
        finally:
            self.starting_driver = False
