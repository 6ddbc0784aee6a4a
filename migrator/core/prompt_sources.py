"""Defines what a prompt source is: a place besides local files where a team keeps its prompts.

A source's methods are plain, blocking calls. They raise InputError for a name or a setting that is wrong, and
OutageError if the source does not answer. Their messages may be stored, so they never contain a key.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, runtime_checkable

from migrator.core.instructions import PartialInstructions
from migrator.core.labels import PromptLabel
from migrator.core.values import JsonObject


@dataclass(frozen=True, slots=True)
class PromptSourceSettings:
    """What a prompt source is opened with."""

    folder: Path
    """The folder of the file that has the reference, or else the working directory."""
    url: str | None
    """The address that migrator.toml gives for this scheme, if any."""
    timeout: float
    """The seconds that one request may take."""


@dataclass(frozen=True, slots=True)
class PromptVersion:
    """One version of a prompt, as its source has it."""

    prompt: str
    """The prompt's name, which all its versions share."""
    version: str
    content: str | list[JsonObject] | PartialInstructions
    """A template or chat messages, whose slots are then converted, or instructions, which are used as they are."""
    address: str = ""
    """Which registry or repository it is in. This is stored and shown, so it contains no password."""
    label: str | None = None
    """The label that it was read through, if that is one which can be moved."""
    config: JsonObject = field(default_factory=dict)
    """The model config that is stored with it."""
    by_version: str | None = None
    """The name that reads this very version again. Leave it out if a version's text cannot change."""


class PromptSource(Protocol):
    """Reads prompts by name."""

    def read(self, name: str) -> PromptVersion:
        """Returns the version that `name` stands for now. `name` is what follows the scheme and its colon."""


@runtime_checkable
class LabelMover(Protocol):
    """What a prompt source has besides `read`, if a run can move its labels."""

    def check_move(self, label: PromptLabel, old: str, new: str) -> None:
        """Raises InputError if the label should not be moved from version `old` to `new`. It changes nothing."""

    def read_label(self, label: PromptLabel) -> str | None:
        """Returns the version that the label names, or None if there is no such label any more."""

    def move_label(self, label: PromptLabel, old: str, new: str) -> None:
        """Makes the label name version `new`. A source that can do so refuses unless it still names `old`."""


OpenPromptSource = Callable[[PromptSourceSettings], PromptSource]
"""Makes a prompt source. It is called for each use, and should connect to nothing yet."""
