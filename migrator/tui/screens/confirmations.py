"""Builds each confirmation dialog of the console, together with the command that confirming it sends."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from textual.content import Content

from migrator.core.causes import RunCause
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.plans import Plan
from migrator.core.runs import Run
from migrator.text import plural
from migrator.tui.commands import CommandSender
from migrator.tui.live_run import LiveRun
from migrator.tui.render import causes, gates, holds, plans, runs
from migrator.tui.render.rows import Row, fact, note, row
from migrator.tui.render.text import BAD, as_sentence, badge, joined, line
from migrator.tui.screens.app_interface import ScreenHost
from migrator.tui.screens.confirm_dialog import ConfirmDialog
from migrator.views.runs import RunView


def _target_label(target: str, *, production: bool) -> Content:
    return joined(target, badge("production", BAD) if production else None, by=" ")


def confirm_start(commands: CommandSender, plan: Plan, on_started: Callable[[Run], None]) -> ConfirmDialog:
    runbook = plan.migration.runbook
    rows = [
        fact("Target", _target_label(runbook.target, production=plan.production)),
        fact("Change", runs.change_label(plan.migration)),
        fact("Cohort", plural(len(plan.cohort.members), "session")),
        fact("Estimate", plans.describe_estimate(plan)),
    ]
    return ConfirmDialog(
        f"Start {runbook.name}?",
        rows,
        {"start": f"Begin with {runbook.steps[0]}. The run goes on if you close the console."},
        lambda _, reason: commands.send(commands.start(plan, reason, on_started)),
    )


def confirm_decision(app: ScreenHost, live_run: LiveRun, to_decide: Sequence[Hold]) -> ConfirmDialog:
    """Ask for one decision on holds of one kind. It applies to just these, even if more have opened since."""
    first = to_decide[0]
    subject = first.session_id or live_run.run.id
    if len(to_decide) > 1:
        subject = plural(len(to_decide), "session")
    if first.kind is HoldKind.APPROVAL:
        decisions = {"approve": Decision.ACCEPT}
    else:
        decisions = {str(decision): decision for decision in first.kind.decisions}
    effects = {
        name: holds.describe_decision(first.kind, decision, live_run.run, several=len(to_decide) > 1)
        for name, decision in decisions.items()
    }
    rows = _decision_rows(to_decide, live_run.view)
    blocks = first.kind in holds.BLOCKING_HOLDS
    if blocks:
        rows.append(note(f"To roll back instead, cancel and press {app.keymap.first('rollback')}.", ""))
    return ConfirmDialog(
        f"{subject}: {holds.HOLD_TITLES[first.kind]}",
        rows,
        effects,
        lambda name, reason: app.commands.send(app.commands.decide(to_decide, decisions[name], reason)),
        alarm=blocks,
    )


def _decision_rows(to_decide: Sequence[Hold], view: RunView | None) -> list[Row]:
    if len(to_decide) > 1:
        warning = f"One decision for all {len(to_decide):,}, whether or not you have read their evidence."
        return [note(warning, "bold")]
    hold = to_decide[0]
    rows = [row(line(as_sentence(hold.detail), "bold"))]
    if hold.kind in holds.REPLAY_HOLDS and view:
        index = gates.last_checked_step(view)
        if index is not None:
            rows.append(note(f"{view.steps[index].step}: {view.steps[index].tally}"))
    return rows


def confirm_cause_decision(commands: CommandSender, run: Run, cause: RunCause) -> ConfirmDialog:
    decisions = {"accept": Decision.ACCEPT, "roll back": Decision.ROLLBACK}
    return ConfirmDialog(
        f"Decide cause {cause.id}",
        list(causes.cause_rows(cause)),
        {"accept": causes.describe_accepting(run), "roll back": causes.describe_rolling_back(run)},
        lambda name, reason: commands.send(commands.decide_cause(run.id, cause.id, decisions[name], reason)),
        alarm=cause.cause.firm,
    )


def confirm_session_rollback(commands: CommandSender, run: Run, session_id: str) -> ConfirmDialog:
    rows = [
        fact("Session", line(session_id, "bold")),
        fact("Target", _target_label(run.target, production=run.migration.production)),
        fact("Run", joined(run.id, runs.change_label(run.migration))),
    ]
    effect = (
        f"It ends up on {run.migration.old_label}, and keeps every turn. What its tools have done stays done."
    )
    return ConfirmDialog(
        "Roll back one session?",
        rows,
        {"roll back": effect},
        lambda _, reason: commands.send(commands.roll_back_session(run.id, session_id, reason)),
    )


def confirm_stop(commands: CommandSender, run: Run) -> ConfirmDialog:
    return ConfirmDialog(
        f"Stop {run.id}?",
        [note("A run that has stopped cannot continue. It can still be rolled back.", "bold")],
        {"stop": "Sessions that have moved stay moved. The others are skipped."},
        lambda _, reason: commands.send(commands.stop(run.id, reason)),
    )


def confirm_export(commands: CommandSender, run: Run) -> ConfirmDialog:
    out = Path(f"{run.id}-{time.strftime('%Y%m%d-%H%M%S')}")
    return ConfirmDialog(
        f"Export {run.id}?",
        [fact("Folder", str(out.absolute()))],
        {
            "export": "Write a redacted bundle there. For one that can be replayed, use `migrator export --unredacted`."
        },
        lambda _, reason: commands.send(commands.export(run.id, out, reason)),
    )
