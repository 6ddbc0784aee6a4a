"""Turns what a check found into its report."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from migrator.checks.assessment import Assessment
from migrator.checks.causes import cause_id, causes_of
from migrator.checks.check_manifest import check_manifest
from migrator.checks.confirm import Confirmation, apply_confirmations
from migrator.checks.inputs import CheckInput
from migrator.checks.plugin_checks import plugin_warnings
from migrator.checks.scoring import ScoredVerdict, decide_verdict, verdict_with_probes
from migrator.checks.tool_results import ToolLog
from migrator.checks.turn_comparison import compare_turn, is_drift
from migrator.checks.unknown_agents import agent_warnings, qualify_verdict
from migrator.core.checks import CheckKind
from migrator.core.findings import Finding, FindingKind
from migrator.core.history import HistoryTurn
from migrator.core.manifests import Manifest
from migrator.core.operations import reply_attributes
from migrator.core.reports import (
    Coverage,
    Level,
    Outcomes,
    ProbeResult,
    Report,
    Trials,
    Verdict,
    describe_level,
)
from migrator.core.request_settings import AnsweredCall
from migrator.core.sessions import Transcript
from migrator.core.suspects import Suspect
from migrator.text import plural

log = logging.getLogger("migrator.replay")

_VARIED = (
    "To rule out chance, flagged turns were replayed again under both instructions. Each of those prompts ended"
    " with a fresh line that means nothing, so that a model which always answers alike would vary."
)
_PARTLY_READ = "part of its trace could not be placed, and so was not checked"
_REDACTION = re.compile(
    r"[\[<{]\s*(?:redacted|removed|masked|pii)[^\]>}\n]{0,30}[\]>}]|█{3}|\*{6}", re.IGNORECASE
)
_HEAVILY_REDACTED = 0.25
"""A report warns when more than this share of a trace's messages are redacted."""


