"""Decides whether a transcript lacks turns that the hook saw. No snapshot of such a transcript is valid.

Only turns that ended without failing are looked for. A few may be missing for honest reasons, which each rule allows.
"""

from collections.abc import Sequence
from itertools import takewhile

from migrator.core.sessions import Transcript, hash_user_text
from migrator.sources.transcripts import WITHDRAWN_TURNS
from migrator.store.tables.hook_turns import FinishedTurn
from migrator.text import plural

_OCCASIONAL_SHARE = 0.25
"""The share of its turns for which an app may have stored nothing, where it cannot be told whether it should have."""
_RECORD = "set the target's `source`, or give the hook `record=True` (with `connect`, call `turn.record`)"
_CHECK_SOURCE = "check that the target's `url` is where the app keeps its history"
_ALLOW = "to move it without its older turns, set the target's `allow_partial_history`"


def why_incomplete_in_store(
    transcript: Transcript, finished: Sequence[FinishedTurn], *, allow_partial: bool
) -> str:
    """Say what a transcript of the built-in source lacks and what to do, or return "" if it is whole."""
    turns = _without_retried(finished, [turn.recorded for turn in finished])
    missing = [turn for turn, recorded in turns if not recorded]
    if not missing:
        return ""
    latest = list(takewhile(lambda pair: not pair[1], reversed(turns)))
    any_recorded = len(missing) < len(turns)
    if latest and not _is_lone_blank(latest[0][0], len(latest), transcript, any_recorded=any_recorded):
        return _describe(len(missing), _RECORD)
    is_occasional = _is_occasional(len(missing), len(turns)) and not any(map(_must_be_recorded, missing))
    if allow_partial or is_occasional:
        return ""
    return _describe(len(missing), _ALLOW)


def _is_lone_blank(last: FinishedTurn, missing: int, transcript: Transcript, *, any_recorded: bool) -> bool:
    """Whether the latest turns, which have no messages, are a single one in which nothing may have been said."""
    if missing > 1 or _must_be_recorded(last):
        return False
    return any_recorded or (not last.opening and bool(transcript.history.messages))


def _must_be_recorded(turn: FinishedTurn) -> bool:
    """Whether a user is known to have spoken in the turn, and the turn is known not to have failed."""
    return bool(turn.opening) and turn.reports_failure


def why_incomplete_in_source(
    transcript: Transcript, finished: Sequence[FinishedTurn], baseline: int, *, allow_partial: bool
) -> str:
    """Say what a transcript of an external source lacks and what to do, or return "" if it is whole.

    `baseline` is how many turns the session had without the hook. The source is the app's own memory, so older
    turns that it lacks are gone for the model too. What matters is whether it still follows the session.
    """
    history = transcript.history
    withdrawn = transcript.record.get(WITHDRAWN_TURNS, [])
    # Counting comes first, since an app may rewrite what a user said before it stores it.
    missing = max(0, baseline) + len(finished) - len(history.turns) - len(withdrawn)
    if not finished or missing <= 0:
        return ""
    if not history.turns and transcript.compactions:
        return ""  # a summary has replaced all that the user said
    if not history.messages and not withdrawn:
        return _describe(missing, _CHECK_SOURCE)
    if not finished[
        -1
    ].opening:  # the hook was not told what was said, so a trimmed history looks like a stale one
        if allow_partial or _is_occasional(missing, len(finished)):
            return ""
        return _describe(missing, f"{_CHECK_SOURCE}; if the app trims it, set `allow_partial_history`")

    stored = {*withdrawn, *(hash_user_text(turn.user_text) for turn in history.turns)}
    turns = _without_retried(finished, [not turn.opening or turn.opening in stored for turn in finished])
    latest = len(list(takewhile(lambda pair: not pair[1], reversed(turns))))
    was_popped = latest == 1 and len(turns) > 1
    if latest == 0 or was_popped:
        return ""
    return _describe(min(latest, missing), _CHECK_SOURCE)


def _without_retried(finished: Sequence[FinishedTurn], found: list[bool]) -> list[tuple[FinishedTurn, bool]]:
    """Pair each turn with whether it was found, and drop one that was not if the next opens with the same words.

    That is a retry, after a failure that an older hook did not report or a reply that the user did not want.
    """
    following = [turn.opening for turn in finished[1:]] + [""]
    return [
        (turn, is_found)
        for turn, is_found, next_opening in zip(finished, found, following, strict=False)
        if is_found or not turn.opening or turn.opening != next_opening
    ]


def _is_occasional(missing: int, total: int) -> bool:
    return missing <= max(1, total * _OCCASIONAL_SHARE)


def _describe(missing: int, advice: str) -> str:
    return f"its history lacks {plural(missing, 'turn')} that the hook saw, so no snapshot of it is valid; {advice}"
