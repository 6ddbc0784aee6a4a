"""Says what a run did to customers: how many it served, and which of their tool calls outlast a rollback."""

from collections import Counter
from collections.abc import Iterator

from migrator.core.rollbacks import PostRollbackActivity
from migrator.core.runs import Run, RunStatus
from migrator.exports.redaction import Redact
from migrator.exports.report_blocks import Block, KeyFigures, ReportTable, Sentence
from migrator.rollout.rollback_report import only_reverted
from migrator.store import Tx
from migrator.text import plural
from migrator.views.rollbacks import LIST_MAY_GROW_NOTE, describe_unknown_calls

_MAX_CALLS = 200
_MAX_PROBLEMS = 10


def describe_served(tx: Tx, run: Run, session_id: str | None) -> Iterator[Block]:
    """Yields how many sessions had a real turn on the new instructions, as against only a pin."""
    if run.runbook.is_rehearsal:
        yield Sentence("None. A rehearsal replays recorded conversations, and serves nobody.")
        return
    reach = tx.reach.of_run(run, session_id)
    if not reach.switched:
        yield Sentence("None. No session has been put on the new instructions by this run.")
        return
    yield KeyFigures(
        {
            "Sessions switched": reach.switched,
            "Only pinned": reach.switched - reach.served,
            "Sessions served": reach.served,
            "Turns served": reach.turns,
        }
    )
    sentences = [f"Still on this run's instructions: {plural(reach.still_pinned, 'session')}."]
    if reach.failed_turns:
        sentences.append(f"Of the turns served, {reach.failed_turns:,} failed.")
    if reach.open_turns:
        sentences.append(f"Under way, or cut off before the end: {plural(reach.open_turns, 'turn')}.")
    yield Sentence(" ".join(sentences))
    yield Sentence(
        "A session is one conversation. It is switched if the run moved it, or if it began on the new instructions."
        " It is served once the app has used them for a real turn."
        " One that was only pinned was due to get them, and has had no turn with them. Replays are not counted.",
        "muted",
    )


def describe_lasting_calls(tx: Tx, run: Run, session_id: str | None, redact: Redact) -> Iterator[Block]:
    """Yields the state-changing calls of the sessions that were rolled back, and says what the list may lack."""
    turns = only_reverted(tx, run.id, tx.turns.count_by_session(run.id))
    activities = tx.rollbacks.activities(run.id)
    if session_id:
        turns = {one: count for one, count in turns.items() if one == session_id}
        activities = [activity for activity in activities if activity.session_id == session_id]
    if not turns and not activities:
        yield Sentence(_why_no_calls(run))
        return

    listed = {activity.session_id: activity.turns for activity in activities}
    unlisted = [one for one, count in turns.items() if listed.get(one) != count]
    unknown = describe_unknown_calls(activities)
    turns = listed | turns
    served = f"{plural(len(turns), 'rolled-back session')} had {plural(sum(turns.values()), 'turn')}"
    yield Sentence(f"{served} on the new instructions.")
    if any(activity.calls for activity in activities):
        yield from _calls(activities, redact)
    elif not unlisted and not unknown:
        yield Sentence("None of those turns has a state-changing call on record.")
    if unlisted:
        yield Sentence(
            f"Calls may be missing for {plural(len(unlisted), 'session')}, whose list is not made yet, is out of"
            " date, or was removed. Repeat the same `migrator rollback` to list what can still be read.",
            "unknown",
            has_code=True,
        )
    if unknown:
        yield Sentence(redact(unknown), "unknown")
    problems = [activity for activity in activities if activity.problem]
    for activity in problems[:_MAX_PROBLEMS]:
        yield Sentence(f"Session {redact(activity.session_id)}: {redact(activity.problem)}", "unknown")
    if len(problems) > _MAX_PROBLEMS:
        yield Sentence(f"And {len(problems) - _MAX_PROBLEMS:,} more with a problem.", "unknown")
    yield Sentence(LIST_MAY_GROW_NOTE, "muted")


def _why_no_calls(run: Run) -> str:
    if run.runbook.is_rehearsal:
        return "None. A rehearsal has nothing to roll back."
    if run.status in (RunStatus.ROLLED_BACK, RunStatus.ROLLBACK_INCOMPLETE):
        return "None. No rolled-back session has a turn on the new instructions on record."
    return (
        "The run has not been rolled back. A rollback would restore the old instructions,"
        " but would not undo what tools have done under the new ones."
    )


def _calls(activities: list[PostRollbackActivity], redact: Redact) -> Iterator[Block]:
    calls = [(activity.session_id, call) for activity in activities for call in activity.calls]
    by_tool = Counter(call.call.partition("(")[0] for _, call in calls)
    tools = ", ".join(f"{count:,} to {redact(tool)}" for tool, count in by_tool.most_common())
    yield Sentence(
        f"They made {plural(len(calls), 'state-changing call')}, whose effects remain: {tools}.", "worse"
    )
    rows = redact([[session_id, str(call.turn), call.call] for session_id, call in calls[:_MAX_CALLS]])
    yield ReportTable(("Session", "Turn", "Call"), rows)
    if len(calls) > _MAX_CALLS:
        yield Sentence(
            f"And {len(calls) - _MAX_CALLS:,} more. The rollback's `--json` has them all.", has_code=True
        )
