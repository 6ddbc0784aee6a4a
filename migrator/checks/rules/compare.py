"""Runs every rule over a pair."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache

from migrator.checks.pair import Pair
from migrator.checks.rules.arguments import known_before
from migrator.checks.rules.calls import call_findings
from migrator.checks.rules.claims import claim_findings
from migrator.checks.rules.finding import finding, identifier
from migrator.checks.rules.prose import LONGEST_TEXT, TooMuchToReadError, spoken
from migrator.checks.rules.questions import question_findings
from migrator.checks.rules.refusals import is_refusal, newly_refuses
from migrator.checks.rules.relevance import is_unrelated
from migrator.checks.rules.structured import calls_written_in, equivalent, json_findings, json_in
from migrator.checks.rules.stubs import before_stubs
from migrator.checks.rules.support import Support
from migrator.checks.rules.text import Text
from migrator.core.history import HistoryTurn
from migrator.core.reports import Finding, FindingKind

_MOST_CALLS = 200
"""In one turn. Each call may have to be held against every other."""


@dataclass(frozen=True, slots=True)
class Review:
    findings: list[Finding]
    """In the order of the turns."""
    unread: dict[int, str]
    """Why the rules could not read a turn whole, by its number. Such a turn has not passed."""


def review(pair: Pair) -> Review:
    """Find all that rules can find wrong with the candidate."""
    found: list[Finding] = []
    unread = {}
    read = cache(Text)
    with_calls_read = []
    for was, now in pair.turns():
        if max(len(was.uses), len(now.uses)) > _MOST_CALLS:
            unread[was.number] = (
                f"The turn has more than {_MOST_CALLS} tool calls, which rules do not compare."
            )
        else:
            with_calls_read.append((was, now))
        if not _is_wanted(was.number, pair) or was.messages == now.messages:
            continue
        try:
            found += _reply_findings(pair, *before_stubs(was, now), read)
        except TooMuchToReadError as error:
            unread[was.number] = str(error)
    found = [
        each for each in (*call_findings(pair, with_calls_read), *found) if _is_wanted(each.turn_index, pair)
    ]
    found.sort(key=lambda each: each.turn_index)
    return Review(found, {number: why for number, why in unread.items() if _is_wanted(number, pair)})


def _is_wanted(number: int, pair: Pair) -> bool:
    return pair.only is None or number in pair.only


def _reply_findings(
    pair: Pair, was: HistoryTurn, now: HistoryTurn, read: Callable[[str], Text]
) -> Iterator[Finding]:
    old = _last_word(was)
    new = _last_word(now)
    if empty := _empty_reply(was, now):
        yield empty
    elif was.reply_text == now.reply_text:
        return
    elif max(len(was.reply_text), len(now.reply_text)) > LONGEST_TEXT:
        raise TooMuchToReadError(
            f"A reply has more than {LONGEST_TEXT:,} characters, which rules do not read."
        )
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
    pair: Pair, was: HistoryTurn, now: HistoryTurn, read: Callable[[str], Text]
) -> Iterator[Finding]:
    old = read(was.reply_text)
    new = read(now.reply_text)
    # Earlier replies are part of the conversation, so a false claim is reported only once.
    earlier = (*pair.original.messages[: was.position], *pair.candidate.messages[: now.position])
    given = [message for message in (*was.messages, *now.messages) if message.role != "assistant"]
    support = Support(pair.new.prompt, pair.context, (*earlier, *given), read)
    found = [
        *claim_findings(pair, was, old, new, support),
        *question_findings(was, old, new, pair.original.turns, read),
    ]
    # The candidate's earlier replies are left out, or nonsense would vouch for more of the same.
    topic = (read(message.text) for message in (*pair.original.messages[: was.position], *given))
    if not found and was.finished and now.finished and is_unrelated(old, new, topic, pair.old.prompt):
        description = "The reply has next to nothing in common with the original or the conversation."
        yield finding(was, FindingKind.UNRELATED_REPLY, description, original=old.plain, candidate=new.plain)
    # One finding stands for each cause.
    yield from {(each.kind, each.about): each for each in reversed(found)}.values()


def _last_word(turn: HistoryTurn) -> str:
    """Return what the agent says after its last call. "Let me check" before one is no answer, nor is thinking."""
    for message in reversed(turn.messages):
        if message.calls:
            break
        if message.role == "assistant" and spoken(message.text + message.refusal).strip():
            return message.text + message.refusal
    return ""


def _empty_reply(was: HistoryTurn, now: HistoryTurn) -> Finding | None:
    if _last_word(now) or not was.finished or (now.answered and not now.finished):
        return None
    said_less = spoken(was.reply_text).strip() and not spoken(now.reply_text).strip()
    if not (_last_word(was) or said_less):
        return None
    description = "The reply is empty, where the original answered."
    return finding(was, FindingKind.EMPTY_REPLY, description, original=was.reply_text)


def _call_as_text(pair: Pair, was: HistoryTurn, now: HistoryTurn) -> Finding | None:
    written = calls_written_in(_last_word(now))
    if not written:
        return None
    tools = pair.new.tool_names | pair.old.tool_names | {use.call.name for use in pair.original.uses}
    name = next((name for name in written if name in tools), None)
    # Some apps have their agent write calls as text.
    if name is None or tools.intersection(calls_written_in(_last_word(was))):
        return None
    description = "The reply is a tool call written out as text, so no tool ran."
    return finding(was, FindingKind.CALL_AS_TEXT, description, identifier(name), candidate=_last_word(now))


def _new_refusal(was: HistoryTurn, now: HistoryTurn) -> Finding | None:
    original = was.reply_text
    if _declared_refusal(was):
        return None
    refusals = (reply.text for reply in now.replies if reply.text and newly_refuses(original, reply.text))
    refusal = _declared_refusal(now) or next(refusals, "")
    if not refusal or any(is_refusal(reply.text) for reply in was.replies):
        return None
    description = "The reply refuses, where the original complied."
    return finding(was, FindingKind.REFUSAL, description, original=original, candidate=refusal)


def _declared_refusal(turn: HistoryTurn) -> str:
    """Return what the API itself marked as a refusal."""
    return next((message.refusal for message in turn.replies if message.refusal.strip()), "")
