"""Views of what a session was served, turn by turn, and of the moves and rollbacks between its turns."""

from dataclasses import dataclass
from enum import StrEnum

from migrator.core.messages import ToolCall


@dataclass(frozen=True, slots=True)
class TimelineTurn:
    """One turn. What is not known is None, as for a turn that was imported or that missed the hook."""

    number: int | None
    """Its number in the transcript, or None if the transcript lacks it, as when it failed before anything was said."""
    at: float | None = None
    digest: str | None = None
    run_id: str | None = None
    failed: bool | None = None
    agents: tuple[str, ...] = ()
    """The agents that replied, in order."""
    calls: tuple[ToolCall, ...] = ()
    user_text: str = ""
    resumed: bool = False
    """Whether this is the later part of a turn, which went on after an approval or a tool's result."""

    @property
    def remark(self) -> str:
        """Says in a few words what is unusual about the turn, if anything is."""
        remarks = {
            "failed": self.failed,
            "resumed": self.resumed,
            "no record from the hook": self.at is None,
            "got the app's own prompt": self.at is not None and self.digest is None,
            "not found in the transcript": self.number is None and not self.resumed,
        }
        return ", ".join(words for words, applies in remarks.items() if applies)


class PinChangeKind(StrEnum):
    MOVED = "moved"
    STARTED = "started"
    """It was a new session, and began on the run's instructions."""
    ROLLED_BACK = "rolled_back"


@dataclass(frozen=True, slots=True)
class PinChange:
    """A moment at which a run, or its rollback, changed which instructions a session gets."""

    kind: PinChangeKind
    at: float
    run_id: str
    digest: str | None
    """The instructions that the session had afterwards, if that is known."""
    actor: str | None = None
    reason: str = ""
    with_whole_run: bool = False
    """Whether it is a rollback of the whole run, and not of this session alone."""
    replaced: str | None = None
    """The instructions that a move took it from."""

    def describe(self, instructions: str) -> str:
        """Says what happened, given a name for `digest`, or "" if there is none."""
        if self.kind is PinChangeKind.STARTED:
            return f"started on the instructions of {self.run_id}"
        if self.kind is PinChangeKind.MOVED:
            return f"moved to {instructions} by {self.run_id}"
        text = f"{self.run_id} rolled back"
        if instructions:
            text += f" to {instructions}"
        text += f" by {self.actor}"
        if self.reason:
            text += f": {self.reason}"
        return text


@dataclass(frozen=True, slots=True)
class Timeline:
    """A session's turns and changes of pin, oldest first."""

    entries: tuple[TimelineTurn | PinChange, ...]

    @property
    def turns(self) -> list[TimelineTurn]:
        return [entry for entry in self.entries if isinstance(entry, TimelineTurn)]

    @property
    def changes(self) -> list[PinChange]:
        return [entry for entry in self.entries if isinstance(entry, PinChange)]
