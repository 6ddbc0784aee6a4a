"""Shows a session's replay beside its recording, turn by turn."""

from textual.app import ComposeResult
from textual.content import Content

from migrator.core.checks import Check
from migrator.core.reports import Report, Verdict
from migrator.tui import keys
from migrator.tui.live_run import LiveRun
from migrator.tui.render import replays
from migrator.tui.render.rows import note, row, section, spread
from migrator.tui.render.text import MUTED, STATE_COLOURS, badge, joined, line
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.widgets.scroll_pane import ScrollPane
from migrator.tui.widgets.text_grid import TextGrid
from migrator.views.runs import verdict_word


class DiffScreen(RunAwareScreen[LiveRun]):
    """The diff screen opens on the worst turn of a replay, and steps through the others."""

    BINDINGS = keys.bind("previous_turn", "next_turn", "next_finding", "previous_finding")
    AUTO_FOCUS = "#turn"
    KEY_BAR = (
        "next_turn",
        "decide",
        "next_finding",
        "previous_turn",
        "edit",
        "undo",
        "snapshot",
        "instructions",
    )
    OPENED_BY = "diff"

    def __init__(self, live_run: LiveRun, session_id: str) -> None:
        super().__init__(live_run, session_id)
        self._index = 0
        self._has_read = False
        self._check: Check | None = None
        self._report: Report | None = None
        self._items: list[replays.ReplayItem] = []
        self._verdict = TextGrid(id="verdict")
        self._turn = ScrollPane("Replay", id="turn")

    def compose_body(self) -> ComposeResult:
        return self._verdict, self._turn

    def on_mount(self) -> None:
        self.start_poll(self._read, 1)

    def on_resize(self) -> None:
        self._draw_turn()

    async def _read(self) -> None:
        detail = await self.app.queries.move_detail(self.live_run.run.id, self.selected_id or "")
        if detail is None:
            self._set_report(None, None)
        elif detail.report is None or detail.check != self._check:
            self._set_report(detail.check, detail.report)

    def _set_report(self, check: Check | None, report: Report | None) -> None:
        self._has_read = True
        self._check = check
        self._report = report
        if report:
            self._items = replays.list_items(report)
            self._go_to(replays.worst_index(report))
        else:
            self._items = []
            self._go_to(0)

    def _go_to(self, index: int) -> None:
        self._index = max(0, min(index, len(self._items) - 1))
        self._draw_turn()
        self._turn.action_top()

    def _draw_turn(self) -> None:
        """Draw the selected turn. This is not part of `draw`, since a word diff is too slow for every read."""
        check = self._check
        report = self._report
        session = line(self.selected_id, "bold")
        if check is None or report is None:
            self._verdict.show([row(session)])
            self._turn.show([note(_explain_missing_report(check))] if self._has_read else ())
            return
        strip = replays.item_strip(report, self._index, self.app.size.width - 4)
        self._verdict.show([spread(session, _verdict_line(check, report)), row(strip, wrap=False)])
        whole_session = section("The whole session", replays.whole_session_rows(report))
        if self._items:
            item = self._items[self._index]
            self._turn.show([*replays.item_rows(item, report, check.kind, wide=self.wide), *whole_session])
            self._turn.set_titles(item.title)
        else:
            self._turn.show(whole_session)
            self._turn.set_titles("Replay")

    @property
    def _finding_indexes(self) -> list[int]:
        return [index for index, item in enumerate(self._items) if item.needs_attention]

    def allows(self, action: str) -> bool:
        match action:
            case "next_finding" | "previous_finding":
                return bool(self._finding_indexes)
            case "next_turn" | "previous_turn":
                return bool(self._items)
        return super().allows(action)

    def why_not(self, action: str) -> str:
        if action in ("next_turn", "previous_turn"):
            return "There is no replayed turn to show."
        return super().why_not(action)

    def action_previous_turn(self) -> None:
        if self._index == 0:
            self.app.explain("This is the first turn.")
        self._go_to(self._index - 1)

    def action_next_turn(self) -> None:
        if self._index == len(self._items) - 1:
            self.app.explain("This is the last turn.")
        self._go_to(self._index + 1)

    def action_next_finding(self) -> None:
        indexes = self._finding_indexes
        later = (index for index in indexes if index > self._index)
        self._go_to(min(later, default=indexes[0]))

    def action_previous_finding(self) -> None:
        indexes = self._finding_indexes
        earlier = (index for index in indexes if index < self._index)
        self._go_to(max(earlier, default=indexes[-1]))


def _explain_missing_report(check: Check | None) -> str:
    if check is None:
        return "This run has not replayed it."
    if check.removed:
        return f"Its verdict was {verdict_word(check.verdict or '')}, and its report is {check.removed}."
    return "Its check is under way."


def _verdict_line(check: Check, report: Report) -> Content:
    score = None
    if report.verdict is not Verdict.INCONCLUSIVE and report.coverage.judged:
        score = f"regression {report.overall_regression_score:.2f}"
    return joined(
        line(check.kind, MUTED),
        score,
        badge(verdict_word(report.verdict), STATE_COLOURS[report.verdict]),
        by="  ",
    )
