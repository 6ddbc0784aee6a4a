"""A suspect is a turn that one replay flagged, which may be the fault of the change or may be chance.

To find out, the turn is generated again in pairs: once under the new instructions, and once under the old. If the
two behave alike, each is equally likely to be the worse of a pair, like the sides of a fair coin.

The evidence is measured as a bet that the new side is worse. The stake starts at 1, grows when the bet wins and
shrinks when it loses. A bet on a fair coin cannot be expected to grow, however often one looks at it, so a stake
that does grow is evidence of harm. docs/gate.md has the whole method.
"""

from dataclasses import dataclass, replace
from math import log

_BET = 0.9
"""The share of a suspect's stake that is bet on each pair."""
_RUN_SHARE = 0.05
"""The share of the run's stake that is bet on each suspect."""

_MIN_STAKE = 0.5
"""A suspect is dropped below this stake."""
STRONG_STAKE = 20
"""From this stake on, a suspect can be named as a cause. Chance gets there once in twenty times at most."""
_TIES_ALLOWED = ((STRONG_STAKE, 64), (3, 12), (1, 5), (0, 3))
"""Each entry is a stake, and the number of ties after which a suspect above that stake is dropped."""
_MAX_PAIRS = 24
_MAX_PAIRS_IF_STRONG = 64
_MAX_PAIRS_IF_PROMISING = 48

WHOLE_SESSION = 0
"""The `turn` of a suspect that shows only when the whole session is replayed, each reply building on the last."""


@dataclass(frozen=True, slots=True)
class Suspect:
    """A flagged turn, with the results of the pairs that have been drawn for it so far."""

    session_id: str
    step: int
    attempt: int
    turn: int
    new_worse: int = 0
    old_worse: int = 0
    ties: int = 0
    """How many pairs had no worse side."""
    causes: tuple[str, ...] = ()
    """The ids of the causes that its pairs point to."""
    confirmed: bool = False
    times_flagged: int = 1
    """How many trials of the first replay flagged it. The number of ties allowed is multiplied by this."""
    firm_cause: str = ""
    """The id of the firm cause that the first replay suspected, if any. Its pairs also count for that cause's stake."""

    @property
    def key(self) -> tuple[str, int, int, int]:
        return self.session_id, self.step, self.attempt, self.turn

    @property
    def pairs(self) -> int:
        return self.new_worse + self.old_worse + self.ties

    @property
    def stake(self) -> float:
        """Returns the evidence that the new instructions are worse on this turn. A stake of 1 is no evidence."""
        return (1 + _BET) ** self.new_worse * (1 - _BET) ** self.old_worse

    @property
    def log_factor(self) -> float:
        """Returns the logarithm of the factor by which this suspect multiplies the run's stake."""
        return log(1 - _RUN_SHARE + _RUN_SHARE * self.stake)

    @property
    def dropped(self) -> bool:
        """Whether to stop drawing pairs for it, because its stake is too low or it has had too many."""
        stake = self.stake
        if stake < _MIN_STAKE:
            return True
        ties_allowed = next(ties for above, ties in _TIES_ALLOWED if stake > above)
        max_pairs = _MAX_PAIRS_IF_STRONG if stake > STRONG_STAKE else _MAX_PAIRS
        return self.ties >= ties_allowed * self.times_flagged or self.pairs >= max_pairs

    @property
    def dropped_though_promising(self) -> bool:
        """Whether to stop drawing pairs for it even though other sessions' pairs point to its firm cause.

        Such a suspect gets more pairs than `dropped` allows, because a rare fault gives many ties.
        """
        return self.dropped and (self.stake < _MIN_STAKE or self.pairs >= _MAX_PAIRS_IF_PROMISING)

    def after_pair(self, *, new_worse: bool, old_worse: bool) -> "Suspect":
        """Returns the suspect with the result of one more pair counted."""
        if new_worse == old_worse:
            return replace(self, ties=self.ties + 1)
        return replace(self, new_worse=self.new_worse + new_worse, old_worse=self.old_worse + old_worse)


def log_stake_of(new_worse: int, old_worse: int) -> float:
    """Returns the logarithm of the stake after so many pairs of each kind."""
    return new_worse * log(1 + _BET) + old_worse * log(1 - _BET)
