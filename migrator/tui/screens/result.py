"""Shows what a run moved, and what it did not move and why."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from migrator.core.moves import MoveState
from migrator.core.rollbacks import PostRollbackActivity
from migrator.tui.live_run import LiveRun
from migrator.tui.render import gates, results, runs
from migrator.tui.render.banners import BannerMessage
from migrator.tui.render.rows import note, section
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.widgets.safety_panel import SafetyPanel
from migrator.tui.widgets.scroll_pane import ScrollPane
from migrator.tui.widgets.text_grid import TextGrid


class ResultScreen(RunAwareScreen[LiveRun]):
    """The result screen opens by itself when a run ends, and can also be opened while the run is going."""

    AUTO_FOCUS = "#outcome"
    KEY_BAR = ("decide", "continue", "edit", "review", "diff", "export", "log", "instructions")
    OPENED_BY = "result"

    def __init__(self, live_run: LiveRun) -> None:
        super().__init__(live_run)
        self._activity: list[PostRollbackActivity] | None = None
        self._safety = SafetyPanel()
        self._outcome = ScrollPane("Outcome", id="outcome")
        self._gate = TextGrid.framed("Gate")
        self._limits = TextGrid.framed("Limits")

    def compose_body(self) -> ComposeResult:
        yield self._safety
        yield Horizontal(self._outcome, Vertical(self._gate, self._limits, id="side"))

    def on_mount(self) -> None:
        self.start_poll(self._read_activity, 2)

    async def _read_activity(self) -> None:
        """Read what rolled-back sessions did on the new instructions.

        This is polled, because a turn that was open during the rollback records its tool calls later.
        """
        live_run = self.live_run
        if live_run.rolled_back or (live_run.view and MoveState.REVERTED in live_run.view.counts):
            self._activity = await self.app.migrator.runs.post_rollback_activity(live_run.run.id)

    def banner_message(self) -> BannerMessage | None:
        return self.run_banner()

    @property
    def _worst_session_id(self) -> str | None:
        view = self.live_run.view
        if view and view.failing:
            return view.failing[0].session_id
        return None

    def allows(self, action: str) -> bool:
        if action == "diff":
            return self._worst_session_id is not None
        return super().allows(action)

    def why_not(self, action: str) -> str:
        if action == "diff":
            return "No check has failed. For any session's diff, go back and select it."
        return super().why_not(action)

    def key_label(self, action: str) -> str:
        if action == "diff":
            return "worst diff"
        return super().key_label(action)

    async def action_diff(self) -> None:
        await self.app.navigator.open_diff(self.live_run, self._worst_session_id or "")

    def draw(self) -> None:
        live_run = self.live_run
        view = live_run.current_view
        live_run.seen_status = live_run.run.status
        self._safety.show_run(live_run.view, self.placeholder, short=self.has_class("-short"))
        if view is None or live_run.charts is None:
            self._outcome.show(() if self.read_error else [note("Counting the sessions in the store.")])
            self._gate.show([note(self.placeholder)])
            self._limits.show(runs.limit_rows(live_run.run, live_run.header.read_at))
            return
        gate = list(gates.gate_rows(view, live_run.charts))
        limits = list(runs.limit_rows(live_run.run, view.read_at))
        rows = list(results.result_rows(view, self._activity))
        rows += section("Steps", runs.step_history_rows(view))
        if not self.wide:
            rows += section(gates.gate_title(view).plain, gate)
            rows += section("Limits", limits)
        self._outcome.show(rows)
        self._gate.show(gate)
        self._gate.set_titles(gates.gate_title(view))
        self._limits.show(limits)
