"""The keys, and what the states mean."""

from collections.abc import Iterator

from textual.app import ComposeResult
from textual.containers import Container

from migrator.tui import keys
from migrator.tui.live_run import Feed
from migrator.tui.render.results import MEANINGS
from migrator.tui.render.rows import BLANK, REST, Row, fact, note, row, section
from migrator.tui.render.text import ACTIVE, MUTED, line, word
from migrator.tui.screens.run_base import InRun
from migrator.tui.widgets.scroll_pane import Pane

_COLUMNS = {
    "ON": "whether the session is pinned to the old instructions or the new",
    "COMPLETE": "how much of the conversation its snapshot's summary covers, from 0 to 1",
    "REGRESS": "how much worse its replay was, from 0 to 1; - if none ran, ? if it was inconclusive",
}


class HelpScreen(InRun[Feed | None]):
    AUTO_FOCUS = "#keys"
    OWN_KEY = "help"

    def __init__(self, feed: Feed | None) -> None:
        super().__init__(feed)
        self._keys, self._words = Pane("Keys", id="keys"), Pane("Words", id="words")

    def body(self) -> ComposeResult:
        yield Container(self._keys, self._words, classes="split")

    def on_resize(self) -> None:
        words = [
            *section(
                "States of a session", (fact(word(state), meaning) for state, meaning in MEANINGS.items())
            ),
            *section("Columns", (fact(title, meaning) for title, meaning in _COLUMNS.items())),
        ]
        self._keys.show([*self._key_rows(), *([] if self.wide else words)])
        self._words.show(words)

    def _key_rows(self) -> Iterator[Row]:
        for title, group in keys.GROUPS.items():
            rows = (
                row(
                    line(" ".join(self.app.keymap.all(name)), f"bold {ACTIVE}"),
                    action.help,
                    line(name, MUTED),
                    widths=(7, REST, 16),
                )
                for name, action in group.items()
                if not (action.writes and self.app.migrator.read_only)
            )
            yield from section(title, rows)
        yield from (
            BLANK,
            note('To change a key, name it under [console.keys] in migrator.toml: rollback = "U"'),
        )
