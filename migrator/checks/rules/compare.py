"""Runs every rule over a recorded conversation and its candidate. This is the rules' entry point."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from migrator.checks.rule_input import HistoryPair
from migrator.checks.rules.arguments import known_before
from migrator.checks.rules.calls import call_findings
from migrator.checks.rules.claim_sources import Support
from migrator.checks.rules.claims import claim_findings
from migrator.checks.rules.finding import make_finding, safe_name
from migrator.checks.rules.handoffs import handoff_finding
from migrator.checks.rules.prose import LONGEST_TEXT, TooMuchToReadError, without_thinking
from migrator.checks.rules.questions import question_findings
from migrator.checks.rules.refusals import is_refusal, newly_refuses
from migrator.checks.rules.relevance import is_unrelated
from migrator.checks.rules.structured import calls_written_in, equivalent, json_findings, json_in
from migrator.checks.rules.stubs import before_stubs
from migrator.checks.rules.text import Text
from migrator.checks.rules.trends import describe_trend
from migrator.core.findings import Finding, FindingKind
from migrator.core.history import HistoryTurn
from migrator.core.instructions import tool_name

_MOST_CALLS = 200
"""The rules compare at most this many calls in one turn, since each may have to be compared with every other."""


@dataclass(frozen=True, slots=True)
class RuleResults:
    """Everything that takes the rules time to work out. It is kept small, since it may come from another process."""

    findings: list[Finding]
    """The findings, in the order of the turns."""
    unread: dict[int, str]
    """Why the rules could not read a turn whole, by its number. Such a turn has not passed."""
    equivalent: set[int]
    """The turns whose replies differ only in case, spacing or markup."""
    refusals: tuple[int, int]
    """How often the original refused, and how often the candidate did, in the turns where they differ."""


def apply_rules(pair: HistoryPair) -> RuleResults:
    """Find all that rules can find wrong with the candidate."""
    findings, unread = _turn_findings(pair)
    compared = [(was, now) for was, now in pair.turns() if pair.includes(was.number)]
    differing = [(was, now) for was, now in compared if was.reply_text != now.reply_text]
    if differing and len(compared) > 1:
        description = describe_trend(pair, findings)
        if description:
            last_turn, _ = compared[-1]
            findings.append(make_finding(last_turn, FindingKind.TREND, description))
    same = {was.number for was, now in differing if equivalent(was.reply_text, now.reply_text)}
    old_refusals = sum(_refuses(was) for was, _ in differing)
    new_refusals = sum(_refuses(now) for _, now in differing)
    return RuleResults(findings, unread, same, (old_refusals, new_refusals))


def _turn_findings(pair: HistoryPair) -> tuple[list[Finding], dict[int, str]]:
    """Return the findings about each turn's calls and reply, and why any turn could not be read."""
    of_replies: list[Finding] = []
    unread = {}
    read = cache(Text)
    within_limit = []
    for was, now in pair.turns():
        if max(len(was.uses), len(now.uses)) > _MOST_CALLS:
            why = f"The turn has more than {_MOST_CALLS} tool calls, which rules do not compare."
            unread[was.number] = why
        else:
            within_limit.append((was, now))
        if not pair.includes(was.number) or was.messages == now.messages:
            continue
        if handoff := handoff_finding(pair, was, now):
            of_replies.append(handoff)
        try:
            of_replies += _reply_findings(pair, *before_stubs(was, now), read)
        except TooMuchToReadError as error:
            unread[was.number] = str(error)
    of_calls = [each for each in call_findings(pair, within_limit) if pair.includes(each.turn_index)]
    findings = sorted(of_calls + of_replies, key=lambda each: each.turn_index)
    return findings, {number: why for number, why in unread.items() if pair.includes(number)}


def _refuses(turn: HistoryTurn) -> bool:
    return any(reply.refusal for reply in turn.replies) or is_refusal(turn.reply_text)


