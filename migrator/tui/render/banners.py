"""Chooses the banner's message: the one thing that an operator most needs to know about a run."""

from collections import Counter
from dataclasses import dataclass, field
from enum import Enum

from migrator.core.holds import APPROVAL_DETAIL, Hold, HoldKind
from migrator.core.rollbacks import ROLLBACK_KEY_REASON
from migrator.core.runs import Run, RunStatus
from migrator.core.steps import Migrate, MoveLabel, NewSessions, Rehearse, SwitchDefault, Watch
from migrator.text import format_duration, plural
from migrator.tui.render.holds import HOLD_TITLES
from migrator.tui.render.text import ACTIVE, BAD, GOOD, WARN, as_sentence
from migrator.views.assurance import describe_assurance
from migrator.views.repeats import RepeatView
from migrator.views.runs import RunHeader, RunView

_NOTHING_NEEDED = "Nothing needs you."
_WAYS_FORWARD = {"review": "review", "edit": "edit"}


class BannerLevel(Enum):
    """A level says how urgent a message is. Its value is a symbol and a colour, and its name is a CSS class."""

    INFO = "●", ACTIVE
    DONE = "✓", GOOD
    ATTENTION = "!", WARN
    ALARM = "✗", BAD


@dataclass(frozen=True, slots=True)
class BannerMessage:
    """A banner message is a sentence or two, with the actions that it suggests."""

    level: BannerLevel
    text: str
    actions: dict[str, str] = field(default_factory=dict)
    """Maps each action's name to its label. Actions that are not available on the screen are not shown."""


def choose_run_banner(header: RunHeader, view: RunView | None, *, starting_driver: bool) -> BannerMessage:
    """Return the most urgent message about a run. `view` is None while its sessions are being counted."""
    run = header.run
    if run.rollback_due is not None:
        left = format_duration(run.rollback_due - header.read_at)
        doing = "stopping this run" if view and not view.changes_anything else "rolling this run back"
        return BannerMessage(BannerLevel.ALARM, f"{run.rollback_by} is {doing} in {left}.")
    if view and view.repeat and run.status is RunStatus.COMPLETED:
        return _repeat_banner(view.repeat)
    if not run.status.open:
        return _ended_banner(run, view)
    if run.status is RunStatus.PAUSED:
        return _paused_banner(run, view)
    if not header.driver_alive:
        return _no_driver_banner(header, view, starting_driver=starting_driver)
    if view and view.holds:
        return _held_banner(view, header.read_at)
    text = _describe_current_step(run, view, header.read_at)
    if view and view.signals.warning:
        text = f"{as_sentence(view.signals.warning)} {text.removesuffix(_NOTHING_NEEDED)}"
        return BannerMessage(BannerLevel.ATTENTION, text.strip(), {"result": "outcome"})
    return BannerMessage(BannerLevel.INFO, text)


def _repeat_banner(repeat: RepeatView) -> BannerMessage:
    level = BannerLevel.DONE if repeat.all_gone else BannerLevel.ATTENTION
    return BannerMessage(
        level, f"Since {repeat.first_run_id}: {repeat.summary}.", {"continue": "plan the run"}
    )


def _ended_banner(run: Run, view: RunView | None) -> BannerMessage:
    actions = {"result": "outcome"}
    if run.status is RunStatus.ROLLBACK_INCOMPLETE:
        text = "The rollback is incomplete: a later run builds on this one, or a record is damaged."
        return BannerMessage(BannerLevel.ALARM, text, actions)
    if view and view.label and view.label.is_left_over:
        return BannerMessage(BannerLevel.ALARM, f"The sessions are rolled back, but {view.label}.", actions)
    if run.status is RunStatus.ROLLED_BACK and run.failed_gate:
        text = f"The run rolled itself back: {run.note}. Every turn is kept."
        if view and any(result.harmed for result in view.watches):  # the signals' table has the figures
            text = "The run rolled itself back, for harm in live traffic. Every turn is kept."
        if view is None or view.failing:
            actions = {"diff": "see why"}
        return BannerMessage(BannerLevel.ALARM, text, {**actions, "edit": "edit"})
    if run.status is RunStatus.ROLLED_BACK:
        note = as_sentence(run.note.removesuffix(f": {ROLLBACK_KEY_REASON}"))
        return BannerMessage(BannerLevel.DONE, f"{note} Every turn is kept.", actions)
    if run.status is RunStatus.STOPPED:
        level = BannerLevel.ALARM if run.failed_gate else BannerLevel.ATTENTION
        return BannerMessage(level, as_sentence(run.note), actions)
    if view is None:
        return BannerMessage(BannerLevel.INFO, "The run is complete. Counting its sessions.", actions)
    if run.runbook.is_rehearsal:
        level = BannerLevel.ATTENTION if _list_doubts(view) or view.harm_found else BannerLevel.DONE
        return BannerMessage(
            level, f"The rehearsal is complete: {plural(view.clean, 'session')} passed.", actions
        )
    text = f"Complete: {plural(view.moved, 'session')} on {run.migration.new.label}"
    if passes := describe_assurance(view.assurance):
        text += f" ({passes})"
    if doubts := _list_doubts(view):
        return BannerMessage(BannerLevel.ATTENTION, f"{text}; {'; '.join(doubts)}.", actions)
    return BannerMessage(BannerLevel.DONE, f"{text}.", actions)


def _list_doubts(view: RunView) -> list[str]:
    """List what keeps a completed run from being a clean success."""
    doubts = []
    if view.signals.warning:
        doubts.append(view.signals.warning)
    if view.left_behind:
        doubts.append(f"{view.left_behind:,} left behind")
    if view.inconclusive:
        doubts.append(f"{plural(view.inconclusive, 'check')} inconclusive")
    if not view.checked:
        doubts.append("nothing was checked by replay")
    return doubts


