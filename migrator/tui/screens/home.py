"""Shows the targets, runbooks, runs and live sessions."""

import asyncio
from collections.abc import Iterator
from pathlib import Path

from textual.app import ComposeResult
from textual.containers import Horizontal

from migrator.api.search import SessionSearch
from migrator.core.errors import MigratorError, StoreMissingError
from migrator.core.migration import Migration
from migrator.core.runs import Run, RunStatus
from migrator.tui import keys
from migrator.tui.live_sessions import LiveSessions
from migrator.tui.render import home_lists
from migrator.tui.render.banners import BannerLevel, BannerMessage
from migrator.tui.render.home_lists import RunbookFile
from migrator.tui.render.rows import Row, note, spread
from migrator.tui.render.text import MUTED, joined, line
from migrator.tui.screens.base import ConsoleScreen
from migrator.tui.session_finder import keep_index_up_to_date
from migrator.tui.widgets.table import Table
from migrator.tui.widgets.text_grid import TextGrid
from migrator.views.instruction_names import name_instructions
from migrator.views.sessions import TargetView


class HomeScreen(ConsoleScreen):
    """The home screen is where the console opens without a run. With an empty store, it shows how to begin."""

    BINDINGS = keys.bind("target", "snapshot", "sort", "reverse_sort")
    AUTO_FOCUS = "#runbooks"
    KEY_BAR = ("open", "next_pane", "filter", "sort", "snapshot", "target")
    FILTERS_BY = "text or id, KEY=VALUE, since:2h, until:14:30"

    def __init__(self) -> None:
        super().__init__()
        self.runbooks = Table[Path, RunbookFile](
            "Runbooks", home_lists.RUNBOOK_COLUMNS, home_lists.runbook_cells, id="runbooks"
        )
        self.runs = Table[str, Run]("Runs", home_lists.RUN_COLUMNS, home_lists.run_cells, id="runs")
        self._live = LiveSessions(lambda: self.filter_bar.value, self.redraw)
        self.sessions = self._live.table
        self._targets = TextGrid.framed("Targets")
        self._welcome = TextGrid.framed("Welcome")
        self._runbook_files: list[RunbookFile] | None = None
        self._runs: list[Run] | None = None
        self._target: TargetView | None = None

    def compose_body(self) -> ComposeResult:
        yield self._welcome
        yield Horizontal(self._targets, self.runbooks, self.runs, id="lists")
        yield Horizontal(self.sessions, self._live.preview, id="live-sessions")

    def on_mount(self) -> None:
        self._rows_poll = self.start_poll(lambda: self._live.read_rows(self._search), 1)
        self._detail_poll = self.start_poll(self._read_preview, 1)
        self._keys_poll = self.start_poll(lambda: self._live.read_keys(self._search), 1)
        self.start_poll(self._read_runs, 1)
        self.start_poll(self._read_target, 1)
        self.start_poll(self._read_runbooks)
        self.run_worker(keep_index_up_to_date(self._search))

    @property
    def _search(self) -> SessionSearch:
        return self.app.queries.sessions(self.app.target)

    async def _read_preview(self) -> None:
        sessions = self.app.migrator.sessions(self.app.target)
        await self._live.read_preview(sessions, has_room=self.wide, is_failing=self.read_error is not None)

    async def _read_runs(self) -> None:
        is_first_read = self._runs is None
        self._runs = await self.app.migrator.runs.all(self.app.target)
        self.runs.show({run.id: run for run in self._runs}, "No runs yet.")
        if is_first_read and self._open_run and not self.typing:
            self.set_focus(self.runs)

    async def _read_target(self) -> None:
        self._target = await self.app.queries.target(self.app.target)
        self._name_instructions()

    async def _read_runbooks(self) -> None:
        self._runbook_files = await asyncio.to_thread(self._load_runbooks)
        self.runbooks.show({file.path: file for file in self._runbook_files}, "None in runbooks/.")
        self._name_instructions()

    def _load_runbooks(self) -> list[RunbookFile]:
        files = []
        for path in self.app.queries.runbooks():
            try:
                files.append(RunbookFile(path, self.app.migrator.preview(path)))
            except MigratorError as error:
                files.append(RunbookFile(path, error))
        return files

    def _name_instructions(self) -> None:
        """Work out names for the target's instructions, from the runbook files and the latest runs."""
        if not self._target:
            return
        known = [file.loaded for file in self._runbook_files or () if isinstance(file.loaded, Migration)]
        known += [run.migration for run in (self._runs or [])[:20]]
        names = name_instructions(self._target.instructions, known)
        if names != self._live.names:
            self._live.names = names
            self._rows_poll.wake()

    def on_table_sorted(self) -> None:
        self._keys_poll.wake()

    def on_table_scrolled(self) -> None:
        self._rows_poll.wake()

    def on_table_moved(self) -> None:
        self._detail_poll.wake_soon()

    @property
    def _open_run(self) -> Run | None:
        """Return the open run that moves sessions or, if there is none, the newest open rehearsal."""
        open_runs = (run for run in self._runs or () if run.status.open)
        return min(open_runs, key=lambda run: run.runbook.is_rehearsal, default=None)

    @property
    def _is_empty(self) -> bool:
        """Return whether there is no session or run yet. A store that was read and then lost does not count."""
        if self._live.any_exist is None:
            return isinstance(self.read_error, StoreMissingError)
        return not self._live.any_exist and self._runs == []

    @property
    def selected_id(self) -> str | None:
        if self.focused is self.sessions:
            return self.sessions.selected_key
        if self.focused is self.runs:
            return self.runs.selected_key
        return None

    def title_rows(self) -> Iterator[Row]:
        title = self.target_label(self.app.target)
        if self._target and self._target.default:
            default = home_lists.instructions_label(self._target.default, self._live.names)
            title = joined(title, joined(line("new sessions get", MUTED), default, by=" "), by="  ")
        yield spread(title, self.freshness_label())

    def error_banner(self) -> BannerMessage | None:
        if self._is_empty and isinstance(self.read_error, StoreMissingError):
            return None
        return super().error_banner()

    def banner_message(self) -> BannerMessage | None:
        if self._is_empty and not self.read_error and self.allows("target"):
            text = f"Target {self.app.target} has no sessions yet."
            return BannerMessage(BannerLevel.INFO, text, {"target": "next target"})
        if self._is_empty or self._runs is None:
            return None
        if run := self._open_run:
            return self._open_run_banner(run)
        if self.filter_bar.display:
            return BannerMessage(BannerLevel.INFO, self._search_hint)
        if self._runbook_files is None:
            return None
        if not self._runbook_files:
            text = "To migrate these sessions, put a runbook in runbooks/. `migrator init` writes one."
            return BannerMessage(BannerLevel.INFO, text)
        return home_lists.runbook_banner(self.runbooks.selected if self.focused is self.runbooks else None)

    @property
    def _search_hint(self) -> str:
        if self.filter_bar.value.strip() and self.sessions.keys:
            return "Open a session to see its timeline, or to roll it back."
        return "Search for anything that was said or called, such as an order number."

    def _open_run_banner(self, run: Run) -> BannerMessage:
        level = BannerLevel.INFO if run.status is RunStatus.RUNNING else BannerLevel.ATTENTION
        text = f"Run {run.id}, {run.runbook.name}, is {run.status}."
        if self.selected_id == run.id:
            return BannerMessage(level, text, {"open": "open it"})
        if self.focused is self.runbooks:  # from any other pane, the next one is not Runs
            return BannerMessage(level, text, {"next_pane": "to Runs"})
        return BannerMessage(level, text)

    def draw(self) -> None:
        migrator = self.app.migrator
        self.set_class(self._is_empty, "-empty")
        if self._is_empty:
            configured = migrator.config.path is not None
            self._welcome.show(
                home_lists.welcome_rows(self.app.target, migrator.store_name, configured=configured)
            )
        if self._target:
            self._targets.show(
                home_lists.target_rows(migrator.config.targets, self._target, self._live.names)
            )
        else:
            self._targets.show([note(self.placeholder)])
        if self._runbook_files is None:
            self.runbooks.set_keys([], "Loading…")
        if self._runs is None:
            self.runs.set_keys([], self.placeholder)
        self._live.draw(self.placeholder)

    def allows(self, action: str) -> bool:
        match action:
            case "back":
                return self.filter_bar.display
            case "target":
                return len(self.app.migrator.config.targets) > 1
            case "snapshot":
                return self.focused is self.sessions and self.sessions.selected_key is not None
            case "open" | "next_pane" | "filter" | "sort" | "reverse_sort":
                return not self._is_empty
        return True

    def why_not(self, action: str) -> str:
        if action == "undo":
            return "Open a session first: this key rolls back its move."
        return super().why_not(action)

    def key_label(self, action: str) -> str:
        match action:
            case "open" if self.focused is self.runbooks:
                return "plan"
            case "filter":
                return "search"
            case "quit":
                return "quit"
            case "back":
                return "clear search"
        return super().key_label(action)

    async def open_selected(self) -> None:
        if self.focused is self.runbooks and self.runbooks.selected_key:
            await self.app.navigator.open_plan(self.runbooks.selected_key)
        elif self.focused is self.runs and self.runs.selected_key:
            await self.app.navigator.open_run(self.runs.selected_key)
        elif self.focused is self.sessions:
            await self._open_session()

    async def _open_session(self) -> None:
        if not await self._live.finder.wait_for_answer():
            self.app.explain("Still searching.")
        elif session_id := self.sessions.selected_key:
            await self.app.navigator.open_session(None, session_id, self._live.finder.query.phrase)
        else:
            self.app.explain("There is no session to open.")

    def action_sort(self) -> None:
        self.set_focus(self.sessions)
        self.sessions.sort_by_next_column()

    def action_reverse_sort(self) -> None:
        self.set_focus(self.sessions)
        self.sessions.reverse_order()

    def action_filter(self) -> None:
        self.set_focus(self.sessions)
        super().action_filter()

    async def action_snapshot(self) -> None:
        await self.app.navigator.open_snapshot(None, self.sessions.selected_key or "")

    async def action_target(self) -> None:
        names = list(self.app.migrator.config.targets)
        self.app.target = names[(names.index(self.app.target) + 1) % len(names)]
        await self.app.navigator.open_home()
