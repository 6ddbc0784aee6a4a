"""Maps the names of renamed tools and their arguments, from the model's to the app's or the other way."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from migrator.hooks.agent_changes import ServedTool


@dataclass(frozen=True)
class NameTranslation:
    """The names to translate, in one direction. A subclass applies them to its own kind of message."""

    tools: Mapping[str, str]
    arguments: Mapping[str, Mapping[str, str]]
    """Each tool's renamed arguments, under the name that the tool has before it is translated."""

    @classmethod
    def to_app(cls, served: Iterable[ServedTool]) -> Self:
        """Returns the translation of the model's names into the app's."""
        renamed = [tool for tool in served if tool.is_renamed]
        return cls(
            {tool.name: tool.own_name for tool in renamed},
            {tool.name: tool.own_arguments for tool in renamed},
        )

    def reversed(self) -> Self:
        """Returns the translation in the other direction."""
        arguments = {self.tools[name]: _inverted(names) for name, names in self.arguments.items()}
        return type(self)(_inverted(self.tools), arguments)


def _inverted(names: Mapping[str, str]) -> dict[str, str]:
    return {new: old for old, new in names.items()}