@dataclass(frozen=True, slots=True)
class CheckResult:
    """Everything that a check found.

    The report is built on demand, since other sessions' evidence may yet confirm one of its suspects.
    """

    check: CheckInput
    screen: Assessment
    """The first replay, or with several trials the worst draw of each turn."""
    confirmations: Sequence[Confirmation] = ()
    trials: Trials | None = None
    probes: Sequence[tuple[ProbeResult, Finding | None]] = ()
    """Each probe's result, with a finding if it failed at first."""
    notes: Sequence[str] = ()
    """Warnings for the report about how the check was made."""
    candidate: Transcript | None = None
    """The second recording of a `migrator compare`."""
    obstacle: str = ""
    """Why the check could not run, if it could not."""
    tool_log: ToolLog = field(default_factory=ToolLog)
    calls: Sequence[AnsweredCall] = ()
    """The calls that the agent's model answered, in every draw."""

    @property
    def _level(self) -> Level:
        """The level at which the check was made. Probes and a watch have one trial, whatever the runbook asks for."""
        if self.check.level == "evaluation" and self.calls and not self.trials:
            return "system"
        return self.check.level

    @property
    def _replayed(self) -> bool:
        return bool(self.calls) or self.check.level == "protocol"

    def _manifest(self) -> Manifest:
        tools = self.tool_log
        level = describe_level(self._level, tools.fixtures, tools.live, replayed=self._replayed)
        manifest = check_manifest(self.check, self.candidate, self.calls)
        return manifest.model_copy(update={"level": f"{self._level} ({level})"})

    @property
    def unconfirmed(self) -> list[Suspect]:
        """The suspects that another session's evidence could still get confirmed."""
        suspects = (confirmation.suspect for confirmation in self.confirmations)
        return [suspect for suspect in suspects if suspect.stake > 1 and not suspect.confirmed]

    def report(self, is_confirmed: Callable[[Suspect], bool] = lambda suspect: suspect.confirmed) -> Report:
        """Decide the verdict, and build and log the report. `is_confirmed` may know of later confirmations."""
        check = self.check
        assessment = apply_confirmations(self.screen, self.confirmations, is_confirmed)
        probes = [result for result, _ in self.probes]
        probe_findings = [finding for _, finding in self.probes if finding]
        outcome = self._verdict(assessment, probes, probe_findings)

        turns = sorted((*assessment.turns, *assessment.skipped), key=lambda turn: turn.was.number)
        judged = len(assessment.turns) - len(assessment.unjudged)
        findings = [_with_cause(finding, outcome) for finding in (*assessment.findings, *probe_findings)]
        drift = [f"Turn {each.turn_index}: {each.description}" for each in findings if is_drift(each)]
        trends = [finding.description for finding in findings if finding.kind is FindingKind.TREND]
        report = Report(
            session_id=check.transcript.session_id,
            old_prompt_version=check.old_version,
            new_prompt_version=check.new_version,
            verdict=outcome.verdict,
            verdict_reason=outcome.reason,
            assurance=outcome.assurance,
            overall_regression_score=outcome.score,
            cumulative_degradation_detected=bool(trends),
            state_drift_summary=" ".join([*drift, *trends]) or "No drift was found.",
            turn_comparisons=[
                compare_turn(turn, check.harmless_tools, assessment.copied.get(turn.was.number, []))
                for turn in turns
            ],
            regression_inventory=findings,
            suspects=[each.to_record(confirmed=is_confirmed(each.suspect)) for each in self.confirmations],
            causes=causes_of(findings, check.old, check.new, check.expect),
            judge=check.judge,
            checks=list(check.plugins),
            level=self._level,
            replayed=self._replayed,
            fixture_tools=sorted(self.tool_log.fixtures),
            live_tools=sorted(self.tool_log.live),
            coverage=Coverage(turns=len(turns), judged=judged),
            warnings=self._warnings(assessment),
            trials=self.trials,
            probes=probes,
            original_outcomes=_original_outcomes(check, assessment),
            new_outcomes=_new_outcomes(check, assessment),
            model_calls=[reply_attributes(reply) for reply in assessment.replies],
            manifest=self._manifest(),
        )
        _log_checked(report)
        return report

    def _verdict(
        self, assessment: Assessment, probes: list[ProbeResult], probe_findings: list[Finding]
    ) -> ScoredVerdict:
        check = self.check
        if self.obstacle:
            return ScoredVerdict(Verdict.INCONCLUSIVE, 0, self.obstacle)
        of_replay = None
        if check.kind is not CheckKind.PROBE:
            of_replay = decide_verdict(assessment, check.policy, high_risk=check.high_risk)
            of_replay = qualify_verdict(check, assessment, of_replay)
        outcome = verdict_with_probes(of_replay, probes, probe_findings)
        if check.unplaced and outcome.verdict is Verdict.PASS:
            return ScoredVerdict(Verdict.INCONCLUSIVE, outcome.score, _PARTLY_READ)
        return outcome

    def _warnings(self, assessment: Assessment) -> list[str]:
        warnings = [*self.notes, *self.check.unplaced]
        if self.confirmations and self.check.policy.vary_prompt:
            warnings.append(_VARIED)
        if assessment.turns:
            warnings += _trace_warnings(self.check, assessment)
        warnings += agent_warnings(self.check, assessment)
        warnings += plugin_warnings(assessment)
        warnings += _rename_warnings(self.check)
        if assessment.replies:
            warnings += _slot_warnings(self.check)
        return warnings


def _with_cause(finding: Finding, outcome: ScoredVerdict) -> Finding:
    """Give a finding the id of its cause, if it needs a decision or was accepted.

    A finding that the runbook's thresholds let pass needs no decision, and so has no cause.
    """
    flagged = finding.is_serious and outcome.verdict in (Verdict.REVIEW, Verdict.BLOCK)
    if flagged or finding.accepted:
        return finding.model_copy(update={"cause": cause_id(finding)})
    return finding


def _original_outcomes(check: CheckInput, assessment: Assessment) -> Outcomes:
    """Total what the original did. In a watch that is a replay, whose time is not kept."""
    turns = [turn.was for turn in assessment.turns]
    seconds = None if check.kind is CheckKind.WATCH else _served_seconds(check, turns)
    writes = _count_writes(turns, check.harmless_tools)
    refusals, _ = assessment.refusals
    return Outcomes(state_changing_calls=writes, refusals=refusals, seconds=seconds, tokens=None, cost=None)


