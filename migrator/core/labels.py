"""Describes where a prompt was read, and what became of the label that a run moves there.

A reference, such as `mlflow:support@production`, names a prompt in a prompt source. A label is a name that can be
moved from one version of a prompt to another: Langfuse's label, MLflow's alias or git's branch.
"""

import re
from dataclasses import dataclass
from enum import StrEnum

from migrator.core.values import Frozen

_REFERENCE = re.compile(r"([A-Za-z][A-Za-z0-9_-]+):(.*)", re.DOTALL)
_COMMIT = re.compile(r"[0-9a-f]{40,64}")

LEFT_ALONE = "is left alone"
"""What the note of a `move_label` step says if the step did not move its label."""
LABEL_EVENT = "label"
LABEL_FAILURE_EVENT = "label_not_moved_back"


def split_reference(reference: str) -> tuple[str, str]:
    """Returns a reference's scheme, in lower case, and what follows its colon. The scheme is empty if it has none."""
    if match := _REFERENCE.fullmatch(reference):
        return match[1].lower(), match[2].strip()
    return "", reference


def describe_version(version: str) -> str:
    """Returns a phrase such as "version 3" or "commit 1a2b3c4d5e"."""
    noun = "commit" if _COMMIT.fullmatch(version) else "version"
    return f"{noun} {short_version(version)}"


def short_version(version: str) -> str:
    return version[:10] if _COMMIT.fullmatch(version) else version


class PromptLabel(Frozen):
    """One label of one prompt."""

    reference: str
    """The reference that reads the prompt through this label, as a runbook wrote it."""
    address: str
    prompt: str
    name: str

    @property
    def scheme(self) -> str:
        return split_reference(self.reference)[0]

    @property
    def identity(self) -> tuple[str, ...]:
        """Returns what two labels have in common if they are the same, however their references are spelled."""
        return self.scheme, self.address, self.prompt, self.name

    def __str__(self) -> str:
        return self.reference


class PromptOrigin(Frozen):
    """The version that a reference named when it was read. A run freezes this with the text."""

    reference: str
    address: str
    prompt: str
    version: str
    hash: str
    """The digest of the instructions that were read. Some registries let a version's text change."""
    label: str | None = None
    by_version: str | None = None
    """The reference that reads this very version again, if its text could change."""
    config_keys: list[str] = []
    """The names in the model config that is stored with the prompt. Its values are neither applied nor kept."""
    config_hash: str = ""

    def is_same_prompt(self, other: "PromptOrigin") -> bool:
        same_scheme = split_reference(self.reference)[0] == split_reference(other.reference)[0]
        return same_scheme and (self.address, self.prompt) == (other.address, other.prompt)

    @property
    def config_warning(self) -> str | None:
        """Says that the prompt's model config is not applied, or returns None if it has none."""
        if not self.config_keys:
            return None
        return (
            f"{self.reference} has a model config ({', '.join(self.config_keys)}), which is not applied."
            " To set the model, name the prompt in an instructions file's `prompt_file`, beside `model`."
        )

    def __str__(self) -> str:
        place = f" in {self.address}" if self.address else ""
        return f"{self.reference} was {describe_version(self.version)}{place}, with hash {self.hash[:12]}"


class LabelChange(Frozen):
    """What a runbook's `move_label` step is to do, as it was worked out when the run started."""

    label: PromptLabel
    old_version: str
    new: PromptOrigin
    skipped_because: str = ""
    """Why this run leaves the label alone, as a run on a staging target does."""

    def __str__(self) -> str:
        if self.skipped_because:
            return f"{self.label} {LEFT_ALONE}: {self.skipped_because}"
        return f"{self.label} moves from {describe_version(self.old_version)} to {describe_version(self.new.version)}"


class LabelState(StrEnum):
    """How far a run has got with its label, or with moving it back."""

    MOVING = "moving"
    """The write is under way, or its outcome is not known."""
    MOVED = "moved"
    MOVED_BACK = "moved_back"
    NOT_MOVED = "not_moved"
    """A rollback found that the write had not taken effect."""
    LEFT = "left"
    """A rollback left the label alone, since someone else had moved it."""

    @property
    def in_force(self) -> bool:
        """Whether the label may name the run's version."""
        return self in (LabelState.MOVING, LabelState.MOVED)


@dataclass(frozen=True, slots=True)
class LabelMove:
    """The record of a label that a run has begun to move. It has all that a rollback needs."""

    run_id: str
    label: PromptLabel
    old_version: str
    new_version: str
    state: LabelState
    problem: str = ""
    """Why the last attempt to move it back failed, or where a label that was left alone points."""
    writing_until: float = 0
    """Until when a driver's write may still be on its way to the source."""

    @property
    def facts(self) -> tuple[str, ...]:
        """Returns every field but `writing_until`, in the order in which the store and its seal have them."""
        label = self.label
        versions = (self.old_version, self.new_version)
        return (label.reference, label.address, label.prompt, label.name, *versions, self.state, self.problem)

    def __str__(self) -> str:
        old = describe_version(self.old_version)
        new = describe_version(self.new_version)
        match self.state:
            case LabelState.MOVED_BACK:
                return f"{self.label} was moved back from {new} to {old}"
            case LabelState.NOT_MOVED:
                return f"{self.label} names {old}, so there was nothing to move back"
            case LabelState.LEFT:
                return f"{self.label} was left alone: {self.problem}"
            case _ if self.problem:
                return f"{self.label} was not moved back from {new} to {old}: {self.problem}"
            case LabelState.MOVING:
                return f"a move of {self.label} from {old} to {new} was begun"
        return f"{self.label} was moved from {old} to {new}"
