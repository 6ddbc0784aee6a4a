"""Says how a run ended, what that rules out, and what was not checked."""

from collections import Counter
from collections.abc import Iterator, Sequence

from migrator.core.audit import DRIVER, Event
from migrator.core.errors import ExitCode
from migrator.core.moves import MoveState
from migrator.core.runs import RunStatus
from migrator.exports.redaction import Redact
from migrator.exports.report_blocks import Block, FactList, Headline, Tone
from migrator.text import plural
from migrator.views.runs import RunView, describe_moves, state_word
from migrator.views.safety import Safety, judge_safety
from migrator.views.signals import Standing


def describe_verdict(
    view: RunView, events: Sequence[Event], rolled_back_unchecked: int, redact: Redact
) -> Iterator[Block]:
    """Yields the verdict on the whole run."""
    yield Headline(redact(_headline(view)), _tone(view))
    facts = {
        "Safety": _safety(view),
        **_who_ended_it(view, events),
        "Waits for": _waits_for(view),
        "Replays rule out": _rules_out(view),
        "Live traffic": _live_traffic(view),
        "Not checked": _not_checked(view, rolled_back_unchecked),
    }
    if view.label and view.label.is_left_over:
        facts["Left to do"] = f"{view.label}. {view.label.advice}"
    facts = dict(zip(facts, redact(list(facts.values())), strict=True))
    # Unless a gate ended the run, "Why" is a person's own words.
    with_code = facts.keys() - {"Decided by"} - (set() if view.run.failed_gate else {"Why"})
    yield FactList({label: fact for label, fact in facts.items() if fact}, with_code)


def _headline(view: RunView) -> str:
    status = view.run.status
    if view.run.runbook.is_rehearsal:
        return (
            f"A rehearsal, {state_word(status)}. {_rehearsal_result(view)} It changes nobody's instructions."
        )
    if status is RunStatus.ROLLBACK_INCOMPLETE:
        return "Not fully rolled back. Some of the change is still in force."
    if status is RunStatus.ROLLED_BACK:
        return _describe_block(view) if view.run.failed_gate else "Rolled back."
    state = status.capitalize()
    if view.run.failed_gate:
        state = f"Blocked and {status}"
    elif view.signals.warning:
        state += f", but {view.signals.warning}"
    sessions = f"Sessions: {describe_moves(view.counts)}."
    if status.open:
        return f"{state}. There is no final verdict yet. {sessions}"
    if status is RunStatus.STOPPED:
        return f"{state}. The run did not finish, and stopping moves nobody back. {sessions}"
    if not view.checked:
        return f"{state}. No replay reached a verdict. {sessions}"
    return f"{state}. {sessions}"


def _describe_block(view: RunView) -> str:
    if any(watch.harmed for watch in view.watches):
        return "Blocked and rolled back. Live traffic showed harm."
    if view.harm_found:
        return "Blocked and rolled back. Its checks flagged the change."
    return "Blocked and rolled back."


def _safety(view: RunView) -> str:
    """Returns the answer that the console leads with. It leaves the run's own note to "Why"."""
    answer = judge_safety(view)
    if answer.reason == view.run.note:
        return f"{answer.safety.capitalize()}."
    return f"{answer.safety.capitalize()}: {answer.reason}."


def _rules_out(view: RunView) -> str:
    if view.harm_ruled_out and view.signals.concerns:
        return f"{view.rules_out} That does not cover what live traffic showed."
    return view.rules_out


def _rehearsal_result(view: RunView) -> str:
    if view.harm_found:
        return "Its checks flagged the change."
    if view.run.status is not RunStatus.COMPLETED:
        return "It has no final verdict."
    return f"{plural(view.clean, 'session')} passed."


def _tone(view: RunView) -> Tone:
    if view.exit_code in (ExitCode.BLOCKED, ExitCode.ROLLBACK_INCOMPLETE):
        return "harm"
    if judge_safety(view).safety is Safety.NOT_SAFE:
        return "harm"
    is_clean = view.exit_code is ExitCode.OK and not view.harm_found and not view.signals.concerns
    if is_clean and view.checked and not view.unsettled:
        return "pass"
    return "unknown"


def _who_ended_it(view: RunView, events: Sequence[Event]) -> dict[str, str]:
    """Says who paused, stopped or rolled back the run, and why."""
    status = view.run.status
    note = view.run.note
    if status.needs_driver or status is RunStatus.COMPLETED:
        return {"Why": note}
    for event in reversed(events):
        if event.kind == status and not event.session_id:
            who = "migrator itself" if event.actor == DRIVER.name else event.actor
            if note.startswith(f"{state_word(status)} by {event.actor}"):  # it has no more than the event has
                return {"Decided by": who, "Why": event.reason or "No reason was given."}
            if event.reason and event.reason not in note:
                who += f": “{event.reason}”"
            return {"Decided by": who, "Why": note}
    return {"Why": note}


def _waits_for(view: RunView) -> str:
    if not view.run.status.open:
        return ""
    parts = []
    if view.undecided_causes:
        parts.append(f"a decision on {plural(len(view.undecided_causes), 'cause')}")
    kinds = Counter(state_word(hold.kind) for hold in view.holds_besides_causes)
    parts += [f"{plural(count, 'open hold')} ({kind})" for kind, count in kinds.items()]
    if view.signals.waiting_for:
        parts.append(view.signals.waiting_for)
    return "; ".join(parts)


def _live_traffic(view: RunView) -> str:
    signals = view.signals
    if signals.concerns:
        return "; ".join(signals.concerns)
    if signals.why_none:
        return signals.why_none
    rows = [row for comparison in signals.comparisons for row in comparison.rows() if row.gates]
    judged = [row for row in rows if row.standing is Standing.NO_ALARM]
    if not judged:
        return "Not judged, for lack of data."
    text = "No alarm, which is not a pass: the tables below say how much could have gone unseen."
    if len(judged) < len(rows):
        text += " Some signals were not judged."
    return text


def _not_checked(view: RunView, rolled_back_unchecked: int) -> str:
    parts = []
    if unchecked := view.counts.get(MoveState.APPLIED, 0) + rolled_back_unchecked:
        parts.append(f"{plural(unchecked, 'session')} moved with no verdict")
    if inconclusive := sum(step.tally.inconclusive for step in view.steps):
        parts.append(f"{plural(inconclusive, 'check')} inconclusive")
    if queued := sum(step.queued for step in view.steps):
        parts.append(f"{plural(queued, 'check')} still to run")
    parts += [f"metric {row.text}" for row in view.signals.metric_rows if row.standing is Standing.UNKNOWN]
    # Not "never reached": a watch can block the run while the wave before it is still moving.
    if unreached := [str(step.step) for step in view.steps if step.state in ("", "ended")]:
        parts.append(f"steps not completed: {', '.join(unreached)}")
    return "; ".join(parts)
