"""Says in words how much the checks of a run or a replay prove."""

from collections.abc import Mapping

from migrator.core.assurance import (
    Assurance,
    harm_ruled_out,
)
from migrator.text import plural

_LEAVES_OUT_ACCEPTED = "That leaves out what was accepted."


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
        sentence += f" {_LEAVES_OUT_ACCEPTED}"
    return sentence


def describe_whole_cohort(clean: int, *, any_accepted: bool) -> str:
    """Says what is ruled out once every session of a run has passed, if they are too few for a share of a fleet."""
    sessions = "the run's only session" if clean == 1 else f"any of the run's {clean:,} sessions"
    sentence = f"Harm that these checks can see in {sessions}. Nothing about later ones."
    return f"{sentence} {_LEAVES_OUT_ACCEPTED}" if any_accepted else sentence


def describe_screening(by_chance: int, trends: int) -> str:
    """Says how many suspects were chance and how many sessions showed a trend, or returns "" if none did."""
    parts = []
    if by_chance:
        parts.append(f"{plural(by_chance, 'suspect')} drawn again in pairs, and put down to chance")
    if trends:
        parts.append(f"{plural(trends, 'session')} with a trend for the worse over its turns")
    return "; ".join(parts)
