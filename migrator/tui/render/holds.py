"""Draws holds, and says what each decision on one would do."""

from migrator.core.holds import Decision, Hold, HoldKind, HoldScope
from migrator.core.runs import Run
from migrator.text import format_duration
from migrator.tui.render.rows import Row, note, row, section
from migrator.tui.render.text import MUTED, STATE_COLOURS, joined, line
from migrator.views.runs import RunView, verdict_word

HOLD_TITLES = {
    HoldKind.APPROVAL: "approval",
    HoldKind.REHEARSAL: "rehearsal findings",
    HoldKind.SIGN_OFF: "snapshot to sign off",
    HoldKind.SNAPSHOT: "snapshot to review",
    HoldKind.INVALID: "invalid snapshot",
    HoldKind.HALT: "halted at a snapshot",
    HoldKind.FLAGGED: "flagged by replay",
    HoldKind.EXPECTED: "changed as expected",
    HoldKind.REVERTED: "rolled back by replay",
    HoldKind.BLOCK: "blocked by the gate",
    HoldKind.HARM: "blocked by a signal",
    HoldKind.TRAFFIC: "waiting for traffic",
    HoldKind.SIGNAL_MISSING: "signal with no evidence",
    HoldKind.METRIC_FAILED: "blocked by a metric",
    HoldKind.METRIC_UNCLEAR: "unclear metric",
    HoldKind.METRIC_MISSING: "metric with no evidence",
    HoldKind.INCONCLUSIVE: "inconclusive checks",
    HoldKind.BUDGET: "limit reached",
    HoldKind.OUTAGE: "outage",
    HoldKind.UNHOOKED: "turns without the hook",
    HoldKind.WINDOW: "window not open",
    HoldKind.ENROLLING: "enrolling sessions",
    HoldKind.LABEL: "label not moved",
}
SNAPSHOT_HOLDS = (HoldKind.SIGN_OFF, HoldKind.SNAPSHOT, HoldKind.INVALID, HoldKind.HALT)
REPLAY_HOLDS = (HoldKind.APPROVAL, HoldKind.REHEARSAL, HoldKind.BLOCK, HoldKind.INCONCLUSIVE)
BLOCKING_HOLDS = (HoldKind.BLOCK, HoldKind.HARM, HoldKind.METRIC_FAILED)
"""The holds that stand for harm, so that accepting one overrules the gate."""

_WHAT_IS_STOPPED = {
    HoldScope.NEXT_STEP: "the next step; this one carries on",
    HoldScope.MOVES: "every move",
    HoldScope.EVERYTHING: "every move and check",
}


def describe_decision(kind: HoldKind, decision: Decision, run: Run, *, several: bool = False) -> str:
    """Say what `decision` would do to a hold of this kind or, with `several`, to each of several sessions."""
    it = "each" if several else "it"
    snapshot = "its snapshot" if several else "this snapshot"
    old = run.migration.old_label
    new = run.migration.new.label
    match decision, kind:
        case Decision.SKIP, HoldKind.LABEL:
            return "Finish the run, and leave the label where it is."
        case Decision.RETRY, HoldKind.LABEL:
            return "Read the label again, and move it if it is as expected."
        case Decision.SKIP, _:
            return f"Leave {it} on {old}."
        case Decision.ROLLBACK, _:
            return f"Roll {it} back to {old}. Every turn is kept."
        case Decision.RETRY, HoldKind.OUTAGE:
            return "Try the model or source again."
        case Decision.RETRY, _ if kind in SNAPSHOT_HOLDS:
            return "Take each snapshot again." if several else "Take the snapshot again."
        case Decision.RETRY, _:
            return "Check again."
        case _, HoldKind.SIGN_OFF | HoldKind.SNAPSHOT:
            return f"Move {it} to {new} with {snapshot}."
        case _, HoldKind.FLAGGED | HoldKind.EXPECTED:
            return f"Keep {it} on {new}. Keeping every session of a cause accepts that cause."
        case _, HoldKind.REVERTED:
            return f"Leave {it} on {old}, and go on with the others."
        case _, HoldKind.BUDGET:
            return "Allow the run to spend its limits once more."
        case _, HoldKind.INCONCLUSIVE | HoldKind.TRAFFIC | HoldKind.SIGNAL_MISSING:
            return "Go on without that evidence."
        case _, HoldKind.UNHOOKED:
            return "Go on. A replica without the hook ignores the run and its rollback."
        case _, HoldKind.METRIC_FAILED | HoldKind.METRIC_UNCLEAR:
            return "Go on in spite of this metric, until the next watch."
        case _, HoldKind.BLOCK | HoldKind.HARM:
            return f"Overrule the gate, so that more sessions can move to {new}."
        case _, HoldKind.REHEARSAL:
            return "Go on without accepting the causes. A session that has one is caught again once it moves."
    following = run.runbook.steps[run.step + 1 :]
    if following:
        return f"Go on to {following[0]}."
    return "Go on."


def describe_what_is_stopped(hold: Hold, now: float) -> str:
    """Say what a hold stops, and for how long it has been open."""
    return f"{_WHAT_IS_STOPPED[hold.kind.scope]} (for {format_duration(now - hold.opened_at)} so far)"


def failed_checks_section(view: RunView, *, narrow: bool = False) -> list[Row]:
    """List the worst of the run's checks that did not pass, and count the others."""
    rows = []
    for check in view.failing:
        if check.verdict:
            verdict = line(verdict_word(check.verdict), STATE_COLOURS[check.verdict])
            cells = (line(check.session_id), verdict, line(check.kind, MUTED), check.note)
            rows.append(row(joined(*cells)) if narrow else row(*cells, widths=(20, 12, 8)))
    if view.failing_unlisted:
        rows.append(note(f"And {view.failing_unlisted:,} more."))
    return section("Checks that did not pass", rows)
