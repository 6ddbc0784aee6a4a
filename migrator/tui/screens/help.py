"""Shows the keys, and what the states and columns mean."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.containers import Container

from migrator.tui import keys
from migrator.tui.live_run import LiveRun
from migrator.tui.render.results import STATE_MEANINGS
from migrator.tui.render.rows import BLANK, REST, Row, fact, note, row, section
from migrator.tui.render.text import ACTIVE, MUTED, line, state_label
from migrator.tui.screens.run_base import RunAwareScreen
from migrator.tui.widgets.scroll_pane import ScrollPane

_COLUMN_MEANINGS = {
    "ON": "whether the session is pinned to the old instructions or the new",
    "COMPLETE": "how much of the conversation its snapshot's summary covers, from 0 to 1",
    "REGRESS": "how much worse its replay was, from 0 to 1; - if none ran, ? if it was inconclusive",
}


class HelpScreen(RunAwareScreen[LiveRun | None]):
    """The help screen lists the keys as they are configured, beside a short glossary."""

    AUTO_FOCUS = "#keys"
    OPENED_BY = "help"

    def __init__(self, live_run: LiveRun | None) -> None:
        super().__init__(live_run)
        self._keys = ScrollPane("Keys", id="keys")
        self._words = ScrollPane("Words", id="words")

    def compose_body(self) -> ComposeResult:
        yield Container(self._keys, self._words, classes="split")

    def on_resize(self) -> None:
        states = [fact(state_label(state), meaning) for state, meaning in STATE_MEANINGS.items()]
        columns = [fact(title, meaning) for title, meaning in _COLUMN_MEANINGS.items()]
        words = [*section("States of a session", states), *section("Columns", columns)]
        left = list(self._key_rows())
        if not self.wide:
            left += words
        self._keys.show(left)
        self._words.show(words)

    def _key_rows(self) -> Iterator[Row]:
        for title, group in keys.GROUPS.items():
            rows = []
            for name, action in group.items():
                if action.writes and self.app.migrator.read_only:
                    continue
                bound = line(" ".join(self.app.keymap.all(name)), f"bold {ACTIVE}")
                rows.append(row(bound, action.help, line(name, MUTED), widths=(7, REST, 16)))
            yield from section(title, rows)
        yield BLANK
        yield note('To change a key, name it under [console.keys] in migrator.toml: rollback = "U"')
