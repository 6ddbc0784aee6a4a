"""Draws what a run moved, what it did not move and why, and what a rollback could not undo."""

from collections.abc import Iterator, Sequence
from itertools import islice

from textual.content import Content

from migrator.core.assurance import Assurance
from migrator.core.costs import describe_cost
from migrator.core.moves import MoveState
from migrator.core.rollbacks import PostRollbackActivity
from migrator.core.runs import Run, RunStatus
from migrator.text import format_duration, plural
from migrator.tui.render import causes, holds, safety, signals
from migrator.tui.render.rows import Row, fact, facts, note, row, section
from migrator.tui.render.text import BAD, GOOD, MUTED, STATE_COLOURS, WARN, line, progress_bar, state_label
from migrator.views.cohorts import describe_filter
from migrator.views.labels import describe_prompt_origins
from migrator.views.repeats import RepeatView
from migrator.views.rollbacks import LIST_MAY_GROW_NOTE, describe_unknown_calls
from migrator.views.runs import RunView

STATE_MEANINGS: dict[str, str] = {
    MoveState.PENDING: "not moved yet",
    MoveState.REVIEW: "not moved: its snapshot needs a person",
    MoveState.READY: "has a valid snapshot, and is about to move",
    MoveState.APPLIED: "moved, and no replay has passed it",
    MoveState.FLAGGED: "moved, and its replay needs a person",
    **{assurance: f"moved; {assurance.meaning}" for assurance in Assurance},
    MoveState.SKIPPED: "never moved",
    MoveState.REVERTED: "moved, and now back on its old instructions",
    MoveState.BLOCKED: "not rolled back: a later run has moved it since",
}
_MOST_LINES = 200


def result_rows(view: RunView, activity: Sequence[PostRollbackActivity] | None) -> Iterator[Row]:
    """Yield the whole account of a run.

    `activity` is what the rolled-back sessions did on the new instructions, or None until that has been read.
    """
    run = view.run
    if run.status is RunStatus.ROLLBACK_INCOMPLETE:
        hint = f"To roll back the later runs and then this one: migrator rollback {run.id} --cascade"
        yield from section("Not finished", [note(hint, "bold")], BAD)
    if view.label and view.label.is_left_over:
        yield from section("Label not moved back", [note(f"{view.label}. {view.label.advice}", "bold")], BAD)
    if view.repeat:
        yield from section("How to go on", _next_step_rows(view.repeat, run))
    signal_rows = [] if run.runbook.is_rehearsal else list(signals.signal_sections(view.signals))
    signals_first = run.failed_gate and view.signals.concerns
    if signals_first:
        yield from signal_rows
    if view.repeat:
        yield from section(f"Since {view.repeat.first_run_id}", safety.fate_rows(view))
    if not run.runbook.is_rehearsal:
        yield from section("Sessions", _state_count_rows(view))
    was_rolled_back = run.status in (RunStatus.ROLLED_BACK, RunStatus.ROLLBACK_INCOMPLETE)
    if activity or (was_rolled_back and not run.runbook.is_rehearsal):
        any_calls = any(session.calls for session in activity or ())
        colour = WARN if any_calls else MUTED
        yield from section("What the rollback could not undo", _not_undone_rows(view, activity), colour)
    if not signals_first:
        yield from signal_rows
    yield from causes.causes_section(view.causes)
    if not run.runbook.is_rehearsal:
        yield from section("Why sessions were skipped", _skip_reason_rows(view))
    yield from holds.failed_checks_section(view)
    yield from section("The run", _run_fact_rows(view))


def _next_step_rows(repeat: RepeatView, run: Run) -> Iterator[Row]:
    """Say how to go on from a finished rehearsal of an edited prompt."""
    if run.status is not RunStatus.COMPLETED:
        return
    first = repeat.first_run_id
    if repeat.first_is_in_the_way and not repeat.first_has_moved:
        yield note(f"{first} is still open, and has moved nothing. The plan offers to stop it.", WARN)
    elif repeat.first_is_in_the_way:
        yield note(f"First roll back {first}, from its own screen or with `migrator rollback {first}`.", WARN)
    yield note(f"Run {run.runbook.name} again from its first step. It reads the edited prompt.", "")


