"""What a run moved, what it did not and why. It can be read while the run is still going."""

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical

from migrator.core.moves import MoveState
from migrator.core.rollbacks import PostRollbackActivity
from migrator.tui.live_run import Feed
from migrator.tui.render import results, runs
from migrator.tui.render.banners import Advice
from migrator.tui.render.rows import note, section
from migrator.tui.screens.run_base import InRun
from migrator.tui.widgets.scroll_pane import Pane
from migrator.tui.widgets.text_grid import Sheet


class ResultScreen(InRun[Feed]):
    AUTO_FOCUS = "#outcome"
    OFFERS = ("decide", "continue", "diff", "export", "log", "instructions")
    OWN_KEY = "result"

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed)
        self._aftermaths: list[PostRollbackActivity] | None = None
        self._outcome, self._gate, self._limits = (
            Pane("Outcome", id="outcome"),
            Sheet.framed("Gate"),
            Sheet.framed("Limits"),
        )

    def body(self) -> ComposeResult:
        yield Horizontal(self._outcome, Vertical(self._gate, self._limits, id="side"))

    def on_mount(self) -> None:
        self.poll(self._read_aftermath, 2)

    async def _read_aftermath(self) -> None:
        """Again and again, since a turn that was open at the rollback has yet to show its calls."""
        feed = self.feed
        if feed.rolled_back or (feed.view and MoveState.REVERTED in feed.view.counts):
            self._aftermaths = await self.app.migrator.runs.aftermath(feed.run.id)

    def advice(self) -> Advice | None:
        return self.run_advice()

    @property
    def _worst(self) -> str | None:
        view = self.feed.view
        return view.failing[0].session_id if view and view.failing else None

    def allows(self, action: str) -> bool:
        return self._worst is not None if action == "diff" else super().allows(action)

    def label(self, action: str) -> str:
        return "worst diff" if action == "diff" else super().label(action)

    async def action_diff(self) -> None:
        await self.app.routes.diff(self.feed, self._worst or "")

    def draw(self) -> None:
        feed, view = self.feed, self.feed.current_view
        feed.acknowledged = feed.run.status
        if view is None or feed.figures is None:
            self._outcome.show([note("Counting the sessions in the store.")])
            return
        gate, limits = list(runs.gate(view, feed.figures)), list(runs.limits(feed.run, view.read_at))
        folded = (
            [] if self.wide else [*section(runs.gate_title(view).plain, gate), *section("Limits", limits)]
        )
        self._outcome.show(
            [*results.outcome(view, self._aftermaths), *section("Steps", runs.steps_taken(view)), *folded]
        )
        self._gate.show(gate)
        self._gate.entitle(runs.gate_title(view))
        self._limits.show(limits)
