"""Builds a report's comparison of one turn."""

from itertools import groupby

from migrator.checks.assessment import TurnAssessment
from migrator.checks.tool_results import source_of
from migrator.core.findings import Component, Finding, FindingKind, Severity
from migrator.core.history import HistoryTurn
from migrator.core.reports import CallRecord, ToolComparison, TurnComparison


def is_drift(finding: Finding) -> bool:
    about_context = finding.affected_component is Component.CONTEXT
    return about_context and finding.kind is not FindingKind.TREND and not finding.overruled


def _call_records(turn: HistoryTurn | None, read_only: frozenset[str]) -> list[CallRecord]:
    if turn is None:
        return []
    return [
        CallRecord(
            name=use.call.name,
            arguments=use.call.arguments,
            state_changing=use.call.name not in read_only,
            result_source=source_of(use.result) if use.result else None,
        )
        for use in turn.uses
    ]


def compare_turn(turn: TurnAssessment, read_only: frozenset[str], copied: list[str]) -> TurnComparison:
    """Build the comparison. `copied` names the agents whose replies were taken from the recording."""
    by_chance = any(finding.confirmation == "chance" for finding in turn.findings)
    of_tools = [finding for finding in turn.findings if finding.affected_component is Component.TOOL_CALLS]
    of_drift = list(filter(is_drift, turn.findings))
    return TurnComparison(
        turn_index=turn.was.number,
        user_input=turn.was.user_text,
        original_output=turn.was.reply_text,
        new_output=turn.now.reply_text if turn.now else "",
        original_agents=_agents(turn.was),
        new_agents=_agents(turn.now),
        agents_not_replayed=list(dict.fromkeys(copied)),
        comparison_classification=turn.classification,
        decided_by=turn.decided_by if turn.classification else None,
        difference_summary=turn.summary,
        tool_call_comparison=ToolComparison(
            original_tool_calls=_call_records(turn.was, read_only),
            new_tool_calls=_call_records(turn.now, read_only),
            tool_regression_detected=any(finding.severity is not Severity.MINOR for finding in of_tools),
            tool_regression_details=" ".join(finding.description for finding in of_tools),
        ),
        state_drift_detected=bool(of_drift),
        state_drift_details=" ".join(finding.description for finding in of_drift),
        less_certain=turn.less_certain,
        chance=by_chance and not turn.standing_findings,
    )


def _agents(turn: HistoryTurn | None) -> list[str]:
    """List who replied, in order. A session with one unnamed agent has nothing to tell."""
    if turn is None or not any(reply.agent for reply in turn.replies):
        return []
    return [agent or "main" for agent, _ in groupby(reply.agent for reply in turn.replies)]
