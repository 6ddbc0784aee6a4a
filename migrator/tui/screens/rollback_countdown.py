"""Shows the three seconds between the rollback key and the rollback."""

import asyncio
import math
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen

from migrator.core.errors import MigratorError
from migrator.text import plural
from migrator.tui import keys
from migrator.tui.commands import Command
from migrator.tui.live_run import LiveRun
from migrator.tui.render.rows import BLANK, note, row
from migrator.tui.render.text import BAD, WARN, line, progress_bar
from migrator.tui.screens.app_interface import ScreenHost
from migrator.tui.widgets.key_bar import KeyBar, KeyHint
from migrator.tui.widgets.text_grid import TextGrid

_MOST_WARNINGS = 3


class RollbackCountdown(ModalScreen[None], inherit_bindings=False):
    """This dialog schedules a rollback when it is created, and counts down to it.

    Once the store has recorded the rollback, it happens even if the dialog or the terminal closes.
    Only the back key cancels it.
    """

    BINDINGS = keys.bind("open", "back", "quit")

    if TYPE_CHECKING:

        @property
        def app(self) -> ScreenHost: ...  # type: ignore[override]

    def __init__(self, live_run: LiveRun) -> None:
        super().__init__()
        self._live_run = live_run
        self._run_id = live_run.run.id
        self._dialog = Vertical(classes="dialog -alarm")
        self._grid = TextGrid()
        self._key_bar = KeyBar()
        self._total_seconds = 0.0
        self._countdown_skipped = False
        self._warnings: list[str] = []
        self._runs_in_the_way: list[str] = []
        self._scheduled = self.app.commands.send(self.app.commands.schedule_rollback(self._run_id))

    def compose(self) -> ComposeResult:
        with self._dialog:
            yield from (self._grid, self._key_bar)

    def on_mount(self) -> None:
        key = self.app.keymap.first
        self._key_bar.show(
            [KeyHint("open", key("open"), "do it now"), KeyHint("back", key("back"), "cancel")]
        )
        self._draw()
        self.set_interval(0.1, self._draw)
        self.run_worker(self._close_when_done())
        self.run_worker(self._read_warnings())

    async def _read_warnings(self) -> None:
        with suppress(MigratorError):  # the rollback itself reports a store that fails
            self._runs_in_the_way = await self.app.queries.runs_in_the_way(self._run_id)
        self._warnings = await self.app.queries.rollback_warnings(self._run_id)

    async def _close_when_done(self) -> None:
        """Wait until the rollback has happened or been cancelled, and then close the dialog."""
        rolled_back = False
        try:
            if await asyncio.shield(self._scheduled):
                await self.app.migrator.runs.wait_out_rollback(self._run_id)
                await self._live_run.read_header()
                rolled_back = self._live_run.rolled_back
        except MigratorError as error:
            self.app.report(
                MigratorError(
                    f"The rollback is recorded, but the console cannot tell whether it has finished. {error}"
                )
            )
        self.app.call_later(self._close, rolled_back)

    async def _close(self, rolled_back: bool) -> None:
        if self.is_active:
            await self.app.pop_screen()
            if rolled_back:
                await self.app.navigator.open_result(self._live_run)

    def _seconds_left(self) -> float:
        due = self._live_run.run.rollback_due
        if not due or self._countdown_skipped:
            return 0
        return max(0, due - time.time())

    def _describe_effect(self) -> str:
        run = self._live_run.run
        view = self._live_run.view
        if self._runs_in_the_way:
            later = " and ".join(self._runs_in_the_way)
            return f"It will be incomplete: {later} ran on top of {run.id}, and must be rolled back first."
        if self._live_run.rollback_only_stops:
            none_yet = f"No session is on {run.migration.new.label} yet, and none will move."
            return f"{none_yet} The run ends, and is listed as rolled back."
        subject = "Every session that moved"
        if view:
            subject = plural(view.moved + view.new_sessions.on_new, "session")
        if run.prior_default_digest:
            subject += " and the default"
        elif view and view.ramp:
            subject += ", and all new ones,"
        effect = f"{subject} will be rolled back to {run.migration.old_label}. Every turn is kept."
        if view and view.label and view.label.move.state.in_force:
            effect += f" Then {view.label.move.label} is moved back."
        return effect

    def _draw(self) -> None:
        left = self._seconds_left()
        self._total_seconds = max(self._total_seconds, left)
        verb, doing = "Roll back", "Rolling back"
        if self._live_run.rollback_only_stops:
            verb, doing = "Stop", "Stopping"
        self._dialog.border_title = f"{verb} {self._run_id}"
        if self._scheduled.done() and self._scheduled.result():
            headline = f"{doing} in {math.ceil(left)}" if left else f"{doing}…"
            footnote = "It happens even if this terminal closes."
        else:
            headline = "Asking the store…"
            footnote = "It is not recorded yet."
        self._grid.show(
            [
                row(line(headline, f"bold {BAD}")),
                row(progress_bar(left, self._total_seconds, self._grid.size.width, BAD), wrap=False),
                note(self._describe_effect(), ""),
                *(row(line(warning, WARN)) for warning in self._warnings[:_MOST_WARNINGS]),
                BLANK,
                note(footnote),
            ]
        )

    async def _once_scheduled(self, command: Command) -> str:
        """Run `command` after the rollback has been recorded, or drop it if recording failed."""
        if await self._scheduled:
            return await command
        command.close()
        return ""

    def action_open(self) -> None:
        if not self._countdown_skipped:
            self._countdown_skipped = True
            commands = self.app.commands
            commands.send(self._once_scheduled(commands.roll_back_now(self._run_id)))

    async def action_back(self) -> None:
        commands = self.app.commands
        commands.send(self._once_scheduled(commands.cancel_rollback(self._run_id)))
        await self._close(rolled_back=False)

    def action_quit(self) -> None:
        self.app.exit()