def _paused_banner(run: Run, view: RunView | None) -> BannerMessage:
    if run.failed_gate:
        return _blocked_banner(run, view)
    text = "Paused. No session moves until it continues."
    if view and view.holds:
        text += f" {plural(len(view.holds), 'hold')} open."
    return BannerMessage(BannerLevel.ATTENTION, text, {"continue": "continue"})


def _blocked_banner(run: Run, view: RunView | None) -> BannerMessage:
    """Say that the gate paused the run and, since a pause undoes nothing, who is still on the change."""
    text = f"Paused by the gate: {run.note}."
    if view and any(hold.kind is HoldKind.HARM for hold in view.holds):  # the signals' table has the figures
        text = "Paused for harm."
    exposed = view.moved + view.new_sessions.on_new if view else 0
    if not exposed:
        return BannerMessage(BannerLevel.ALARM, text, _WAYS_FORWARD)
    text += f" {plural(exposed, 'session')} still on {run.migration.new.label}."
    return BannerMessage(BannerLevel.ALARM, text, {"rollback": "roll back", "review": "review"})


def _no_driver_banner(header: RunHeader, view: RunView | None, *, starting_driver: bool) -> BannerMessage:
    if starting_driver:
        return BannerMessage(BannerLevel.INFO, "Starting a driver in the background.")
    if not header.lease and view and any(hold.kind.decisions for hold in view.holds):
        # A script's driver leaves at a hold, and one that took over would only wait there.
        text = "The run needs a decision, and has no driver."
        return BannerMessage(BannerLevel.ALARM, text, {"review": "review", "continue": "take over"})
    problem = "No driver is running"
    if header.lease:
        problem = f"The driver on {header.lease.host} has died"
    text = f"{problem}, so nothing is moving. No work is lost."
    return BannerMessage(BannerLevel.ALARM, text, {"continue": "take over"})


def _held_banner(view: RunView, now: float) -> BannerMessage:
    holds = view.holds
    if view.undecided_causes and all(map(_is_for_a_cause, holds)):
        count = plural(len(view.undecided_causes), "cause")
        text = f"{count} to decide before the run goes on."
        if view.repeat:
            text = f"Since {view.repeat.first_run_id}: {view.repeat.summary}."
        return BannerMessage(BannerLevel.ATTENTION, text, _WAYS_FORWARD)
    for hold in holds:
        if hold.session_id is None:
            return _whole_run_hold_banner(hold, now)
    by_kind = Counter(hold.kind for hold in holds).most_common()
    kinds = ", ".join(f"{count:,} {HOLD_TITLES[kind]}" for kind, count in by_kind)
    sessions_need = "1 session needs" if len(holds) == 1 else f"{len(holds):,} sessions need"
    text = f"{sessions_need} you before the run goes on: {kinds}."
    return BannerMessage(BannerLevel.ATTENTION, text, {"review": "review"})


def _is_for_a_cause(hold: Hold) -> bool:
    return hold.kind.follows_a_check or hold.kind is HoldKind.REHEARSAL


def _whole_run_hold_banner(hold: Hold, now: float) -> BannerMessage:
    actions = {"review": "review", "decide": "decide"}
    match hold.kind:
        case HoldKind.APPROVAL:
            text = f"Needs your approval: {hold.detail}"
            if hold.detail == APPROVAL_DETAIL:
                text = "Needs your approval to go on."
            return BannerMessage(BannerLevel.ATTENTION, text, {"review": "diffs", "decide": "approve"})
        case HoldKind.WINDOW:
            left = format_duration((hold.lifts_at or now) - now)
            return BannerMessage(BannerLevel.INFO, f"Waiting {left} for the window to open.")
        case HoldKind.ENROLLING:
            return BannerMessage(BannerLevel.INFO, hold.detail)
        case HoldKind.OUTAGE | HoldKind.BLOCK | HoldKind.HARM | HoldKind.METRIC_FAILED:
            return BannerMessage(BannerLevel.ALARM, hold.detail, actions)
    return BannerMessage(BannerLevel.ATTENTION, hold.detail, actions)


def _describe_current_step(run: Run, view: RunView | None, now: float) -> str:
    so_far = ""
    if view and run.current:
        step = view.steps[run.step]
        done, total = step.progress(now)
        if isinstance(run.current, Watch) and step.record and not step.record.prepared:
            watching = f"Watching real turns on {run.migration.new.label}"
            if done >= total and view.signals.waiting_for:
                return f"{watching} until there is enough evidence."
            return f"{watching} for another {format_duration(total - done)}."
        if isinstance(run.current, Migrate) and step.queued:
            return f"Moving sessions: {step.moved:,} of {total:,}, with {step.queued:,} to check. {_NOTHING_NEEDED}"
        if total:
            so_far = f": {max(done, 0):,} of {total:,}"
    match run.current:
        case Rehearse():
            return f"Rehearsing on copies{so_far}. No session changes in this step."
        case Watch():
            return f"Checking the turns that were served{so_far}."
        case Migrate():
            return f"Moving sessions{so_far}. {_NOTHING_NEEDED}"
        case NewSessions(new_sessions=share):
            return f"Starting {share} of new sessions on {run.migration.new.label}."
        case SwitchDefault():
            return f"Switching the default, and moving the sessions that began meanwhile{so_far}."
        case MoveLabel():
            return "Moving the label in its prompt source."
    return _NOTHING_NEEDED
