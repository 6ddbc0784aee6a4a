"""Targets, runbooks, runs and live sessions."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal

from migrator.core.errors import MigratorError, StoreMissingError
from migrator.core.runbook import Migration
from migrator.core.runs import Run, RunStatus
from migrator.tui import keys
from migrator.tui.render import home_lists, transcripts
from migrator.tui.render.banners import Advice, Mood
from migrator.tui.render.home_lists import Shelved
from migrator.tui.render.rows import Row, spread
from migrator.tui.render.text import MUTED, joined, line
from migrator.tui.screens.base import ConsoleScreen
from migrator.tui.widgets.scroll_pane import Pane
from migrator.tui.widgets.table import Table
from migrator.tui.widgets.text_grid import Sheet
from migrator.views.sessions import SessionRow, TargetView

_FIRST_PAGE = 200
_PREVIEWED_MESSAGES = 20


class HomeScreen(ConsoleScreen):
    BINDINGS = keys.bind("target", "snapshot", "rollback")
    AUTO_FOCUS = "#runbooks"
    OFFERS = ("open", "next_pane", "filter", "snapshot", "target")
    FILTERS_BY = "session id"

    def __init__(self) -> None:
        super().__init__()
        self.runbooks = Table[Path, Shelved](
            "Runbooks", home_lists.RUNBOOK_COLUMNS, home_lists.runbook_cells, id="runbooks"
        )
        self.runs = Table[str, Run]("Runs", home_lists.RUN_COLUMNS, home_lists.run_cells, id="runs")
        self.sessions = Table[str, SessionRow](
            "Live sessions",
            home_lists.SESSION_COLUMNS,
            lambda row: home_lists.session_cells(row, self._names),
            id="sessions",
        )
        self._targets, self._welcome = Sheet.framed("Targets"), Sheet.framed("Welcome")
        self._preview = Pane("Conversation", id="preview")
        self._shelf: list[Shelved] = []
        self._runs: list[Run] | None = None
        self._target: TargetView | None = None
        self._names: dict[str, str] = {}
        self._any_session: bool | None = None

    def body(self) -> ComposeResult:
        yield self._welcome
        yield Horizontal(self._targets, self.runbooks, self.runs, id="lists")
        yield Horizontal(self.sessions, self._preview, id="fleet")

    def on_mount(self) -> None:
        self._preview.can_focus = False
        self._paging = self.poll(self._page, 1)
        self._looking = self.poll(self._look, 1)
        self.poll(self._list, 1)
        self.poll(self._read_runs, 1)
        self.poll(self._read_target, 1)
        self.poll(self._read_shelf)

    async def _list(self) -> None:
        target, text = self.app.target, self.filter.value
        if not self._any_session:  # something to look at while a large fleet is being listed
            self.sessions.list_keys(first := await self.app.queries.first_session_ids(target, _FIRST_PAGE))
            self._any_session = bool(first)
        self.sessions.list_keys(await self.app.queries.session_ids(target, text), "No session matches.")

    async def _page(self) -> None:
        self.sessions.fill(await self.app.queries.sessions(self.app.target, self.sessions.wanted))

    async def _look(self) -> None:
        if self.wide and (session := self.sessions.selected):
            shown = await self.app.migrator.sessions(self.app.target).show(session.id)
            self._preview.show(transcripts.conversation(shown.transcript, _PREVIEWED_MESSAGES))
            self._preview.entitle(line(session.id))
            self._preview.scroll_end(animate=False)

    async def _read_runs(self) -> None:
        first, self._runs = self._runs is None, await self.app.migrator.runs.all(self.app.target)
        self.runs.show({run.id: run for run in self._runs}, "No runs yet.")
        if first and self._open_run and not self.typing:
            self.set_focus(self.runs)

    async def _read_target(self) -> None:
        self._target = await self.app.queries.target(self.app.target)
        self._name_instructions()

    async def _read_shelf(self) -> None:
        self._shelf = await asyncio.to_thread(lambda: list(map(self._load, self.app.queries.runbooks())))
        self.runbooks.show({shelved.path: shelved for shelved in self._shelf}, "None in runbooks/.")
        self._name_instructions()

    def _load(self, path: Path) -> Shelved:
        try:
            return Shelved(path, self.app.migrator.load(path))
        except MigratorError as error:
            return Shelved(path, error)

    def _name_instructions(self) -> None:
        known = [s.loaded for s in self._shelf if isinstance(s.loaded, Migration)]
        known += [run.migration for run in (self._runs or [])[:20]]
        if self._target and (names := home_lists.names_of(self._target, known)) != self._names:
            self._names = names
            self._paging.wake()

    def on_table_scrolled(self) -> None:
        self._paging.wake()

    def on_table_moved(self) -> None:
        self._looking.wake_soon()

    @property
    def _open_run(self) -> Run | None:
        return next((run for run in self._runs or () if run.status.open), None)

    @property
    def _unused(self) -> bool:
        """Whether there is nothing here yet. A store that was here and has gone is another matter."""
        if self._any_session is None:
            return isinstance(self.fault, StoreMissingError)
        return not self._any_session and not self._runs

    @property
    def selected_id(self) -> str | None:
        return (
            self.sessions.key
            if self.focused is self.sessions
            else self.runs.key
            if self.focused is self.runs
            else None
        )

    def masthead(self) -> Iterator[Row]:
        default = self._target and self._target.default
        given = (
            joined(line("new sessions get", MUTED), home_lists.named(default, self._names), by=" ")
            if default
            else None
        )
        yield spread(joined(self.system(self.app.target), given, by="  "), self.freshness() or "")

    def trouble(self) -> Advice | None:
        return None if self._unused else super().trouble()

    def advice(self) -> Advice | None:
        if self._unused or self._runs is None:
            return None
        if run := self._open_run:
            mood = Mood.CALM if run.status is RunStatus.RUNNING else Mood.ASKING
            selected = {"open": "open it"} if self.selected_id == run.id else {"next_pane": "to Runs"}
            return Advice(mood, f"Run {run.id}, {run.runbook.name}, is {run.status}.", selected)
        if not self._shelf:
            return Advice(
                Mood.CALM,
                "To migrate these sessions, put a runbook in runbooks/. `migrator init` writes one.",
            )
        selected = {"open": "see its plan"} if self.focused is self.runbooks else {}
        return Advice(Mood.CALM, "Pick a runbook. Nothing changes until you start it.", selected)

    def draw(self) -> None:
        migrator = self.app.migrator
        self.set_class(self._unused, "-unused")
        if self._unused:
            configured = migrator.config.path is not None
            self._welcome.show(home_lists.getting_started(configured=configured, store=migrator.store_name))
        if self._target:
            self._targets.show(home_lists.targets(migrator.config.targets, self._target, self._names))
        self.sessions.entitle(joined("Live sessions", f"{len(self.sessions.keys):,}"))

    def allows(self, action: str) -> bool:
        match action:
            case "back":
                return self.filter.display
            case "target":
                return len(self.app.migrator.config.targets) > 1
            case "snapshot":
                return self.focused is self.sessions and self.sessions.key is not None
            case "open" | "next_pane" | "filter":
                return not self._unused
        return True

    @property
    def offered(self) -> tuple[str, ...]:
        return tuple(action for action in super().offered if action != "rollback")

    def label(self, action: str) -> str:
        plans = "plan" if self.focused is self.runbooks else "open"
        return {"open": plans, "quit": "quit", "back": "clear filter"}.get(action) or super().label(action)

    async def open_selected(self) -> None:
        if self.focused is self.runbooks and self.runbooks.key:
            await self.app.routes.plan(self.runbooks.key)
        elif self.focused is self.runs and self.runs.key:
            await self.app.routes.run(self.runs.key)
        elif self.focused is self.sessions and self.sessions.key:
            await self.app.routes.session(None, self.sessions.key)

    def action_filter(self) -> None:
        self.set_focus(self.sessions)
        super().action_filter()

    async def action_snapshot(self) -> None:
        await self.app.routes.snapshot(None, self.sessions.key or "")

    async def action_target(self) -> None:
        names = list(self.app.migrator.config.targets)
        self.app.target = names[(names.index(self.app.target) + 1) % len(names)]
        await self.app.routes.home()

    def action_rollback(self) -> None:
        self.app.report("Open a run first: the rollback key undoes the run that is on screen.")
