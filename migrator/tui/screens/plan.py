"""What a runbook would do. A run starts from here."""

from collections.abc import Iterator
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Container

from migrator.core.errors import StoreError
from migrator.core.plans import Plan
from migrator.core.runs import Run
from migrator.text import plural
from migrator.tui import keys
from migrator.tui.render import plans, runs
from migrator.tui.render.banners import Advice, Mood
from migrator.tui.render.rows import Row, row, section, spread
from migrator.tui.render.text import MUTED, joined, line, prose
from migrator.tui.screens import confirmations
from migrator.tui.screens.base import ConsoleScreen
from migrator.tui.widgets.scroll_pane import Pane


class PlanScreen(ConsoleScreen):
    BINDINGS = keys.bind("continue", "instructions")
    AUTO_FOCUS = "#plan"
    OFFERS = ("continue", "instructions")

    def __init__(self, runbook: Path) -> None:
        super().__init__()
        self.plan: Plan | None = None
        self._runbook = runbook
        self._owner: Run | None = None
        self._overview, self._changes = Pane("Plan", id="plan"), Pane("What changes", id="changes")

    def body(self) -> ComposeResult:
        yield Container(self._overview, self._changes, classes="split")

    def on_mount(self) -> None:
        self.poll(self._read, 5)

    def wake(self) -> None:
        """A plan reads every transcript, so a dialog that closes is no reason to make another."""

    async def _read(self) -> None:
        migrator = self.app.migrator
        migration = migrator.load(self._runbook)
        if "target" not in migration.runbook.model_fields_set:
            migration = migrator.load(self._runbook, self.app.target)
        self._owner = await self.app.queries.owner(migration.runbook.target)
        self.plan = await migrator.runs.plan(migration)

    def masthead(self) -> Iterator[Row]:
        migration = self.plan.migration if self.plan else None
        system = self.system(migration.runbook.target if migration else self.app.target)
        name = line(migration.runbook.name if migration else self._runbook.name, "bold")
        yield spread(
            joined(system, name, runs.change(migration) if migration else None, by="  "), line("plan", MUTED)
        )

    def trouble(self) -> Advice | None:
        if self.fault and not isinstance(self.fault, StoreError):
            return Advice(Mood.ALARM, "This runbook has a mistake. Mend the file, and the plan will appear.")
        return super().trouble()

    def advice(self) -> Advice:
        if self.plan is None:
            return Advice(Mood.CALM, "Reading every session of the cohort.")
        if owner := self._owner:
            return Advice(
                Mood.ASKING, f"It cannot start while run {owner.id} is {owner.status} on this target."
            )
        if self.plan.obstacles:
            return Advice(Mood.ALARM, self.plan.obstacles[0])
        found = f" Preflight has {plural(len(self.plan.concerns), 'finding')}." if self.plan.concerns else ""
        return Advice(Mood.CALM, f"Nothing has changed yet.{found}", {"continue": "start"})

    def draw(self) -> None:
        if (fault := self.fault) and not isinstance(fault, StoreError):
            self._overview.show([row(prose(str(fault))), row(prose(fault.hint, MUTED))])
            self._changes.show(())
        elif plan := self.plan:
            changes = list(plans.changes(plan.migration, plan.cohort.changes.values()))
            self._overview.show(
                [*plans.overview(plan), *section("What changes", () if self.wide else changes)]
            )
            self._changes.show(changes)

    def allows(self, action: str) -> bool:
        if action == "continue":
            return bool(self.plan and not (self.plan.obstacles or self._owner or self.fault))
        return super().allows(action)

    def label(self, action: str) -> str:
        return {"continue": "start", "quit": "quit"}.get(action) or super().label(action)

    def action_instructions(self) -> None:
        if self.wide:
            self.set_focus(self._changes)
        else:
            self._overview.scroll_to_heading("What changes")

    async def action_continue(self) -> None:
        app = self.app

        def show(run: Run) -> None:
            app.call_later(app.routes.run, run.id)

        if self.plan:
            await app.push_screen(confirmations.start(app.steering, self.plan, show))
