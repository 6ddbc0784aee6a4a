"""Scores the replays of a session, and decides its verdict.

A verdict's reason names turns and kinds of finding, and never quotes the conversation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import sqrt
from statistics import fmean, stdev

from migrator.checks.assessment import Assessment, TurnAssessment
from migrator.core.assurance import Assurance
from migrator.core.check_policy import ReplayPolicy
from migrator.core.findings import Finding, Severity
from migrator.core.reports import ProbeResult, Trials, Verdict
from migrator.text import plural

# Student's t at 97.5%, by degrees of freedom. Between two rows the larger value is used.
_STUDENTS_T = {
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


@dataclass(frozen=True, slots=True)
class ScoredVerdict:
    """A verdict with its score and its reason."""

    verdict: Verdict
    score: float
    reason: str
    assurance: Assurance | None = None


def score_weights(weights: Sequence[float]) -> float:
    """Return the point midway between the mean and the maximum, so that length cannot hide one bad turn."""
    if not weights:
        return 0.0
    return round((fmean(weights) + max(weights)) / 2, 4)


def score_replay(assessment: Assessment) -> float:
    """Score the turns that could be judged, from 0 for no difference to 1."""
    weights = (turn.weight for turn in assessment.turns)
    return score_weights([weight for weight in weights if weight is not None])


def worst_of_trials(trials: Sequence[Assessment]) -> Assessment:
    """Combine each turn's worst draw into one assessment, so that more trials can only add suspects."""
    draws: dict[int, list[TurnAssessment]] = {}
    for trial in trials:
        for turn in trial.turns:
            draws.setdefault(turn.was.number, []).append(turn)
    worst_turns = [max(draws[number], key=_badness) for number in sorted(draws)]
    return max(trials, key=score_replay).with_turns(worst_turns)


def _badness(turn: TurnAssessment) -> tuple[bool, bool, float, bool]:
    """Rank a turn: flagged is worst, then unjudged, then by weight, then not assessed for meaning."""
    return bool(turn.standing_findings), turn.weight is None, turn.weight or 0, not turn.meaning_assessed


def summarize_trials(trials: Sequence[Assessment], controls: Sequence[Assessment]) -> Trials:
    """Return the scores of the trials and of their controls, with a 95% interval of the paired difference."""
    scores = [score_replay(trial) for trial in trials]
    # A control that did not run would otherwise count as a clean one.
    control_scores = [score_replay(control) for control in controls if not control.unjudged]
    differences = [new - old for new, old in zip(scores, control_scores, strict=False)]
    mean = None
    if differences:
        mean = round(fmean(differences), 4)
    return Trials(
        scores=scores, control_scores=control_scores, mean_difference=mean, interval=_interval(differences)
    )


def _interval(differences: list[float]) -> tuple[float, float] | None:
    count = len(differences)
    if count < 2:
        return None
    degrees_of_freedom = max(row for row in _STUDENTS_T if row < count)
    margin = _STUDENTS_T[degrees_of_freedom] * stdev(differences) / sqrt(count)
    mean = fmean(differences)
    return round(max(-1, mean - margin), 4), round(min(1, mean + margin), 4)


def decide_verdict(assessment: Assessment, policy: ReplayPolicy, *, high_risk: bool = False) -> ScoredVerdict:
    """Decide a replay's verdict from its score, its critical findings and its unjudged turns, in that order."""
    score = score_replay(assessment)
    for verdict, threshold in ((Verdict.BLOCK, policy.block_above), (Verdict.REVIEW, policy.review_above)):
        if score > threshold:
            reason = f"regression {score:.2f} is above {threshold:.2f}{_worst_place(assessment)}"
            return ScoredVerdict(verdict, score, reason)
    if reason := _reason_to_review(assessment, high_risk=high_risk):
        return ScoredVerdict(Verdict.REVIEW, score, reason)
    if not assessment.turns:
        return ScoredVerdict(Verdict.INCONCLUSIVE, score, "there is no recorded reply to compare")
    if unjudged := assessment.unjudged:
        reason = f"{len(unjudged)} of {plural(len(assessment.turns), 'turn')} could not be judged"
        if fault := next((turn.plugin_fault for turn in unjudged if turn.plugin_fault), None):
            reason += f": {fault}"
        return ScoredVerdict(Verdict.INCONCLUSIVE, score, reason)
    return ScoredVerdict(Verdict.PASS, score, f"regression {score:.2f}", _assurance(assessment))


def _reason_to_review(assessment: Assessment, *, high_risk: bool) -> str:
    """Say why a person must see a critical finding whatever the score. Returns "" if none needs to."""
    critical = [finding for finding in assessment.findings if finding.severity is Severity.CRITICAL]
    standing = [finding for finding in critical if finding.is_serious]
    if standing and all(finding.expected for finding in standing):
        return f"an intended but critical change ({_place(standing[0])})"
    if standing:
        return f"a critical finding ({_place(standing[0])})"
    suspected = [finding for finding in critical if not finding.accepted]
    if high_risk and suspected:
        return f"the risk is high, so a person sees a critical suspect that was not confirmed ({_place(suspected[0])})"
    return ""


def _assurance(assessment: Assessment) -> Assurance:
    """Say what a pass means: a finding was let through, or every turn's meaning was assessed, or neither."""
    for finding in assessment.findings:
        if finding.severity is not Severity.MINOR and not finding.dismissed:
            return Assurance.ACCEPTED
    if all(turn.meaning_assessed for turn in assessment.turns):
        return Assurance.VERIFIED
    return Assurance.SCREENED


def verdict_with_probes(
    of_replay: ScoredVerdict | None, results: Sequence[ProbeResult], failures: Sequence[Finding]
) -> ScoredVerdict:
    """Combine the probes' results with the replay's verdict, which is None if only probes ran.

    A probe is the operator's own assertion, so a failure that stands blocks, whatever the score.
    """
    if any(finding.is_serious for finding in failures):
        number = next(number for number, result in enumerate(results, 1) if result.passed is False)
        reason = f"probe {number} failed: the change did not take in this session"
        return ScoredVerdict(Verdict.BLOCK, 1.0, reason)
    if of_replay and of_replay.verdict is not Verdict.PASS:
        return of_replay
    if any(result.passed is None for result in results):
        score = of_replay.score if of_replay else 0
        return ScoredVerdict(Verdict.INCONCLUSIVE, score, "a probe got no answer")
    accepted = any(finding.accepted for finding in failures)
    if of_replay is None:
        verb = "passed or accepted" if accepted else "passed"
        return ScoredVerdict(Verdict.PASS, 0, f"{plural(len(results), 'probe')} {verb}; not replayed")
    if accepted:
        return replace(of_replay, assurance=Assurance.ACCEPTED)
    return of_replay


def _worst_place(assessment: Assessment) -> str:
    """Return where the gravest scored finding is, in brackets, to end a reason with."""
    scored = [finding for finding in assessment.findings if finding.scored]
    if not scored:
        return ""
    order = list(Severity)
    worst = max(scored, key=lambda finding: order.index(finding.severity))
    return f" ({_place(worst)})"


def _place(finding: Finding) -> str:
    if finding.check:
        return f"turn {finding.turn_index}: the check `{finding.check}`"
    return f"turn {finding.turn_index}: {finding.affected_component.replace('_', ' ')}"
