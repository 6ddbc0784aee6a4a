"""How much a pass says: what was assessed in each session, and how much harm the clean ones rule out."""

from collections.abc import Mapping
from enum import StrEnum
from math import sqrt

from migrator.text import plural

_UNSEEN = 3
"""If harm were commoner than 3 in n, then n clean sessions in a row would come up less than 5% of the time."""
_Z_95 = 1.645
ENOUGH_CLEAN = 100 * _UNSEEN
"""So many clean sessions rule out harm in 1% of a fleet."""


class Assurance(StrEnum):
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
    """Returns the share of a fleet above which harm would have shown, or None if too few sessions say.

    A session whose check did not come to a verdict may be harmed, so it counts as if it were.
    """
    most_harmed = unsettled + _Z_95 * sqrt(unsettled) + _UNSEEN
    checked = clean + unsettled
    return round(most_harmed / checked, 6) if checked > most_harmed else None


def describe_ruled_out(clean: int, unsettled: int, *, harm_found: bool, any_accepted: bool) -> str:
    """Says in one sentence what so many clean sessions rule out."""
    if harm_found:
        return "Nothing: not every session that was checked is clean."
    sample = plural(clean, "clean session")
    if unsettled:
        sample += f" and {unsettled:,} with no verdict"
    share = harm_ruled_out(clean, unsettled)
    if share is None:
        return f"Nothing: {sample} cannot speak for a fleet."
    exception = " That leaves out what was accepted." if any_accepted else ""
    return (
        f"Harm that these checks can see in more than about {100 * share:.2g}% of the fleet,"
        f" at 95% confidence, from {sample}.{exception}"
    )


def describe_screening(by_chance: int, trends: int) -> str:
    """Counts the suspects that were chance, and the sessions whose replay showed a trend. Empty if there are none."""
    parts = []
    if by_chance:
        parts.append(f"{plural(by_chance, 'suspect')} drawn again in pairs, and put down to chance")
    if trends:
        parts.append(f"{plural(trends, 'session')} with a trend for the worse over its turns")
    return "; ".join(parts)
