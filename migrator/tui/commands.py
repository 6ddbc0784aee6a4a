"""Everything that the console writes. Each command is one call of the facade."""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

from migrator.api import Migrator
from migrator.core.errors import MigratorError
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.plans import Plan
from migrator.core.rollbacks import ROLLBACK_KEY
from migrator.core.runs import Run
from migrator.text import plural
from migrator.tui.render.holds import TITLES

Command = Coroutine[Any, Any, str]
"""Returns what to tell the operator, if anything."""

_DONE = {
    Decision.ACCEPT: "Accepted",
    Decision.RETRY: "Trying again",
    Decision.SKIP: "Skipped",
    Decision.ROLLBACK: "Rolled back",
}


class Steering:
    """Commands run apart from the keys, so a locked store freezes nothing, and they outlive their screen."""

    def __init__(self, migrator: Migrator, report: Callable[[str | MigratorError], None]) -> None:
        self.starting_driver = False
        self._migrator, self._runs = migrator, migrator.runs
        self._report = report
        self._under_way: set[asyncio.Task[bool]] = set()

    def send(self, command: Command) -> asyncio.Task[bool]:
        """The task says whether the command succeeded."""
        task = asyncio.create_task(self._carry_out(command))
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        return task

    async def settle(self) -> None:
        """A key pressed just before `q` still counts."""
        while self._under_way:
            await asyncio.gather(*self._under_way)

    async def _carry_out(self, command: Command) -> bool:
        try:
            self._report(await command)
        except MigratorError as error:
            self._report(error)
            return False
        return True

    async def start(self, plan: Plan, reason: str, started: Callable[[Run], None]) -> str:
        run = await self._runs.start(plan, reason)
        started(run)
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
        what = plural(len(holds), "hold") if len(holds) > 1 else first.session_id or TITLES[first.kind]
        return f"{_DONE[decision]}: {what}."

    async def decide_cause(self, run_id: str, cause_id: str, decision: Decision, reason: str) -> str:
        await self._runs.decide_cause(run_id, cause_id, decision, reason)
        await self._ensure_driver(run_id)
        return f"{_DONE[decision]}: cause {cause_id}."

    async def undo(self, run_id: str, session_id: str, reason: str) -> str:
        done = await self._runs.rollback(run_id, session_id=session_id, reason=reason)
        self.send(self._account(run_id))
        if done.stuck:
            raise MigratorError(f"{session_id} was not rolled back: the store has lost what it was on.")
        if not done.complete:
            raise MigratorError(
                f"{session_id} was not rolled back: {', '.join(done.blocked_by)} has moved it since."
            )
        return f"{session_id} will not be moved." if done.skipped else f"Rolled back: {session_id}."

    async def export(self, run_id: str, out: Path, reason: str) -> str:
        """On a connection of its own, or its long read would hide a rollback from the screen."""
        self._report("Exporting. The console stays live meanwhile.")
        async with self._migrator.with_own_connection() as own:
            await own.exports.export(run_id, None, out, unredacted=False, reason=reason)
        return f"Exported to {out}."

    async def schedule_rollback(self, run_id: str) -> str:
        await self._runs.schedule_rollback(run_id)
        return ""

    async def roll_back_now(self, run_id: str) -> str:
        await self._runs.rollback(run_id, reason=ROLLBACK_KEY)
        return ""

    async def cancel_rollback(self, run_id: str) -> str:
        if await self._runs.cancel_rollback(run_id):
            return "The rollback is cancelled."
        raise MigratorError("It was too late to cancel the rollback.")

    async def _account(self, run_id: str) -> str:
        await self._runs.aftermath(run_id)
        return ""

    async def _ensure_driver(self, run_id: str) -> None:
        self.starting_driver = True
        try:
            await self._runs.ensure_driver(run_id)
        finally:
            self.starting_driver = False
