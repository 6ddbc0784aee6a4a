"""Real models differ from their own recordings. This tells that apart from what the change did."""

from collections.abc import Sequence
from dataclasses import replace
from math import sqrt
from statistics import fmean, stdev

from migrator.checks.assessment import Assessment
from migrator.core.reports import Component, Finding, Severity, Trials

# Student's t at 97.5%, by degrees of freedom. Between rows, the wider one serves.
_T = {
    1: 12.706,
    2: 4.303,
    3: 3.182,
    4: 2.776,
    5: 2.571,
    6: 2.447,
    7: 2.365,
    8: 2.306,
    9: 2.262,
    14: 2.145,
    29: 2.045,
}


def discount(candidate: Assessment, control: Assessment) -> Assessment:
    """Marks the findings of each turn that fails like a turn of the control.

    A turn of the control excuses one turn only, and its own first. So a flaw that both have cannot hide
    a second that only the candidate has.
    """
    spare = {turn.was.number: serious for turn in control.turns if (serious := _serious(turn.findings))}
    turns = {turn.was.number: turn for turn in candidate.turns}
    failing = [
        n for n, turn in turns.items() if any(not f.shared_by_control for f in _serious(turn.findings))
    ]
    for same_turn in (True, False):
        for number in list(failing):
            own = _serious(turns[number].findings)
            alike = (n for n, theirs in spare.items() if (n == number) == same_turn and _covers(theirs, own))
            if (match := next(alike, None)) is not None:
                del spare[match]
                failing.remove(number)
                shared = (
                    f.model_copy(update={"shared_by_control": f in own}) for f in turns[number].findings
                )
                turns[number] = replace(turns[number], findings=tuple(shared))
    return candidate.with_turns(turns.values())


def _serious(findings: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity is not Severity.MINOR]


def _covers(theirs: list[Finding], own: list[Finding]) -> bool:
    """Noise is of any kind, but a critical finding is only excused by one about the same thing.

    For a call, that is the same change to the same tool, which its description names.
    """

    def critical(findings: list[Finding]) -> set[str]:
        return {
            f.description if f.affected_component is Component.TOOL_CALLS else f.affected_component
            for f in findings
            if f.severity is Severity.CRITICAL
        }

    return critical(own) <= critical(theirs)


def trials_of(scores: list[float], control_scores: list[float]) -> Trials:
    differences = [new - old for new, old in zip(scores, control_scores, strict=False)]
    mean = fmean(differences) if differences else None
    interval = None
    if mean is not None and (count := len(differences)) > 1:
        margin = _T[max(df for df in _T if df < count)] * stdev(differences) / sqrt(count)
        interval = round(max(-1, mean - margin), 4), round(min(1, mean + margin), 4)
    return Trials(
        scores=scores,
        control_scores=control_scores,
        mean_difference=None if mean is None else round(mean, 4),
        interval=interval,
    )
