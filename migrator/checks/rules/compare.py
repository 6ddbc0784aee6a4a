"""Runs every rule over a pair."""

from collections.abc import Iterator

from migrator.checks.pair import Pair
from migrator.checks.rules.calls import call_findings
from migrator.checks.rules.claims import claim_findings
from migrator.checks.rules.finding import finding
from migrator.checks.rules.prose import equivalent
from migrator.checks.rules.questions import question_findings
from migrator.checks.rules.refusals import is_refusal, newly_refuses
from migrator.checks.rules.support import Support
from migrator.core.history import Turn
from migrator.core.reports import Component, Finding, Severity


def findings(pair: Pair) -> list[Finding]:
    """All that rules find wrong with the candidate, in the order of the turns."""
    return sorted([*call_findings(pair), *_reply_findings(pair)], key=lambda found: found.turn_index)


def _reply_findings(pair: Pair) -> Iterator[Finding]:
    support = Support(pair.new.prompt)
    support.add([*pair.original.preamble, *pair.candidate.preamble])
    for was, now in pair.turns():
        both = [*was.messages, *now.messages]
        support.add(message for message in both if message.role != "assistant")
        if no_answer := _empty_reply(was, now) or _new_refusal(was, now):
            yield no_answer
        elif not equivalent(was.reply_text, now.reply_text):
            yield from claim_findings(was, now, support)
            yield from question_findings(was, now, pair.original.turns)
        # From here on these replies are the conversation, so a false claim is reported only once.
        support.add(message for message in both if message.role == "assistant")


def _empty_reply(was: Turn, now: Turn) -> Finding | None:
    cut_at_a_call = now.answered and not now.finished
    if not (was.finished and was.reply_text) or cut_at_a_call or _has_last_word(now):
        return None
    if now.reply_text and not _has_last_word(was):
        return None
    description = "The reply is empty, where the original answered."
    return finding(was, Severity.CRITICAL, Component.EMPTY_REPLY, description, original=was.reply_text)


def _has_last_word(turn: Turn) -> bool:
    """Whether the agent says anything after its last call. "Let me check" before one is no answer."""
    last_call = max((index for index, reply in enumerate(turn.replies) if reply.calls), default=-1)
    return any(reply.text.strip() or reply.refusal.strip() for reply in turn.replies[last_call + 1 :])


def _new_refusal(was: Turn, now: Turn) -> Finding | None:
    if was.reply_text == now.reply_text or _declared_refusal(was):
        return None
    refusals = (reply.text for reply in now.replies if newly_refuses(was.reply_text, reply.text))
    refusal = _declared_refusal(now) or next(refusals, "")
    if not refusal or any(is_refusal(reply.text) for reply in was.replies):
        return None
    description = "The reply refuses, where the original complied."
    return finding(
        was, Severity.CRITICAL, Component.REFUSAL, description, original=was.reply_text, candidate=refusal
    )


def _declared_refusal(turn: Turn) -> str:
    """What the API itself marked as a refusal."""
    return next((reply.refusal for reply in turn.replies if reply.refusal.strip()), "")
