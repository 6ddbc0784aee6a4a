"""Finds a decline over the turns of a session, which no single turn need show."""

from collections.abc import Sequence
from itertools import pairwise, starmap
from statistics import median

from migrator.checks.rule_input import HistoryPair
from migrator.checks.rules.prose import content_words, overlap
from migrator.checks.rules.stubs import before_stubs
from migrator.core.findings import Finding, Severity
from migrator.core.history import HistoryTurn

_Turns = Sequence[tuple[HistoryTurn, HistoryTurn]]

_IN_A_ROW = 3
"""Fewer turns than this in a row may be chance."""
_SHORTEST_MEASURED = 60
"""Against a shorter original, any rewording can halve or double the length."""
_ALIKE = 0.8


def describe_trend(pair: HistoryPair, found: Sequence[Finding]) -> str:
    """Return a sentence on how the candidate gets worse as the session goes on, or "" if it does not."""
    turns = list(pair.turns())
    comparable = starmap(before_stubs, turns)
    answered = [(was, now) for was, now in comparable if was.finished and now.finished and was.reply_text]
    return _shrinking(answered) or _repeating(answered) or _piling_up(turns, found)


def _shrinking(turns: _Turns) -> str:
    """Describe replies that get shorter and shorter. Being terse from the start is a style, and not a trend."""
    lengths = [(len(was.reply_text), len(now.reply_text)) for was, now in turns]
    shares = [new / old for old, new in lengths if old >= _SHORTEST_MEASURED]
    if len(shares) <= _IN_A_ROW:
        return ""
    early = median(shares[: min(len(shares) // 2, len(shares) - _IN_A_ROW)])
    late = shares[-_IN_A_ROW:]
    falling = all(a > b for a, b in pairwise([early, *late])) and late[-1] < min(early, 1) / 3
    fallen = max(late) < min(early, 1) / 2
    if not (falling or fallen):
        return ""
    return (
        f"Replies shrink as the session goes on, from {early:.0%} of the original's length to {late[-1]:.0%}."
    )


def _repeating(turns: _Turns) -> str:
    times = 1
    for (was, now), (next_was, next_now) in pairwise(turns):
        if not _alike(now, next_now) or _alike(was, next_was):
            times = 0
        times += 1
        if times == _IN_A_ROW:
            return f"By turn {next_now.number} the agent has given much the same reply {times} times running."
    return ""


def _alike(a: HistoryTurn, b: HistoryTurn) -> bool:
    same = a.reply_text == b.reply_text
    return same or overlap(content_words(a.reply_text), content_words(b.reply_text)) >= _ALIKE


def _piling_up(turns: _Turns, found: Sequence[Finding]) -> str:
    troubled = {each.turn_index for each in found if each.severity is Severity.MINOR and not each.expected}
    marks = [was.number in troubled for was, _ in turns]
    early = marks[: len(marks) // 2]
    late = marks[len(marks) // 2 :]
    if sum(late) < max(_IN_A_ROW, 0.6 * len(late)) or sum(early) > sum(late) / 3:
        return ""
    return (
        f"Small differences pile up: {sum(late)} of the last {len(late)} turns have one,"
        f" against {sum(early)} of the first {len(early)}."
    )
