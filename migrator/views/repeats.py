"""Says what became of a run's causes, once its failed sessions have been rehearsed again on an edited prompt."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from migrator.core.causes import RunCause
from migrator.core.findings import Cause
from migrator.core.holds import Decision
from migrator.text import plural


class Fate(StrEnum):
    """What became of a cause, from the worst to the best."""

    NEW = "new"
    STAYED = "stayed"
    UNKNOWN = "unknown"
    """It has not shown again, but some of its sessions have no verdict in the rehearsal."""
    GONE = "gone"


@dataclass(frozen=True, slots=True)
class CauseFate:
    """One cause of the first run or of the rehearsal, and what became of it."""

    cause: Cause
    fate: Fate
    detail: str


@dataclass(frozen=True, slots=True)
class RepeatView:
    """A rehearsal of the sessions that failed in an earlier run, compared with that run."""

    first_run_id: str
    first_is_in_the_way: bool
    """Whether that run is still open or has sessions on its change, so that it must be rolled back first."""
    first_has_moved: bool
    """Whether any of its sessions is still on its change."""
    fates: list[CauseFate]

    @property
    def summary(self) -> str:
        """Counts the causes by fate, such as "2 causes gone, 1 stayed"."""
        counts = [(fate, sum(one.fate is fate for one in self.fates)) for fate in Fate]
        found = [f"{plural(count, 'cause')} {fate}" for fate, count in counts if count]
        return ", ".join(found) or "no cause in either run"

    @property
    def all_gone(self) -> bool:
        return all(one.fate is Fate.GONE for one in self.fates)


def compare_causes(
    before: Sequence[RunCause], after: Sequence[RunCause], judged: Container[str]
) -> list[CauseFate]:
    """Returns each cause's fate, worst first. `judged` has the sessions whose rehearsal reached a verdict."""
    return sorted(_fates(before, after, judged), key=lambda one: list(Fate).index(one.fate))


def _fates(
    before: Sequence[RunCause], after: Sequence[RunCause], judged: Container[str]
) -> Iterator[CauseFate]:
    earlier = {cause.id: cause for cause in before}
    for cause in after:
        sessions = plural(len(cause.session_ids), "session")
        if same := earlier.pop(cause.id, None):
            yield CauseFate(cause.cause, Fate.STAYED, f"{sessions}, and {len(same.session_ids):,} before")
        else:
            yield CauseFate(cause.cause, Fate.NEW, sessions)
    for cause in earlier.values():
        if cause.decision is Decision.ACCEPT:  # its sessions did not fail, so they were not rehearsed
            continue
        sessions = plural(len(cause.session_ids), "session")
        if unjudged := sum(session_id not in judged for session_id in cause.session_ids):
            yield CauseFate(cause.cause, Fate.UNKNOWN, f"no verdict on {unjudged:,} of its {sessions}")
        else:
            yield CauseFate(cause.cause, Fate.GONE, f"{sessions} before")
