"""Checks one session: it screens by one replay, confirms the suspects, and asks the probes."""

import logging
import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from migrator.checks.assessment import Assessment, TurnAssessment, assess
from migrator.checks.causes import cause_id
from migrator.checks.confirm import Confirmation, Record, apply_confirmations, confirm
from migrator.checks.inputs import CheckInput, Side
from migrator.checks.judge import Judge
from migrator.checks.probes import run_probe
from migrator.checks.replay import ReplayResult, replay
from migrator.checks.report import write_report
from migrator.checks.rule_pool import run_rules
from migrator.checks.scoring import ScoredVerdict, decide_verdict, with_probes
from migrator.checks.trials import summarize_trials, worst_of
from migrator.core.errors import MigratorError
from migrator.core.history import History
from migrator.core.models import Model
from migrator.core.reports import Finding, ProbeResult, Report, Severity, Trials, Verdict
from migrator.core.runs import CheckKind
from migrator.core.sessions import Transcript
from migrator.core.suspects import WHOLE_SESSION, Suspect

log = logging.getLogger("migrator.replay")

_NO_CONTROL = "The trace holds no prompt, so there was no control under the old instructions to confirm with."
_CONTROL_FAILED = "A control replay under the old instructions could not be judged whole, and has no score."
_PLAYED_BACK = (
    "The replies were played back from a recording, so they say nothing about the new instructions."
)
_WATCHED = "These are real turns. Each `original` is a replay of the same turn under the old instructions."
_VARIED = "Each confirming draw had a line that means nothing at the end of its prompt, on both sides."


@dataclass(frozen=True, slots=True)
class CheckResult:
    """All that a check found. Its report can wait until the run has confirmed whatever it will."""

    check: CheckInput
    screen: Assessment
    confirmations: Sequence[Confirmation] = ()
    trials: Trials | None = None
    probes: Sequence[tuple[ProbeResult, Finding | None]] = ()
    notes: Sequence[str] = field(default_factory=tuple)
    candidate: Transcript | None = None
    obstacle: str = ""

    @property
    def unconfirmed(self) -> list[Suspect]:
        """The suspects that another session's evidence could still get confirmed."""
        suspects = (one.suspect for one in self.confirmations)
        return [suspect for suspect in suspects if suspect.stake > 1 and not suspect.confirmed]

    def report(self, is_confirmed: Callable[[Suspect], bool] = lambda suspect: suspect.confirmed) -> Report:
        confirmed = [one for one in self.confirmations if is_confirmed(one.suspect)]
        unconfirmed = [one for one in self.confirmations if not is_confirmed(one.suspect)]
        assessment = (
            apply_confirmations(self.screen, confirmed, unconfirmed) if self.confirmations else self.screen
        )
        probes = [result for result, _ in self.probes]
        failures = [finding for _, finding in self.probes if finding]
        varied = self.confirmations and self.check.policy.vary_prompt
        report = write_report(
            self.check,
            assessment,
            self._outcome(assessment, probes, failures),
            suspects=[one.record(confirmed=is_confirmed(one.suspect)) for one in self.confirmations],
            trials=self.trials,
            probes=probes,
            probe_findings=failures,
            notes=[*self.notes, _VARIED] if varied else self.notes,
            candidate=self.candidate,
        )
        _log_checked(report)
        return report

    def _outcome(
        self, assessment: Assessment, probes: list[ProbeResult], failures: list[Finding]
    ) -> ScoredVerdict:
        check = self.check
        if self.obstacle:
            return ScoredVerdict(Verdict.INCONCLUSIVE, 0, self.obstacle)
        if check.kind is CheckKind.PROBE:
            return with_probes(None, probes, failures)
        return with_probes(
            decide_verdict(assessment, check.policy, high_risk=check.high_risk), probes, failures
        )


def unchecked(check: CheckInput, reason: str) -> CheckResult:
    """Returns the result of a check that could not run."""
    history = check.transcript.history
    turns = (TurnAssessment(was, None, None, f"Not replayed: {reason}.") for was in history.answered_turns)
    pair = check.pair(history, History.of(()), "new", None)
    return CheckResult(check, Assessment(pair, tuple(turns)), obstacle=reason)


async def guarded(check: CheckInput, work: Awaitable[CheckResult]) -> CheckResult:
    """Turns a bug that one check meets into that check being inconclusive, so that the others go on."""
    try:
        return await work
    except MigratorError:
        raise
    except Exception as error:  # noqa: BLE001 - it is logged, and the check is no pass
        return unchecked(check, describe_bug(check.transcript.session_id, error))


