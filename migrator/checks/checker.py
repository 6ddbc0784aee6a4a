"""Checks one session: replays it to find suspects, confirms them, and asks the probes.

The first replay is called the screen. A draw is any one replay. Each has a name, which is part of the key that its
replies are stored under, so those names must not change.
"""

import logging
import traceback
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from migrator.checks.assessment import Assessment, TurnAssessment, assess
from migrator.checks.call_log import LoggedModel
from migrator.checks.causes import cause_id
from migrator.checks.confirm import Confirmation, RecordPair, confirm_suspects
from migrator.checks.inputs import CheckInput, Side
from migrator.checks.judge import Judge
from migrator.checks.plugin_checks import apply_plugin_checks, for_confirming
from migrator.checks.plugin_pool import require_checks
from migrator.checks.probes import run_probe
from migrator.checks.replay import ReplayResult, ReplaySpec, replay
from migrator.checks.report import CheckResult
from migrator.checks.rule_pool import run_rules
from migrator.checks.scoring import summarize_trials, worst_of_trials
from migrator.checks.tool_results import ToolLog, ToolResults
from migrator.checks.unknown_agents import turns_to_skip, unjudge_copied, with_skipped
from migrator.core.checks import CheckKind
from migrator.core.errors import MigratorError
from migrator.core.findings import Finding, Severity
from migrator.core.history import History
from migrator.core.live_tools import LiveTools
from migrator.core.models import Model
from migrator.core.sessions import Transcript
from migrator.core.suspects import WHOLE_SESSION

log = logging.getLogger("migrator.replay")

_NO_CONTROL = "The trace holds no prompt, so there was no control under the old instructions to confirm with."
_CONTROL_FAILED = "A control replay under the old instructions could not be judged whole, and has no score."
_PLAYED_BACK = (
    "The replies were played back from a recording, so they say nothing about the new instructions."
)
_WATCHED = "These are real turns. Each `original` is a replay of the same turn under the old instructions."


@dataclass(frozen=True, slots=True)
class Checker:
    """Runs one check against the models. With no `analyst`, the rules alone judge."""

    check: CheckInput
    agent: Model
    analyst: Model | None
    record_pair: RecordPair
    live: LiveTools | None = None
    """What runs the runbook's live tools. Without it, they get a stub."""
    _tool_log: ToolLog = field(default_factory=ToolLog)

    async def run(self) -> CheckResult:
        agent = LoggedModel(self.agent)
        result = await replace(self, agent=agent)._check()
        return replace(result, tool_log=self._tool_log, calls=agent.calls)

    async def _check(self) -> CheckResult:
        check = self.check
        if check.obstacle:
            return inconclusive_result(check, check.obstacle)
        await require_checks(check.plugins)  # before any model call is paid for
        if check.kind is CheckKind.WATCH:
            return await self._check_live_turns()
        if check.kind is CheckKind.PROBE:
            history = check.recording
            result = CheckResult(check, Assessment(check.pair(history, history, "new", None), ()))
        else:
            result = await self._check_by_replay()
        probes = [await run_probe(probe, check, self.agent, self._results) for probe in check.probes]
        return replace(result, probes=probes)

    async def _check_by_replay(self) -> CheckResult:
        """Screen the session by one replay or several trials, and confirm the suspects."""
        check = self.check
        trials = await self._run_trials("new", "trial")
        screen = trials[0]
        summary = None
        notes = []
        if len(trials) > 1:
            screen = worst_of_trials(trials)
            controls = []
            if check.has_control:
                controls = await self._run_trials("old", "control")
            summary = summarize_trials(trials, controls)
            if len(summary.control_scores) < len(controls):
                notes.append(_CONTROL_FAILED)

        if check.level == "protocol":
            notes.append(_PLAYED_BACK)
        elif not check.has_control and (screen.standing_findings or summary):
            notes.append(_NO_CONTROL)
        confirmations = []
        if check.has_control:
            confirmations = await self._confirm(screen, trials)
        return CheckResult(check, screen, confirmations, summary, notes=notes)

    async def _run_trials(self, side: Side, label: str) -> list[Assessment]:
        """Replay the whole session under one side's instructions, once for each trial."""
        check = self.check
        trials = []
        for number in range(1, check.policy.trials + 1):
            draw = f"{label} {number}"
            result = await self._replay(check.replay_spec(side), draw)
            trials.append(await _assess(check, self.analyst, check.recording, result, side, None, draw))
        return trials

    async def _check_live_turns(self) -> CheckResult:
        """Compare real turns that were served under the new instructions with a replay under the old."""
        check = self.check
        baseline = await self._replay(check.replay_spec("old"), "baseline")
        if baseline.failures:
            result = inconclusive_result(check, "a turn could not be replayed")
            return replace(
                result, notes=[f"Turn {number}: {why}." for number, why in baseline.failures.items()]
            )
        served = replace(baseline, history=check.recording, looped=frozenset(), replies=())
        screen = await _assess(check, self.analyst, baseline.history, served, "new", check.watched, "")
        confirmations = await self._confirm(screen, [screen])
        return CheckResult(check, screen, confirmations, notes=[_WATCHED])

    async def _confirm(self, screen: Assessment, trials: Sequence[Assessment]) -> list[Confirmation]:
        checker = replace(self, check=for_confirming(self.check, screen))
        draw = partial(checker._draw_again, screen.pair.original)
        return await confirm_suspects(self.check, screen, trials, draw, self.record_pair)

    async def _draw_again(self, original: History, side: Side, turn: int, name: str) -> Assessment:
        """Replay one turn from its recorded history, or the whole session, for one side of a confirming pair."""
        check = self.check
        only = check.watched if turn == WHOLE_SESSION else frozenset({turn})
        spec = replace(check.replay_spec(side), only=only, last_line=check.meaningless_line(name))
        draw = f"{name}, {side}"
        result = await self._replay(spec, draw)
        return await _assess(check, self.analyst, original, result, side, only, draw)

    async def _replay(self, spec: ReplaySpec, draw: str) -> ReplayResult:
        result = await replay(spec, self.agent, draw, self._results(spec, draw))
        if spec.changed_to is None:
            return result
        return replace(result, history=self.check.under_new_names(result.history))

    def _results(self, spec: ReplaySpec, draw: str) -> ToolResults:
        return ToolResults(spec, self.live, draw, self._tool_log)


