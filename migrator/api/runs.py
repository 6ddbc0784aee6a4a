"""Planning, driving, steering and reading runs."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Concatenate, ParamSpec, TypeVar

from migrator.api import spools
from migrator.api.background import detach, log_path
from migrator.api.executors import check_executor, executor_for
from migrator.api.notifications import Notifier
from migrator.api.resources import Resources
from migrator.core.causes import RunCause
from migrator.core.errors import ConflictError, InputError, StoreError
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.moves import Move
from migrator.core.plans import Plan
from migrator.core.reports import Report
from migrator.core.rollbacks import PostRollbackActivity, Rollback
from migrator.core.runbook import Migration
from migrator.core.runs import Event, Run
from migrator.rollout import causes, commands, driver_lease, start_run
from migrator.rollout.driver import Driver
from migrator.rollout.plan.make_plan import make_plan
from migrator.rollout.rollback import complete_overdue, dry_run_rollback, roll_back
from migrator.rollout.rollback_report import report_activity
from migrator.rollout.status import view_run
from migrator.rollout.urgent_write import Blocked, write_urgently
from migrator.store import Tx
from migrator.store.batches import update_statistics
from migrator.views.runs import RunView

P = ParamSpec("P")
T = TypeVar("T")

_DRIVER_START_SECONDS = 30


class Runs:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self.notifier = Notifier(resources)

    async def _read(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await (await self._resources.store()).read(work, *args, **kwargs)

    async def _write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        store = await self._resources.store()
        result = await store.write(self._notifying(lambda tx: work(tx, *args, **kwargs)))
        await self.notifier.nudge()
        return result

    async def _write_urgently(self, work: Callable[[Tx], T], blocked: Blocked | None = None) -> T:
        result = await write_urgently(await self._resources.store(), self._notifying(work), blocked)
        await self.notifier.nudge()
        return result

    def _notifying(self, work: Callable[[Tx], T]) -> Callable[[Tx], T]:
        def registered(tx: Tx) -> T:
            self.notifier.register(tx)
            return work(tx)

        return registered

    # Reading

    async def all(self, target: str | None = None) -> list[Run]:
        """Newest first."""
        return await self._read(lambda tx: tx.runs.newest_first(target))

    async def find(self, name: str, target: str | None = None) -> Run:
        """`name` is an id, or `last`."""
        if name != "last":
            run = await self._read(lambda tx: tx.runs.for_display(name))
            if target not in (None, run.target):
                raise InputError(f"Run {run.id} is on target `{run.target}`, not `{target}`.")
            return run
        if newest := await self._read(lambda tx: tx.runs.newest_first(target, 1)):
            return newest[0]
        raise InputError("There has been no run yet.", hint="Start one with `migrator run RUNBOOK`.")

    async def _with_runbook(self, name: str) -> Run:
        """Finds a run whose runbook is to be acted on. Raises InputError if that cannot be read."""
        run = await self.find(name)
        return await self._read(lambda tx: tx.runs.get(run.id))

    async def newest_in_force(self, target: str) -> Run | None:
        def read(tx: Tx) -> Run | None:
            default = tx.pins.default(target)
            runs = tx.runs.newest_first(target)
            return next(
                (r for r in runs if tx.moves.any_in_force(r.id) or (default and default.run_id == r.id)), None
            )

        return await self._read(read)

    async def view(self, run_id: str) -> RunView:
        return await self._read(view_run, run_id)

    async def events(self, run_id: str | None, after: int = 0, limit: int = 1000) -> list[Event]:
        return await self._read(lambda tx: tx.events.after(run_id, after, limit))

    async def move(self, run_id: str, session_id: str) -> Move | None:
        return await self._read(lambda tx: tx.moves.get(run_id, session_id))

    async def report(self, run_id: str, session_id: str, step: int | None = None) -> Report | None:
        if report := await self._read(lambda tx: tx.checks.report(run_id, session_id, step)):
            await self._resources.note_reading(f"its report in {run_id}", session_id)
        return report

    # Starting and driving

    async def plan(self, migration: Migration) -> Plan:
        config, target = self._resources.config, migration.runbook.target
        context = await self._resources.context(target)
        plan = await make_plan(
            context,
            migration,
            config.config.models,
        )
        try:
            self._check_means(migration)
        except InputError as error:
            return replace(plan, obstacles=[*plan.obstacles, f"{error} {error.hint}"])
        return plan

    def _check_means(self, migration: Migration) -> None:
        check_executor(self._resources)
        if migration.runbook.calls_the_agent:
            self._resources.models.live("agent")
        if migration.analyst:
            self._resources.models.live("analyst")

    async def check_free(self, target: str) -> None:
        await self._read(commands.check_free, target)

    async def start(self, plan: Plan, reason: str = "") -> Run:
        await self.check_free(plan.migration.runbook.target)
        if plan.obstacles:
            raise InputError("\n".join(plan.obstacles))
        run = await self._write(start_run.start_run, plan, self._resources.actor(reason))
        store = await self._resources.store()
        await start_run.finish_enrolling(store, run, plan)
        await update_statistics(store)
        return run

    async def drive(self, run_id: str, *, stay: bool = False) -> RunView:
        """Carries the run on in this process: to its end or, unless it is to `stay`, to its next hold."""
        run = await self._with_runbook(run_id)
        context = await self._resources.context_of(run)
        executor = executor_for(self._resources, context, run)
        await spools.deliver(self._resources)  # if their app is down, snapshots would lack those turns
        nudging = asyncio.create_task(self.notifier.keep_nudging())
        try:
            await Driver(context, executor, run_id, stay=stay).drive()
        finally:
            nudging.cancel()
        await self.notifier.nudge()
        return await self.view(run_id)

    async def ensure_driver(self, run_id: str) -> None:
        """Starts a detached driver if the run wants one and has none, and waits until it has taken over."""

        def undriven(tx: Tx) -> bool:
            return tx.runs.record(run_id).status.driven and not driver_lease.alive(
                tx.leases.get(run_id), tx.now
            )

        if self._resources.read_only or not await self._read(undriven):
            return
        process, deadline = detach(self._resources, "drive", run_id), time.monotonic() + _DRIVER_START_SECONDS
        while True:
            gone = process.poll() is not None
            if not await self._read(undriven):
                return
            if gone or time.monotonic() > deadline:
                hint = f"See {log_path(self._resources)}, or try `migrator resume {run_id} --foreground`."
                raise StoreError(f"The driver for run {run_id} did not start.", hint=hint)
            await asyncio.sleep(0.05)

    # Steering

    async def pause(self, run_id: str, reason: str = "") -> None:
        await self._write_urgently(lambda tx: commands.pause(tx, run_id, self._resources.actor(reason)))

    async def resume(self, run_id: str, reason: str = "") -> None:
        """Records the wish. `drive` or `ensure_driver` acts on it."""
        if (run := await self._with_runbook(run_id)).status.open:
            self._check_means(run.migration)
            await self._resources.context_of(run)
        await self._write(commands.resume, run_id, self._resources.actor(reason))

    async def stop(self, run_id: str, reason: str = "") -> None:
        await self._write(commands.stop, run_id, self._resources.actor(reason))

    async def decide(
        self, run_id: str, hold_ids: Sequence[int], decision: Decision, reason: str = ""
    ) -> list[Hold]:
        return await self._write(commands.decide, run_id, hold_ids, decision, self._resources.actor(reason))

    async def cause(self, run_id: str, cause_id: str) -> RunCause:
        return causes.find_cause(await self._read(lambda tx: tx.causes.all(run_id)), run_id, cause_id)

    async def decide_cause(
        self, run_id: str, cause_id: str, decision: Decision, reason: str = ""
    ) -> RunCause:
        """Accepts a cause for the whole run, or rolls the whole run back for it."""
        await self._write(causes.decide_cause, run_id, cause_id, decision, self._resources.actor(reason))
        return await self.cause(run_id, cause_id)

    async def approve(self, run_id: str, hold_id: int | None = None, reason: str = "") -> Hold:
        """With no `hold_id` it releases an `approve` step, and never a ticket or a gate."""
        if hold_id is None:
            holds = await self._read(lambda tx: tx.holds.open(run_id))
            hold_id = next((hold.id for hold in holds if hold.kind is HoldKind.APPROVAL), None)
        if hold_id is None:
            raise ConflictError(
                f"Run {run_id} is not waiting for an approval.",
                hint=f"See what is open with `migrator review {run_id}`.",
            )
        [hold] = await self.decide(run_id, [hold_id], Decision.ACCEPT, reason)
        return hold

    # Rolling back

    async def rollback(
        self,
        run_id: str,
        *,
        session_id: str | None = None,
        cascade: bool = False,
        dry_run: bool = False,
        reason: str = "",
        blocked: Blocked | None = None,
    ) -> Rollback:
        actor = self._resources.actor(reason)
        if dry_run:
            return await self._read(dry_run_rollback, run_id, actor, session_id=session_id, cascade=cascade)
        return await self._write_urgently(
            lambda tx: roll_back(tx, run_id, actor, session_id=session_id, cascade=cascade), blocked
        )

    async def aftermath(self, run_id: str) -> list[PostRollbackActivity]:
        """Copies and lists the rolled-back sessions that had turns under the run's instructions."""
        if self._resources.read_only:
            return await self._read(lambda tx: tx.rollbacks.aftermaths(run_id))
        await spools.deliver(self._resources)
        return await report_activity(await self._resources.context_of(await self.find(run_id)), run_id)

    async def schedule_rollback(self, run_id: str) -> float:
        """The rollback key. Returns when it is due; a detached process sees to it, whatever becomes of this one."""

        def schedule(tx: Tx) -> float:
            due = commands.schedule_rollback(tx, run_id, self._resources.actor())
            # Before the commit, since this process may die just after it.
            with suppress(StoreError):  # this process, or the next command, completes it all the same
                detach(self._resources, "finish-rollback", run_id)
            return due

        return await self._write_urgently(schedule)

    async def cancel_rollback(self, run_id: str) -> bool:
        """False if it is too late."""
        return await self._write_urgently(
            lambda tx: commands.cancel_rollback(tx, run_id, self._resources.actor())
        )

    async def wait_out_rollback(self, run_id: str) -> None:
        """Waits out the countdown, and completes the rollback unless it was cancelled."""
        while (due := (await self.find(run_id)).rollback_due) is not None:
            left = due - await self._read(lambda tx: tx.now)
            await asyncio.sleep(min(max(left, 0), 0.5))
            await self._resources.complete_overdue_rollbacks(await self._resources.store())

    async def finish_rollback(self, run_id: str) -> None:
        # A write waits for the transaction that started this process.
        await self._write_urgently(complete_overdue)
        await self.wait_out_rollback(run_id)
        await self.notifier.nudge()
        await self.aftermath(run_id)
