"""Lists the actions that work on the screen, for Textual's command palette."""

from functools import partial

from textual.command import Hit, Hits, Provider
from textual.content import Content

from migrator.tui import keys
from migrator.tui.render.text import ACTIVE, line
from migrator.tui.screens.base import ConsoleScreen

_GROUPS = ("Look", "Console", "Steer")
"""The actions that write come last, so that a stray Enter cannot pick one."""
_KEY_WIDTH = 4


class ActionProvider(Provider):
    """Offers each action on one line, after its key. Every word that is typed must be in its name or its help."""

    async def discover(self) -> Hits:
        async for hit in self.search(""):
            yield hit

    async def search(self, query: str) -> Hits:
        screen = self.screen
        if not isinstance(screen, ConsoleScreen):
            return
        names = [name for group in _GROUPS for name in keys.GROUPS[group] if screen.is_available(name)]
        for place, name in enumerate(names):
            action = keys.ACTIONS[name]
            words = f"{name} {screen.key_label(name)} {action.help}".casefold()
            if all(word in words for word in query.casefold().split()):
                key = line(screen.app.keymap.first(name), f"bold {ACTIVE}")
                shown = key.pad_right(max(1, _KEY_WIDTH - key.cell_length)) + Content(action.help)
                run = partial(screen.app.call_later, screen.app.run_action, name, screen)
                yield Hit(1 - place / len(names), shown, run, text=action.help)
