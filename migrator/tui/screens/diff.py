"""A session's replay beside its recording, turn by turn."""

from textual.app import ComposeResult

from migrator.core.reports import Report, Verdict
from migrator.core.runs import Check
from migrator.tui import keys
from migrator.tui.live_run import Feed
from migrator.tui.render import replays
from migrator.tui.render.rows import note, row, section, spread
from migrator.tui.render.text import MUTED, TONES, badge, joined, line, sentence
from migrator.tui.screens.run_base import InRun
from migrator.tui.widgets.scroll_pane import Pane
from migrator.tui.widgets.text_grid import Sheet

_STEPPING = ("previous_turn", "next_turn", "next_finding", "previous_finding")


class DiffScreen(InRun[Feed]):
    BINDINGS = keys.bind(*_STEPPING)
    AUTO_FOCUS = "#turn"
    OFFERS = ("next_turn", "decide", "next_finding", "previous_turn", "undo", "snapshot", "instructions")
    OWN_KEY = "diff"

    def __init__(self, feed: Feed, session_id: str) -> None:
        super().__init__(feed, session_id)
        self.at = 0
        self._check: Check | None = None
        self._report: Report | None = None
        self._stops: list[replays.Stop] = []
        self._verdict, self._turn = Sheet(id="verdict"), Pane("Replay", id="turn")

    def body(self) -> ComposeResult:
        return self._verdict, self._turn

    def on_mount(self) -> None:
        self.poll(self._read, 1)

    def on_resize(self) -> None:
        self._draw_turn()

    async def _read(self) -> None:
        evidence = await self.app.queries.evidence(self.feed.run.id, self.selected_id or "")
        check, report = (evidence.check, evidence.report) if evidence else (None, None)
        if report is None or check != self._check:
            self._check, self._report = check, report
            self._stops = replays.stops(report) if report else []
            self._go_to(replays.worst(report) if report else 0)

    def _go_to(self, index: int) -> None:
        self.at = max(0, min(index, len(self._stops) - 1))
        self._draw_turn()
        self._turn.action_top()

    def _draw_turn(self) -> None:
        """Apart from `draw`, since a word diff is too costly to repeat on every reading."""
        check, report, session = self._check, self._report, line(self.selected_id, "bold")
        if check is None or report is None:
            self._verdict.show([row(session)])
            gone = (
                check
                and check.removed
                and f"Its verdict was {check.verdict}, and its report is {check.removed}."
            )
            self._turn.show(
                [note(gone or ("Its check is under way." if check else "This run has not replayed it."))]
            )
            return
        scored = report.verdict is not Verdict.INCONCLUSIVE and report.coverage.judged
        score = f"regression {report.overall_regression_score:.2f}" if scored else None
        verdict = joined(
            line(check.kind, MUTED), score, badge(report.verdict, TONES[report.verdict]), by="  "
        )
        self._verdict.show(
            [
                spread(session, verdict),
                row(replays.strip(report, self.at, self.app.size.width - 4), wrap=False),
            ]
        )
        stop = self._stops[self.at] if self._stops else None
        compared = replays.comparison(stop, report, check.kind, wide=self.wide) if stop else ()
        reason = note(sentence(report.verdict_reason), TONES[report.verdict])
        self._turn.show([*compared, *section("The whole session", [reason, *replays.method(report)])])
        self._turn.entitle(stop.title if stop else "Replay")

    def allows(self, action: str) -> bool:
        if action in ("next_finding", "previous_finding"):
            return any(stop.notable for stop in self._stops)
        return bool(self._stops) if action in _STEPPING else super().allows(action)

    def action_previous_turn(self) -> None:
        self._go_to(self.at - 1)

    def action_next_turn(self) -> None:
        self._go_to(self.at + 1)

    def action_next_finding(self) -> None:
        notable = [index for index, stop in enumerate(self._stops) if stop.notable]
        self._go_to(next((index for index in notable if index > self.at), notable[0]))

    def action_previous_finding(self) -> None:
        notable = [index for index, stop in enumerate(self._stops) if stop.notable]
        self._go_to(next((index for index in reversed(notable) if index < self.at), notable[-1]))
