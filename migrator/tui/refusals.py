"""Says why a key does nothing, so that none is silent."""

from migrator.core.runs import RunStatus
from migrator.tui.live_run import LiveRun
from migrator.views.runs import state_word

_NO_RUN = "Open a run first: this key acts on the run in the header."
_NO_SESSION = "Select a session first."
_NO_LIST = "This key sorts the sessions on the home screen, and on a run's main screen."

WHY_NOT = {
    "rollback": _NO_RUN,
    "undo": "Select a session of a run first.",
    "restore": "Open a session first: this key restores it from its snapshot.",
    "continue": "Open a runbook to start it, or a run to continue it.",
    "pause": _NO_RUN,
    "stop": _NO_RUN,
    "decide": "There is nothing to decide here.",
    "decide_all": "This key decides several holds of one kind, on a run's review screen.",
    "edit": _NO_RUN,
    "rehearse_again": _NO_RUN,
    "export": _NO_RUN,
    "confirm": "There is nothing to confirm.",
    "diff": "Select a session that a run has replayed.",
    "snapshot": _NO_SESSION,
    "review": _NO_RUN,
    "instructions": _NO_RUN,
    "result": _NO_RUN,
    "log": _NO_RUN,
    "filter": "This screen has no list to filter.",
    "sort": _NO_LIST,
    "reverse_sort": _NO_LIST,
    "needs_me": "This key filters the sessions on a run's main screen.",
    "target": "This key switches between several targets, on the home screen.",
    "next_pane": "This screen has no other pane.",
    "open": "There is nothing to open here.",
    "back": "This is the first screen.",
    "previous_turn": "This key steps through the turns of a diff.",
    "next_turn": "This key steps through the turns of a diff.",
    "next_finding": "There is no finding to go to here.",
    "previous_finding": "There is no finding to go to here.",
    "copy": "Select a session or a run first.",
}
"""The reason for each action on a screen that has no better one."""


def why_not_for_run(action: str, live_run: LiveRun) -> str:
    """Return why the state of a run rules an action out, or "" if it does not."""
    run = live_run.run
    status = f"{run.id} is {state_word(run.status)}"
    match action:
        case "rollback" | "undo":
            return _why_no_rollback(live_run)
        case "continue" | "pause" | "stop" | "decide" if not run.status.open:
            return f"{status}, so there is nothing to {action}."
        case "pause" if not run.status.needs_driver:
            return f"{status} already."
        case "continue" if not live_run.is_stalled:
            return f"{run.id} waits for a decision." if live_run.holds else f"{status} already."
        case "edit" | "rehearse_again":
            return _why_nothing_to_fix(action, live_run)
    return ""


def _why_no_rollback(live_run: LiveRun) -> str:
    """An open run that could move something can always be rolled back, since its counts may be out of date."""
    run = live_run.run
    if run.status is RunStatus.ROLLED_BACK:
        return f"{run.id} is rolled back already."
    if run.runbook.is_rehearsal:
        return f"{run.id} only rehearses, so it has nothing to roll back. To roll back another run, open it."
    has_ended = run.status in (RunStatus.COMPLETED, RunStatus.STOPPED)
    if has_ended and live_run.has_changed_nothing:
        return f"{run.id} has ended with no session on its change, so there is nothing to roll back."
    return ""


def _why_nothing_to_fix(action: str, live_run: LiveRun) -> str:
    view = live_run.view
    if view is None:
        return "The run's checks are still being counted."
    if view.harm_found or view.unaccepted_causes or view.repeat:
        return ""
    if action == "edit" and (view.run.failed_gate or view.signals.concerns):
        return ""
    return f"No replay has failed in {view.run.id}, so there is nothing to fix and rehearse again."
