"""Says how much a passing check proves, for one session and for a whole fleet."""

from collections.abc import Mapping
from enum import StrEnum
from math import sqrt

from migrator.text import plural

_RULE_OF_THREE = 3
"""If more than 3 in n sessions were harmed, n clean sessions in a row would come up less than 5% of the time."""
_Z_95 = 1.645
ENOUGH_CLEAN = 100 * _RULE_OF_THREE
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


def describe_assurance(counts: Mapping[Assurance, int]) -> str:
    """Lists the counts that are not zero: "12 verified, 88 screened"."""
    return ", ".join(f"{counts[word]:,} {word}" for word in Assurance if counts.get(word))


def harm_ruled_out(clean: int, unsettled: int) -> float | None:
    """Returns the largest share of a fleet that could be harmed without the checks showing it, at 95% confidence.

    Returns None if too few sessions were checked to tell. `unsettled` sessions have no verdict, so they count as
    harmed.
    """
    most_harmed = unsettled + _Z_95 * sqrt(unsettled) + _RULE_OF_THREE
    checked = clean + unsettled
    return round(most_harmed / checked, 6) if checked > most_harmed else None


def describe_ruled_out(clean: int, unsettled: int, *, harm_found: bool, any_accepted: bool) -> str:
    """Says in one sentence how much harm this many clean sessions rule out."""
    if harm_found:
        return "Nothing: not every session that was checked is clean."
    sample = plural(clean, "clean session")
    if unsettled:
        sample += f" and {unsettled:,} with no verdict"
    share = harm_ruled_out(clean, unsettled)
    if share is None:
        return f"Nothing: {sample} cannot speak for a fleet."
    sentence = (
        f"Harm that these checks can see in more than about {100 * share:.2g}% of the fleet,"
        f" at 95% confidence, from {sample}."
    )
    if any_accepted:
        sentence += " That leaves out what was accepted."
    return sentence


def describe_screening(by_chance: int, trends: int) -> str:
    """Says how many suspects were chance and how many sessions showed a trend, or returns "" if none did."""
    parts = []
    if by_chance:
        parts.append(f"{plural(by_chance, 'suspect')} drawn again in pairs, and put down to chance")
    if trends:
        parts.append(f"{plural(trends, 'session')} with a trend for the worse over its turns")
    return "; ".join(parts)
