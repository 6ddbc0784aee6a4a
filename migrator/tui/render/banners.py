"""The one thing that an operator most needs to hear about a run."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum

from migrator.core.assurance import describe_assurance
from migrator.core.holds import Hold, HoldKind
from migrator.core.runbook import Migrate, Rehearse, SwitchDefault, Watch
from migrator.core.runs import Run, RunStatus
from migrator.text import plural, span
from migrator.tui.render.holds import TITLES
from migrator.tui.render.text import ACTIVE, BAD, GOOD, WARN, sentence
from migrator.views.runs import RunHeader, RunView


class Mood(Enum):
    CALM = "●", ACTIVE
    DONE = "✓", GOOD
    ASKING = "!", WARN
    ALARM = "✗", BAD


@dataclass(frozen=True, slots=True)
class Advice:
    mood: Mood
    text: str
    next: dict[str, str] = field(default_factory=dict)
    """Actions to offer, each with its label. Those that the screen does not have are left out."""


def advise(pulse: RunHeader, view: RunView | None, *, starting_driver: bool) -> Advice:
    run = pulse.run
    if run.rollback_due is not None:
        left = span(run.rollback_due - pulse.read_at)
        return Advice(Mood.ALARM, f"{run.rollback_by} is rolling this run back in {left}.")
    if not run.status.open:
        return _ended(run, view)
    if run.status is RunStatus.PAUSED:
        return _paused(run, view)
    if not pulse.driver_alive:
        if starting_driver:
            return Advice(Mood.CALM, "Starting a driver in the background.")
        lease = pulse.lease
        what = f"The driver on {lease.host} has died" if lease else "No driver is running"
        return Advice(
            Mood.ALARM, f"{what}, so nothing is moving. No work is lost.", {"continue": "take over"}
        )
    if view and view.holds and view.undecided and all(map(_is_for_a_cause, view.holds)):
        first = view.undecided[0].cause
        count = plural(len(view.undecided), "cause")
        return Advice(
            Mood.ASKING, f"{count} to decide before the run goes on. {first.summary}.", {"review": "review"}
        )
    if view and view.holds:
        return _held(view.holds, pulse.read_at)
    return Advice(Mood.CALM, _working(run, view, pulse.read_at))


def _is_for_a_cause(hold: Hold) -> bool:
    return hold.kind.follows_a_check or hold.kind is HoldKind.REHEARSAL


def _ended(run: Run, view: RunView | None) -> Advice:
    outcome = {"result": "outcome"}
    if run.status is RunStatus.ROLLBACK_INCOMPLETE:
        return Advice(
            Mood.ALARM,
            "The rollback is incomplete: a later run stands on this one, or a record is damaged.",
            outcome,
        )
    if run.status is RunStatus.ROLLED_BACK and run.failed_gate:
        return Advice(
            Mood.ALARM,
            f"The run rolled itself back: {run.note}. Every turn is kept.",
            {"diff": "see why", **outcome},
        )
    if run.status is RunStatus.ROLLED_BACK:
        return Advice(Mood.DONE, f"{sentence(run.note)} Every turn is kept.", outcome)
    if run.status is RunStatus.STOPPED:
        return Advice(Mood.ALARM if run.failed_gate else Mood.ASKING, sentence(run.note), outcome)
    if view is None:
        return Advice(Mood.CALM, "The run is complete. Counting its sessions.", outcome)
    doubts = [f"{view.left_behind:,} left behind"] if view.left_behind else []
    doubts += [f"{plural(view.inconclusive, 'check')} inconclusive"] if view.inconclusive else []
    doubts += ["nothing was checked by replay"] if not view.checked else []
    moved = f"Complete: {plural(view.moved, 'session')} on {run.migration.new.label}"
    if passes := describe_assurance(view.assurance):
        moved += f" ({passes})"
    return Advice(Mood.ASKING if doubts else Mood.DONE, "; ".join([moved, *doubts]) + ".", outcome)


def _paused(run: Run, view: RunView | None) -> Advice:
    if run.failed_gate:
        return Advice(Mood.ALARM, f"Paused by the gate: {run.note}.", {"review": "review"})
    waiting = f" {plural(len(view.holds), 'hold')} open." if view and view.holds else ""
    return Advice(
        Mood.ASKING, f"Paused. No session moves until it continues.{waiting}", {"continue": "continue"}
    )


def _held(holds: list[Hold], now: float) -> Advice:
    if hold := next((hold for hold in holds if hold.session_id is None), None):
        if hold.kind is HoldKind.APPROVAL:
            return Advice(
                Mood.ASKING, f"Needs your approval: {hold.detail}", {"diff": "diff", "decide": "approve"}
            )
        if hold.kind is HoldKind.WINDOW:
            return Advice(Mood.CALM, f"Waiting {span((hold.lifts_at or now) - now)} for the window to open.")
        if hold.kind is HoldKind.ENROLLING:
            return Advice(Mood.CALM, hold.detail)
        mood = Mood.ALARM if hold.kind in (HoldKind.OUTAGE, HoldKind.BLOCK) else Mood.ASKING
        return Advice(mood, hold.detail, {"review": "review", "decide": "decide"})
    kinds = ", ".join(
        f"{count:,} {TITLES[kind]}" for kind, count in Counter(h.kind for h in holds).most_common()
    )
    needs = "1 session needs" if len(holds) == 1 else f"{len(holds):,} sessions need"
    return Advice(Mood.ASKING, f"{needs} you before the run goes on: {kinds}.", {"review": "review"})


def _working(run: Run, view: RunView | None, now: float) -> str:
    step = view.steps[run.step] if view and run.current else None
    done, total = step.progress(now) if step else (0, 0)
    so_far = f": {max(done, 0):,} of {total:,}" if total else ""
    match run.current:
        case Rehearse():
            return f"Rehearsing on copies{so_far}. No session changes in this step."
        case Watch() if step and step.record and not step.record.prepared:
            return f"Watching real turns on {run.migration.new.label} for another {span(total - done)}."
        case Watch():
            return f"Checking the turns that were served{so_far}."
        case Migrate():
            return f"Moving sessions{so_far}. Nothing needs you."
        case SwitchDefault():
            return f"Switching the default, and moving the sessions that began meanwhile{so_far}."
    return "Nothing needs you."
