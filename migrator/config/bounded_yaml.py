"""Parses YAML with limits on its expanded size, since a few lines of aliases can expand to gigabytes."""

from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import Composer
from ruamel.yaml.events import AliasEvent, ScalarEvent

MAX_VALUES = 500_000
MAX_CHARACTERS = 10_000_000


class ExpansionError(Exception):
    """The document expands past a limit. `line` is where it does so."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(cause)
        self.line = line


class _CountingComposer(Composer):
    """Counts values and characters while parsing, to refuse a file before any alias, key or `<<` merge is expanded."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self._values = 0
        self._characters = 0
        self._anchored: dict[int, tuple[int, int]] = {}
        """How many values and characters each finished node with an anchor contains, by the node's id."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.parser.peek_event()
        line = event.start_mark.line + 1
        values_before = self._values
        characters_before = self._characters
        node = super().compose_node(parent, index)
        if isinstance(event, AliasEvent):
            if id(node) not in self._anchored:
                raise ExpansionError(
                    line, "an alias is inside the value that it names, so it expands forever"
                )
            self._count(line, *self._anchored[id(node)])
            return node
        characters = len(event.value) if isinstance(event, ScalarEvent) else 0
        self._count(line, 1, characters)
        if event.anchor is not None:
            self._anchored[id(node)] = (self._values - values_before, self._characters - characters_before)
        return node

    def _count(self, line: int, values: int, characters: int) -> None:
        self._values += values
        self._characters += characters
        if self._values > MAX_VALUES:
            raise ExpansionError(
                line, f"with its aliases, the file expands to more than {MAX_VALUES:,} values"
            )
        if self._characters > MAX_CHARACTERS:
            raise ExpansionError(
                line, f"with its aliases, the file expands to more than {MAX_CHARACTERS:,} characters"
            )


def load_yaml(text: str) -> Any:
    """Parse one document into ruamel.yaml's own types, which keep their line numbers."""
    yaml = YAML()
    yaml.Composer = _CountingComposer
    return yaml.load(text)
