"""Answers an operator's first question about a run: is the change safe so far?"""

from dataclasses import dataclass
from enum import StrEnum

from migrator.core.holds import HoldKind
from migrator.text import plural
from migrator.views.runs import RunView
from migrator.views.signals import Standing


class Safety(StrEnum):
    """What the evidence so far says about a change."""

    NOT_SAFE = "not safe"
    IN_DOUBT = "in doubt"
    NOT_KNOWN = "not known"
    """No harm was found, and there is too little evidence for that to mean anything."""
    SAFE_SO_FAR = "safe so far"


@dataclass(frozen=True, slots=True)
class SafetyView:
    """The answer, with its main reason."""

    safety: Safety
    reason: str


def judge_safety(view: RunView) -> SafetyView:
    """Returns the worst that replays, signals and metrics have shown."""
    if harm := _describe_harm(view):
        return SafetyView(Safety.NOT_SAFE, harm)
    if doubt := _describe_doubt(view):
        return SafetyView(Safety.IN_DOUBT, doubt)
    if lack := _describe_lack_of_evidence(view):
        return SafetyView(Safety.NOT_KNOWN, lack)
    reason = f"{plural(view.clean, 'session')} passed"
    if view.run.migration.judge == "rules":
        reason += ", by rules alone"
    if view.causes:
        reason += f"; {plural(len(view.causes), 'cause')} accepted"
    return SafetyView(Safety.SAFE_SO_FAR, reason)


def _describe_harm(view: RunView) -> str:
    harmed = [signal.name for result in view.watches for signal in result.harmed]
    harmed += [metric.name for metric in view.signals.metric_rows if metric.standing is Standing.HARM]
    if harmed:
        return f"live traffic shows harm ({', '.join(dict.fromkeys(harmed))})"
    if firm := [cause for cause in view.unaccepted_causes if cause.cause.firm]:
        sessions = {session_id for cause in firm for session_id in cause.session_ids}
        return f"{plural(len(firm), 'firm cause')} in {plural(len(sessions), 'session')}"
    if view.run.failed_gate:
        return view.run.note
    return ""


def _describe_doubt(view: RunView) -> str:
    if soft := view.unaccepted_causes:
        sessions = {session_id for cause in soft for session_id in cause.session_ids}
        return f"{plural(len(soft), 'soft cause')} in {plural(len(sessions), 'session')}"
    if view.signals.warning:
        return view.signals.warning
    if view.harm_found:
        return "not every session that was checked is clean"
    return ""


def _describe_lack_of_evidence(view: RunView) -> str:
    kinds = {hold.kind for hold in view.holds}
    if kinds & {HoldKind.TRAFFIC, HoldKind.SIGNAL_MISSING, HoldKind.METRIC_MISSING}:
        return "the watch has too little evidence"
    if not view.clean:
        return "no replay has passed"
    if HoldKind.INCONCLUSIVE in kinds:
        return "too many checks were inconclusive"
    if view.repeat:
        return f"{plural(view.clean, 'session')} passed that had failed; no other was tried"
    if view.harm_ruled_out is None and not view.every_session_passed:
        return f"only {plural(view.clean, 'session')} passed"
    return ""
