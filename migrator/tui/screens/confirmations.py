"""Each question that the console asks, with the command that a yes sends."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from migrator.core.causes import RunCause
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.plans import Plan
from migrator.core.runs import Run
from migrator.text import plural
from migrator.tui.commands import Steering
from migrator.tui.live_run import Feed
from migrator.tui.render import causes, holds, plans, runs
from migrator.tui.render.rows import fact, note, row
from migrator.tui.render.text import BAD, badge, joined, line, sentence
from migrator.tui.screens.confirm_dialog import QuestionScreen


def start(steering: Steering, plan: Plan, started: Callable[[Run], None]) -> QuestionScreen:
    runbook = plan.migration.runbook
    rows = [
        fact("Target", joined(runbook.target, badge("production", BAD) if plan.production else None, by=" ")),
        fact("Change", runs.change(plan.migration)),
        fact("Cohort", plural(len(plan.cohort.members), "session")),
        fact("Estimate", plans.estimate(plan)),
    ]
    return QuestionScreen(
        f"Start {runbook.name}?",
        rows,
        {"start": f"Begin with {runbook.steps[0]}. Closing the console ends nothing."},
        lambda _, reason: steering.send(steering.start(plan, reason, started)),
    )


def decide(steering: Steering, feed: Feed, held: Sequence[Hold]) -> QuestionScreen:
    """`held` are all of one kind. It is these that are decided, whatever has opened since."""
    first, view = held[0], feed.view
    subject = plural(len(held), "session") if len(held) > 1 else first.session_id or feed.run.id
    rows = [row(line(sentence(first.detail), "bold"))]
    if len(held) > 1:
        rows = [
            note(f"One decision for all {len(held):,}, whether or not you have read their evidence.", "bold")
        ]
    elif first.session_id is None and view and (number := runs.latest_gate(view)) is not None:
        rows.append(note(f"{view.steps[number].step}: {view.steps[number].tally}"))
    names = {"approve" if first.kind is HoldKind.APPROVAL else str(d): d for d in first.kind.decisions}
    return QuestionScreen(
        f"{subject}: {holds.TITLES[first.kind]}",
        rows,
        {name: holds.consequence(first.kind, decision, feed.run) for name, decision in names.items()},
        lambda name, reason: steering.send(steering.decide(held, names[name], reason)),
    )


def decide_cause(steering: Steering, run: Run, cause: RunCause) -> QuestionScreen:
    decisions = {"accept": Decision.ACCEPT, "roll back": Decision.ROLLBACK}
    return QuestionScreen(
        f"Decide cause {cause.id}",
        list(causes.about(cause)),
        {"accept": causes.if_accepted(run), "roll back": causes.if_rolled_back(run)},
        lambda name, reason: steering.send(steering.decide_cause(run.id, cause.id, decisions[name], reason)),
    )


def undo(steering: Steering, run: Run, session_id: str) -> QuestionScreen:
    return QuestionScreen(
        "Roll back one session?",
        [row(line(session_id, "bold"))],
        {"roll back": f"It ends up on {run.migration.old.label}, with every turn. The others carry on."},
        lambda _, reason: steering.send(steering.undo(run.id, session_id, reason)),
    )


def stop(steering: Steering, run: Run) -> QuestionScreen:
    return QuestionScreen(
        f"Stop {run.id}?",
        [note("A run that has stopped cannot continue. It can still be rolled back.", "bold")],
        {"stop": "Sessions that have moved stay moved. The others are skipped."},
        lambda _, reason: steering.send(steering.stop(run.id, reason)),
    )


def export(steering: Steering, run: Run) -> QuestionScreen:
    out = Path(f"{run.id}-{time.strftime('%Y%m%d-%H%M%S')}")
    return QuestionScreen(
        f"Export {run.id}?",
        [fact("Folder", str(out.absolute()))],
        {"export": "A redacted bundle. For one that can be replayed, use `migrator export --unredacted`."},
        lambda _, reason: steering.send(steering.export(run.id, out, reason)),
    )
