"""Keeps the latest data about one run, which all the screens of that run share."""

from migrator.api.queries import Queries
from migrator.core.holds import Hold, HoldKind
from migrator.core.runs import Run, RunStatus
from migrator.tui.polling import Poll
from migrator.views.runs import RunCharts, RunHeader, RunView


class LiveRun:
    """A live run is what was last read about a run, together with the polls that keep it up to date.

    `header` is quick to read however many sessions there are, and is all that the first paint and the
    rollback key need. `view` and `charts` count every move, so they are None until their first read ends.
    """

    def __init__(self, queries: Queries, header: RunHeader) -> None:
        self.header = header
        self.view: RunView | None = None
        self.charts: RunCharts | None = None
        self.seen_status: RunStatus = header.run.status
        """The run's status when it was opened, or when its result screen was last shown."""
        self._queries = queries
        self._counts_poll = Poll(self._read_counts, 0.5)
        self.polls = (Poll(self.read_header, 0.25), self._counts_poll)

    @property
    def run(self) -> Run:
        return self.header.run

    @property
    def rolled_back(self) -> bool:
        return self.run.status in (RunStatus.ROLLED_BACK, RunStatus.ROLLBACK_INCOMPLETE)

    @property
    def current_view(self) -> RunView | None:
        """Return `view`, or None while it describes an earlier status, as it does just after a large rollback."""
        if self.view and self.view.run.status is self.run.status:
            return self.view
        return None

    @property
    def holds(self) -> list[Hold]:
        if self.view and self.run.status.open:
            return self.view.holds
        return []

    @property
    def is_stalled(self) -> bool:
        """Return whether an open run goes on only once a person continues it."""
        outage = any(hold.kind is HoldKind.OUTAGE for hold in self.holds)
        return self.run.status is RunStatus.PAUSED or not self.header.driver_alive or outage

    @property
    def has_changed_nothing(self) -> bool:
        """Return whether the latest counts show that none of the change is in force."""
        view = self.current_view
        return view is not None and not view.changes_anything

    @property
    def rollback_only_stops(self) -> bool:
        """Return whether a rollback would only end the run, since it is open and has changed nothing yet."""
        return self.run.status.open and self.view is not None and not self.view.changes_anything

    def find_ticket(self, session_id: str | None) -> Hold | None:
        """Return the open hold that is about this session, if there is one."""
        if not session_id:
            return None
        return next((hold for hold in self.holds if hold.session_id == session_id), None)

    async def read_header(self) -> None:
        earlier_status = self.run.status
        self.header = await self._queries.run_header(self.run.id)
        if self.run.status is not earlier_status:
            self._counts_poll.wake()

    async def _read_counts(self) -> None:
        self.view, self.charts = await self._queries.run_view_and_charts(self.run.id)
        if self.view.read_at > self.header.read_at and self.view.run.status is not self.run.status:
            await self.read_header()
