"""From an assessment to a score and a verdict. Reasons name turns and kinds of finding, and never quote."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from migrator.checks.assessment import Assessment
from migrator.core.assurance import Assurance
from migrator.core.reports import Finding, ProbeResult, Severity, Verdict
from migrator.core.runbook import ReplayPolicy
from migrator.text import plural


@dataclass(frozen=True, slots=True)
class ScoredVerdict:
    verdict: Verdict
    score: float
    reason: str
    assurance: Assurance | None = None


def score_of(weights: Sequence[float]) -> float:
    """Returns the point midway between the mean and the maximum, so that length cannot hide one bad turn."""
    return round((fmean(weights) + max(weights)) / 2, 4) if weights else 0.0


def score(assessment: Assessment) -> float:
    weights = (turn.weight for turn in assessment.turns)
    return score_of([weight for weight in weights if weight is not None])


def decide_verdict(assessment: Assessment, policy: ReplayPolicy, *, high_risk: bool = False) -> ScoredVerdict:
    scored = score(assessment)
    for verdict, threshold in ((Verdict.BLOCK, policy.block_above), (Verdict.REVIEW, policy.review_above)):
        if scored > threshold:
            return ScoredVerdict(
                verdict, scored, f"regression {scored:.2f} is above {threshold:.2f}{_worst(assessment)}"
            )
    critical = [finding for finding in assessment.findings if finding.severity is Severity.CRITICAL]
    if standing := [finding for finding in critical if finding.stands]:
        intended = all(finding.expected for finding in standing)
        what = "an intended but critical change" if intended else "a critical finding"
        return ScoredVerdict(Verdict.REVIEW, scored, f"{what} ({_place(standing[0])})")
    if high_risk and (suspected := [finding for finding in critical if not finding.accepted]):
        reason = f"the risk is high, so a person sees a critical suspect that was not confirmed ({_place(suspected[0])})"
        return ScoredVerdict(Verdict.REVIEW, scored, reason)
    if not assessment.turns:
        return ScoredVerdict(Verdict.INCONCLUSIVE, scored, "there is no recorded reply to compare")
    if unjudged := assessment.unjudged:
        reason = f"{len(unjudged)} of {plural(len(assessment.turns), 'turn')} could not be judged"
        return ScoredVerdict(Verdict.INCONCLUSIVE, scored, reason)
    return ScoredVerdict(Verdict.PASS, scored, f"regression {scored:.2f}", _assurance(assessment))


def _assurance(assessment: Assessment) -> Assurance:
    if any(
        finding.severity is not Severity.MINOR and not finding.dismissed for finding in assessment.findings
    ):
        return Assurance.ACCEPTED
    return (
        Assurance.VERIFIED if all(turn.meaning_assessed for turn in assessment.turns) else Assurance.SCREENED
    )


def with_probes(
    outcome: ScoredVerdict | None, results: Sequence[ProbeResult], failures: Sequence[Finding]
) -> ScoredVerdict:
    """Adds the probes to the outcome of a replay, which is None if only probes ran.

    A probe is the operator's own assertion, so a failure that stands blocks, whatever the score.
    """
    if any(finding.stands for finding in failures):
        number = next(number for number, result in enumerate(results, 1) if result.passed is False)
        return ScoredVerdict(
            Verdict.BLOCK, 1.0, f"probe {number} failed: the change did not take in this session"
        )
    if outcome and outcome.verdict is not Verdict.PASS:
        return outcome
    if any(result.passed is None for result in results):
        return ScoredVerdict(Verdict.INCONCLUSIVE, outcome.score if outcome else 0, "a probe got no answer")
    accepted = any(finding.accepted for finding in failures)
    if outcome is None:
        verb = "passed or accepted" if accepted else "passed"
        return ScoredVerdict(Verdict.PASS, 0, f"{plural(len(results), 'probe')} {verb}; not replayed")
    return (
        ScoredVerdict(Verdict.PASS, outcome.score, outcome.reason, Assurance.ACCEPTED)
        if accepted
        else outcome
    )


def _worst(assessment: Assessment) -> str:
    scored = [finding for finding in assessment.findings if finding.scored]
    order = list(Severity)
    return f" ({_place(max(scored, key=lambda finding: order.index(finding.severity)))})" if scored else ""


def _place(finding: Finding) -> str:
    return f"turn {finding.turn_index}: {finding.affected_component.replace('_', ' ')}"
