"""Shows the targets, runbooks, runs and live sessions."""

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
from migrator.tui.render.banners import BannerLevel, BannerMessage
from migrator.tui.render.home_lists import RunbookFile
from migrator.tui.render.rows import Row, spread
from migrator.tui.render.text import MUTED, joined, line
from migrator.tui.screens.base import ConsoleScreen
from migrator.tui.widgets.scroll_pane import ScrollPane
from migrator.tui.widgets.table import Table
from migrator.tui.widgets.text_grid import TextGrid
from migrator.views.sessions import SessionRow, TargetView

_FIRST_PAGE = 200
_PREVIEWED_MESSAGES = 20


class HomeScreen(ConsoleScreen):
    """The home screen is where the console opens without a run. With an empty store, it shows how to begin."""

    BINDINGS = keys.bind("target", "snapshot", "rollback")
    AUTO_FOCUS = "#runbooks"
    KEY_BAR = ("open", "next_pane", "filter", "snapshot", "target")
    FILTERS_BY = "session id"

    def __init__(self) -> None:
        super().__init__()
        self.runbooks = Table[Path, RunbookFile](
            "Runbooks", home_lists.RUNBOOK_COLUMNS, home_lists.runbook_cells, id="runbooks"
        )
        self.runs = Table[str, Run]("Runs", home_lists.RUN_COLUMNS, home_lists.run_cells, id="runs")
        self.sessions = Table[str, SessionRow](
            "Live sessions",
            home_lists.SESSION_COLUMNS,
            lambda row: home_lists.session_cells(row, self._names),
            id="sessions",
        )
        self._targets = TextGrid.framed("Targets")
        self._welcome = TextGrid.framed("Welcome")
        self._preview = ScrollPane("Conversation", id="preview")
        self._runbook_files: list[RunbookFile] = []
        self._runs: list[Run] | None = None
        self._target: TargetView | None = None
        self._names: dict[str, str] = {}
        """Maps the digests of instructions to the names that runbooks give them."""
        self._any_session: bool | None = None
        """Whether the target has a session, or None until that has been read."""

    def compose_body(self) -> ComposeResult:
        yield self._welcome
        yield Horizontal(self._targets, self.runbooks, self.runs, id="lists")
        yield Horizontal(self.sessions, self._preview, id="live-sessions")

    def on_mount(self) -> None:
        self._preview.can_focus = False
        self._rows_poll = self.start_poll(self._read_rows, 1)
        self._detail_poll = self.start_poll(self._read_preview, 1)
        self.start_poll(self._read_keys, 1)
        self.start_poll(self._read_runs, 1)
        self.start_poll(self._read_target, 1)
        self.start_poll(self._read_runbooks)

    async def _read_keys(self) -> None:
        target = self.app.target
        text = self.filter_bar.value
        if not self._any_session:  # show a first page at once, since listing every session can be slow
            first_page = await self.app.queries.first_session_ids(target, _FIRST_PAGE)
            self.sessions.set_keys(first_page)
            self._any_session = bool(first_page)
        self.sessions.set_keys(await self.app.queries.session_ids(target, text), "No session matches.")

    async def _read_rows(self) -> None:
        self.sessions.set_rows(await self.app.queries.sessions(self.app.target, self.sessions.wanted_keys))

    async def _read_preview(self) -> None:
        session = self.sessions.selected
        if self.wide and session:
            shown = await self.app.migrator.sessions(self.app.target).show(session.id)
            self._preview.show(transcripts.conversation_rows(shown.transcript, _PREVIEWED_MESSAGES))
            self._preview.set_titles(line(session.id))
            self._preview.scroll_end(animate=False)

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
        known = [file.loaded for file in self._runbook_files if isinstance(file.loaded, Migration)]
        known += [run.migration for run in (self._runs or [])[:20]]
        names = home_lists.name_instructions(self._target, known)
        if names != self._names:
            self._names = names
            self._rows_poll.wake()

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
        if self._any_session is None:
            return isinstance(self.read_error, StoreMissingError)
        return not self._any_session and not self._runs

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
            default = home_lists.instructions_label(self._target.default, self._names)
            title = joined(title, joined(line("new sessions get", MUTED), default, by=" "), by="  ")
        yield spread(title, self.freshness_label())

    def error_banner(self) -> BannerMessage | None:
        if self._is_empty:
            return None
        return super().error_banner()

    def banner_message(self) -> BannerMessage | None:
        if self._is_empty or self._runs is None:
            return None
        if run := self._open_run:
            return self._open_run_banner(run)
        if not self._runbook_files:
            text = "To migrate these sessions, put a runbook in runbooks/. `migrator init` writes one."
            return BannerMessage(BannerLevel.INFO, text)
        actions = {}
        if self.focused is self.runbooks:
            actions["open"] = "see its plan"
        return BannerMessage(BannerLevel.INFO, "Pick a runbook. Nothing changes until you start it.", actions)

    def _open_run_banner(self, run: Run) -> BannerMessage:
        level = BannerLevel.INFO if run.status is RunStatus.RUNNING else BannerLevel.ATTENTION
        text = f"Run {run.id}, {run.runbook.name}, is {run.status}."
        if self.selected_id == run.id:
            return BannerMessage(level, text, {"open": "open it"})
        return BannerMessage(level, text, {"next_pane": "to Runs"})

    def draw(self) -> None:
        migrator = self.app.migrator
        self.set_class(self._is_empty, "-empty")
        if self._is_empty:
            configured = migrator.config.path is not None
            self._welcome.show(home_lists.welcome_rows(configured=configured, store=migrator.store_name))
        if self._target:
            self._targets.show(home_lists.target_rows(migrator.config.targets, self._target, self._names))
        self.sessions.set_titles(joined("Live sessions", f"{len(self.sessions.keys):,}"))

    def allows(self, action: str) -> bool:
        match action:
            case "back":
                return self.filter_bar.display
            case "target":
                return len(self.app.migrator.config.targets) > 1
            case "snapshot":
                return self.focused is self.sessions and self.sessions.selected_key is not None
            case "open" | "next_pane" | "filter":
                return not self._is_empty
        return True

    @property
    def key_bar_actions(self) -> tuple[str, ...]:
        return tuple(action for action in super().key_bar_actions if action != "rollback")

    def key_label(self, action: str) -> str:
        match action:
            case "open" if self.focused is self.runbooks:
                return "plan"
            case "quit":
                return "quit"
            case "back":
                return "clear filter"
        return super().key_label(action)

    async def open_selected(self) -> None:
        if self.focused is self.runbooks and self.runbooks.selected_key:
            await self.app.navigator.open_plan(self.runbooks.selected_key)
        elif self.focused is self.runs and self.runs.selected_key:
            await self.app.navigator.open_run(self.runs.selected_key)
        elif self.focused is self.sessions and self.sessions.selected_key:
            await self.app.navigator.open_session(None, self.sessions.selected_key)

    def action_filter(self) -> None:
        self.set_focus(self.sessions)
        super().action_filter()

    async def action_snapshot(self) -> None:
        await self.app.navigator.open_snapshot(None, self.sessions.selected_key or "")

    async def action_target(self) -> None:
        names = list(self.app.migrator.config.targets)
        self.app.target = names[(names.index(self.app.target) + 1) % len(names)]
        await self.app.navigator.open_home()

    def action_rollback(self) -> None:
        self.app.report("Open a run first: the rollback key undoes the run that is on screen.")
