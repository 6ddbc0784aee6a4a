"""A screen with a run in its masthead. Every key that steers the run works on all of them alike."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Generic, TypeVar

from textual.content import Content

from migrator.core.holds import Hold, HoldKind
from migrator.core.runs import RunStatus
from migrator.tui import keys
from migrator.tui.live_run import Feed
from migrator.tui.render import runs
from migrator.tui.render.banners import Advice, Mood, advise
from migrator.tui.render.rows import Row, spread
from migrator.tui.render.text import MUTED, joined, line
from migrator.tui.screens import confirmations
from migrator.tui.screens.base import ConsoleScreen
from migrator.tui.screens.rollback_countdown import Countdown

F = TypeVar("F", Feed, Feed | None)

_ON_THE_RUN = (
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
)
_ON_A_SESSION = ("undo", "diff", "snapshot")


class InRun(ConsoleScreen, Generic[F]):
    """A screen that can also be reached from home has no feed there, and so none of the run's keys."""

    BINDINGS = keys.bind(*_ON_THE_RUN, *_ON_A_SESSION)
    OWN_KEY: ClassVar = ""
    """The action that leads here, and so has nothing to do here."""

    def __init__(self, feed: F, session_id: str | None = None) -> None:
        super().__init__()
        self.feed: F = feed
        self._session_id = session_id
        self.polls += feed.polls if feed else ()

    @property
    def selected_id(self) -> str | None:
        return self._session_id

    @property
    def hold(self) -> Hold | None:
        """The one that the decide key is about."""
        if not self.feed:
            return None
        whole_run = (hold for hold in self.feed.holds if hold.session_id is None and hold.kind.decisions)
        return self.feed.ticket(self.selected_id) or next(whole_run, None)

    def masthead(self) -> Iterator[Row]:
        if not (feed := self.feed):
            yield spread(
                joined(self.system(self.app.target), self._session_id, by="  "), self.freshness() or ""
            )
            return
        run, roomy = feed.run, self.app.size.width >= 140
        change = runs.change(run.migration, feed.figures if self.wide else None)
        title = joined(self.system(run.target), line(run.runbook.name, "bold"), change, by="  ")
        yield spread(
            title,
            joined(line(run.id, "bold"), line(f"started by {run.started_by}", MUTED) if roomy else None),
        )
        health = joined(runs.driver(feed.pulse, wide=self.wide), self.freshness()) or Content()
        yield spread(runs.progress(run, feed.current_view, self.app.size.width // 5), health)

    def run_advice(self) -> Advice | None:
        if not self.feed:
            return None
        return advise(
            self.feed.pulse, self.feed.current_view, starting_driver=self.app.steering.starting_driver
        )

    def advice(self) -> Advice | None:
        """Away from the run screen, only what cannot wait."""
        advice = self.run_advice()
        return advice if advice and advice.mood is Mood.ALARM and self._live else None

    @property
    def _live(self) -> bool:
        return self.feed is not None and (self.feed.run.status.open or self.feed.run.rollback_due is not None)

    def allows(self, action: str) -> bool:
        if action == self.OWN_KEY or (action in _ON_A_SESSION and self.selected_id is None):
            return False
        if action not in (*_ON_THE_RUN, "undo", "diff"):
            return super().allows(action)
        if not (feed := self.feed):
            return False
        status = feed.run.status
        match action:
            case "rollback" | "undo":
                return status is not RunStatus.ROLLED_BACK
            case "continue":
                outage = any(hold.kind is HoldKind.OUTAGE for hold in feed.holds)
                stalled = status is RunStatus.PAUSED or not feed.pulse.driver_alive or outage
                return status.open and stalled and not self.app.steering.starting_driver
            case "pause":
                return status.driven
            case "stop":
                return status.open
            case "decide":
                return self.hold is not None
        return True

    def label(self, action: str) -> str:
        approval = action == "decide" and self.hold and self.hold.kind is HoldKind.APPROVAL
        return "approve" if approval else super().label(action)

    @property
    def _feed(self) -> Feed:
        """For the actions that `allows` keeps to screens with a run."""
        assert self.feed is not None
        return self.feed

    # Steering

    def action_rollback(self) -> None:
        self.app.push_screen(Countdown(self._feed))

    def action_continue(self) -> None:
        self.app.steering.send(self.app.steering.resume(self._feed.run.id))

    def action_pause(self) -> None:
        self.app.steering.send(self.app.steering.pause(self._feed.run.id))

    async def action_stop(self) -> None:
        await self.app.push_screen(confirmations.stop(self.app.steering, self._feed.run))

    async def action_export(self) -> None:
        await self.app.push_screen(confirmations.export(self.app.steering, self._feed.run))

    async def action_undo(self) -> None:
        await self.app.push_screen(
            confirmations.undo(self.app.steering, self._feed.run, self.selected_id or "")
        )

    async def action_decide(self) -> None:
        await self.decide([self.hold] if self.hold else [])

    async def decide(self, holds: Sequence[Hold]) -> None:
        if holds:
            await self.app.push_screen(confirmations.decide(self.app.steering, self._feed, holds))

    # Looking

    async def action_diff(self) -> None:
        await self.app.routes.diff(self._feed, self.selected_id or "")

    async def action_snapshot(self) -> None:
        await self.app.routes.snapshot(self.feed, self.selected_id or "")

    async def action_review(self) -> None:
        await self.app.routes.review(self._feed)

    async def action_instructions(self) -> None:
        await self.app.routes.instructions(self._feed)

    async def action_result(self) -> None:
        await self.app.routes.result(self._feed)

    async def action_log(self) -> None:
        await self.app.routes.log(self._feed)

    async def action_help(self) -> None:
        await self.app.routes.help(self.feed)
