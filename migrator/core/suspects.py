"""A suspect is a turn that one replay flagged. Pairs of fresh draws then say whether the change is to blame.

If the old and new instructions behave alike, a pair in which one side is worse is a fair coin. A bet on that coin
cannot be expected to grow, however often one looks at it, so a stake that does grow is evidence of harm.
"""

from dataclasses import dataclass, replace
from math import log

_BET = 0.9
"""The share of a suspect's stake that rides on each pair."""
_RUN_SHARE = 0.05
"""The share of the run's stake that rides on each suspect."""

HOPELESS = 0.5
"""A suspect is dropped below this stake."""
TELLING = 20
"""From this stake on a suspect can be named as a cause. Chance gets there once in twenty at most."""
_TIES_ALLOWED = ((TELLING, 64), (3, 12), (1, 5), (0, 3))
"""Above each stake, how many ties it takes to drop a suspect."""
_MOST_PAIRS = 24
_MOST_PAIRS_IF_TELLING = 64
_MOST_PAIRS_IF_PROMISING = 48

WHOLE_SESSION = 0
"""The `turn` of a suspect that only shows with replies carried forward."""


@dataclass(frozen=True, slots=True)
class Suspect:
    session_id: str
    step: int
    attempt: int
    turn: int
    new_worse: int = 0
    old_worse: int = 0
    ties: int = 0
    causes: tuple[str, ...] = ()
    """The ids of the causes that its pairs point to."""
    confirmed: bool = False
    times_flagged: int = 1
    """In how many trials of the screen. Each buys it as many ties again."""
    firm_cause: str = ""
    """The id of the firm cause that the screen suspected, if any. Its pairs count towards that cause's own stake."""

    @property
    def key(self) -> tuple[str, int, int, int]:
        return self.session_id, self.step, self.attempt, self.turn

    @property
    def pairs(self) -> int:
        return self.new_worse + self.old_worse + self.ties

    @property
    def stake(self) -> float:
        return (1 + _BET) ** self.new_worse * (1 - _BET) ** self.old_worse

    @property
    def log_factor(self) -> float:
        """The logarithm of what it multiplies the run's stake by."""
        return log(1 - _RUN_SHARE + _RUN_SHARE * self.stake)

    @property
    def dropped(self) -> bool:
        """Whether no more pairs are drawn for it."""
        stake = self.stake
        ties_allowed = next(ties for above, ties in _TIES_ALLOWED if stake > above)
        most_pairs = _MOST_PAIRS_IF_TELLING if stake > TELLING else _MOST_PAIRS
        return stake < HOPELESS or self.ties >= ties_allowed * self.times_flagged or self.pairs >= most_pairs

    @property
    def dropped_though_promising(self) -> bool:
        """`dropped`, where other sessions' pairs point to its firm cause. A fault that is rare gives many ties."""
        return self.dropped and (self.stake < HOPELESS or self.pairs >= _MOST_PAIRS_IF_PROMISING)

    def after_pair(self, *, new_worse: bool, old_worse: bool) -> "Suspect":
        if new_worse == old_worse:
            return replace(self, ties=self.ties + 1)
        return replace(self, new_worse=self.new_worse + new_worse, old_worse=self.old_worse + old_worse)


def log_stake_of(new_worse: int, old_worse: int) -> float:
    """Returns the logarithm of the stake after so many pairs of each kind."""
    return new_worse * log(1 + _BET) + old_worse * log(1 - _BET)
