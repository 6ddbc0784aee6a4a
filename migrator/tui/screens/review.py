"""The queue of causes and holds, each with its evidence."""

from textual.app import ComposeResult
from textual.content import Content

from migrator.core.causes import RunCause
from migrator.core.holds import Hold
from migrator.tui import keys
from migrator.tui.live_run import Feed
from migrator.tui.render import causes, holds, replays, runs, snapshots
from migrator.tui.render.banners import Advice
from migrator.tui.render.columns import ID_WIDTH, Column
from migrator.tui.render.rows import BLANK, Row, fact, note, section
from migrator.tui.render.text import MUTED, WARN, joined, line
from migrator.tui.screens import confirmations
from migrator.tui.screens.run_base import InRun
from migrator.tui.widgets.scroll_pane import Pane
from migrator.tui.widgets.table import Table

_COLUMNS = (Column("ABOUT", least=ID_WIDTH - 1), Column("HOLD"), Column("WHY"))


def _cells(item: RunCause | Hold) -> tuple[Content, ...]:
    if isinstance(item, RunCause):
        return (
            line(f"cause {item.id}", "bold"),
            line(causes.title(item), causes.tone(item)),
            line(item.cause.summary),
        )
    hold = item
    subject = line(hold.session_id) if hold.session_id else line("the whole run", "italic")
    return subject, line(holds.TITLES[hold.kind], WARN), line(hold.detail, MUTED)


class ReviewScreen(InRun[Feed]):
    BINDINGS = keys.bind("decide_all")
    AUTO_FOCUS = "#holds"
    OFFERS = ("decide", "continue", "diff", "snapshot", "next_pane", "decide_all", "undo")
    OWN_KEY = "review"

    def __init__(self, feed: Feed) -> None:
        super().__init__(feed)
        self.table = Table[int | str, RunCause | Hold]("Needs you", _COLUMNS, _cells, id="holds")
        self._evidence = Pane("Evidence", id="evidence")

    def body(self) -> ComposeResult:
        return self.table, self._evidence

    def on_mount(self) -> None:
        self._looking = self.poll(self._look)

    def on_table_moved(self) -> None:
        self._looking.wake()
        self._evidence.action_top()

    def on_table_scrolled(self) -> None:
        self.redraw()

    def on_resize(self) -> None:
        self._looking.wake()

    async def _look(self) -> None:
        item = self.table.selected
        rows = []
        try:
            if isinstance(item, RunCause):
                rows = await self._of_cause(item)
            elif item:
                rows = (
                    await self._of_session(item, item.session_id) if item.session_id else self._of_run(item)
                )
        finally:  # evidence that cannot be read must not leave another hold's in its place
            self._evidence.show(rows)
            self._evidence.entitle(joined("Evidence", self.selected_id))

    async def _of_cause(self, cause: RunCause) -> list[Row]:
        example = cause.examples[0]
        evidence = await self.app.queries.evidence(self.feed.run.id, example.session_id, example.step)
        rows = list(causes.about(cause))
        if evidence and evidence.check and (report := evidence.report) and (stops := replays.stops(report)):
            showing = (stop for stop in stops if any(finding.cause == cause.id for finding in stop.findings))
            stop = next(showing, stops[replays.worst(report)])
            rows += [BLANK, *replays.comparison(stop, report, evidence.check.kind, wide=self.wide)]
        return rows

    async def _of_session(self, hold: Hold, session_id: str) -> list[Row]:
        evidence = await self.app.queries.evidence(hold.run_id, session_id, hold.step)
        if evidence and evidence.snapshot and hold.kind in holds.ABOUT_A_SNAPSHOT:
            fleet = self.app.migrator.sessions(self.feed.run.target)
            return list(snapshots.whole(await fleet.snapshot(session_id, evidence.snapshot.id)))
        if not (
            evidence and evidence.check and (report := evidence.report) and (stops := replays.stops(report))
        ):
            return [note(hold.detail, "")]
        worst = replays.comparison(stops[replays.worst(report)], report, evidence.check.kind, wide=self.wide)
        return [fact("Replay", replays.strip(report), width=9, wrap=False), *worst]

    def _of_run(self, hold: Hold) -> list[Row]:
        if (view := self.feed.view) is None:
            return []
        return [
            *holds.about(hold, view.read_at),
            *holds.not_passed(view),
            *section("Steps so far", runs.steps_taken(view)),
        ]

    @property
    def hold(self) -> Hold | None:
        item = self.table.selected
        return item if isinstance(item, Hold) and item.kind.decisions else None

    @property
    def selected_id(self) -> str | None:
        item = self.table.selected
        if isinstance(item, RunCause):
            return item.examples[0].session_id
        return item.session_id if item else None

    @property
    def _alike(self) -> list[Hold]:
        return [hold for hold in self.feed.holds if self.hold and hold.kind is self.hold.kind]

    def advice(self) -> Advice | None:
        """The queue speaks for itself until it is empty, or the run is not free to act on a decision."""
        return super().advice() if self.feed.holds and self.feed.run.status.driven else self.run_advice()

    def draw(self) -> None:
        held: dict[int | str, RunCause | Hold] = {cause.id: cause for cause in self.feed.undecided}
        held.update((hold.id, hold) for hold in self.feed.holds)
        self.table.list_keys(list(held), "Nothing needs you." if self.feed.view else "")
        self.table.fill({key: held[key] for key in self.table.wanted})
        self.table.entitle(joined("Needs you", f"{len(held):,}"))

    def allows(self, action: str) -> bool:
        match action:
            case "decide" | "undo" if isinstance(self.table.selected, RunCause):
                return action == "decide"
            case "decide_all":
                return len(self._alike) > 1
            case "open":
                return self.can("decide")
            case "diff" if self.hold and self.hold.kind in holds.ABOUT_A_SNAPSHOT:
                return False
        return super().allows(action)

    async def open_selected(self) -> None:
        await self.action_decide()

    async def action_decide(self) -> None:
        if isinstance(cause := self.table.selected, RunCause):
            await self.app.push_screen(confirmations.decide_cause(self.app.steering, self.feed.run, cause))
        else:
            await super().action_decide()

    async def action_decide_all(self) -> None:
        await self.decide(self._alike)
