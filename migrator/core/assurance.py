"""Says how much a passing check proves, for one session and for a whole fleet."""

from enum import StrEnum
from math import sqrt

_RULE_OF_THREE = 3
"""If more than 3 in n sessions were harmed, n clean sessions in a row would come up less than 5% of the time."""
_Z_95 = 1.645
ENOUGH_CLEAN_SESSIONS = 100 * _RULE_OF_THREE
"""This many clean sessions rule out harm in more than 1% of a fleet."""


class Assurance(StrEnum):
    """The grounds on which a session passed its check. `meaning` explains each."""

    VERIFIED = "verified"
    SCREENED = "screened"
    ACCEPTED = "accepted"

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Assurance.VERIFIED: "every turn was the same, or was judged for meaning",
    Assurance.SCREENED: "rules found nothing, and meaning was not assessed",
    Assurance.ACCEPTED: "a person or the runbook let a finding stand",
}


def harm_ruled_out(clean: int, unsettled: int) -> float | None:
    """Returns the largest share of a fleet that could be harmed without the checks showing it, at 95% confidence.

    Returns None if too few sessions were checked to tell. `unsettled` sessions have no verdict, so they count as
    harmed.
    """
    most_harmed = unsettled + _Z_95 * sqrt(unsettled) + _RULE_OF_THREE
    checked = clean + unsettled
    return round(most_harmed / checked, 6) if checked > most_harmed else None