def _state_count_rows(view: RunView) -> Iterator[Row]:
    for state, count in view.display_counts.items():
        yield row(
            line(f"{count:,}", "bold").right(7),
            state_label(state),
            progress_bar(count, view.cohort, 10, STATE_COLOURS[state]),
            line(STATE_MEANINGS[state], MUTED),
            widths=(8, 11, 11),
        )
    if new_sessions := view.new_sessions.describe(view.run.migration):
        yield note(f"Began during the run: {new_sessions}.", "")
    if not view.counts:
        yield note("The run had no session to move.")


def _skip_reason_rows(view: RunView) -> Iterator[Row]:
    for reason, count in islice(view.skip_reasons.items(), _MOST_LINES):
        yield row(line(f"{count:,}").right(7), reason, widths=(8,))


def _not_undone_rows(view: RunView, sessions: Sequence[PostRollbackActivity] | None) -> Iterator[Row]:
    """Yield the turns and state-changing tool calls that were made on the new instructions before the rollback."""
    new = view.run.migration.new.label
    if not sessions and not view.ever_changed_anything:
        yield note(f"Nothing: no session was ever on {new}.", GOOD)
        return
    if sessions is None or (view.served and not sessions and not view.moved):
        yield note(f"The turns that were served on {new} have not been listed yet.", WARN)
        return
    if not sessions:
        yield note(f"Nothing: no session that it rolled back had a turn on {new}.", GOOD)
        yield note(LIST_MAY_GROW_NOTE)
        return
    turns = plural(sum(session.turns for session in sessions), "turn")
    calls = [(session.session_id, call) for session in sessions for call in session.calls]
    about_calls = "No state-changing call was found."
    if calls:
        about_calls = f"Their {plural(len(calls), 'state-changing call')} cannot be undone:"
    yield note(f"{plural(len(sessions), 'session')} had {turns} on {new}, all kept. {about_calls}", "")
    for session_id, call in calls[:_MOST_LINES]:
        yield row(line(session_id), line(f"turn {call.turn}", MUTED), line(call.call, WARN), widths=(20, 8))
    more = len(calls) - _MOST_LINES
    if more > 0:
        yield note(f"And {more:,} more: `migrator rollback {view.run.id} --json` lists them all.")
    yield note(LIST_MAY_GROW_NOTE)
    if warning := describe_unknown_calls(sessions):
        yield note(warning, WARN)
    with_problems = (session for session in sessions if session.problem)
    for session in islice(with_problems, _MOST_LINES):
        yield row(line(session.session_id), line(session.problem, BAD), widths=(20,))


def _run_fact_rows(view: RunView) -> Iterator[Row]:
    run = view.run
    if not run.runbook.is_rehearsal:
        yield fact("Default", _describe_default(run))
    yield from facts("Prompts", describe_prompt_origins(run.migration))
    if view.label:
        yield fact("Label", str(view.label))
    if view.ramp:
        yield fact("Ramp", str(view.ramp))
    if view.repeat:
        yield fact("Cohort", f"the sessions that failed in {view.repeat.first_run_id}")
    elif cohort := describe_filter(run.runbook.sessions):
        yield fact("Cohort", cohort)
    yield fact("Checks", _checks_line(view))
    if view.screening:
        yield fact("Suspects", view.screening)
    yield fact("Method", run.migration.method)
    spent = f"{plural(run.model_calls, 'model call')}, {run.input_tokens + run.output_tokens:,} tokens"
    if run.cost:
        spent += f", {describe_cost(run.cost, run.migration.currency)}"
    yield fact("Spent", spent)
    if run.ended_at:
        duration = f"took {format_duration(run.ended_at - run.started_at)}"
    else:
        duration = f"open for {format_duration(view.read_at - run.started_at)}"
    yield fact("Started", f"by {run.started_by}; {duration}")


def _describe_default(run: Run) -> str:
    """Say what the run did to the instructions that new sessions get."""
    if run.prior_default_digest is None:
        return "not switched"
    if run.status is RunStatus.ROLLED_BACK:
        return f"switched, then rolled back to {run.prior_default_digest[:6]}"
    return f"switched to {run.migration.new.label}"


def _checks_line(view: RunView) -> Content:
    text = "nothing was checked by replay"
    if view.checked:
        text = f"{plural(view.checked, 'replay')} reached a verdict"
    if view.inconclusive:
        text += f", {view.inconclusive:,} inconclusive"
    if view.inconclusive or not view.checked:
        return line(text, WARN)
    return line(text)
