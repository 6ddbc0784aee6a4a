"""Adds what the checks from plug-ins find to an assessment.

They come after the judge, which therefore never reads their text, and can neither overrule nor excuse them.
"""

from collections.abc import Iterator
from dataclasses import replace

from migrator.checks.assessment import Assessment, TurnAssessment
from migrator.checks.inputs import CheckInput
from migrator.checks.plugin_pool import run_plugin_check
from migrator.checks.rule_input import HistoryPair
from migrator.checks.rules import is_stubbed
from migrator.core.findings import Component, Finding, FindingKind, Severity
from migrator.core.history import History, HistoryTurn
from migrator.core.plugins import PluginVersion
from migrator.plugins import CheckedCall, CheckedTurn, CheckFinding, TurnSide


async def apply_plugin_checks(check: CheckInput, assessment: Assessment) -> Assessment:
    """Have each plug-in judge each turn that was replayed."""
    for plugin in check.plugins:
        turns = [await _judge_turn(check, plugin, assessment.pair, turn) for turn in assessment.turns]
        assessment = assessment.with_turns(turns)
    return assessment


def for_confirming(check: CheckInput, screen: Assessment) -> CheckInput:
    """Return the check with only the plug-ins that flagged the screen.

    Only those judge the pairs, so that one which fails cannot keep another finding from being confirmed.
    """
    flagged = {finding.check for finding in screen.standing_findings}
    plugins = tuple(plugin for plugin in check.plugins if plugin.name in flagged)
    if plugins == check.plugins:
        return check  # a copy would have to work out its cached properties again
    return replace(check, plugins=plugins)


def plugin_warnings(assessment: Assessment) -> Iterator[str]:
    """Yield a warning for each plug-in that failed, and for each whose findings are not the change's doing."""
    yield from dict.fromkeys(
        f"A turn is unjudged, since {turn.plugin_fault}." for turn in assessment.unjudged if turn.plugin_fault
    )
    shared = {finding.check for finding in assessment.findings if finding.check and finding.shared_by_control}
    for name in sorted(shared):
        yield f"The check `{name}` finds the same fault under the old instructions, so the change is not blamed for it."


async def _judge_turn(
    check: CheckInput, plugin: PluginVersion, pair: HistoryPair, turn: TurnAssessment
) -> TurnAssessment:
    if turn.now is None:
        return turn
    # An isolated turn was drawn from the recording's history, and not from the other draws.
    seen = check.recording if check.isolates_turns else pair.candidate
    answer = await run_plugin_check(plugin, _checked_turn(check, turn.was, turn.now, seen))
    if isinstance(answer, str):
        fault = f"the check `{plugin.name}` {answer}"
        return replace(turn, likeness=None, summary=f"Not judged: {fault}.", plugin_fault=fault)
    if not answer:
        return turn
    findings = [_to_finding(plugin, turn.was.number, found) for found in answer]
    if not check.has_control:
        findings = await _mark_if_recorded(check, plugin, pair, turn.was, findings)
    descriptions = [finding.description for finding in findings]
    if turn.findings or turn.likeness is None:
        descriptions.insert(0, turn.summary)
    return replace(turn, findings=(*turn.findings, *findings), summary=" ".join(descriptions))


async def _mark_if_recorded(
    check: CheckInput, plugin: PluginVersion, pair: HistoryPair, was: HistoryTurn, findings: list[Finding]
) -> list[Finding]:
    """Mark the faults that the recording has too. Where no pairs can be drawn, it is the only control there is."""
    answer = await run_plugin_check(plugin, _checked_turn(check, was, was, pair.original))
    if isinstance(answer, str):
        return findings
    recorded = {_about(plugin, found) for found in answer}
    return [
        finding.model_copy(update={"shared_by_control": finding.about in recorded}) for finding in findings
    ]


def _checked_turn(check: CheckInput, was: HistoryTurn, now: HistoryTurn, seen: History) -> CheckedTurn:
    position = seen.turns[was.number - 1].position
    return CheckedTurn(
        user_input=was.user_text,
        recorded=_side(check, was),
        replayed=_side(check, now),
        history=tuple(message.raw for message in seen.messages[:position]),
        context=check.transcript.context_at(was.position),
    )


def _side(check: CheckInput, turn: HistoryTurn) -> TurnSide:
    calls = []
    for use in turn.uses:
        result = use.result.text if use.result and not is_stubbed(use) else None
        state_changing = use.call.name not in check.harmless_tools
        calls.append(CheckedCall(use.call.name, use.call.parsed, result, state_changing))
    return TurnSide(turn.reply_text, tuple(calls))


def _to_finding(plugin: PluginVersion, turn_number: int, found: CheckFinding) -> Finding:
    return Finding(
        turn_index=turn_number,
        severity=Severity.CRITICAL if found.critical else Severity.MODERATE,
        description=f"`{plugin.name}`: {found.description or 'The check fails.'}",
        affected_component=Component.PLUGIN,
        kind=FindingKind.PLUGIN,
        about=_about(plugin, found),
        check=plugin.name,
    )


def _about(plugin: PluginVersion, found: CheckFinding) -> str:
    """Return what a finding's cause is made of. Runbooks contain the ids of causes, so this must not change.

    Whoever accepts a moderate fault must not thereby accept a critical one.
    """
    about = f"`{plugin.name}` fails"
    if found.about:
        about += f" on `{found.about}`"
    if found.critical:
        about += " (critical)"
    return about
