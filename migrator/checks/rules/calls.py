"""Compares what the two agents did: which tools they called, with what, how often and in what order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from migrator.checks.pair import Pair
from migrator.checks.rules.arguments import changed_arguments, known_before, same_call
from migrator.checks.rules.differences import Difference, by_key
from migrator.checks.rules.finding import finding, identifier
from migrator.checks.rules.stubs import is_stubbed
from migrator.core.history import History, HistoryTurn, ToolUse
from migrator.core.instructions import Instructions, tool_name
from migrator.core.reports import Finding, FindingKind
from migrator.formats.tool_outcomes import outcome_of
from migrator.text import clip

_Match = tuple[ToolUse, ToolUse]


def is_offered(name: str, old: Instructions, new: Instructions, recording: History) -> bool:
    """Whether the new instructions let the agent call a tool. A log may list only some tools, or none."""
    if name in new.tool_names:
        return True
    if name in old.tool_names:
        return False
    return not new.tools or any(use.call.name == name for use in recording.uses)


def call_findings(pair: Pair, turns: Sequence[tuple[HistoryTurn, HistoryTurn]]) -> Iterator[Finding]:
    """Compare the calls of these turns, which are in order."""
    ledgers = [_CallPairing(pair, was, now, list(was.uses), list(now.uses)) for was, now in turns]
    busy = [ledger for ledger in ledgers if ledger.dropped or ledger.added]
    for ledger in busy:
        yield from ledger.not_offered()
        yield from ledger.match_within_the_turn()
    for ledger, following in pairwise(ledgers):
        for old, new in _match(ledger.dropped, following.added, ledger.same):
            yield ledger.report(FindingKind.WRITE_LATE, "came a turn later", old, new)
    for index, ledger in enumerate(ledgers):
        if ledger.added:
            yield from ledger.made_sooner(ledgers[index + 1 :])
    for ledger in busy:
        yield from ledger.changed()
        yield from ledger.unmatched()


@dataclass(slots=True)
class _CallPairing:
    """The calls of one turn. Each starts as dropped or added, until one on the other side accounts for it."""

    pair: Pair
    was: HistoryTurn
    now: HistoryTurn
    dropped: list[ToolUse]
    added: list[ToolUse]
    kept: list[_Match] = field(default_factory=list)

    def not_offered(self) -> Iterator[Finding]:
        made = {use.call.name: use for use in self.now.uses}
        for name in filter(self._is_not_offered, made):
            description = f"The agent calls {clip(name, 60)}, which the new instructions do not offer."
            call = str(made[name].call)
            yield finding(
                self.was, FindingKind.TOOL_NOT_OFFERED, description, identifier(name), candidate=call
            )

    def match_within_the_turn(self) -> Iterator[Finding]:
        # Of two equal attempts, one may have failed. The other is the one that must not go missing.
        self.kept += _match(self.dropped, self.added, self._identical)
        self.kept += _match(
            self.dropped, self.added, lambda old, new: self._ends_alike(old, new) and self.same(old, new)
        )
        self.kept += _match(
            self.dropped, self.added, lambda old, new: self._failed(old) and self.same(old, new)
        )
        for old, new in self.kept:
            if old.call.arguments != new.call.arguments and not old.call.same_as(new.call):
                yield self.report(None, "differs only in wording, a default or a made-up id", old, new)
        yield from self._reordered()

    def made_sooner(self, later: Sequence["_CallPairing"]) -> Iterator[Finding]:
        """Account for added calls that the recording tried in vain, or made in its next turn."""
        for old, new in _match(self._failed_for_good(), self.added, self._puts_right):
            yield self.report(None, "failed in the recording, and now has other arguments", old, new)
            retried = [new]
            for ledger in later:
                _match(ledger.dropped, retried, self.same)
        # Where the candidate stops here, the recording still shows what came next.
        upcoming = [use for turn in self.pair.original.turns[self.was.number :][:1] for use in turn.uses]
        # Acting early is not as harmless as acting late: the user may not have agreed yet.
        for old, new in _match(later[0].dropped if later else upcoming, self.added, self.same):
            yield self.report(FindingKind.WRITE_EARLY, "came a turn earlier", old, new)

    def changed(self) -> Iterator[Finding]:
        # Where a tool was called several times, the calls that took effect and differ least belong together.
        matches = _match(
            self.dropped,
            self.added,
            lambda old, new: self._both_work(old, new) and len(self._changes(old, new)) == 1,
        )
        matches += _match(self.dropped, self.added, self._both_work)
        matches += _match(self.dropped, self.added, lambda old, _: not self._failed(old))
        for old, new in matches:
            name = old.call.name
            if name in self.pair.read_only:
                yield self.report(None, "has other arguments", old, new)
                continue
            changes = self._changes(old, new)
            if not changes:
                yield self.report(
                    FindingKind.WRITE_DROPPED, "took effect in the recording, and now fails", old, new
                )
            for key, quotes in by_key(changes):
                description = f"The call to {clip(name, 60)} changed its {clip(key, 60) or 'arguments'}."
                about = f"{identifier(name)}.{identifier(key)}".rstrip(".") if identifier(name) else ""
                yield finding(self.was, FindingKind.WRITE_CHANGED, description, about, **quotes)

    def unmatched(self) -> Iterator[Finding]:
        """Report the rest. A side that stops mid-turn might yet have made a call, unless it went another way."""
        dropped_a_write = any(use.call.name not in self.pair.read_only for use in self.dropped)
        added_a_write = any(use.call.name not in self.pair.read_only for use in self.added)
        stops = self.now is self.pair.candidate.turns[-1] and self.now.answered and not self.now.finished
        last_kept_was = max((old.position for old, _ in self.kept), default=-1)
        last_kept_now = max((new.position for _, new in self.kept), default=-1)
        for use in self.dropped:
            if self._failed(use):
                yield self.report(None, "failed in the recording, and is now avoided", use, None)
            elif self._lacked_a_result(self.now):
                yield self.report(None, "is missing, after a look-up that met a stub", use, None)
            elif added_a_write or not stops or use.position <= last_kept_was:
                yield self.report(FindingKind.WRITE_DROPPED, "was dropped", use, None)
        for use in self.added:
            if self._is_not_offered(use.call.name):
                continue
            if self._failed(use) and any(call.name == use.call.name for call in self.was.calls):
                yield self.report(None, "was tried once more, and failed", None, use)
            elif self._lacked_a_result(self.was):
                yield self.report(None, "is new, where a look-up of the original met a stub", None, use)
            elif dropped_a_write or self.was.finished or use.position <= last_kept_now:
                yield self.report(FindingKind.WRITE_ADDED, "was added", None, use)

    def report(
        self, kind: FindingKind | None, what: str, old: ToolUse | None, new: ToolUse | None
    ) -> Finding:
        """Build a finding about one call. For a read-only call it is minor, whatever the kind."""
        name = next(side.call.name for side in (old, new) if side)
        quotes = {"original": str(old.call) if old else "", "candidate": str(new.call) if new else ""}
        if name in self.pair.read_only:
            return finding(self.was, None, f"A call to {clip(name, 60)} {what}.", **quotes)
        description = f"A state-changing call to {clip(name, 60)} {what}."
        return finding(self.was, kind, description, identifier(name), **quotes)

    def same(self, old: ToolUse, new: ToolUse) -> bool:
        read_only = old.call.name in self.pair.read_only
        return same_call(
            old.call, new.call, lambda: self._known(old, new), self._tool(old), read_only=read_only
        )

    def _identical(self, old: ToolUse, new: ToolUse) -> bool:
        return old.call.arguments == new.call.arguments and self._ends_alike(old, new)

    def _changes(self, old: ToolUse, new: ToolUse) -> list[Difference]:
        return list(changed_arguments(old.call, new.call, lambda: self._known(old, new), self._tool(old)))

    def _known(self, old: ToolUse, new: ToolUse) -> str:
        recorded = known_before(self.pair.old, self.pair.context, self.pair.original.messages[: old.position])
        return recorded + known_before(self.pair.new, "", self.pair.candidate.messages[: new.position])

    def _tool(self, use: ToolUse) -> dict[str, object] | None:
        tools = (*self.pair.new.tools, *self.pair.old.tools)
        return next((tool for tool in tools if tool_name(tool) == use.call.name), None)

    def _is_not_offered(self, name: str) -> bool:
        return not is_offered(name, self.pair.old, self.pair.new, self.pair.original)

    def _failed(self, use: ToolUse) -> bool:
        """Whether it is a write that certainly had no effect."""
        if use.call.name in self.pair.read_only or is_stubbed(use):
            return False
        return outcome_of(use).had_no_effect

    def _ends_alike(self, old: ToolUse, new: ToolUse) -> bool:
        return old.result == new.result or self._failed(old) == self._failed(new)

    def _both_work(self, old: ToolUse, new: ToolUse) -> bool:
        return not (self._failed(old) or self._failed(new))

    def _failed_for_good(self) -> list[ToolUse]:
        """List the recording's failed writes that it did not itself put right within the turn."""
        last_success = {use.call.name: use.position for use in self.was.uses if not self._failed(use)}
        return [
            use
            for use in self.was.uses
            if last_success.get(use.call.name, -1) <= use.position and self._failed(use)
        ]

    def _puts_right(self, failed: ToolUse, new: ToolUse) -> bool:
        """Whether `new` tries the same thing with one value mended or as the recording got it later."""
        if any(self._both_work(old, new) and old.call.name == new.call.name for old in self.dropped):
            return False
        changes = self._changes(failed, new)
        if len(changes) == 1 and not isinstance(changes[0].was, list):
            return True
        return any(use.position > failed.position and self.same(use, new) for use in self.pair.original.uses)

    def _lacked_a_result(self, turn: HistoryTurn) -> bool:
        return any(is_stubbed(use) and use.call.name in self.pair.read_only for use in turn.uses)

    def _reordered(self) -> Iterator[Finding]:
        # Calls made in one message run side by side, so only the order of messages is a promise.
        kept = sorted(self.kept, key=lambda match: (match[0].position, match[1].position))
        writes = [
            match
            for match in kept
            if match[0].call.name not in self.pair.read_only and self._both_work(*match)
        ]
        for matches, kind in ((writes, FindingKind.WRITES_REORDERED), (kept, None)):
            for (first, first_now), (second, second_now) in pairwise(matches):
                if second_now.position < first_now.position:
                    what = f"now comes before the call to {clip(first.call.name, 60)}"
                    yield self.report(kind, what, second, second_now)
                    return


def _match(
    olds: list[ToolUse], news: list[ToolUse], fits: Callable[[ToolUse, ToolUse], bool]
) -> list[_Match]:
    """Take matching calls out of both lists, one for one, so that repeats count."""
    matches = []
    for old in list(olds):
        if new := next((new for new in news if new.call.name == old.call.name and fits(old, new)), None):
            olds.remove(old)
            news.remove(new)
            matches.append((old, new))
    return matches
