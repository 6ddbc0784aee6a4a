"""Compares what the two agents did: which tools they called, with what, how often and in what order."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from migrator.checks.agents import of_agent
from migrator.checks.rule_input import HistoryPair
from migrator.checks.rules.arguments import changed_arguments, known_before, same_call
from migrator.checks.rules.differences import Difference, by_key
from migrator.checks.rules.finding import make_finding, safe_name
from migrator.checks.rules.stubs import is_stubbed
from migrator.core.findings import Finding, FindingKind
from migrator.core.history import History, HistoryTurn, ToolUse
from migrator.core.instructions import Instructions, tool_name
from migrator.formats.tool_outcomes import outcome_of
from migrator.text import clip

_Match = tuple[ToolUse, ToolUse]


def is_offered(name: str, old: Instructions, new: Instructions, recording: History, agent: str = "") -> bool:
    """Return whether the new instructions let an agent call a tool. A log may list only some tools, or none."""
    offered = of_agent(new, agent)
    if name in offered.tool_names:
        return True
    if offered.no_tools or name in of_agent(old, agent).tool_names:
        return False
    recorded = (use for use in recording.uses if use.call.name == name)
    return not offered.tools or any(
        of_agent(new, recording.messages[use.position].agent) is offered for use in recorded
    )


def call_findings(pair: HistoryPair, turns: Sequence[tuple[HistoryTurn, HistoryTurn]]) -> Iterator[Finding]:
    """Compare the calls of these turns, which are in order."""

    def uses(turn: HistoryTurn) -> list[ToolUse]:  # handoffs have a rule of their own
        return [use for use in turn.uses if not pair.handoffs.target(use.call)]

    pairings = [_CallPairing(pair, was, now, uses(was), uses(now)) for was, now in turns]
    with_calls = [pairing for pairing in pairings if pairing.was.uses or pairing.now.uses]
    for pairing in with_calls:
        yield from pairing.not_offered()
        yield from pairing.match_within_the_turn()
    for pairing, following in pairwise(pairings):
        for old, new in _take_matches(pairing.dropped, following.added, pairing.same):
            yield pairing.report(FindingKind.WRITE_LATE, "came a turn later", old, new)
    for index, pairing in enumerate(pairings):
        if pairing.added:
            yield from pairing.made_sooner(pairings[index + 1 :])
    for pairing in with_calls:
        yield from pairing.changed()
        yield from pairing.unmatched()


@dataclass(slots=True)
class _CallPairing:
    """Matches the recorded calls of one turn with the candidate's.

    Each call starts as dropped or added, until one on the other side accounts for it. So the methods that report
    findings must be called in order, as `call_findings` does.
    """

    pair: HistoryPair
    was: HistoryTurn
    now: HistoryTurn
    dropped: list[ToolUse]
    added: list[ToolUse]
    kept: list[_Match] = field(default_factory=list)

    def not_offered(self) -> Iterator[Finding]:
        made = {use.call.name: use for use in self.now.uses if self._is_not_offered(use)}
        for name in made:
            description = f"The agent calls {clip(name, 60)}, which the new instructions do not offer."
            call = str(made[name].call)
            yield make_finding(
                self.was, FindingKind.TOOL_NOT_OFFERED, description, safe_name(name), candidate=call
            )

    def match_within_the_turn(self) -> Iterator[Finding]:
        """Match the calls that both sides made in this turn, and report any rewording or change of order."""
        # Of two equal attempts, one may have failed. The other is the one that must not go missing.
        self.kept += _take_matches(self.dropped, self.added, self._identical)
        self.kept += _take_matches(
            self.dropped, self.added, lambda old, new: self._same_outcome(old, new) and self.same(old, new)
        )
        self.kept += _take_matches(
            self.dropped, self.added, lambda old, new: self._failed(old) and self.same(old, new)
        )
        for old, new in self.kept:
            if old.call.arguments != new.call.arguments and not old.call.same_as(new.call):
                yield self.report(None, "differs only in wording, a default or a made-up id", old, new)
        yield from self._reordered()

    def made_sooner(self, later: Sequence["_CallPairing"]) -> Iterator[Finding]:
        """Account for added calls that the recording tried in vain, or made in its next turn."""
        for old, new in _take_matches(self._uncorrected_failures(), self.added, self._corrects):
            yield self.report(None, "failed in the recording, and now has other arguments", old, new)
            retried = [new]
            for pairing in later:
                _take_matches(pairing.dropped, retried, self.same)
        if later:
            upcoming = later[0].dropped
        else:  # the candidate stops here, but the recording still shows what came next
            upcoming = [use for turn in self.pair.original.turns[self.was.number :][:1] for use in turn.uses]
        # Acting early is not as harmless as acting late: the user may not have agreed yet.
        for old, new in _take_matches(upcoming, self.added, self.same):
            yield self.report(FindingKind.WRITE_EARLY, "came a turn earlier", old, new)

    def changed(self) -> Iterator[Finding]:
        """Match the remaining calls by their tool alone, and report how their arguments changed."""
        # Where a tool was called several times, the calls that took effect and differ least belong together.
        matches = _take_matches(
            self.dropped,
            self.added,
            lambda old, new: self._neither_failed(old, new) and len(self._changes(old, new)) == 1,
        )
        matches += _take_matches(self.dropped, self.added, self._neither_failed)
        matches += _take_matches(self.dropped, self.added, lambda old, _: not self._failed(old))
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
                about = safe_name(name)
                if about and safe_name(key):
                    about += f".{key}"
                yield make_finding(self.was, FindingKind.WRITE_CHANGED, description, about, **quotes)

    def unmatched(self) -> Iterator[Finding]:
        """Report the calls that are left as dropped or added.

        A side that stops mid-turn might yet have made a call, unless it has made another write in its place.
        """
        dropped_a_write = any(use.call.name not in self.pair.read_only for use in self.dropped)
        added_a_write = any(use.call.name not in self.pair.read_only for use in self.added)
        stops = self.now is self.pair.candidate.turns[-1] and self.now.answered and not self.now.finished
        last_kept_was = max((old.position for old, _ in self.kept), default=-1)
        last_kept_now = max((new.position for _, new in self.kept), default=-1)
        for use in self.dropped:
            if self._failed(use):
                yield self.report(None, "failed in the recording, and is now avoided", use, None)
            elif self._has_stubbed_lookup(self.now):
                yield self.report(None, "is missing, after a look-up that met a stub", use, None)
            elif added_a_write or not stops or use.position <= last_kept_was:
                yield self.report(FindingKind.WRITE_DROPPED, "was dropped", use, None)
        for use in self.added:
            if self._is_not_offered(use):
                continue
            if self._failed(use) and any(call.name == use.call.name for call in self.was.calls):
                yield self.report(None, "was tried once more, and failed", None, use)
            elif self._has_stubbed_lookup(self.was):
                yield self.report(None, "is new, where a look-up of the original met a stub", None, use)
            elif dropped_a_write or self.was.finished or use.position <= last_kept_now:
                yield self.report(FindingKind.WRITE_ADDED, "was added", None, use)

    def report(
        self, kind: FindingKind | None, what: str, old: ToolUse | None, new: ToolUse | None
    ) -> Finding:
        """Build a finding about one call. For a read-only call it is minor, whatever the kind."""
        name = next(side.call.name for side in (old, new) if side)
        sides = {"original": old, "candidate": new}
        quotes = {side: str(use.call) for side, use in sides.items() if use}
        if name in self.pair.read_only:
            return make_finding(self.was, None, f"A call to {clip(name, 60)} {what}.", **quotes)
        description = f"A state-changing call to {clip(name, 60)} {what}."
        return make_finding(self.was, kind, description, safe_name(name), **quotes)

    def same(self, old: ToolUse, new: ToolUse) -> bool:
        read_only = old.call.name in self.pair.read_only
        return same_call(
            old.call, new.call, lambda: self._known(old, new), self._tool(old), read_only=read_only
        )

    def _identical(self, old: ToolUse, new: ToolUse) -> bool:
        return old.call.arguments == new.call.arguments and self._same_outcome(old, new)

    def _changes(self, old: ToolUse, new: ToolUse) -> list[Difference]:
        return list(changed_arguments(old.call, new.call, lambda: self._known(old, new), self._tool(old)))

    def _known(self, old: ToolUse, new: ToolUse) -> str:
        """Return all the text that either model had seen before its call."""
        recorded = known_before(self.pair.old, self.pair.context, self.pair.original.messages[: old.position])
        return recorded + known_before(self.pair.new, "", self.pair.candidate.messages[: new.position])

    def _tool(self, use: ToolUse) -> dict[str, object] | None:
        tools = (*self.pair.new.tools_of_all_agents, *self.pair.old.tools_of_all_agents)
        return next((tool for tool in tools if tool_name(tool) == use.call.name), None)

    def _is_not_offered(self, use: ToolUse) -> bool:
        pair = self.pair
        agent = pair.candidate.messages[use.position].agent
        return not is_offered(use.call.name, pair.old, pair.new, pair.original, agent)

    def _failed(self, use: ToolUse) -> bool:
        """Return whether a call is a write that certainly had no effect."""
        if use.call.name in self.pair.read_only or is_stubbed(use):
            return False
        return outcome_of(use).had_no_effect

    def _same_outcome(self, old: ToolUse, new: ToolUse) -> bool:
        return old.result == new.result or self._failed(old) == self._failed(new)

    def _neither_failed(self, old: ToolUse, new: ToolUse) -> bool:
        return not (self._failed(old) or self._failed(new))

    def _uncorrected_failures(self) -> list[ToolUse]:
        """List the recording's failed writes that it did not retry successfully within the turn."""
        last_success = {use.call.name: use.position for use in self.was.uses if not self._failed(use)}
        return [
            use
            for use in self.was.uses
            if last_success.get(use.call.name, -1) <= use.position and self._failed(use)
        ]

    def _corrects(self, failed: ToolUse, new: ToolUse) -> bool:
        """Return whether `new` retries a failed call with one value changed, or as the recording later did."""
        if any(self._neither_failed(old, new) and old.call.name == new.call.name for old in self.dropped):
            return False
        changes = self._changes(failed, new)
        if len(changes) == 1 and not isinstance(changes[0].was, list):
            return True
        return any(use.position > failed.position and self.same(use, new) for use in self.pair.original.uses)

    def _has_stubbed_lookup(self, turn: HistoryTurn) -> bool:
        return any(is_stubbed(use) and use.call.name in self.pair.read_only for use in turn.uses)

    def _reordered(self) -> Iterator[Finding]:
        """Report the first two matched calls that changed places, looking at the writes first."""
        # Calls made in one message run side by side, so only the order of messages is a promise.
        kept = sorted(self.kept, key=lambda match: (match[0].position, match[1].position))
        writes = [
            match
            for match in kept
            if match[0].call.name not in self.pair.read_only and self._neither_failed(*match)
        ]
        for matches, kind in ((writes, FindingKind.WRITES_REORDERED), (kept, None)):
            for (first, first_now), (second, second_now) in pairwise(matches):
                if second_now.position < first_now.position:
                    what = f"now comes before the call to {clip(first.call.name, 60)}"
                    yield self.report(kind, what, second, second_now)
                    return


def _take_matches(
    olds: list[ToolUse], news: list[ToolUse], fits: Callable[[ToolUse, ToolUse], bool]
) -> list[_Match]:
    """Take matching calls out of both lists, one for one, so that repeats count."""
    matches = []
    for old in list(olds):
        for new in news:
            if new.call.name == old.call.name and fits(old, new):
                olds.remove(old)
                news.remove(new)
                matches.append((old, new))
                break
    return matches
