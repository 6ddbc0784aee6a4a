"""A dialog that asks before anything is changed. `y` confirms, and Enter never does."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input

from migrator.tui import keys
from migrator.tui.render.rows import BLANK, Row, row
from migrator.tui.render.text import ACTIVE, MUTED, line
from migrator.tui.widgets.key_bar import KeyBar, Offer
from migrator.tui.widgets.text_grid import Sheet

if TYPE_CHECKING:
    from migrator.tui.app import Console


class QuestionScreen(ModalScreen[None], inherit_bindings=False):
    """It is a form, so the rollback key is not bound here: a reason may well begin with that letter."""

    BINDINGS = keys.bind("confirm", "back", "open", "next_pane", "up", "down")
    AUTO_FOCUS = ""

    if TYPE_CHECKING:

        @property
        def app(self) -> Console: ...  # type: ignore[override]

    def __init__(
        self, title: str, rows: Sequence[Row], choices: Mapping[str, str], then: Callable[[str, str], object]
    ) -> None:
        """`choices` says what each would do. `then` is given the one chosen, and the reason."""
        super().__init__()
        self._title, self._rows, self._choices, self._then = title, rows, choices, then
        self._chosen = 0
        self._sheet, self._key_bar = Sheet(), KeyBar()
        self._reason = Input(placeholder="Reason, for the audit log", compact=True, select_on_focus=False)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog") as dialog:
            dialog.border_title = line(self._title)
            yield from (self._sheet, self._reason, self._key_bar)

    def on_mount(self) -> None:
        self._draw()

    def on_descendant_focus(self) -> None:
        self._draw()

    def _draw(self) -> None:
        choices = (
            row(
                Content.styled(f"› {name}", f"bold {ACTIVE}") if n == self._chosen else Content(f"  {name}"),
                line(effect, "" if n == self._chosen else MUTED),
                widths=(11,),
            )
            for n, (name, effect) in enumerate(self._choices.items())
        )
        self._sheet.show([*self._rows, BLANK, *choices])
        labels = {"open": "done"} if self.focused else {"confirm": "confirm", "next_pane": "reason"}
        labels |= {"down": "choose"} if len(self._choices) > 1 and not self.focused else {}
        labels |= {"back": "cancel"}
        self._key_bar.show(
            [Offer(name, self.app.keymap.first(name), label) for name, label in labels.items()]
        )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.focused or action in ("open", "back", "next_pane")

    def action_up(self) -> None:
        self._chosen = max(self._chosen - 1, 0)
        self._draw()

    def action_down(self) -> None:
        self._chosen = min(self._chosen + 1, len(self._choices) - 1)
        self._draw()

    def action_next_pane(self) -> None:
        self.set_focus(None if self.focused else self._reason)
        self._draw()

    def action_open(self) -> None:
        if self.focused:
            self.action_next_pane()
        else:
            self.app.report(f"Enter does not confirm. Press {self.app.keymap.first('confirm')}.")

    async def action_confirm(self) -> None:
        caught_up = asyncio.Event()  # the field may still be taking in what was typed ahead
        self._reason.call_later(caught_up.set)
        await caught_up.wait()
        self._then(list(self._choices)[self._chosen], self._reason.value.strip())
        await self.app.pop_screen()

    async def action_back(self) -> None:
        await self.app.pop_screen()
