"""The test of a whole run: it multiplies the suspects' stakes, and says which of them are confirmed.

The run's stake starts at 1. If the change is harmless it reaches 100 in at most one run in a hundred (Ville's
inequality), whatever the error rate of the rules or the judge, and however many suspects there are.

A fault that any session shows now and then gives no one suspect much. So each firm cause also has a stake of its own,
over the pairs of all its suspects, which chance takes to 10,000 in at most one run in as many.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from math import log
from typing import Protocol

from migrator.core.suspects import TELLING, Suspect, log_stake_of

HARM = 100
_HARM_BY_ONE_CAUSE = 10_000
_PROMISING = 3
"""Above this stake from other sessions, a firm cause's suspects are drawn for longer."""
_TELLING_OF_A_KNOWN_CAUSE = 6
"""Three pairs in a row. That the change does this is settled, and the question is only whether it does so here."""


class Ledger(Protocol):
    """Where a run keeps its suspects."""

    def get(self, suspect: Suspect) -> Suspect | None: ...

    def put(self, suspect: Suspect) -> None: ...

    def log_stake(self) -> float:
        """Returns the logarithm of the run's stake. Confirmed suspects have left it, so each cause is tested afresh."""

    def pairs_of_cause(self, firm_cause: str) -> tuple[int, int]:
        """Returns in how many pairs of the cause's unconfirmed suspects the new side was worse, and the old."""

    def leaders(self) -> list[Suspect]:
        """Returns the unconfirmed suspects whose stake is above 1."""

    def known_causes(self) -> set[str]:
        """Returns the ids of the causes that are confirmed already."""


@dataclass(frozen=True, slots=True)
class Ruling:
    confirmed: bool = False
    """Whether the suspect that was entered is."""
    dropped: bool = False
    others: tuple[Suspect, ...] = ()
    """Other suspects that were confirmed along with it. Their checks may have ended already."""


def enter(ledger: Ledger, suspect: Suspect) -> Ruling:
    """Records a suspect's latest pair, and confirms whatever that lets the run confirm."""
    stored = ledger.get(suspect)
    # A check that runs again, as after a crash, goes through its stored pairs first. They count once.
    if stored and suspect.pairs < stored.pairs and not suspect.dropped_though_promising:
        return Ruling()
    if stored and stored.confirmed and suspect.stake > 1:
        return Ruling(confirmed=True)
    ledger.put(suspect)

    of_cause = log_stake_of(*ledger.pairs_of_cause(suspect.firm_cause)) if suspect.firm_cause else 0
    if of_cause >= log(_HARM_BY_ONE_CAUSE):
        confirmed = [one for one in ledger.leaders() if one.firm_cause == suspect.firm_cause]
    else:
        confirmed = _confirmable(ledger, suspect)
    for one in confirmed:
        ledger.put(replace(one, confirmed=True))
    others = tuple(one for one in confirmed if one.key != suspect.key)

    promising = suspect.firm_cause and of_cause - log(suspect.stake) > log(_PROMISING)
    dropped = suspect.dropped_though_promising if promising else suspect.dropped
    return Ruling(confirmed=len(others) < len(confirmed), dropped=dropped, others=others)


def _confirmable(ledger: Ledger, latest: Suspect) -> list[Suspect]:
    """Adding up a whole run is costly, so it is only done for a suspect that could be the reason."""
    if latest.stake >= _TELLING_OF_A_KNOWN_CAUSE and _of_known_causes([latest], ledger.known_causes()):
        return [latest]
    worth_a_look = latest.stake >= TELLING or (latest.dropped and latest.stake > 1)
    if not worth_a_look or ledger.log_stake() < log(HARM):
        return []
    leaders = ledger.leaders()
    # Harm that is spread thinly can carry the run's stake with no one suspect telling.
    named = [one for one in leaders if one.stake >= TELLING] or [max(leaders, key=lambda one: one.stake)]
    known = ledger.known_causes().union(*(one.causes for one in named))
    return list({one.key: one for one in (*named, *_of_known_causes(leaders, known))}.values())


def _of_known_causes(suspects: Iterable[Suspect], known: set[str]) -> list[Suspect]:
    return [
        one
        for one in suspects
        if one.stake >= _TELLING_OF_A_KNOWN_CAUSE and one.causes and known >= {*one.causes}
    ]


class MemoryLedger:
    """The ledger of a `migrator replay`, which has no store."""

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
        return sum(one.log_factor for one in self._suspects.values() if not one.confirmed)

    def pairs_of_cause(self, firm_cause: str) -> tuple[int, int]:
        its = [one for one in self._suspects.values() if one.firm_cause == firm_cause and not one.confirmed]
        return sum(one.new_worse for one in its), sum(one.old_worse for one in its)

    def leaders(self) -> list[Suspect]:
        return [one for one in self._suspects.values() if one.stake > 1 and not one.confirmed]

    def known_causes(self) -> set[str]:
        return self._known_causes

    def is_confirmed(self, suspect: Suspect) -> bool:
        stored = self.get(suspect)
        return stored is not None and stored.confirmed

    async def record(self, suspect: Suspect) -> Ruling:
        return enter(self, suspect)
