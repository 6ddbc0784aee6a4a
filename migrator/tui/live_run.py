"""The latest reading of one run, which every screen on that run shares."""

from migrator.api.queries import Queries
from migrator.core.causes import RunCause
from migrator.core.holds import Hold
from migrator.core.runs import Run, RunStatus
from migrator.tui.polling import Poll
from migrator.views.runs import RunCharts, RunHeader, RunView


class Feed:
    """The pulse is quick in any fleet, and is all that the first paint and `R` need. The counts follow."""

    def __init__(self, queries: Queries, pulse: RunHeader) -> None:
        self.pulse = pulse
        self.view: RunView | None = None
        self.figures: RunCharts | None = None
        self.acknowledged: RunStatus = pulse.run.status
        """The last status that the operator has been shown an outcome for, or arrived at."""
        self._queries = queries
        self._counting = Poll(self._count, 0.5)
        self.polls = (Poll(self.take_pulse, 0.25), self._counting)

    @property
    def run(self) -> Run:
        return self.pulse.run

    @property
    def rolled_back(self) -> bool:
        return self.run.status in (RunStatus.ROLLED_BACK, RunStatus.ROLLBACK_INCOMPLETE)

    @property
    def current_view(self) -> RunView | None:
        """None while the counts still describe an earlier status, as they do just after a large rollback."""
        return self.view if self.view and self.view.run.status is self.run.status else None

    @property
    def holds(self) -> list[Hold]:
        return self.view.holds if self.view and self.run.status.open else []

    @property
    def undecided(self) -> list[RunCause]:
        """The causes that a person can decide now."""
        return self.view.undecided if self.view and self.run.status.open else []

    def ticket(self, session_id: str | None) -> Hold | None:
        return next((hold for hold in self.holds if session_id and hold.session_id == session_id), None)

    async def take_pulse(self) -> None:
        before, self.pulse = self.run.status, await self._queries.pulse(self.run.id)
        if self.run.status is not before:
            self._counting.wake()

    async def _count(self) -> None:
        self.view, self.figures = await self._queries.count(self.run.id)
        if self.view.read_at > self.pulse.read_at and self.view.run.status is not self.run.status:
            await self.take_pulse()
