"""Defines the dialog that asks for confirmation before anything is changed."""

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input

from migrator.tui import keys
from migrator.tui.render.rows import BLANK, Row, row
from migrator.tui.render.text import ACTIVE, MUTED, line
from migrator.tui.screens.app_interface import ScreenHost
from migrator.tui.widgets.key_bar import KeyBar, KeyHint
from migrator.tui.widgets.text_grid import TextGrid

_LABEL_WIDTH = 11
"""That of a fact's label, so that the choices line up with the facts above them."""


class ConfirmDialog(ModalScreen[None], inherit_bindings=False):
    """This dialog offers one or more choices, and a field for the reason. `y` confirms, and Enter never does.

    The rollback key is not bound here, because a reason may well begin with that letter.
    """

    BINDINGS = keys.bind("confirm", "back", "open", "next_pane", "up", "down")
    AUTO_FOCUS = ""

    if TYPE_CHECKING:

        @property
        def app(self) -> ScreenHost: ...  # type: ignore[override]

    def __init__(
        self,
        title: str,
        rows: Sequence[Row],
        choices: Mapping[str, str],
        on_confirm: Callable[[str, str], object],
        *,
        alarm: bool = False,
    ) -> None:
        """`choices` maps each choice to what it would do. `on_confirm` is given the choice and the reason.

        With `alarm` it is drawn as a warning, for a choice that goes against the evidence.
        """
        super().__init__()
        self._title = title
        self._rows = rows
        self._choices = choices
        self._send_choice = on_confirm
        self._alarm = alarm
        self._chosen = 0
        self._grid = TextGrid()
        self._key_bar = KeyBar()
        self._reason = Input(placeholder="Reason, for the audit log", compact=True, select_on_focus=False)

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog -alarm" if self._alarm else "dialog") as dialog:
            dialog.border_title = line(self._title)
            yield from (self._grid, self._reason, self._key_bar)

    def on_mount(self) -> None:
        self._draw()

    def on_descendant_focus(self) -> None:
        self._draw()

    def _draw(self) -> None:
        self._grid.show([*self._rows, BLANK, *self._choice_rows()])
        labels = self._key_labels().items()
        self._key_bar.show(
            [KeyHint(action, self.app.keymap.first(action), label) for action, label in labels]
        )

    def _choice_rows(self) -> Iterator[Row]:
        widths = (max(_LABEL_WIDTH, max(map(len, self._choices)) + len("›  ")),)
        for index, (name, effect) in enumerate(self._choices.items()):
            if index == self._chosen:
                yield row(Content.styled(f"› {name}", f"bold {ACTIVE}"), line(effect), widths=widths)
            else:
                yield row(Content(f"  {name}"), line(effect, MUTED), widths=widths)

    def _key_labels(self) -> dict[str, str]:
        if self.focused:
            return {"open": "done", "back": "cancel"}
        labels = {"confirm": "confirm", "next_pane": "reason", "back": "cancel"}
        if len(self._choices) > 1:
            labels["down"] = "choose"
        return labels

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """While the reason is being typed, leave every key to the field except those that get out of it."""
        return not self.focused or action in ("open", "back", "next_pane")

    def on_key(self, event: events.Key) -> None:
        """Say why a key of the screen below does nothing."""
        if not self.focused and self.app.keymap.action_of(event.key, event.character):
            self.app.explain(f"Close this dialog first, with {self.app.keymap.first('back')}.")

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
        caught_up = asyncio.Event()  # the field may still have typed characters in its queue
        self._reason.call_later(caught_up.set)
        await caught_up.wait()
        choice = list(self._choices)[self._chosen]
        self._send_choice(choice, self._reason.value.strip())
        await self.app.pop_screen()

    async def action_back(self) -> None:
        await self.app.pop_screen()
