"""A check tests the new instructions on one session. Its full result is a `reports.Report`."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum

from migrator.core.reports import Verdict

NEVER_RAN = "its recheck never ran"
"""The note on a check that was queued to run again when its session was rolled back or its run ended."""
NOT_TESTED = "the change was not tested"
"""Part of the note on a check in which a changed agent did not speak. Stored notes are searched for it."""
_MAIN_AGENT = "the main agent"


def note_silent_agents(agents: Iterable[str], main: str) -> str:
    """Returns the end of a check's note that names the changed agents which did not speak in it."""
    names = [_MAIN_AGENT if agent == main else f"`{agent}`" for agent in sorted(agents)]
    return f"; {NOT_TESTED} for {' and '.join(names)}, which did not speak"


def silent_agents(note: str) -> set[str]:
    """Returns the agents that `note_silent_agents` put in a note, as it wrote them."""
    names = note.partition(f"; {NOT_TESTED} for ")[2].partition(", which did not speak")[0]
    return set(re.findall(f"`[^`]*`|{_MAIN_AGENT}", names))


class CheckKind(StrEnum):
    """The point in a run at which a session is checked."""

    REHEARSE = "rehearse"
    """A replay before the session moves."""
    AFTER_MOVE = "verify"
    """A replay of the session's snapshot, once the session has moved."""
    PROBE = "probe"
    """The runbook's probes alone, for a moved session that is not in the replay sample."""
    WATCH = "watch"
    """A check of the real turns that the new instructions have served."""

    @property
    def reads_the_snapshot(self) -> bool:
        """Whether the check reads the session from its snapshot. The other kinds read the live transcript."""
        return self in (CheckKind.AFTER_MOVE, CheckKind.PROBE)


@dataclass(frozen=True, slots=True)
class Check:
    """One test of the new instructions on one session, in one step of a run. It is queued until it has a verdict."""

    run_id: str
    step: int
    session_id: str
    kind: CheckKind
    attempt: int = 1
    verdict: Verdict | None = None
    score: float | None = None
    critical: bool = False
    """Whether it found a firm cause, for which its session is rolled back."""
    turns: int = 0
    """How many turns it judged."""
    note: str = ""
    removed: str = ""
    """It is `expired` or `erased` once the report is gone, and empty until then."""

    @property
    def attempt_label(self) -> str:
        """Names this attempt at the check. It is hashed into the keys of stored replies, so it must not change."""
        return f"step {self.step}, attempt {self.attempt}"


@dataclass(frozen=True, slots=True)
class CheckTotals:
    """The totals of a step's finished checks."""

    passed: int = 0
    review: int = 0
    blocked: int = 0
    inconclusive: int = 0
    critical: int = 0
    """How many checks found a firm cause."""
    turns: int = 0
    mean: float | None = None
    """The mean regression score of the checks that were not inconclusive."""
    verified: int = 0
    screened: int = 0
    accepted: int = 0
    """This, `verified` and `screened` count the replays that passed, by their `Assurance`."""
    trends: int = 0
    """How many sessions' replays got worse from turn to turn, whether or not that was confirmed."""
    by_chance: int = 0
    """How many suspects were not confirmed."""
    parts: tuple["CheckTotals", ...] = ()
    """Separate totals for the replays and for the sessions that had only probes, if the step has both."""

    @classmethod
    def of(cls, parts: Sequence["CheckTotals"]) -> "CheckTotals":
        """Adds up the parts. The mean is the worst of theirs, so that passing probes cannot hide failing replays."""
        if len(parts) == 1:
            return parts[0]
        names = [column.name for column in fields(cls) if column.name not in ("mean", "parts")]
        counts = {name: sum(getattr(part, name) for part in parts) for name in names}
        mean = max((part.mean for part in parts if part.mean is not None), default=None)
        return cls(**counts, mean=mean, parts=tuple(parts))

    @property
    def total(self) -> int:
        return self.passed + self.review + self.blocked + self.inconclusive

    @property
    def conclusive(self) -> int:
        return self.total - self.inconclusive

    def __str__(self) -> str:
        if not self.total:
            return "nothing was checked"
        if self.parts:
            return "{}; by probes alone, {}".format(*self.parts)
        counts = {
            "verified": self.verified,
            "screened": self.screened,
            "accepted": self.accepted,
            "passed": self.passed - self.verified - self.screened - self.accepted,
            "flagged": self.review,
            "blocked": self.blocked,
            "inconclusive": self.inconclusive,
        }
        text = ", ".join(f"{count:,} {word}" for word, count in counts.items() if count)
        if self.mean is not None:
            text += f"; mean {self.mean:.2f}"
        return text
