"""Several replays of one session: their scores beside the controls', and the worst that each turn did."""

from collections.abc import Sequence
from math import sqrt
from statistics import fmean, stdev

from migrator.checks.assessment import Assessment, TurnAssessment
from migrator.checks.scoring import score
from migrator.core.reports import Trials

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


def worst_of(trials: Sequence[Assessment]) -> Assessment:
    """Puts together each turn's worst draw, so that more trials can only add suspects."""
    draws: dict[int, list[TurnAssessment]] = {}
    for turn in (turn for trial in trials for turn in trial.turns):
        draws.setdefault(turn.was.number, []).append(turn)
    return max(trials, key=score).with_turns(max(draws[number], key=_badness) for number in sorted(draws))


def _badness(turn: TurnAssessment) -> tuple[bool, bool, float, bool]:
    return bool(turn.standing), turn.weight is None, turn.weight or 0, not turn.meaning_assessed


def summarize_trials(trials: Sequence[Assessment], controls: Sequence[Assessment]) -> Trials:
    scores = list(map(score, trials))
    # A control that did not run would otherwise count as a clean one.
    control_scores = [score(control) for control in controls if not control.unjudged]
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
