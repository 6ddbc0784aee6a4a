"""Holds, and what each decision would do to them, in an operator's words."""

from collections.abc import Iterator

from migrator.core.holds import Decision, Hold, HoldKind, HoldScope
from migrator.core.runs import Run
from migrator.text import span
from migrator.tui.render.rows import Row, fact, note, row, section
from migrator.tui.render.text import MUTED, line, sentence, word
from migrator.views.runs import RunView

TITLES = {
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
    HoldKind.INCONCLUSIVE: "inconclusive checks",
    HoldKind.BUDGET: "limit reached",
    HoldKind.OUTAGE: "outage",
    HoldKind.UNHOOKED: "turns without the hook",
    HoldKind.WINDOW: "window not open",
    HoldKind.ENROLLING: "enrolling sessions",
}
ABOUT_A_SNAPSHOT = (HoldKind.SIGN_OFF, HoldKind.SNAPSHOT, HoldKind.INVALID, HoldKind.HALT)

_STOPS = {
    HoldScope.NEXT_STEP: "the next step; this one carries on",
    HoldScope.MOVES: "every move",
    HoldScope.EVERYTHING: "every move and check",
}


def consequence(kind: HoldKind, decision: Decision, run: Run) -> str:
    old, new = run.migration.old.label, run.migration.new.label
    match decision, kind:
        case Decision.SKIP, _:
            return f"Leave it on {old}."
        case Decision.ROLLBACK, _:
            return f"Return it to {old}. Every turn is kept."
        case Decision.RETRY, HoldKind.OUTAGE:
            return "Try the model or source again."
        case Decision.RETRY, _:
            return "Take the snapshot again." if kind in ABOUT_A_SNAPSHOT else "Check again."
        case _, HoldKind.SIGN_OFF | HoldKind.SNAPSHOT:
            return f"Move it to {new} with this snapshot."
        case _, HoldKind.FLAGGED | HoldKind.EXPECTED:
            return f"Keep it on {new}. Keeping every session of a cause accepts that cause."
        case _, HoldKind.REVERTED:
            return f"Leave it on {old}, and go on with the others."
        case _, HoldKind.BUDGET:
            return "Allow the run to spend its limits once more."
        case _, HoldKind.INCONCLUSIVE:
            return "Go on without that evidence."
        case _, HoldKind.UNHOOKED:
            return "Go on. A replica without the hook ignores the run and its rollback."
        case _, HoldKind.BLOCK:
            return "Overrule the gate."
    following = run.runbook.steps[run.step + 1 :]
    return f"Go on to {following[0]}." if following else "Go on."


def about(hold: Hold, now: float) -> Iterator[Row]:
    yield row(line(sentence(hold.detail), "bold"))
    yield fact("Holds up", f"{_STOPS[hold.kind.reach]} (for {span(now - hold.opened_at)} so far)")


def not_passed(view: RunView) -> list[Row]:
    """The run's worst checks."""
    rows = (
        row(
            line(check.session_id),
            word(check.verdict),
            line(check.kind, MUTED),
            check.note,
            widths=(20, 12, 8),
        )
        for check in view.failing
        if check.verdict
    )
    more = [note(f"And {view.failing_unlisted:,} more.")] if view.failing_unlisted else []
    return section("Checks that did not pass", [*rows, *more])