async def compare_recordings(check: CheckInput, candidate: Transcript, analyst: Model | None) -> CheckResult:
    """Compare two recordings of a session. There is no model to confirm with, so every finding is scored."""
    result = ReplayResult(check.team.label(candidate.history))
    screen = await _assess(check, analyst, check.recording, result, "new", None, "")
    return CheckResult(check, screen, candidate=candidate)


async def _assess(
    check: CheckInput,
    analyst: Model | None,
    original: History,
    result: ReplayResult,
    side: Side,
    only: frozenset[int] | None,
    draw: str,
) -> Assessment:
    """Compare a replay with the original by the rules, the judge and any plug-ins, and mark the accepted findings."""
    skipped = turns_to_skip(check, result)
    if skipped:
        only = (only or frozenset(turn.number for turn in original.turns)) - skipped
    pair = check.pair(original, result.history, side, only)
    by_rules = await run_rules(pair)
    assessment = assess(pair, result, by_rules, has_control=check.has_control)
    assessment = with_skipped(assessment, result, skipped)
    if side == "new":  # for a control, the recording is the best that is known of such an agent
        assessment = unjudge_copied(check, assessment)
    if analyst:
        assessment = await Judge(analyst, check).review(assessment, draw)
    assessment = await apply_plugin_checks(check, assessment)
    if check.accepted:
        assessment = assessment.with_findings(partial(_mark_if_accepted, check.accepted))
    return assessment


def _mark_if_accepted(accepted_causes: frozenset[str], finding: Finding) -> Finding:
    serious = finding.severity is not Severity.MINOR and not finding.overruled
    if serious and cause_id(finding) in accepted_causes:
        return finding.model_copy(update={"accepted": True})
    return finding


def inconclusive_result(check: CheckInput, reason: str) -> CheckResult:
    """Return the inconclusive result of a check that could not run."""
    history = check.transcript.history
    turns = (TurnAssessment(was, None, None, f"Not replayed: {reason}.") for was in history.answered_turns)
    pair = check.pair(history, History.of(()), "new", None)
    return CheckResult(check, Assessment(pair, tuple(turns)), obstacle=reason)


async def inconclusive_on_bug(check: CheckInput, work: Awaitable[CheckResult]) -> CheckResult:
    """Await a check, and make it inconclusive if it meets a bug, so that the other checks go on."""
    try:
        return await work
    except MigratorError:
        raise
    except Exception as error:  # noqa: BLE001 - it is logged, and the check is no pass
        return inconclusive_result(check, describe_bug(check.transcript.session_id, error))


def describe_bug(session_id: str, error: Exception) -> str:
    """Log where a check met a bug, and return a reason for its report.

    The exception's message is left out of both, since it may quote the conversation.
    """
    places = [f"{frame.filename}:{frame.lineno}" for frame in traceback.extract_tb(error.__traceback__)]
    facts = {"session": session_id, "error": type(error).__name__, "traceback": places}
    log.error("A bug in migrator stopped the check of one session.", extra={"facts": facts})
    return f"the check met a bug in migrator ({type(error).__name__})"
