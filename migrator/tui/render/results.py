"""What a run moved, what it did not and why, and what a rollback could not undo."""

from collections.abc import Iterator, Sequence
from itertools import islice

from migrator.core.assurance import Assurance
from migrator.core.moves import MoveState
from migrator.core.rollbacks import MAY_GROW, PostRollbackActivity, unknown_calls
from migrator.core.runs import RunStatus
from migrator.text import plural, span
from migrator.tui.render import causes, holds
from migrator.tui.render.rows import Row, fact, note, row, section
from migrator.tui.render.text import BAD, GOOD, MUTED, TONES, WARN, bar, line, word
from migrator.views.runs import RunView

MEANINGS: dict[str, str] = {
    MoveState.PENDING: "not moved yet",
    MoveState.REVIEW: "not moved: its snapshot needs a person",
    MoveState.READY: "has a valid snapshot, and is about to move",
    MoveState.APPLIED: "moved, and no replay has passed it",
    MoveState.FLAGGED: "moved, and its replay needs a person",
    **{word: f"moved; {word.meaning}" for word in Assurance},
    MoveState.SKIPPED: "never moved",
    MoveState.REVERTED: "moved, then returned to its old instructions",
    MoveState.BLOCKED: "not rolled back: a later run has moved it since",
}
_MOST_LINES = 200


def outcome(view: RunView, aftermaths: Sequence[PostRollbackActivity] | None) -> Iterator[Row]:
    """`aftermaths` is None until they have been read."""
    run = view.run
    if run.status is RunStatus.ROLLBACK_INCOMPLETE:
        advice = f"To undo the later runs and then this one: migrator rollback {run.id} --cascade"
        yield from section("Not finished", [note(advice, "bold")], BAD)
    yield from section("Sessions", _sessions(view))
    if run.status in (RunStatus.ROLLED_BACK, RunStatus.ROLLBACK_INCOMPLETE) or aftermaths:
        standing = any(session.calls for session in aftermaths or ())
        yield from section(
            "What the rollback could not undo", _aftermath(view, aftermaths), WARN if standing else MUTED
        )
    yield from causes.listed(view.causes)
    reasons = (row(line(f"{n:,}").right(7), why, widths=(8,)) for why, n in view.skip_reasons.items())
    yield from section("Why sessions were skipped", islice(reasons, _MOST_LINES))
    yield from holds.not_passed(view)
    yield from section("The run", _run(view))


def _sessions(view: RunView) -> Iterator[Row]:
    for state, count in view.counts_in_words.items():
        share = bar(count, view.cohort, 10, TONES[state])
        yield row(
            line(f"{count:,}", "bold").right(7),
            word(state),
            share,
            line(MEANINGS[state], MUTED),
            widths=(8, 9, 11),
        )
    if born := view.births.describe(view.run.migration):
        yield note(f"Began during the run: {born}.", "")
    if not view.counts:
        yield note("The run had no session to move.")


def _aftermath(view: RunView, sessions: Sequence[PostRollbackActivity] | None) -> Iterator[Row]:
    new = view.run.migration.new.label
    if sessions is None or (view.served and not sessions and not view.moved):
        yield note(f"The turns that were served on {new} have not been listed yet.", WARN)
        return
    if not sessions:
        yield note(f"Nothing: no session that it returned had a turn on {new}.", GOOD)
        yield note(MAY_GROW)
        return
    turns = plural(sum(session.turns for session in sessions), "turn")
    calls = [(session.session_id, call) for session in sessions for call in session.calls]
    stand = (
        f"Their {plural(len(calls), 'state-changing call')} cannot be undone:"
        if calls
        else "No state-changing call was found."
    )
    yield note(f"{plural(len(sessions), 'session')} had {turns} on {new}, all kept. {stand}", "")
    yield note(MAY_GROW)
    for session_id, call in calls[:_MOST_LINES]:
        yield row(line(session_id), line(f"turn {call.turn}", MUTED), line(call.call, WARN), widths=(20, 8))
    if len(calls) > _MOST_LINES:
        yield note(
            f"And {len(calls) - _MOST_LINES:,} more: `migrator rollback {view.run.id} --json` lists them all."
        )
    if doubt := unknown_calls(sessions):
        yield note(doubt, WARN)
    for session in islice((session for session in sessions if session.problem), _MOST_LINES):
        yield row(line(session.session_id), line(session.problem, BAD), widths=(20,))


def _run(view: RunView) -> Iterator[Row]:
    run = view.run
    if run.prior_default_digest is None:
        default = "not switched"
    elif run.status is RunStatus.ROLLED_BACK:
        default = f"switched, then returned to {run.prior_default_digest[:6]}"
    else:
        default = f"switched to {run.migration.new.label}"
    checked = (
        f"{plural(view.checked, 'replay')} reached a verdict"
        if view.checked
        else "nothing was checked by replay"
    )
    doubtful = f", {view.inconclusive:,} inconclusive" if view.inconclusive else ""
    cost = f", cost {run.cost:,.2f}" if run.cost else ""
    yield fact("Default", default)
    yield fact("Checks", line(checked + doubtful, "" if view.checked and not doubtful else WARN))
    yield fact("Rules out", view.rules_out)
    if view.screening:
        yield fact("Suspects", view.screening)
    yield fact("Method", run.migration.method)
    yield fact(
        "Spent",
        f"{plural(run.model_calls, 'model call')}, {run.input_tokens + run.output_tokens:,} tokens{cost}",
    )
    lasted = span((run.ended_at or view.read_at) - run.started_at)
    yield fact("Started", f"by {run.started_by}; {'took' if run.ended_at else 'open for'} {lasted}")
