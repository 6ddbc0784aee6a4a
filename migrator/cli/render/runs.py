"""Formats runs, their holds and their events, and says what to type next."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from migrator.cli.render.causes import render_run_causes, ways_to_decide
from migrator.cli.render.layout import Advice, advice_table, labelled, local_time, table
from migrator.cli.render.resuming import find_runbook, new_prompt_path, resume_command, run_again_command
from migrator.cli.render.signals import render_signals
from migrator.core.audit import Event
from migrator.core.costs import describe_cost
from migrator.core.holds import Hold, HoldKind
from migrator.core.runs import Run, RunStatus
from migrator.text import plural
from migrator.views.cohorts import describe_filter
from migrator.views.labels import describe_prompt_origins
from migrator.views.repeats import RepeatView
from migrator.views.runs import RunView, state_word

_MOST_HOLDS = 10
_MOST_SKIP_REASONS = 10
_SELF_CLEARING_HOLDS = (HoldKind.OUTAGE, HoldKind.WINDOW, HoldKind.METRIC_MISSING)
_HOLDS_FOR_EVIDENCE = (HoldKind.TRAFFIC, HoldKind.SIGNAL_MISSING)


def render_run_list(views: Sequence[RunView]) -> Iterator[str]:
    if not views:
        yield "No runs yet."
        return
    rows = [("RUN", "STATUS", "TARGET", "RUNBOOK", "STARTED", "SESSIONS")]
    for view in views:
        run = view.run
        started = local_time(run.started_at)
        rows.append((run.id, run.status, run.target, run.runbook.name, started, _summarize_sessions(view)))
    yield from table(rows)


def render_status(view: RunView, config_folder: Path) -> Iterator[str]:
    """Yields everything that `migrator status` prints."""
    run = view.run
    yield f"{run.id}  {run.runbook.name} on `{run.target}`: {run.migration.old_label} -> {run.migration.new.label}"
    yield _describe_status(view)
    yield ""
    yield from table(((step.state, step.step, step.brief_note) for step in view.steps), "  ")
    yield ""
    yield from _sessions(view)
    yield from _prompt_sources(view)
    yield from _live_traffic(view)
    yield from _checks(view)
    if run.model_calls:
        yield from labelled("Spent", _describe_spending(run))
    yield from render_signals(view.signals)
    if view.causes:
        yield from ("", "CAUSES", *render_run_causes(view.causes))
    if view.repeat:
        rows = [(one.fate, one.cause.id, f"{one.cause.summary} ({one.detail})") for one in view.repeat.fates]
        yield from ("", f"SINCE {view.repeat.first_run_id}: {view.repeat.summary}", *table(rows))
    if holds := view.holds_besides_causes:
        yield from ("", *render_holds(run, holds))
    if next_steps := list(render_next_steps(view, config_folder)):
        yield from ("", *next_steps)


def render_failed_checks(view: RunView) -> Iterator[str]:
    """Yields a row for each listed check that did not pass."""
    if not view.failing:
        return
    rows = [(check.session_id, check.kind, check.verdict, check.note) for check in view.failing]
    footer = f"See one with `migrator diff {view.run.id} SESSION`."
    if view.failing_unlisted:
        footer = f"And {view.failing_unlisted:,} more. {footer}"
    yield from labelled("Not passed", "\n".join([*table(rows), footer]))


def render_holds(run: Run, holds: Sequence[Hold], limit: int | None = _MOST_HOLDS) -> Iterator[str]:
    """Yields a table of holds, each with the decisions that it takes."""
    if not holds:
        yield f"Nothing in {run.id} needs a person."
        return
    rows = [
        (hold.id, hold.kind, hold.session_id or "-", " ".join(hold.kind.decisions) or "-", hold.detail)
        for hold in holds[:limit]
    ]
    yield from table([("HOLD", "KIND", "SESSION", "TAKES", "WHY"), *rows])
    if limit and len(holds) > limit:
        yield f"and {len(holds) - limit:,} more: migrator review {run.id}"


def render_next_steps(view: RunView, config_folder: Path) -> Iterator[str]:
    """Yields the commands that an operator is most likely to want next."""
    run = view.run
    if view.undecided_causes and (view.holds or run.failed_gate):
        advice = _advice_on_cause(view)
    elif any(hold.kind is HoldKind.ENROLLING for hold in view.holds):
        return advice_table([("If its start was cut short", f"migrator stop {run.id}, and run it again")])
    else:
        advice = _advice_on_first_hold(view)

    if run.status.open:
        if view.driver_alive and run.status.needs_driver:
            advice.append(("To watch", f"migrator attach {run.id}"))
        elif advice:
            advice.append(("Then, to go on", resume_command(run.id)))
        else:
            advice.append(("No driver is running. To go on", resume_command(run.id)))

    runbook = find_runbook(run, config_folder)
    if view.unaccepted_causes:
        again = run_again_command(run, runbook, "--failed-in", run.id)
        advice.append(("If it is a mistake", f"edit {new_prompt_path(run, runbook)}, then: {again}"))
    elif view.repeat and run.status is RunStatus.COMPLETED:
        advice += _advice_after_repeat(view.repeat, run_again_command(run, runbook))

    if run.status is RunStatus.ROLLBACK_INCOMPLETE:
        advice.append(("To finish the rollback", f"migrator rollback {run.id} --cascade"))
    elif view.label and view.label.is_left_over:
        advice.append(("To move the label back", f"migrator rollback {run.id}"))
    elif view.changes_anything:
        advice.append(("To roll back", f"migrator rollback {run.id}"))
    return advice_table(advice)


def render_event(event: Event) -> str:
    """Returns an event of the audit log as one line."""
    line = f"{local_time(event.at)}  {event.session_id or event.run_id or '-'}  {event.kind}"
    if event.actor != "driver":
        line += f" by {event.actor}"
    if event.detail:
        line += f": {event.detail}"
    if event.reason:
        line += f" ({event.reason})"
    return line.replace("\n", "\\n")


def _describe_counts(view: RunView) -> str:
    return (
        ", ".join(f"{count:,} {state_word(state)}" for state, count in view.display_counts.items()) or "none"
    )


def _summarize_sessions(view: RunView) -> str:
    return "; ".join(filter(None, (_describe_counts(view), view.signals.warning)))


def _describe_status(view: RunView) -> str:
    run = view.run
    text = run.status.upper().replace("_", " ")
    if run.status is RunStatus.RUNNING and not view.driver_alive:
        text += ", but with no driver"
    text += run.note_after_status
    if view.signals.warning and not run.failed_gate:
        text += f", but {view.signals.warning}"
    return text


def _describe_spending(run: Run) -> str:
    text = f"{plural(run.model_calls, 'model call')}, {run.input_tokens + run.output_tokens:,} tokens"
    if run.cost:
        text += f", {describe_cost(run.cost, run.migration.currency)}"
    return text


def _sessions(view: RunView) -> Iterator[str]:
    migration = view.run.migration
    counts = _describe_counts(view)
    if view.moved or view.served:
        counts += f"; {view.served:,} served a turn on {migration.new.label}"
    yield from labelled("Sessions", counts)
    if cohort := describe_filter(view.run.runbook.sessions):
        yield from labelled("Cohort", cohort)
    if view.ramp:
        yield from labelled("Ramp", str(view.ramp))
    if new_sessions := view.new_sessions.describe(migration):
        yield from labelled("Begun since", new_sessions)
    if view.skip_reasons:
        rows = [(f"{count:,}", reason) for reason, count in view.skip_reasons.items()]
        yield from labelled("Skipped", "\n".join(table(rows[:_MOST_SKIP_REASONS])))


def _prompt_sources(view: RunView) -> Iterator[str]:
    if prompts := list(describe_prompt_origins(view.run.migration)):
        yield from labelled("Prompts", "\n".join(prompts))
    if view.label:
        yield from labelled("Label", str(view.label))


def _live_traffic(view: RunView) -> Iterator[str]:
    signals = view.signals
    if signals.concerns:
        yield from labelled("Concerns", "\n".join(table([concern] for concern in signals.concerns)))
    if signals.waiting_for:
        yield from labelled("Waiting for", signals.waiting_for)
    if signals.why_none:
        yield from labelled("Signals", signals.why_none)


def _checks(view: RunView) -> Iterator[str]:
    method = view.run.migration.method
    if not view.checked and not view.run.status.open:
        method += " Nothing was checked by replay."
    yield from labelled("Checks", method)
    if view.checked:
        for assurance, count in view.assurance.items():
            if count:
                yield from labelled("", f"{assurance}: {assurance.meaning}")
        yield from labelled("Rules out", view.rules_out)
    if view.screening:
        yield from labelled("Suspects", view.screening)
    yield from render_failed_checks(view)


def _advice_on_cause(view: RunView) -> list[Advice]:
    """Advises on the first undecided cause, in a run that is held or that a gate has ended."""
    cause = view.undecided_causes[0]
    see_examples = ("To see examples", f"migrator review {view.run.id} --cause {cause.id}")
    if view.holds:
        return [see_examples, *ways_to_decide(view.run.id, cause)]
    return [
        see_examples,
        ("If it is intended", f"add `accept: [{cause.id}]` to the runbook, and run it again"),
    ]


def _advice_after_repeat(repeat: RepeatView, run_again: str) -> list[Advice]:
    """Says how to go on with the edited runbook, once its rehearsal has ended."""
    advice = [("To go on with the edited runbook", run_again)]
    if repeat.first_is_in_the_way:
        advice.insert(0, ("First", f"migrator rollback {repeat.first_run_id}"))
    return advice


def _advice_on_first_hold(view: RunView) -> list[Advice]:
    """Advises on the first hold that needs a person, if there is one."""
    hold = next((hold for hold in view.holds if hold.kind not in _SELF_CLEARING_HOLDS), None)
    if hold is None:
        return []
    if hold.kind is HoldKind.APPROVAL:
        return [("To approve", f"migrator approve {view.run.id} --hold {hold.id}")]
    review = f"migrator review {view.run.id} {hold.id}"
    if hold.kind in _HOLDS_FOR_EVIDENCE:
        return [("It lifts if the evidence comes. To go on without it", f"{review} --accept --reason TEXT")]
    return [("To see why", review), ("To decide", f"{review} --{hold.kind.decisions[0]} --reason TEXT")]
