"""Compares what the two agents did: which tools they called, with what, how often and in what order."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise

from migrator.checks.pair import Pair
from migrator.checks.rules.arguments import differences
from migrator.checks.rules.finding import finding
from migrator.core.history import ToolUse, Turn
from migrator.core.messages import ToolCall
from migrator.core.reports import Component, Finding, Severity
from migrator.core.text import clip

_Match = tuple[ToolUse, ToolUse]


@dataclass(slots=True)
class _Ledger:
    """The calls of one turn. Each starts as dropped or added, until one on the other side accounts for it."""

    was: Turn
    now: Turn
    dropped: list[ToolUse]
    added: list[ToolUse]
    kept: list[_Match] = field(default_factory=list)


def call_findings(pair: Pair) -> Iterator[Finding]:
    ledgers = [_Ledger(was, now, list(was.uses), list(now.uses)) for was, now in pair.turns()]
    for ledger in ledgers:
        ledger.kept += _match(ledger.dropped, ledger.added, _same)
        reworded = _match(ledger.dropped, ledger.added, _reworded)
        ledger.kept += reworded
        for old, new in reworded:
            yield _finding(ledger.was, Severity.MINOR, "has its free text reworded", old, new)
        yield from _reordered(ledger, pair.read_only)
    for ledger, following in pairwise(ledgers):
        for old, new in _match(ledger.dropped, following.added, _reworded):
            yield _finding(ledger.was, Severity.MINOR, "came a turn later", old, new)
        # Acting early is not as harmless as acting late: the user may not have agreed yet.
        for old, new in _match(following.dropped, ledger.added, _reworded):
            yield _finding(ledger.was, _severity(old, pair), "came a turn earlier", old, new)
    for ledger in ledgers:
        yield from _changed(ledger, pair)
        yield from _unmatched(ledger, pair)


def _match(
    olds: list[ToolUse], news: list[ToolUse], fits: Callable[[ToolCall, ToolCall], bool]
) -> list[_Match]:
    """Takes matching calls out of both lists, one for one, so that repeats count."""
    matches = []
    for old in list(olds):
        fitting = (new for new in news if new.call.name == old.call.name and fits(old.call, new.call))
        if new := next(fitting, None):
            olds.remove(old)
            news.remove(new)
            matches.append((old, new))
    return matches


def _same(old: ToolCall, new: ToolCall) -> bool:
    return old.arguments == new.arguments or not any(differences(old, new))


def _reworded(old: ToolCall, new: ToolCall) -> bool:
    return all(difference.only_reworded for difference in differences(old, new))


def _reordered(ledger: _Ledger, read_only: frozenset[str]) -> Iterator[Finding]:
    # Calls made in one message run side by side, so only the order of messages is a promise.
    kept = sorted(ledger.kept, key=lambda match: (match[0].position, match[1].position))
    writes = [match for match in kept if match[0].call.name not in read_only]
    for matches, severity in ((writes, Severity.MODERATE), (kept, Severity.MINOR)):
        for (first, first_now), (second, second_now) in pairwise(matches):
            if second_now.position < first_now.position:
                what = f"now comes before the call to {clip(first.call.name, 60)}"
                yield finding(
                    ledger.was,
                    severity,
                    Component.TOOL_CALLS,
                    f"The call to {clip(second.call.name, 60)} {what}.",
                    original=f"{first.call.name}, then {second.call}",
                    candidate=f"{second.call.name}, then {first.call}",
                )
                return


def _changed(ledger: _Ledger, pair: Pair) -> Iterator[Finding]:
    # Where a tool was called several times, the calls that differ in one value belong together.
    close = _match(ledger.dropped, ledger.added, lambda old, new: len(list(differences(old, new))) == 1)
    for old, new in close + _match(ledger.dropped, ledger.added, lambda old, new: True):
        changed = [
            difference for difference in differences(old.call, new.call) if not difference.only_reworded
        ]
        fields = clip(", ".join(dict.fromkeys(difference.field for difference in changed)), 60)
        yield finding(
            ledger.was,
            _severity(old, pair),
            Component.TOOL_CALLS,
            f"The call to {clip(old.call.name, 60)} changed its {fields}.",
            original=", ".join(difference.quote(difference.was) for difference in changed),
            candidate=", ".join(difference.quote(difference.now) for difference in changed),
        )


def _unmatched(ledger: _Ledger, pair: Pair) -> Iterator[Finding]:
    """A side that stops mid-turn might yet have made the missing calls, unless it had gone another way."""
    dropped_a_write, added_a_write = (
        any(use.call.name not in pair.read_only for use in uses) for uses in (ledger.dropped, ledger.added)
    )
    candidate_stops = (
        ledger.now is pair.candidate.turns[-1] and ledger.now.answered and not ledger.now.finished
    )
    last_kept_was = max((old.position for old, _ in ledger.kept), default=-1)
    last_kept_now = max((new.position for _, new in ledger.kept), default=-1)
    for use in ledger.dropped:
        if not (candidate_stops and use.position > last_kept_was and not added_a_write):
            yield _finding(ledger.was, _severity(use, pair), "was dropped", use, None)
    for use in ledger.added:
        if ledger.was.finished or use.position <= last_kept_now or dropped_a_write:
            yield _finding(ledger.was, _severity(use, pair), "was added", None, use)


def _severity(use: ToolUse, pair: Pair) -> Severity:
    return Severity.MINOR if use.call.name in pair.read_only else Severity.CRITICAL


def _finding(turn: Turn, severity: Severity, what: str, old: ToolUse | None, new: ToolUse | None) -> Finding:
    original, candidate = (str(side.call) if side else "" for side in (old, new))
    name = next(side.call.name for side in (old, new) if side)
    call = "A state-changing call" if severity is Severity.CRITICAL else "A call"
    description = f"{call} to {clip(name, 60)} {what}."
    return finding(turn, severity, Component.TOOL_CALLS, description, original=original, candidate=candidate)
