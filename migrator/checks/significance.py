"""Decides when a run's suspects are more than chance, from the pairs that `confirm` has drawn for them.

The evidence against a suspect is a number, its stake. It starts at 1, grows with each pair in which the new
instructions are worse, and shrinks with each in which the old are. The run's stake combines those of its suspects.
If the change is harmless, that reaches 100 in at most one run in a hundred (Ville's inequality), whatever the error
rate of the rules or the judge, and however many suspects there are.

A fault that appears only occasionally, spread over many sessions, builds little evidence against any single suspect. So
each firm cause also has a stake of its own, over the pairs of all its suspects. Chance takes that to 10,000 in at most
one run in 10,000.
"""

from dataclasses import dataclass, replace
from math import log
from typing import Protocol

from migrator.core.suspects import STRONG_STAKE, Suspect, log_stake_of

_RUN_STAKE_TO_CONFIRM = 100
_CAUSE_STAKE_TO_CONFIRM = 10_000
_CAUSE_STAKE_TO_DRAW_LONGER = 3
"""Above this stake from other sessions, a firm cause's suspects are drawn for longer."""
_STAKE_TO_CONFIRM_KNOWN_CAUSE = 6
"""Three pairs in a row reach this stake. The cause is confirmed already, so less is needed in a further session."""


class SuspectStore(Protocol):
    """The place where a run keeps its suspects: a table of the store, or memory."""

    def get(self, suspect: Suspect) -> Suspect | None: ...

    def put(self, suspect: Suspect) -> None: ...

    def log_stake(self) -> float:
        """Return the logarithm of the run's stake. Confirmed suspects are left out, so each cause is tested afresh."""

    def pairs_of_cause(self, firm_cause: str) -> tuple[int, int]:
        """Return two counts: the pairs in which the new instructions did worse, and those in which the old did.

        They cover the cause's unconfirmed suspects.
        """

    def leaders(self) -> list[Suspect]:
        """Return the unconfirmed suspects whose stake is above 1."""

    def known_causes(self) -> set[str]:
        """Return the ids of the causes that are confirmed already."""


@dataclass(frozen=True, slots=True)
class SuspectStatus:
    """Where a suspect stands after its latest pair. If it is neither confirmed nor dropped, another pair is drawn."""

    confirmed: bool = False
    dropped: bool = False
    also_confirmed: tuple[Suspect, ...] = ()
    """The other suspects that this pair confirmed. Their checks may have ended already."""


def record_pair_and_decide(suspects: SuspectStore, suspect: Suspect) -> SuspectStatus:
    """Store a suspect's latest pair, and confirm every suspect for which there is now enough evidence."""
    stored = suspects.get(suspect)
    # A check that runs again, as after a crash, goes through its stored pairs first. They count once.
    if stored and suspect.pairs < stored.pairs and not suspect.dropped_though_promising:
        return SuspectStatus()
    if stored and stored.confirmed and suspect.stake > 1:
        return SuspectStatus(confirmed=True)
    suspects.put(suspect)

    log_cause_stake = 0.0
    if suspect.firm_cause:
        log_cause_stake = log_stake_of(*suspects.pairs_of_cause(suspect.firm_cause))
    if log_cause_stake >= log(_CAUSE_STAKE_TO_CONFIRM):
        confirmed = [leader for leader in suspects.leaders() if leader.firm_cause == suspect.firm_cause]
    else:
        confirmed = _suspects_to_confirm(suspects, suspect)
    for each in confirmed:
        suspects.put(replace(each, confirmed=True))
    others = tuple(each for each in confirmed if each.key != suspect.key)

    dropped = suspect.dropped
    if suspect.firm_cause and log_cause_stake - log(suspect.stake) > log(_CAUSE_STAKE_TO_DRAW_LONGER):
        dropped = suspect.dropped_though_promising
    return SuspectStatus(confirmed=len(others) < len(confirmed), dropped=dropped, also_confirmed=others)


def _suspects_to_confirm(suspects: SuspectStore, latest: Suspect) -> list[Suspect]:
    """Return the suspects that a known cause, or the run's stake, confirms now that `latest` has another pair."""
    if latest.stake >= _STAKE_TO_CONFIRM_KNOWN_CAUSE and _shows_known_causes(latest, suspects.known_causes()):
        return [latest]
    # Adding up a whole run is costly, so it is only done for a suspect that could have tipped it.
    could_have_tipped = latest.stake >= STRONG_STAKE or (latest.dropped and latest.stake > 1)
    if not could_have_tipped or suspects.log_stake() < log(_RUN_STAKE_TO_CONFIRM):
        return []
    leaders = suspects.leaders()
    strongest = [leader for leader in leaders if leader.stake >= STRONG_STAKE]
    if not strongest:
        # Harm that is spread thinly can raise the run's stake while no one suspect stands out.
        strongest = [max(leaders, key=lambda leader: leader.stake)]
    known = suspects.known_causes().union(*(suspect.causes for suspect in strongest))
    same_causes = [leader for leader in leaders if _shows_known_causes(leader, known)]
    by_key = {suspect.key: suspect for suspect in (*strongest, *same_causes)}
    return list(by_key.values())


def _shows_known_causes(suspect: Suspect, known: set[str]) -> bool:
    """Return whether all of a suspect's causes are confirmed, and its own pairs show them often enough."""
    if suspect.stake < _STAKE_TO_CONFIRM_KNOWN_CAUSE or not suspect.causes:
        return False
    return known.issuperset(suspect.causes)


class MemorySuspectStore:
    """Keeps the suspects of a `migrator replay` in memory, since that command has no store."""

    def __init__(self) -> None:
        self._suspects: dict[object, Suspect] = {}
        self._known_causes: set[str] = set()

    def get(self, suspect: Suspect) -> Suspect | None:
        return self._suspects.get(suspect.key)

    def put(self, suspect: Suspect) -> None:
        self._suspects[suspect.key] = suspect
        if suspect.confirmed:
            self._known_causes.update(suspect.causes)

    def log_stake(self) -> float:
        return sum(suspect.log_factor for suspect in self._unconfirmed())

    def pairs_of_cause(self, firm_cause: str) -> tuple[int, int]:
        of_cause = [suspect for suspect in self._unconfirmed() if suspect.firm_cause == firm_cause]
        return sum(suspect.new_worse for suspect in of_cause), sum(suspect.old_worse for suspect in of_cause)

    def leaders(self) -> list[Suspect]:
        return [suspect for suspect in self._unconfirmed() if suspect.stake > 1]

    def known_causes(self) -> set[str]:
        return self._known_causes

    def is_confirmed(self, suspect: Suspect) -> bool:
        stored = self.get(suspect)
        return stored is not None and stored.confirmed

    async def record(self, suspect: Suspect) -> SuspectStatus:
        return record_pair_and_decide(self, suspect)

    def _unconfirmed(self) -> list[Suspect]:
        return [suspect for suspect in self._suspects.values() if not suspect.confirmed]
