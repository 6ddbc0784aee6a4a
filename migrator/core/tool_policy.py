"""The runbook's `tools` key, which says which tools are renamed."""

from typing import Annotated, Self

from pydantic import StringConstraints, model_validator

from migrator.core.instructions import ToolRename
from migrator.core.values import Frozen

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class NewNames(Frozen):
    """A tool's new name, the new names of its arguments, or both. Plain text is read as `to`."""

    to: Name | None = None
    arguments: dict[Name, Name] = {}

    @model_validator(mode="before")
    @classmethod
    def _read_plain_name(cls, given: object) -> object:
        if isinstance(given, str):
            return {"to": given}
        return given

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if self.to is None and not self.arguments:
            raise ValueError("give the new name as `to`, or new names for `arguments`")
        return self


class ToolPolicy(Frozen):
    """Which tools the change renames."""

    rename: dict[Name, NewNames] = {}

    @property
    def renames(self) -> list[ToolRename]:
        return [ToolRename(old, new.to or old, new.arguments) for old, new in self.rename.items()]
