"""The three seconds between the rollback key and the rollback."""

import asyncio
import math
import time
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.screen import ModalScreen

from migrator.core.errors import MigratorError
from migrator.text import plural
from migrator.tui import keys
from migrator.tui.commands import Command
from migrator.tui.live_run import Feed
from migrator.tui.render.rows import BLANK, note, row
from migrator.tui.render.text import BAD, bar, line
from migrator.tui.widgets.key_bar import KeyBar, Offer
from migrator.tui.widgets.text_grid import Sheet

if TYPE_CHECKING:
    from migrator.tui.app import Console


class Countdown(ModalScreen[None], inherit_bindings=False):
    """It only shows the rollback. That is committed before this is drawn, and happens whatever becomes of it."""

    BINDINGS = keys.bind("open", "back", "quit")

    if TYPE_CHECKING:

        @property
        def app(self) -> Console: ...  # type: ignore[override]

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self._feed, self._run_id = feed, feed.run.id
        self._sheet, self._key_bar = Sheet(), KeyBar()
        self._longest = 0.0
        self._hurried = False
        self._scheduled = self.app.steering.send(self.app.steering.schedule_rollback(self._run_id))

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog -alarm") as dialog:
            dialog.border_title = f"Roll back {self._run_id}"
            yield from (self._sheet, self._key_bar)

    def on_mount(self) -> None:
        key = self.app.keymap.first
        self._key_bar.show([Offer("open", key("open"), "do it now"), Offer("back", key("back"), "cancel")])
        self._draw()
        self.set_interval(0.1, self._draw)
        self.run_worker(self._follow())

    async def _follow(self) -> None:
        undone = False
        try:
            if await asyncio.shield(self._scheduled):
                await self.app.migrator.runs.wait_out_rollback(self._run_id)
                await self._feed.take_pulse()
                undone = self._feed.rolled_back
        except MigratorError as error:
            self.app.report(MigratorError(f"The rollback is recorded, and not yet seen to be done. {error}"))
        self.app.call_later(self._close, undone)

    async def _close(self, undone: bool) -> None:
        if self.is_active:
            await self.app.pop_screen()
            if undone:
                await self.app.routes.result(self._feed)

    def _draw(self) -> None:
        run, view = self._feed.run, self._feed.view
        left = max(0, run.rollback_due - time.time()) if run.rollback_due and not self._hurried else 0
        self._longest = max(self._longest, left)
        doing = f"Rolling back in {math.ceil(left)}" if left else "Rolling back…"
        who = plural(view.moved + view.births.on_new, "session") if view else "Every session that moved"
        default = " and the default" if run.prior_default_digest else ""
        recorded = self._scheduled.done() and self._scheduled.result()
        self._sheet.show(
            [
                row(line(doing if recorded else "Asking the store…", f"bold {BAD}")),
                row(bar(left, self._longest, self._sheet.size.width, BAD), wrap=False),
                note(f"{who}{default} will return to {run.migration.old.label}. Every turn is kept.", ""),
                BLANK,
                note("It happens even if this terminal closes." if recorded else "It is not recorded yet."),
            ]
        )

    async def _once_scheduled(self, command: Command) -> str:
        if await self._scheduled:
            return await command
        command.close()
        return ""

    def action_open(self) -> None:
        if not self._hurried:
            self._hurried = True
            steering = self.app.steering
            steering.send(self._once_scheduled(steering.roll_back_now(self._run_id)))

    async def action_back(self) -> None:
        steering = self.app.steering
        steering.send(self._once_scheduled(steering.cancel_rollback(self._run_id)))
        await self._close(undone=False)

    def action_quit(self) -> None:
        self.app.exit()
