"""Defines the base of the screens that belong to a run."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Generic, TypeVar

from migrator.core.causes import RunCause
from migrator.core.errors import MigratorError
from migrator.core.holds import Hold, HoldKind
from migrator.core.runs import RunStatus
from migrator.tui import keys
from migrator.tui.live_run import LiveRun
from migrator.tui.refusals import why_not_for_run
from migrator.tui.render import runs
from migrator.tui.render.banners import BannerLevel, BannerMessage, choose_run_banner
from migrator.tui.render.rows import Row, spread
from migrator.tui.render.text import MUTED, joined, line
from migrator.tui.screens import confirmations
from migrator.tui.screens.base import ConsoleScreen
from migrator.tui.screens.edit_prompt import edit_prompt, offer_rehearsal
from migrator.tui.screens.rollback_countdown import RollbackCountdown

MaybeRun = TypeVar("MaybeRun", LiveRun, LiveRun | None)

_RUN_ACTIONS = (
    "rollback",
    "continue",
    "pause",
    "stop",
    "decide",
    "review",
    "instructions",
    "result",
    "log",
    "export",
    "edit",
    "rehearse_again",
)
_SESSION_ACTIONS = ("undo", "diff", "snapshot")
_WIDTH_FOR_STARTED_BY = 140


class RunAwareScreen(ConsoleScreen, Generic[MaybeRun]):
    """A run-aware screen has a run in its title bar, and handles all the keys that control that run.

    Some can also be opened from home. There `live_run` is None, and the run's keys are off.
    """

    BINDINGS = keys.bind(*_RUN_ACTIONS, *_SESSION_ACTIONS)
    OPENED_BY: ClassVar = ""
    """The action that opens this screen. It is turned off on the screen itself."""

    def __init__(self, live_run: MaybeRun, session_id: str | None = None) -> None:
        super().__init__()
        self.live_run: MaybeRun = live_run
        self._session_id = session_id
        if live_run:
            self.polls += live_run.polls

    @property
    def selected_id(self) -> str | None:
        return self._session_id

    @property
    def target(self) -> str:
        """Return the name of the run's target or, outside a run, of the home screen's."""
        if self.live_run:
            return self.live_run.run.target
        return self.app.target

    @property
    def hold_to_decide(self) -> Hold | None:
        """Return the hold that the decide key acts on: the selected session's ticket, or one on the whole run."""
        if not self.live_run:
            return None
        whole_run = (hold for hold in self.live_run.holds if hold.session_id is None and hold.kind.decisions)
        return self.live_run.find_ticket(self.selected_id) or next(whole_run, None)

    def title_rows(self) -> Iterator[Row]:
        if self.live_run:
            yield self._run_title_row(self.live_run)
            yield self._run_status_row(self.live_run)
        else:
            title = joined(self.target_label(self.app.target), self._session_id, by="  ")
            yield spread(title, self.freshness_label())

    def _run_title_row(self, live_run: LiveRun) -> Row:
        run = live_run.run
        change = runs.change_label(run.migration, live_run.charts if self.wide else None)
        title = joined(self.target_label(run.target), line(run.runbook.name, "bold"), change, by="  ")
        run_label = line(run.id, "bold")
        if self.app.size.width >= _WIDTH_FOR_STARTED_BY:
            run_label = joined(run_label, line(f"started by {run.started_by}", MUTED))
        return spread(title, run_label)

    def _run_status_row(self, live_run: LiveRun) -> Row:
        progress = runs.progress_line(live_run.run, live_run.current_view, self.app.size.width // 5)
        health = joined(runs.driver_label(live_run.header, wide=self.wide), self.freshness_label())
        return spread(progress, health)

    def run_banner(self) -> BannerMessage | None:
        """Return the most urgent message about the run, whatever its level."""
        if not self.live_run:
            return None
        return choose_run_banner(
            self.live_run.header,
            self.live_run.current_view,
            starting_driver=self.app.commands.starting_driver,
        )

    def banner_message(self) -> BannerMessage | None:
        """Show only an alarm about a run that is still going. Screens about the whole run override this."""
        message = self.run_banner()
        if message and message.level is BannerLevel.ALARM and self._run_is_changing:
            return message
        return None

    @property
    def _run_is_changing(self) -> bool:
        return self.live_run is not None and (
            self.live_run.run.status.open or self.live_run.run.rollback_due is not None
        )

    def allows(self, action: str) -> bool:
        if action == self.OPENED_BY or (action in _SESSION_ACTIONS and self.selected_id is None):
            return False
        if action not in (*_RUN_ACTIONS, "undo", "diff"):
            return super().allows(action)
        if not self.live_run:
            return False
        if action == "continue" and self._next_is_the_edited_runbook:
            return True
        if why_not_for_run(action, self.live_run):
            return False
        match action:
            case "continue":
                return not self.app.commands.starting_driver
            case "decide":
                return self.hold_to_decide is not None
        return True

    def why_not(self, action: str) -> str:
        if action == self.OPENED_BY:
            return "That is this screen."
        if self.live_run is None:
            return super().why_not(action)
        if action == "continue" and self.app.commands.starting_driver:
            return "A driver is starting."
        return why_not_for_run(action, self.live_run) or super().why_not(action)

    def key_label(self, action: str) -> str:
        match action:
            case "decide" if self.hold_to_decide and self.hold_to_decide.kind is HoldKind.APPROVAL:
                return "approve"
            case "rollback" if self.live_run and self.live_run.rollback_only_stops:
                return "STOP RUN"
            case "continue" if self._next_is_the_edited_runbook:
                return "plan the run"
        return super().key_label(action)

    @property
    def _next_is_the_edited_runbook(self) -> bool:
        """Return whether this is a finished rehearsal of an edit, from which the continue key opens the plan."""
        run = self.live_run and self.live_run.run
        return bool(run and run.migration.repeats and run.status is RunStatus.COMPLETED)

    @property
    def _live_run(self) -> LiveRun:
        """Return the run, for the actions that `allows` permits only when there is one."""
        assert self.live_run is not None
        return self.live_run

    # Keys that change the run

    def action_rollback(self) -> None:
        self.app.push_screen(RollbackCountdown(self._live_run))

    async def action_continue(self) -> None:
        if self._next_is_the_edited_runbook:
            await self._open_plan()
        else:
            self.app.commands.send(self.app.commands.resume(self._live_run.run.id))

    async def action_edit(self) -> None:
        try:
            changed = await edit_prompt(self.app, self._live_run.run)
        except MigratorError as error:
            self.app.report(error)
            return
        if changed and self.allows("rehearse_again"):
            self.action_rehearse_again()
        elif changed:  # only live traffic showed the harm, so no rehearsal could show that it is gone
            await self._open_plan()

    def action_rehearse_again(self) -> None:
        self.app.report("Planning the rehearsal…")
        self.app.commands.send(offer_rehearsal(self.app, self._live_run.run))

    async def _open_plan(self) -> None:
        try:
            runbook = self.app.migrator.repeats.runbook_of(self._live_run.run)
        except MigratorError as error:
            self.app.report(error)
        else:
            await self.app.navigator.open_plan(runbook)

    def action_pause(self) -> None:
        self.app.commands.send(self.app.commands.pause(self._live_run.run.id))

    async def action_stop(self) -> None:
        await self.app.push_screen(confirmations.confirm_stop(self.app.commands, self._live_run.run))

    async def action_export(self) -> None:
        await self.app.push_screen(confirmations.confirm_export(self.app.commands, self._live_run.run))

    async def action_undo(self) -> None:
        await self.app.push_screen(
            confirmations.confirm_session_rollback(
                self.app.commands, self._live_run.run, self.selected_id or ""
            )
        )

    async def action_decide(self) -> None:
        """Decide the hold or, for a rehearsal's, a cause behind it, since accepting that hold accepts no cause."""
        hold = self.hold_to_decide
        if hold and hold.kind is HoldKind.REHEARSAL and (cause := self._cause_to_decide):
            await self.ask_about_cause(cause)
        elif hold:
            await self.ask_to_decide([hold])

    @property
    def _cause_to_decide(self) -> RunCause | None:
        """Return the worst undecided cause of the selected session, or else of the run."""
        view = self._live_run.view
        causes = view.undecided_causes if view else []
        of_session = [cause for cause in causes if self.selected_id in cause.session_ids]
        return next(iter(of_session or causes), None)

    async def ask_about_cause(self, cause: RunCause) -> None:
        await self.app.push_screen(
            confirmations.confirm_cause_decision(self.app.commands, self._live_run.run, cause)
        )

    async def ask_to_decide(self, holds: Sequence[Hold]) -> None:
        if holds:
            await self.app.push_screen(confirmations.confirm_decision(self.app, self._live_run, holds))

    # Keys that open another screen

    async def action_diff(self) -> None:
        await self.app.navigator.open_diff(self._live_run, self.selected_id or "")

    async def action_snapshot(self) -> None:
        await self.app.navigator.open_snapshot(self.live_run, self.selected_id or "")

    async def action_review(self) -> None:
        await self.app.navigator.open_review(self._live_run)

    async def action_instructions(self) -> None:
        await self.app.navigator.open_instructions(self._live_run)

    async def action_result(self) -> None:
        await self.app.navigator.open_result(self._live_run)

    async def action_log(self) -> None:
        await self.app.navigator.open_log(self._live_run)

    async def action_help(self) -> None:
        await self.app.navigator.open_help(self.live_run)
