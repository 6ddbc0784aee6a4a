"""Holds a run's lease and does what the planner says, until the run needs no more of it."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from migrator.core.errors import OutageError, StoreAwayError, StoreError
from migrator.core.runs import Executor, Run, RunStatus
from migrator.core.values import new_id
from migrator.rollout import actions, driver_lease
from migrator.rollout.context import RunContext
from migrator.rollout.next_action import next_action
from migrator.rollout.perform_action import perform_next_action
from migrator.rollout.rollback import complete_overdue
from migrator.rollout.rollback_report import report_activity
from migrator.rollout.run_job import hold_for
from migrator.rollout.run_state import read_run_state
from migrator.rollout.switch_default import switch_and_sweep
from migrator.rollout.urgent_write import write_urgently
from migrator.store import Tx

log = logging.getLogger("migrator.driver")

_POLL_SECONDS = 0.2
_RENEW_SECONDS = 2.0


class Driver:
    def __init__(self, context: RunContext, executor: Executor, run_id: str, *, stay: bool) -> None:
        """With `stay` it waits out holds and a store that is locked or restarting."""
        self._context = context
        self._store = context.store
        self._executor = executor
        self._run_id = run_id
        self._stay = stay
        self._id = new_id("d")
        self._renew_at = 0.0

    async def drive(self) -> None:
        try:
            while not await self._tick():
                pass
        finally:
            with suppress(StoreError):
                await self._store.write(lambda tx: tx.leases.release(self._run_id, self._id))
        await report_activity(self._context, self._run_id)

    async def _tick(self) -> bool:
        """True when it is time to leave."""
        try:
            try:
                return await self._act()
            except OutageError as error:
                await self._store.write(hold_for, self._run_id, error)
        except StoreAwayError as error:
            if not self._stay:
                raise
            log.warning("%s Still waiting.", error)
            await asyncio.sleep(_POLL_SECONDS)
        return False

    async def _act(self) -> bool:
        run, action, overdue = await self._store.read(self._look)
        if overdue:
            await write_urgently(self._store, complete_overdue)
        elif self._reason_to_leave(action):
            return await self._store.write(self._leave)
        elif not await self._hold_lease() or isinstance(action, actions.Wait | actions.Idle):
            await asyncio.sleep(_POLL_SECONDS)
        elif isinstance(action, actions.Work):
            await self._supervise(self._executor.execute(action.job))
        elif isinstance(action, actions.Sweep):
            await self._supervise(switch_and_sweep(self._context, run))
        else:
            await self._store.write(perform_next_action, self._run_id)
        return False

    def _look(self, tx: Tx) -> tuple[Run, actions.Action, bool]:
        situation = read_run_state(tx, self._run_id)
        return situation.run, next_action(situation), bool(tx.runs.overdue_rollbacks(tx.now))

    def _reason_to_leave(self, action: actions.Action) -> bool:
        return isinstance(action, actions.Leave) or (isinstance(action, actions.Wait) and not self._stay)

    def _leave(self, tx: Tx) -> bool:
        """Decided with the release, or a `resume` could find a live lease on a driver that is about to go."""
        if leaving := self._reason_to_leave(self._look(tx)[1]):
            tx.leases.release(self._run_id, self._id)
        return leaving

    async def _hold_lease(self) -> bool:
        now = asyncio.get_running_loop().time()
        if now >= self._renew_at:
            if not await self._store.write(driver_lease.claim, self._run_id, self._id):
                return False
            self._renew_at = now + _RENEW_SECONDS
        return True

    async def _supervise(self, work: Coroutine[Any, Any, None]) -> None:
        """Drops the work once the run is paused or rolled back, so that no more is spent on it."""
        task = asyncio.create_task(work)
        try:
            while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
                if not await self._store.read(self._wanted) or not await self._hold_lease():
                    return
            await task
        finally:
            task.cancel()
            await asyncio.wait([task])

    def _wanted(self, tx: Tx) -> bool:
        return tx.runs.get(self._run_id).status is RunStatus.RUNNING and not tx.runs.overdue_rollbacks(tx.now)
