"""Runs, their holds and their events."""

from collections.abc import Iterator, Sequence

from migrator.cli.render import causes
from migrator.cli.render.layout import clock, labelled, table
from migrator.core.holds import Hold, HoldKind
from migrator.core.runs import Event, Run, RunStatus
from migrator.text import plural
from migrator.views.runs import RunView


def _counts(view: RunView) -> str:
    return ", ".join(f"{count:,} {state}" for state, count in view.counts_in_words.items()) or "none"


def listing(views: Sequence[RunView]) -> Iterator[str]:
    if not views:
        return iter(["No runs yet."])
    rows = (
        (v.run.id, v.run.status, v.run.target, v.run.runbook.name, clock(v.run.started_at), _counts(v))
        for v in views
    )
    return table([("RUN", "STATUS", "TARGET", "RUNBOOK", "STARTED", "SESSIONS"), *rows])


def status(view: RunView) -> Iterator[str]:
    run, migration = view.run, view.run.migration
    yield f"{run.id}  {run.runbook.name} on `{run.target}`: {migration.old.label} -> {migration.new.label}"
    undriven = ", but with no driver" if run.status is RunStatus.RUNNING and not view.driver_alive else ""
    yield run.status.upper().replace("_", " ") + undriven + (f": {run.note}" if run.note else "")
    yield ""
    yield from table(((step.state, step.step, step.note) for step in view.steps), "  ")
    yield ""
    served = f"; {view.served:,} served a turn on {migration.new.label}" if view.moved or view.served else ""
    yield from labelled("Sessions", _counts(view) + served)
    if born := view.births.describe(migration):
        yield from labelled("Born since", born)
    if view.skip_reasons:
        yield from labelled(
            "Skipped", "\n".join(table((f"{n:,}", why) for why, n in list(view.skip_reasons.items())[:10]))
        )
    unchecked = " Nothing was checked by replay." if not view.checked and not run.status.open else ""
    yield from labelled("Checks", migration.method + unchecked)
    if view.checked:
        passes = (f"{word}: {word.meaning}" for word, count in view.assurance.items() if count)
        yield from labelled("", "\n".join(passes)) if any(view.assurance.values()) else ()
        yield from labelled("Rules out", view.rules_out)
    if view.screening:
        yield from labelled("Suspects", view.screening)
    yield from failing(view)
    if run.model_calls:
        cost = f", cost {run.cost:,.2f}" if run.cost else ""
        yield from labelled(
            "Spent",
            f"{plural(run.model_calls, 'model call')}, {run.input_tokens + run.output_tokens:,} tokens{cost}",
        )
    if view.causes:
        yield from ("", "CAUSES", *causes.of_run(view.causes))
    if others := holds_besides_causes(view):
        yield from ("", *holds(run, others))
    if advice := list(what_next(view)):
        yield from ("", *advice)


def holds_besides_causes(view: RunView) -> list[Hold]:
    """Leaves out the tickets that deciding a cause will close."""
    covered = {session_id for cause in view.undecided for session_id in cause.session_ids}
    return [hold for hold in view.holds if not (hold.kind.follows_a_check and hold.session_id in covered)]


def failing(view: RunView) -> Iterator[str]:
    if view.failing:
        rows = ((check.session_id, check.kind, check.verdict, check.note) for check in view.failing)
        more = f"And {view.failing_unlisted:,} more. " if view.failing_unlisted else ""
        advice = f"{more}See one with `migrator diff {view.run.id} SESSION`."
        yield from labelled("Not passed", "\n".join([*table(rows), advice]))


def holds(run: Run, held: Sequence[Hold], most: int | None = 10) -> Iterator[str]:
    if not held:
        yield f"Nothing in {run.id} needs a person."
        return
    rows = (
        (hold.id, hold.kind, hold.session_id or "-", " ".join(hold.kind.decisions) or "-", hold.detail)
        for hold in held[:most]
    )
    yield from table([("HOLD", "KIND", "SESSION", "TAKES", "WHY"), *rows])
    if most and len(held) > most:
        yield f"and {len(held) - most:,} more: migrator review {run.id}"


def what_next(view: RunView) -> Iterator[str]:
    run = view.run
    advice = []
    if view.holds and view.undecided:
        cause = view.undecided[0]
        advice.append(("To see examples", f"migrator review {run.id} --cause {cause.id}"))
        advice += causes.decisions(run.id, cause)
    elif view.undecided and run.failed_gate:
        cause = view.undecided[0]
        advice.append(("To see examples", f"migrator review {run.id} --cause {cause.id}"))
        advice.append(("If it is intended", f"add `accept: [{cause.id}]` to the runbook, and run it again"))
    elif any(hold.kind is HoldKind.ENROLLING for hold in view.holds):
        return table([("If its start was cut short:", f"migrator stop {run.id}, and run it again")])
    elif hold := next(
        (hold for hold in view.holds if hold.kind not in (HoldKind.OUTAGE, HoldKind.WINDOW)), None
    ):
        if hold.kind is HoldKind.APPROVAL:
            advice.append(("To approve", f"migrator approve {run.id} --hold {hold.id}"))
        else:
            advice.append(("To see why", f"migrator review {run.id} {hold.id}"))
            advice.append(
                ("To decide", f"migrator review {run.id} {hold.id} --{hold.kind.decisions[0]} --reason TEXT")
            )
    if run.status.open and not (view.driver_alive and run.status.driven):
        advice.append(
            ("Then, to go on" if advice else "No driver is running. To go on", f"migrator resume {run.id}")
        )
    elif run.status.open:
        advice.append(("To watch", f"migrator attach {run.id}"))
    undoable = view.moved or (run.prior_default_digest and run.status is not RunStatus.ROLLED_BACK)
    if run.status is RunStatus.ROLLBACK_INCOMPLETE:
        advice.append(("To finish the rollback", f"migrator rollback {run.id} --cascade"))
    elif undoable:
        advice.append(("To undo", f"migrator rollback {run.id}"))
    return table((f"{why}:", what) for why, what in advice)


def event(happened: Event) -> str:
    who = f" by {happened.actor}" if happened.actor != "driver" else ""
    why = f" ({happened.reason})" if happened.reason else ""
    line = f"{clock(happened.at)}  {happened.session_id or happened.run_id or '-'}  {happened.kind}{who}"
    return (line + (f": {happened.detail}" if happened.detail else "") + why).replace("\n", "\\n")