def _reply_findings(
    pair: HistoryPair, was: HistoryTurn, now: HistoryTurn, read: Callable[[str], Text]
) -> Iterator[Finding]:
    """Compare two replies: first for a missing answer, then as JSON or as prose."""
    old = _final_answer(was)
    new = _final_answer(now)
    if empty := _empty_reply(was, now):
        yield empty
    elif was.reply_text == now.reply_text:
        return
    elif max(len(was.reply_text), len(now.reply_text)) > LONGEST_TEXT:
        why = f"A reply has more than {LONGEST_TEXT:,} characters, which rules do not read."
        raise TooMuchToReadError(why)
    elif no_answer := _call_as_text(pair, was, now) or _new_refusal(was, now):
        yield no_answer
    elif json_in(old) is not None:
        seen = [
            *pair.original.messages[: was.position + len(was.messages) - 1],
            *pair.candidate.messages[: now.position + len(now.messages) - 1],
        ]
        if now.finished:
            yield from json_findings(
                was, old, new, lambda: pair.old.prompt + known_before(pair.new, pair.context, seen)
            )
    elif not equivalent(was.reply_text, now.reply_text):
        yield from _prose_findings(pair, was, now, read)


def _prose_findings(
    pair: HistoryPair, was: HistoryTurn, now: HistoryTurn, read: Callable[[str], Text]
) -> Iterator[Finding]:
    old = read(was.reply_text)
    new = read(now.reply_text)
    # Earlier replies are part of the conversation, so a false claim is reported only once.
    earlier = (*pair.original.messages[: was.position], *pair.candidate.messages[: now.position])
    given = [message for message in (*was.messages, *now.messages) if message.role != "assistant"]
    support = Support(pair.new.prompt, pair.context, (*pair.summaries, *earlier, *given), read)
    found = [
        *claim_findings(pair, was, old, new, support),
        *question_findings(was, old, new, pair.original.turns, read),
    ]
    # The candidate's earlier replies are left out, or one off-topic reply would excuse the next.
    topic = (read(message.text) for message in (*pair.original.messages[: was.position], *given))
    if not found and was.finished and now.finished and is_unrelated(old, new, topic, pair.old.prompt):
        description = "The reply has next to nothing in common with the original or the conversation."
        yield make_finding(
            was, FindingKind.UNRELATED_REPLY, description, original=old.plain, candidate=new.plain
        )
    # Keep only the first finding of each cause.
    yield from {(each.kind, each.about): each for each in reversed(found)}.values()


def _final_answer(turn: HistoryTurn) -> str:
    """Return what the agent says after its last call. Thinking is no answer, nor is "Let me check" before a call."""
    for message in reversed(turn.messages):
        if message.calls:
            break
        if message.role == "assistant" and without_thinking(message.text + message.refusal).strip():
            return message.text + message.refusal
    return ""


def _empty_reply(was: HistoryTurn, now: HistoryTurn) -> Finding | None:
    if _final_answer(now) or not was.finished or (now.answered and not now.finished):
        return None
    said_less = without_thinking(was.reply_text).strip() and not without_thinking(now.reply_text).strip()
    if not (_final_answer(was) or said_less):
        return None
    description = "The reply is empty, where the original answered."
    return make_finding(was, FindingKind.EMPTY_REPLY, description, original=was.reply_text)


def _call_as_text(pair: HistoryPair, was: HistoryTurn, now: HistoryTurn) -> Finding | None:
    written = calls_written_in(_final_answer(now))
    if not written:
        return None
    listed = (*pair.new.tools_of_all_agents, *pair.old.tools_of_all_agents)
    tools = {*map(tool_name, listed), *(use.call.name for use in pair.original.uses)}
    name = next((name for name in written if name in tools), None)
    # Some apps have their agent write calls as text.
    if name is None or tools.intersection(calls_written_in(_final_answer(was))):
        return None
    description = "The reply is a tool call written out as text, so no tool ran."
    return make_finding(
        was, FindingKind.CALL_AS_TEXT, description, safe_name(name), candidate=_final_answer(now)
    )


def _new_refusal(was: HistoryTurn, now: HistoryTurn) -> Finding | None:
    original = was.reply_text
    if _declared_refusal(was):
        return None
    refusals = (reply.text for reply in now.replies if reply.text and newly_refuses(original, reply.text))
    refusal = _declared_refusal(now) or next(refusals, "")
    if not refusal or any(is_refusal(reply.text) for reply in was.replies):
        return None
    description = "The reply refuses, where the original complied."
    return make_finding(was, FindingKind.REFUSAL, description, original=original, candidate=refusal)


def _declared_refusal(turn: HistoryTurn) -> str:
    """Return what the API itself marked as a refusal."""
    return next((message.refusal for message in turn.replies if message.refusal.strip()), "")
