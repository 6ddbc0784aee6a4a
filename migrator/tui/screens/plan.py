"""Shows what a runbook would do. A run is started from here."""

from collections.abc import Iterator
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Container

from migrator.core.errors import ExitCode, MigratorError, StoreError
from migrator.core.plans import Plan
from migrator.core.runbook import Runbook
from migrator.core.runs import Run, RunStatus
from migrator.text import plural
from migrator.tui import keys
from migrator.tui.render import plans, runs
from migrator.tui.render.banners import BannerLevel, BannerMessage
from migrator.tui.render.rows import Row, note, row, spread
from migrator.tui.render.text import MUTED, joined, line, prose
from migrator.tui.screens import confirmations
from migrator.tui.screens.base import ConsoleScreen
from migrator.tui.widgets.scroll_pane import ScrollPane


class PlanScreen(ConsoleScreen):
    """The plan screen loads its runbook again every few seconds, so edits to the file show up."""

    BINDINGS = keys.bind("continue", "stop", "instructions")
    AUTO_FOCUS = "#plan"
    KEY_BAR = ("continue", "stop", "open", "instructions")

    def __init__(self, runbook: Path) -> None:
        super().__init__()
        self.plan: Plan | None = None
        self._runbook = runbook
        self._other_run: Run | None = None
        """The open run on the same target, if any. No other run can start while there is one."""
        self._other_run_is_idle = False
        """Whether that run waits for a person with none of its change in force, so that stopping it leaves nothing."""
        self._overview = ScrollPane("Plan", id="plan")
        self._changes = ScrollPane("What changes", id="changes")

    def compose_body(self) -> ComposeResult:
        yield Container(self._overview, self._changes, classes="split")

    def on_mount(self) -> None:
        self.start_poll(self._read, 5)
        self.start_poll(self._read_other_run, 1)

    def wake_polls(self) -> None:
        """Do nothing. Planning reads every transcript, which is too slow to repeat whenever a dialog closes."""

    async def _read(self) -> None:
        migrator = self.app.migrator
        migration = await migrator.load_in_background(self._runbook)
        if "target" not in migration.runbook.model_fields_set:
            migration = await migrator.load_in_background(self._runbook, self.app.target)
        await self._find_other_run(migration.runbook)
        self.plan = await migrator.runs.plan(migration, self._runbook)

    async def _read_other_run(self) -> None:
        """Notice soon that the run in the way has ended, without planning again."""
        if self.plan and self._other_run:
            await self._find_other_run(self.plan.migration.runbook)

    async def _find_other_run(self, runbook: Runbook) -> None:
        other = None if runbook.is_rehearsal else await self.app.queries.owner_of(runbook.target)
        is_idle = False
        if other and other.status is not RunStatus.RUNNING:
            view, _ = await self.app.queries.run_view_and_charts(other.id)
            is_idle = not view.changes_anything
        self._other_run = other
        self._other_run_is_idle = is_idle

    def title_rows(self) -> Iterator[Row]:
        if self.plan:
            migration = self.plan.migration
            name = line(migration.runbook.name, "bold")
            title = joined(
                self.target_label(migration.runbook.target), name, runs.change_label(migration), by="  "
            )
        else:
            title = joined(self.target_label(self.app.target), line(self._runbook.name, "bold"), by="  ")
        yield spread(title, line("plan", MUTED))

    @property
    def _runbook_error(self) -> MigratorError | None:
        if isinstance(self.read_error, StoreError):
            return None
        return self.read_error

    def error_banner(self) -> BannerMessage | None:
        if self._runbook_error and self._runbook_error.exit_code is ExitCode.UNREACHABLE:
            return BannerMessage(BannerLevel.ALARM, "The plan will appear once what it needs can be reached.")
        if self._runbook_error:
            return BannerMessage(
                BannerLevel.ALARM, "This runbook has a mistake. Fix the file, and the plan will appear."
            )
        return super().error_banner()

    def banner_message(self) -> BannerMessage:
        if self.plan is None:
            return BannerMessage(BannerLevel.INFO, "Reading every session of the cohort.")
        if other := self._other_run:
            text = f"It cannot start while run {other.id} is {other.status} on this target."
            action = "stop" if self._other_run_is_idle else "open"
            return BannerMessage(BannerLevel.ATTENTION, text, {action: f"{action} it"})
        if self.plan.obstacles:
            return BannerMessage(BannerLevel.ALARM, self.plan.obstacles[0])
        text = "Nothing has changed yet."
        if self.plan.concerns:
            text += f" Preflight has {plural(len(self.plan.concerns), 'finding')}."
        if self.plan.notes:
            text += f" The plan has {plural(len(self.plan.notes), 'warning')}."
        return BannerMessage(BannerLevel.INFO, text, {"continue": "start"})

    def draw(self) -> None:
        if error := self._runbook_error:
            self._overview.show([row(prose(str(error))), row(prose(error.hint, MUTED))])
            self._changes.show([note("The diff will appear with the plan.")])
        elif plan := self.plan:
            changes = list(plans.change_rows(plan.migration, plan.cohort.changes.values()))
            self._overview.show(plans.plan_rows(plan, changes=() if self.wide else changes))
            self._changes.show(changes)

    def allows(self, action: str) -> bool:
        match action:
            case "continue":
                return bool(self.plan and not (self.plan.obstacles or self._other_run or self.read_error))
            case "open":
                return self._other_run is not None
            case "stop":
                return self._other_run_is_idle
            case "instructions":
                return self.plan is not None and not self._runbook_error
        return super().allows(action)

    def why_not(self, action: str) -> str:
        if action == "continue":
            message = self.error_banner() or self.banner_message()
            return message.text if self.plan or self.read_error else "The plan is not ready yet."
        if action == "instructions":
            return "The plan is not ready yet."
        if action in ("rollback", "undo", "stop") and self._other_run:
            return f"Open {self._other_run.id} first, with {self.app.keymap.first('open')}."
        if action in ("rollback", "undo"):
            return "Nothing has started, so there is nothing to roll back."
        return super().why_not(action)

    def key_label(self, action: str) -> str:
        if action in ("open", "stop") and self._other_run:
            return f"{action} {self._other_run.id}"
        return {"continue": "start", "quit": "quit"}.get(action) or super().key_label(action)

    async def open_selected(self) -> None:
        if self._other_run:
            await self.app.navigator.open_run(self._other_run.id)

    async def action_stop(self) -> None:
        if self._other_run:
            await self.app.push_screen(confirmations.confirm_stop(self.app.commands, self._other_run))

    def action_instructions(self) -> None:
        if self.wide:
            self.set_focus(self._changes)
        else:
            self._overview.scroll_to_heading("What changes")

    async def action_continue(self) -> None:
        app = self.app

        def open_run(run: Run) -> None:
            app.call_later(app.navigator.open_run, run.id)

        if self.plan:
            await app.push_screen(confirmations.confirm_start(app.commands, self.plan, open_run))
