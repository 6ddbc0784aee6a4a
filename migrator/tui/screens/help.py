"""Shows the keys, and what the states and columns mean."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.containers import Container

from migrator.tui import keys
from migrator.tui.live_run import LiveRun
from migrator.tui.render.results import STATE_MEANINGS
from migrator.tui.render.rows import REST, Row, fact, note, row, section
from migrator.tui.render.text import ACTIVE, MUTED, line, state_label
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.widgets.scroll_pane import ScrollPane

_HOME_COLUMNS = {
    "PINNED": "the instructions that the session's next turn gets",
    "SERVED": "those that its latest turn got; coloured if they are others",
    "ACTIVITY": "idle, busy with a turn, or waiting for a tool or an approval",
    "ACTIVE": "how long ago it was last active",
}
_RUN_COLUMNS = {
    "ON": "whether it is pinned to the old instructions or the new",
    "COMPLETE": "how much of the conversation its snapshot's summary covers, from 0 to 1",
    "REGRESS": "how much worse its replay was, from 0 to 1; - if none ran, ? if it was inconclusive",
}
_WORD_WIDTH = 12
_GROUPS = ("Steer", "Look", "Console", "Move")
"""The keys that anyone would guess come last, where a short screen hides them."""


class HelpScreen(RunAwareScreen[LiveRun | None]):
    """The help screen lists the keys as they are configured, beside a short glossary."""

    AUTO_FOCUS = "#keys"
    KEY_BAR = ("next_pane",)
    OPENED_BY = "help"

    def __init__(self, live_run: LiveRun | None) -> None:
        super().__init__(live_run)
        self._keys = ScrollPane("Keys", id="keys")
        self._words = ScrollPane("Glossary", id="words")

    def compose_body(self) -> ComposeResult:
        yield Container(self._keys, self._words, classes="split")

    def on_resize(self) -> None:
        states = [fact(state_label(state), text, width=_WORD_WIDTH) for state, text in STATE_MEANINGS.items()]
        words = section("States of a session in a run", states)
        for title, meanings in (
            ("Columns on the home screen", _HOME_COLUMNS),
            ("Columns of a run", _RUN_COLUMNS),
        ):
            words += section(title, (fact(*meaning, width=_WORD_WIDTH) for meaning in meanings.items()))
        remap = note(
            'Give its name, from the right of the list, under [console.keys] in migrator.toml: rollback = "U"'
        )
        words += section("To change a key", [remap])
        left = list(self._key_rows())
        if not self.wide:
            left += words
        self._keys.show(left)
        self._words.show(words)

    def allows(self, action: str) -> bool:
        if action == "next_pane":
            return self.wide
        return super().allows(action)

    def _key_rows(self) -> Iterator[Row]:
        for title in _GROUPS:
            rows = []
            for name, action in keys.GROUPS[title].items():
                if action.writes and self.app.migrator.read_only:
                    continue
                bound = line(" ".join(self.app.keymap.all(name)), f"bold {ACTIVE}")
                rows.append(row(bound, action.help, line(name, MUTED), widths=(7, REST, 16)))
            yield from section(title, rows)
