"""A runbook can require that its change has passed on a staging target, which gets copies of real sessions."""

from dataclasses import dataclass
from typing import NamedTuple

from pydantic import Field

from migrator.core.values import Frozen


class Requirement(Frozen):
    """What must have happened before a runbook may run."""

    target: str = Field(min_length=1, description="The target on which the same change must have passed.")


class InheritedCause(Frozen):
    """A cause that was accepted on the required target, and so needs no second decision."""

    id: str
    summary: str
    accepted_by: str
    run_id: str

    @property
    def decided_by(self) -> str:
        """Returns the name under which the later run records the decision. `verify` relies on its form."""
        return f"{self.accepted_by} in {self.run_id}"


class StagingPass(Frozen):
    """The run that met a runbook's `requires`, and what was accepted in it."""

    target: str
    run_id: str
    checked: int
    """How many sessions had a replay or a watch that reached a verdict."""
    causes: list[InheritedCause] = []


class SessionAddress(NamedTuple):
    """Names a session among those of all targets."""

    target: str
    id: str


@dataclass(frozen=True, slots=True)
class CopyResult:
    """What `migrator copy` did."""

    copied: list[str]
    """The ids of the new sessions."""
    already_copied: int
    """How many sessions of the sample an earlier copy had brought."""
    skipped: dict[str, int]
    """How many sessions were passed over, by reason."""
    default: str | None
    """The digest that became the destination's default, if it had none."""
