"""The loop that takes a run forward, one action at a time."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from migrator.core.audit import DRIVER
from migrator.core.errors import OutageError, StoreAwayError, StoreError
from migrator.core.jobs import Executor, Job
from migrator.core.runs import Run, RunStatus
from migrator.core.values import new_id
from migrator.rollout import actions, driver_lease
from migrator.rollout.canary.comparisons import has_reached_a_watch
from migrator.rollout.canary.look import look_until_harm, take_look
from migrator.rollout.context import RunContext
from migrator.rollout.move_label import move_label
from migrator.rollout.move_labels_back import move_labels_back
from migrator.rollout.next_action import next_action
from migrator.rollout.perform_action import perform_next_action
from migrator.rollout.read_metrics import read_metrics
from migrator.rollout.rollback import roll_back_overdue_runs
from migrator.rollout.rollback_report import report_activity
from migrator.rollout.run_job import hold_for_error
from migrator.rollout.run_state import read_run_state
from migrator.rollout.start_ramp import start_ramp
from migrator.rollout.switch_default import switch_default_and_enrol
from migrator.rollout.urgent_write import write_urgently
from migrator.store import Tx

log = logging.getLogger("migrator.driver")

_POLL_SECONDS = 0.2
_RENEW_SECONDS = 2.0


class Driver:
    """Takes a run's lease and does what `next_action` says, until the run is paused, over or held.

    With `stay` it does not return when the run is held. It waits for the holds, and also for a store that is
    locked or restarting.
    """

    def __init__(self, context: RunContext, executor: Executor, run_id: str, *, stay: bool) -> None:
        self._context = context
        self._store = context.store
        self._executor = executor
        self._run_id = run_id
        self._stay = stay
        self._id = new_id("d")
        self._renew_at = 0.0
        self._label_tasks: list[asyncio.Task[None]] = []

    async def drive(self) -> None:
        """Drives the run as far as it can go, then does what is left of any rollback."""
        try:
            while not await self._tick():
                pass
        except BaseException:
            for task in self._label_tasks:
                task.cancel()
            raise
        finally:
            with suppress(StoreError):
                await self._store.write(lambda tx: tx.leases.release(self._run_id, self._id))
        await asyncio.gather(*self._label_tasks)
        await self._move_labels_back()
        await report_activity(self._context, self._run_id)

    async def _tick(self) -> bool:
        """Takes one action, and turns an outage into a hold. Returns whether the driver is done."""
        try:
            try:
                return await self._take_next_action()
            except OutageError as error:
                await self._store.write(hold_for_error, self._run_id, error)
        except StoreAwayError as error:
            if not self._stay:
                raise
            log.warning("%s Still waiting.", error)
            await asyncio.sleep(_POLL_SECONDS)
        return False

    async def _take_next_action(self) -> bool:
        """Returns whether the driver is done."""
        run, action, rollback_overdue = await self._store.read(self._read_next_action)
        if rollback_overdue:
            await write_urgently(self._store, roll_back_overdue_runs)
            # A prompt source that is down must not hold up this run, whose gates may have sessions to roll back.
            self._label_tasks.append(asyncio.create_task(self._try_moving_labels_back()))
            return False
        if self._stops_at(action):
            return await self._store.write(self._release_lease_if_done)

        has_lease = await self._keep_lease()
        if not has_lease or isinstance(action, actions.WaitForHolds | actions.WaitForTime):
            await asyncio.sleep(_POLL_SECONDS)
        elif isinstance(action, actions.ExecuteJob):
            await self._supervise(self._execute(run, action.job))
        elif isinstance(action, actions.LookAtSignals):
            await self._supervise(take_look(self._context, self._run_id), while_held=True)
        elif isinstance(action, actions.ReadMetrics):
            await self._supervise(read_metrics(self._store, run, action.names), while_held=True)
        elif isinstance(action, actions.StartRamp):
            await self._supervise(start_ramp(self._context, run))
        elif isinstance(action, actions.SwitchDefaultAndEnrol):
            await self._supervise(switch_default_and_enrol(self._context, run))
        elif isinstance(action, actions.WriteLabel):
            await self._see_through(move_label(self._context, run))
        else:
            await self._store.write(perform_next_action, self._run_id)
        return False

    async def _move_labels_back(self) -> None:
        await move_labels_back(self._store, self._context.prompt_sources, DRIVER)

    async def _try_moving_labels_back(self) -> None:
        with suppress(StoreError):  # it is tried again when the driver is done
            await self._move_labels_back()

    async def _execute(self, run: Run, job: Job) -> None:
        """Runs a job. A batch of replays can take minutes, so a watch looks meanwhile, and harm cuts the job short."""
        tasks = [asyncio.create_task(self._executor.execute(job))]
        if has_reached_a_watch(run):
            tasks.append(asyncio.create_task(look_until_harm(self._context, run.id)))
        try:
            finished, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            await asyncio.gather(*finished)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _read_next_action(self, tx: Tx) -> tuple[Run, actions.Action, bool]:
        """Returns the run, its next action, and whether the countdown of any run's rollback has run out."""
        state = read_run_state(tx, self._run_id)
        return state.run, next_action(state), bool(tx.runs.overdue_rollbacks(tx.now))

    def _stops_at(self, action: actions.Action) -> bool:
        if isinstance(action, actions.WaitForHolds):
            return not self._stay
        return isinstance(action, actions.StopDriving)

    def _release_lease_if_done(self, tx: Tx) -> bool:
        """Releases the lease if the driver should still stop, and returns whether it should.

        Both happen in one transaction. Otherwise a `resume` could find a live lease whose driver is about to go.
        """
        _, action, _ = self._read_next_action(tx)
        done = self._stops_at(action)
        if done:
            tx.leases.release(self._run_id, self._id)
        return done

    async def _keep_lease(self) -> bool:
        """Takes the lease, or renews it when that is due. Returns False if another driver has it."""
        now = asyncio.get_running_loop().time()
        if now >= self._renew_at:
            if not await self._store.write(driver_lease.claim, self._run_id, self._id):
                return False
            self._renew_at = now + _RENEW_SECONDS
        return True

    async def _supervise(self, work: Coroutine[Any, Any, None], *, while_held: bool = False) -> None:
        """Runs `work`, and keeps the lease meanwhile.

        It cancels the work once the run is paused or rolled back, or the lease is lost, so that no more is spent.
        """
        task = asyncio.create_task(work)
        try:
            while True:
                finished, _ = await asyncio.wait([task], timeout=_POLL_SECONDS)
                if finished:
                    break
                if (
                    not await self._store.read(self._is_work_wanted, while_held)
                    or not await self._keep_lease()
                ):
                    return
            await task
        finally:
            task.cancel()
            await asyncio.wait([task])

    async def _see_through(self, work: Coroutine[Any, Any, None]) -> None:
        """Runs `work` to its end, and keeps the lease meanwhile.

        A write to another system cannot be called off, so a pause or a rollback must not cut short its record.
        """
        task = asyncio.create_task(work)
        try:
            while not task.done():
                await self._keep_lease()
                await asyncio.wait([task], timeout=_POLL_SECONDS)
            await task
        finally:
            task.cancel()
            await asyncio.wait([task])

    def _is_work_wanted(self, tx: Tx, while_held: bool) -> bool:
        status = tx.runs.get(self._run_id).status
        wanted = status is RunStatus.RUNNING or (while_held and status is RunStatus.WAITING)
        return wanted and not tx.runs.overdue_rollbacks(tx.now)