def _new_outcomes(check: CheckInput, assessment: Assessment) -> Outcomes:
    """Total what the candidate did. Its tokens and cost are known only if a model gave its replies, and counted them."""
    turns = [turn.now for turn in assessment.turns if turn.now]
    seconds = tokens = cost = None
    if check.kind is CheckKind.WATCH:
        seconds = _served_seconds(check, turns)
    elif (replies := assessment.replies) and check.level != "protocol":
        seconds = round(sum(reply.seconds for reply in replies), 3)
        tokens = sum(reply.usage.input_tokens + reply.usage.output_tokens for reply in replies) or None
        cost = sum(reply.usage.cost for reply in replies) or None
    writes = _count_writes(turns, check.harmless_tools)
    _, refusals = assessment.refusals
    return Outcomes(state_changing_calls=writes, refusals=refusals, seconds=seconds, tokens=tokens, cost=cost)


def _served_seconds(check: CheckInput, turns: list[HistoryTurn]) -> float | None:
    """Return how long real turns took, if the hook timed every one of them."""
    durations = {
        served.position: served.ended_at - served.started_at for served in check.transcript.served_turns
    }
    if turns and all(turn.position in durations for turn in turns):
        return round(sum(durations[turn.position] for turn in turns), 3)
    return None


def _count_writes(turns: list[HistoryTurn], read_only: frozenset[str]) -> int:
    return sum(call.name not in read_only for turn in turns for call in turn.calls)


def _slot_warnings(check: CheckInput) -> Iterator[str]:
    unfilled: set[str] = set()
    for turn in check.transcript.history.answered_turns:
        unfilled |= check.new.required_slots.difference(check.transcript.context_at(turn.position))
    if unfilled:
        slots = " and ".join(f"{{{{{name}}}}}" for name in sorted(unfilled))
        advice = "Give a default in `slots`, or give `replay` the old template with --from."
        yield f"The new prompt was sent with {slots} unfilled. {advice}"


def _rename_warnings(check: CheckInput) -> Iterator[str]:
    both = zip(check.transcript.history.uses, check.recording.uses, strict=True)
    if names := sorted({shown.call.name for recorded, shown in both if recorded.call != shown.call}):
        yield f"Recorded calls to {' and '.join(names)} are shown and compared under their new names."


def _trace_warnings(check: CheckInput, assessment: Assessment) -> Iterator[str]:
    """Yield a warning for each gap in the trace or the replay that makes the result less certain."""
    transcript = check.transcript
    history = transcript.history
    yield from dict.fromkeys(note for reply in assessment.replies for note in reply.notes)
    if missing := sum(bool(message.raw.get("missing")) for message in history.messages):
        yield f"Tool data is missing: the trace holds no result for {plural(missing, 'call')}."
    if len(history.answered_turns) == 1:
        yield "The trace has a single turn, so it cannot show drift."
    redacted = sum(bool(_REDACTION.search(message.text)) for message in history.messages)
    if redacted > _HEAVILY_REDACTED * len(history.messages):
        yield "The trace is heavily redacted, so the model does not see what the agent saw."
    if missing := len(history.unanswered_calls) + len(history.orphan_results):
        yield f"Tool data is missing: {plural(missing, 'call')} or result without its other half, and not sent."
    if history.uses and not check.old.tools_of_all_agents:
        yield "Tool data is missing: the trace has calls and no definitions, so every call counts as state-changing."
    if len({frozenset(served.context) for served in transcript.served_turns}) > 1:
        yield "The context pipeline changed during the trace: its turns were given different context keys."
    if stubbed := [turn.was.number for turn in assessment.turns if turn.less_certain]:
        yield f"From turn {stubbed[0]}, a stub stood in for a tool's result, so the replay is less certain."


def _log_checked(report: Report) -> None:
    facts = {
        "session": report.session_id,
        "from": report.old_prompt_version,
        "to": report.new_prompt_version,
        "score": report.overall_regression_score,
        "verdict": report.verdict,
        **dict(report.coverage),
    }
    log.info("checked", extra={"facts": facts})
