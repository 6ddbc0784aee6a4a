"""Plans, starts, drives, reads and rolls back runs.

The code that plans and drives is imported late, so that a rollback does not wait for it to load.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from migrator.api import spools
from migrator.api.background import detach, ensure_background_driver
from migrator.api.notifications import Notifier
from migrator.api.resources import Resources
from migrator.core.audit import Event
from migrator.core.causes import RunCause
from migrator.core.errors import ConflictError, InputError, PluginError, StoreError
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.migration import Migration
from migrator.core.moves import Move
from migrator.core.plans import Plan
from migrator.core.reports import Report
from migrator.core.rollbacks import PostRollbackActivity, Rollback
from migrator.core.runs import Run, RunPurpose
from migrator.rollout import causes, commands, start_run
from migrator.rollout.last_run import find_last_run, find_runs_in_force
from migrator.rollout.requirement import find_pass
from migrator.rollout.rollback import dry_run_rollback, roll_back, roll_back_overdue_runs
from migrator.rollout.rollback_report import report_activity
from migrator.rollout.status import view_label, view_run
from migrator.rollout.urgent_write import OnLocked, write_urgently
from migrator.sessions.timeline import read_pin_changes
from migrator.store import Tx
from migrator.store.batches import update_statistics
from migrator.views.labels import LabelView
from migrator.views.runs import RunView
from migrator.views.timelines import PinChange

P = ParamSpec("P")
T = TypeVar("T")

_COUNTDOWN_POLL_SECONDS = 0.5


class Runs:
    """The operations on runs. Each `reason` is the operator's, and goes into the audit log."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self.notifier = Notifier(resources)

    # Reading

    async def all(self, target: str | None = None) -> list[Run]:
        """Returns the runs of one target or of all, newest first."""
        return await self._resources.read(lambda tx: tx.runs.newest_first(target))

    async def find(self, name: str, target: str | None = None, purpose: RunPurpose = RunPurpose.READ) -> Run:
        """Returns the run that `name` stands for: an id, or `last` for the newest run that fits `purpose`."""
        if name != "last":
            run = await self._resources.read(lambda tx: tx.runs.get_for_display(name))
            if target not in (None, run.target):
                raise InputError(f"Run {run.id} is on target `{run.target}`, not `{target}`.")
            return run
        return await self._resources.read(find_last_run, target, purpose)

    async def _find_with_runbook(self, name: str) -> Run:
        """Finds a run whose runbook is to be acted on. Raises InputError if that cannot be read."""
        run = await self.find(name)
        return await self._resources.read(lambda tx: tx.runs.get(run.id))

    async def in_force(self) -> list[Run]:
        """Returns the runs of every target whose change is in force, for a moved session or for new ones, newest first."""
        return await self._resources.read(find_runs_in_force)

    async def pin_changes(self, run: Run, session_id: str) -> list[PinChange]:
        """Returns when the run moved a session, and when that was rolled back."""
        changes = await self._resources.read(read_pin_changes, run.target, session_id)
        return [change for change in changes if change.run_id == run.id]

    async def view(self, run_id: str) -> RunView:
        return await self._resources.read(view_run, run_id)

    async def events(
        self, run_id: str | None, after: int = 0, limit: int = 1000, session_id: str | None = None
    ) -> list[Event]:
        """Returns the events after a sequence number: of one run or of the whole store, and of one session or all."""
        return await self._resources.read(
            lambda tx: tx.events.after(run_id, after, limit, session_id=session_id)
        )

    async def as_shown(self, events: list[Event]) -> list[Event]:
        """Returns the events for a person to read: `verified` is told apart from `screened` and `accepted`."""
        return await self._resources.read(lambda tx: tx.views.as_shown(events))

    async def move(self, run_id: str, session_id: str) -> Move | None:
        return await self._resources.read(lambda tx: tx.moves.get(run_id, session_id))

    async def report(self, run_id: str, session_id: str, step: int | None = None) -> Report | None:
        """Returns the report of a session's check, and notes in the audit log that it was read."""
        if report := await self._resources.read(lambda tx: tx.checks.report(run_id, session_id, step)):
            await self._resources.note_reading(f"its report in {run_id}", session_id)
        return report

    # Starting and driving

    async def plan(self, migration: Migration, runbook_file: Path | None = None) -> Plan:
        """Works out what a run would do, and what would keep it from starting. It changes nothing.

        `runbook_file` is only for the commands that it suggests.
        """
        from migrator.checks.plugin_pool import require_checks
        from migrator.rollout.plan.make_plan import make_plan

        context = await self._resources.context(migration.runbook.target)
        plan = await make_plan(context, migration, self._resources.config.config.models, runbook_file)
        obstacles = list(plan.obstacles)
        try:
            passed = await self._resources.read(find_pass, migration, str(runbook_file or "RUNBOOK"))
            migration = migration.model_copy(update={"staging": passed})
        except InputError as error:
            plan = replace(plan, refused=True)
            obstacles.append(f"{error} {error.hint}")
        try:
            self._check_can_run(migration)
        except InputError as error:
            if plan.cohort.members or self._resources.config.config.models.agent:
                obstacles.append(f"{error} {error.hint}")
            else:  # a project that is still being set up, with nothing to replay yet
                plan = replace(plan, notes=[*plan.notes, f"{error} A run needs it. {error.hint}"])
        try:
            await require_checks(migration.checks)
        except PluginError as error:
            plan = replace(plan, refused=True)
            obstacles.append(f"{error} {error.hint}")
        return replace(plan, migration=migration, obstacles=obstacles)

    def _check_can_run(self, migration: Migration) -> None:
        """Raises InputError if the executor or a model that the run needs is not set up."""
        from migrator.api.executors import check_executor

        check_executor(self._resources)
        if migration.runbook.calls_the_agent:
            self._resources.models.live("agent")
        if migration.analyst:
            self._resources.models.live("analyst")

    async def check_free(self, target: str) -> None:
        """Raises ConflictError if another run owns the target."""
        await self._resources.read(commands.require_free_target, target)

    async def start(self, plan: Plan, reason: str = "") -> Run:
        """Creates a run from a plan and enrols its sessions. Nothing moves until a driver takes it on."""
        if not plan.migration.runbook.is_rehearsal:
            await self.check_free(plan.migration.runbook.target)
        if plan.obstacles:
            raise InputError("\n".join(plan.obstacles))
        if not plan.cohort.members:  # sessions may begin while the run is under way
            self._check_can_run(plan.migration)
        run = await self._write(start_run.start_run, plan, self._resources.actor(reason))
        store = await self._resources.store()
        await start_run.finish_enrolling(store, run, plan)
        await update_statistics(store)
        return run

    async def drive(self, run_id: str, *, stay: bool = False) -> RunView:
        """Drives a run in this process, to its end or its next hold. With `stay`, it waits at holds."""
        from migrator.api.executors import executor_for
        from migrator.rollout.driver import Driver

        run = await self._find_with_runbook(run_id)
        context = await self._resources.context_of(run)
        executor = executor_for(self._resources, context, run)
        # An app that is down cannot deliver its spooled turns, and the snapshots would lack them.
        await spools.deliver(self._resources)
        notifying = asyncio.create_task(self.notifier.keep_sending_in_background())
        try:
            await Driver(context, executor, run_id, stay=stay).drive()
        finally:
            notifying.cancel()
        await self.notifier.send_in_background()
        return await self.view(run_id)

    async def ensure_driver(self, run_id: str) -> None:
        """Starts a background driver if the run needs one and has none, and waits until it has taken over."""
        await ensure_background_driver(self._resources, run_id)

    # An operator's commands

    async def pause(self, run_id: str, reason: str = "") -> None:
        await self._write_urgently(lambda tx: commands.pause(tx, run_id, self._resources.actor(reason)))

    async def resume(self, run_id: str, reason: str = "") -> None:
        """Records that the run is to go on. Call `drive` or `ensure_driver` next to carry that out."""
        run = await self._find_with_runbook(run_id)
        if run.status.open:
            self._check_can_run(run.migration)
            await self._resources.context_of(run)
        await self._write(commands.resume, run_id, self._resources.actor(reason))

    async def stop(self, run_id: str, reason: str = "") -> None:
        await self._write(commands.stop, run_id, self._resources.actor(reason))

    async def decide(
        self, run_id: str, hold_ids: Sequence[int], decision: Decision, reason: str = ""
    ) -> list[Hold]:
        """Applies one decision to each of these holds, and returns the holds."""
        return await self._write(
            commands.decide_holds, run_id, hold_ids, decision, self._resources.actor(reason)
        )

    async def cause(self, run_id: str, cause_id: str) -> RunCause:
        found = await self._resources.read(lambda tx: tx.causes.all(run_id))
        return causes.find_cause(found, run_id, cause_id)

    async def decide_cause(
        self, run_id: str, cause_id: str, decision: Decision, reason: str = "", *, pins_only: bool = False
    ) -> RunCause:
        """Accepts a cause for the whole run, or rolls the whole run back for it. `pins_only` is as in `rollback`."""
        await self._write(causes.decide_cause, run_id, cause_id, decision, self._resources.actor(reason))
        if decision is Decision.ROLLBACK and not pins_only:
            await self.move_labels_back([run_id])
        return await self.cause(run_id, cause_id)

    async def approve(self, run_id: str, hold_id: int | None = None, reason: str = "") -> Hold:
        """Accepts a hold. With no `hold_id` it releases an `approve` step, and never a ticket or a gate."""
        if hold_id is None:
            holds = await self._resources.read(lambda tx: tx.holds.list_open(run_id))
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
        blocked: OnLocked | None = None,
        pins_only: bool = False,
    ) -> Rollback:
        """Returns a run's sessions, or one of them, to their old instructions.

        `cascade` first undoes the later runs that build on this one. `blocked` is told who has the store's lock.
        With `pins_only` it returns as soon as the pins are restored, and the caller calls `move_labels_back` next.
        """
        actor = self._resources.actor(reason)
        if dry_run:
            return await self._resources.read(
                dry_run_rollback, run_id, actor, session_id=session_id, cascade=cascade
            )
        result = await self._write_urgently(
            lambda tx: roll_back(tx, run_id, actor, session_id=session_id, cascade=cascade), blocked
        )
        if session_id is None and not pins_only:
            await self.move_labels_back(result.run_ids)
        return result

    async def move_labels_back(self, run_ids: Sequence[str]) -> None:
        """Moves back the labels of the runs that are rolled back. For `run_ids` it retries an attempt that failed."""
        await self._resources.move_labels_back(retry=run_ids)
        await self.notifier.send_in_background()

    async def labels(self, rollback: Rollback) -> list[LabelView]:
        """Returns the labels that a rollback's runs had moved."""
        views = await self._resources.read(lambda tx: [view_label(tx, one) for one in rollback.run_ids])
        return [view for view in views if view]

    async def post_rollback_activity(self, run_id: str) -> list[PostRollbackActivity]:
        """Lists the rolled-back sessions that had turns under the run's instructions, and snapshots them."""
        if self._resources.read_only:
            return await self._resources.read(lambda tx: tx.rollbacks.activities(run_id))
        await spools.deliver(self._resources)
        context = await self._resources.context_of(await self.find(run_id))
        return await report_activity(context, run_id)

    async def schedule_rollback(self, run_id: str) -> float:
        """Starts the countdown of the console's rollback key, and returns the time when it ends.

        A background process completes the rollback, whatever becomes of this one.
        """

        def schedule(tx: Tx) -> float:
            due = commands.schedule_rollback(tx, run_id, self._resources.actor())
            # Started before the commit, since this process may die just after it.
            with suppress(StoreError):  # then this process or the next command completes the rollback
                detach(self._resources, "finish-rollback", run_id)
            return due

        return await self._write_urgently(schedule)

    async def cancel_rollback(self, run_id: str) -> bool:
        """Cancels a scheduled rollback. Returns False if it is too late."""
        return await self._write_urgently(
            lambda tx: commands.cancel_rollback(tx, run_id, self._resources.actor())
        )

    async def wait_out_rollback(self, run_id: str) -> None:
        """Waits until the countdown ends, and completes the rollback unless it was cancelled."""
        while True:
            run = await self.find(run_id)
            if run.rollback_due is None:
                return
            now = await self._resources.read(lambda tx: tx.now)
            seconds_left = max(run.rollback_due - now, 0)
            await asyncio.sleep(min(seconds_left, _COUNTDOWN_POLL_SECONDS))
            await self._resources.complete_overdue_rollbacks(await self._resources.store())

    async def finish_rollback(self, run_id: str) -> None:
        """Completes a scheduled rollback when it is due. The background process runs this."""
        # This write waits for the lock, and so for the commit of the transaction that started this process.
        await self._write_urgently(roll_back_overdue_runs)
        await self.wait_out_rollback(run_id)
        await self.notifier.send_in_background()
        await self.move_labels_back(run_ids=())
        await self.post_rollback_activity(run_id)

    # Writing

    async def _write(self, work: Callable[Concatenate[Tx, P], T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """Runs `work` in a write transaction, and then has its events sent to the subscriptions."""
        store = await self._resources.store()
        result = await store.write(self._with_subscriptions(lambda tx: work(tx, *args, **kwargs)))
        await self.notifier.send_in_background()
        return result

    async def _write_urgently(self, work: Callable[[Tx], T], blocked: OnLocked | None = None) -> T:
        """Does the same as `_write`, but waits only briefly for the hooks to be out of the way."""
        store = await self._resources.store()
        result = await write_urgently(store, self._with_subscriptions(work), blocked)
        await self.notifier.send_in_background()
        return result

    def _with_subscriptions(self, work: Callable[[Tx], T]) -> Callable[[Tx], T]:
        def register_then_work(tx: Tx) -> T:
            self.notifier.register(tx)
            return work(tx)

        return register_then_work
