"""Says in words how much the checks of a run or a replay prove."""

from collections.abc import Mapping

from migrator.core.assurance import (
    Assurance,
    harm_ruled_out,
)
from migrator.text import plural


def describe_assurance(counts: Mapping[Assurance, int]) -> str:
    """Lists the counts that are not zero: "12 verified, 88 screened"."""
    return ", ".join(f"{counts[word]:,} {word}" for word in Assurance if counts.get(word))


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
