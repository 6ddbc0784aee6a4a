"""From assessments to a verdict. Reasons name turns and kinds of finding, and never quote a conversation."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from migrator.checks.assessment import Assessment
from migrator.core.reports import Finding, ProbeResult, Severity, Trials, Verdict
from migrator.core.runbook import ReplayPolicy
from migrator.core.text import plural


@dataclass(frozen=True, slots=True)
class Ruling:
    verdict: Verdict
    score: float
    reason: str

    @property
    def flagged(self) -> bool:
        return self.verdict in (Verdict.REVIEW, Verdict.BLOCK)


def critical_findings(assessment: Assessment) -> list[Finding]:
    """Those that go to a person whatever the score, even if they were intended."""
    return [f for f in assessment.findings if f.severity is Severity.CRITICAL and not f.shared_by_control]


def rule(assessment: Assessment, policy: ReplayPolicy) -> Ruling:
    score = assessment.score
    if by_score := _by_score(score, policy, _worst(assessment)):
        return by_score
    if critical := critical_findings(assessment):
        what = (
            "an intended but critical change" if all(f.expected for f in critical) else "a critical finding"
        )
        return Ruling(Verdict.REVIEW, score, f"{what} ({_place(critical[0])})")
    if not assessment.turns:
        return Ruling(Verdict.INCONCLUSIVE, score, "there is no recorded reply to compare")
    if unjudged := assessment.unjudged:
        reason = f"{len(unjudged)} of {plural(len(assessment.turns), 'turn')} could not be judged"
        return Ruling(Verdict.INCONCLUSIVE, score, reason)
    if any(finding.shared_by_control for finding in assessment.findings):
        return Ruling(
            Verdict.INCONCLUSIVE, score, "the old instructions fail alike, so the change is not to blame"
        )
    return Ruling(Verdict.PASS, score, f"regression {score:.2f}")


def rule_on_trials(assessments: Sequence[Assessment], trials: Trials, policy: ReplayPolicy) -> Ruling:
    """`assessments` are already discounted, each by every control."""
    score = round(fmean(trials.scores), 4)
    count = len(assessments)
    worst = max(assessments, key=lambda assessment: assessment.score)
    worse = trials.interval is not None and trials.interval[0] > 0
    if worse and (by_score := _by_score(score, policy, f" over {count} trials{_worst(worst)}")):
        return by_score
    if critical := [finding for assessment in assessments for finding in critical_findings(assessment)]:
        return Ruling(
            Verdict.REVIEW, score, f"a critical finding that no control shares ({_place(critical[0])})"
        )
    failing = sum(assessment.score > policy.review_above for assessment in assessments)
    if failing == count or (worse and failing):
        reason = f"{failing} of {count} trials fail in a way that no control does{_worst(worst)}"
        return Ruling(Verdict.REVIEW, score, reason)
    if any(assessment.unjudged or not assessment.turns for assessment in assessments):
        return Ruling(Verdict.INCONCLUSIVE, score, "some turns of the trials could not be judged")
    if score > policy.review_above or 2 * failing > count:
        return Ruling(Verdict.INCONCLUSIVE, score, f"{count} trials do not tell the change from the control")
    return Ruling(Verdict.PASS, score, f"regression {score:.2f} over {count} trials")


def with_probes(ruling: Ruling | None, results: Sequence[ProbeResult]) -> Ruling:
    """A probe is the operator's own assertion, so failing one blocks. `ruling` is None if only probes ran."""
    if failed := [number for number, result in enumerate(results, 1) if result.passed is False]:
        return Ruling(
            Verdict.BLOCK, 1.0, f"probe {failed[0]} failed: the change did not take in this session"
        )
    if ruling and ruling.verdict is not Verdict.PASS:
        return ruling
    if any(result.passed is None for result in results):
        return Ruling(Verdict.INCONCLUSIVE, ruling.score if ruling else 0, "a probe got no answer")
    return ruling or Ruling(Verdict.PASS, 0, f"{plural(len(results), 'probe')} passed; not replayed")


def _by_score(score: float, policy: ReplayPolicy, detail: str) -> Ruling | None:
    for verdict, threshold in ((Verdict.BLOCK, policy.block_above), (Verdict.REVIEW, policy.review_above)):
        if score > threshold:
            return Ruling(verdict, score, f"regression {score:.2f} is above {threshold:.2f}{detail}")
    return None


def _worst(assessment: Assessment) -> str:
    scored = [f for f in assessment.findings if not (f.expected or f.shared_by_control)]
    order = list(Severity)
    return f" ({_place(max(scored, key=lambda f: order.index(f.severity)))})" if scored else ""


def _place(finding: Finding) -> str:
    return f"turn {finding.turn_index}: {finding.affected_component.replace('_', ' ')}"