def describe_bug(session_id: str, error: Exception) -> str:
    """Logs where a check met a bug, and returns a reason for its report. The message may quote content, so is left out."""
    places = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    facts = {"session": session_id, "error": type(error).__name__, "traceback": places}
    log.error("A bug in migrator stopped the check of one session.", extra={"facts": facts})
    return f"the check met a bug in migrator ({type(error).__name__})"


async def compare(check: CheckInput, candidate: Transcript, analyst: Model | None) -> CheckResult:
    """Compares two recordings. There is no model to confirm with, so every finding is scored."""
    result = ReplayResult(candidate.history)
    screen = await _assess(check, analyst, check.transcript.history, result, "new", None, "")
    return CheckResult(check, screen, candidate=candidate)


@dataclass(frozen=True, slots=True)
class Checker:
    check: CheckInput
    agent: Model
    analyst: Model | None
    record: Record

    async def run(self) -> CheckResult:
        check = self.check
        if check.obstacle:
            return unchecked(check, check.obstacle)
        if check.kind is CheckKind.WATCH:
            return await self._watch()
        if check.kind is CheckKind.PROBE:
            history = check.transcript.history
            result = CheckResult(check, Assessment(check.pair(history, history, "new", None), ()))
        else:
            result = await self._replay()
        return replace(result, probes=[await run_probe(probe, check, self.agent) for probe in check.probes])

    async def _replay(self) -> CheckResult:
        check = self.check
        numbers = range(1, check.policy.trials + 1)
        trials = [await self._trial("new", f"trial {number}") for number in numbers]
        screen = worst_of(trials) if len(trials) > 1 else trials[0]
        summary = None
        notes = []
        if len(trials) > 1:
            controls = [
                await self._trial("old", f"control {number}") for number in numbers if check.has_control
            ]
            summary = summarize_trials(trials, controls)
            if len(summary.control_scores) < len(controls):
                notes.append(_CONTROL_FAILED)

        if check.level == "protocol":
            notes.append(_PLAYED_BACK)
        elif not check.has_control and (screen.standing or summary):
            notes.append(_NO_CONTROL)
        confirmations = await self._confirm(screen, trials) if check.has_control else []
        return CheckResult(check, screen, confirmations, summary, notes=notes)

    async def _trial(self, side: Side, draw: str) -> Assessment:
        result = await replay(self.check.replay_spec(side), self.agent, draw)
        return await _assess(
            self.check, self.analyst, self.check.transcript.history, result, side, None, draw
        )

    async def _watch(self) -> CheckResult:
        """Screens real turns that were served under the new instructions against a replay under the old."""
        check = self.check
        baseline = await replay(check.replay_spec("old"), self.agent, "baseline")
        if baseline.failures:
            return unchecked(check, "a turn could not be replayed")
        served = ReplayResult(check.transcript.history, baseline.stubbed)
        screen = await _assess(check, self.analyst, baseline.history, served, "new", check.watched, "")
        return CheckResult(check, screen, await self._confirm(screen, [screen]), notes=[_WATCHED])

    async def _confirm(self, screen: Assessment, trials: Sequence[Assessment]) -> list[Confirmation]:
        return await confirm(
            self.check, screen, trials, partial(self._draw, screen.pair.original), self.record
        )

    async def _draw(self, original: History, side: Side, turn: int, name: str) -> Assessment:
        """Replays one turn from its recorded history, or the whole session, for one side of a pair."""
        check = self.check
        only = check.watched if turn == WHOLE_SESSION else frozenset({turn})
        spec = replace(check.replay_spec(side), only=only, last_line=check.meaningless_line(name))
        draw = f"{name}, {side}"
        result = await replay(spec, self.agent, draw)
        return await _assess(check, self.analyst, original, result, side, only, draw)


async def _assess(
    check: CheckInput,
    analyst: Model | None,
    original: History,
    result: ReplayResult,
    side: Side,
    only: frozenset[int] | None,
    draw: str,
) -> Assessment:
    """Holds a replay against the original: by the rules, then by the judge, then by what has been accepted."""
    pair = check.pair(original, result.history, side, only)
    assessment = assess(pair, result, await run_rules(pair), has_control=check.has_control)
    if analyst:
        assessment = await Judge(analyst, check).review(assessment, draw)

    def mark_accepted(finding: Finding) -> Finding:
        serious = finding.severity is not Severity.MINOR and not finding.overruled
        accepted = serious and cause_id(finding) in check.accepted
        return finding.model_copy(update={"accepted": True}) if accepted else finding

    return assessment.with_findings(mark_accepted) if check.accepted else assessment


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
