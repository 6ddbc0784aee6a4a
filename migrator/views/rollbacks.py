"""Says in words what may be missing from a rollback's list of tool calls."""

from collections.abc import Sequence

from migrator.core.rollbacks import PostRollbackActivity
from migrator.text import plural

LIST_MAY_GROW_NOTE = "The list of turns and calls may grow, if an app has turns that it has yet to store."


def describe_unknown_calls(sessions: Sequence[PostRollbackActivity]) -> str:
    """Says in one sentence which sessions have an incomplete list of calls, and why. Returns "" if none has."""
    unknown = [session for session in sessions if not session.calls_known]
    if not unknown:
        return ""
    reasons = []
    if not all(session.turn_open for session in unknown):
        reasons.append("the transcript lacks the turns")
    if any(session.turn_open for session in unknown):
        reasons.append("a turn has not ended")
    which = f"{plural(len(unknown), 'session')}, such as {unknown[0].session_id}"
    return f"Not all calls are known for {which}: {', or '.join(reasons)}."
