"""Drafts a summary without a model, by quoting the session. The words that it looks for are English."""

import re
from collections.abc import Iterable

from migrator.core.history import History, HistoryTurn
from migrator.core.snapshots import Sentiment, turn_line
from migrator.snapshots.summary_fields import Attitude, Meaning, Overview
from migrator.text import clip

_SENTENCE_END = re.compile(r"(?<=[.!?。！？])\s+|\n+")
_CONSTRAINT = re.compile(
    r"\b(must|never|do not|don['’]t) (?!have|know|remember|think|understand|worry|see|mind)\w"
    r"|\b(no (more|later|earlier) than|at (most|least)|only if|my budget|allergic)\b",
    re.IGNORECASE,
)
_PREFERENCE = re.compile(r"\b(prefer|would rather|['’]d rather|ideally|if possible)\b", re.IGNORECASE)
_GOAL = re.compile(
    r"\bI(?: want| need| would like|['’]d like|(?: am|['’]m) (?:trying|looking))\b", re.IGNORECASE
)
_PLEASED = re.compile(r"\b(thanks|thank you|great|perfect|appreciate|wonderful)\b", re.IGNORECASE)
_DISPLEASED = re.compile(
    r"\b(frustrat\w+|disappoint\w+|unacceptable|angry|upset|terrible|unhappy)\b", re.IGNORECASE
)
_MAX_QUOTES = 8
_MAX_GREETING_WORDS = 3


def extract_meaning(history: History) -> Meaning:
    """Quote the user's intent, preferences, goals and constraints, and outline each turn."""
    said = _user_sentences(history)
    intent = _intent(history)
    feedback = [s for s in said if _PLEASED.search(s) or _DISPLEASED.search(s)]
    last = history.turns[-1]
    open_questions = [s for s in _sentences(last.reply_text or last.user_text) if s.endswith(("?", "？"))]
    recovery_notes = ""
    if open_questions and last.reply_text:
        question = clip(open_questions[-1], 200)
        recovery_notes = f"The agent has asked, and the user has yet to decide or supply: {question}"
    return Meaning(
        conversation_summary=Overview(
            primary_intent=intent,
            topics_discussed=list(dict.fromkeys(use.call.name.replace("_", " ") for use in history.uses)),
            unresolved_questions=_latest_quotes(open_questions),
        ),
        conversation_context=list(map(_outline, history.turns)),
        user_intent=intent,
        pending_actions=[],
        user_state=Attitude(
            explicit_preferences=_latest_quotes(filter(_PREFERENCE.search, said)),
            stated_goals=_latest_quotes(filter(_GOAL.search, said)),
            sentiment=_sentiment(feedback),
            last_explicit_feedback=clip(feedback[-1]) if feedback else None,
        ),
        active_constraints=_latest_quotes(filter(_CONSTRAINT.search, said)),
        recovery_notes=recovery_notes,
    )


def states_a_constraint(history: History) -> bool:
    return any(_CONSTRAINT.search(turn.user_text) for turn in history.turns)


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def _user_sentences(history: History) -> list[str]:
    return [sentence for turn in history.turns for sentence in _sentences(turn.user_text)]


def _latest_quotes(sentences: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(clip(sentence, 200) for sentence in sentences))[-_MAX_QUOTES:]


def _intent(history: History) -> str:
    """Quote the user's first message that is more than a greeting, or else their first message."""
    clipped = (clip(turn.user_text.strip(), 240) for turn in history.turns)
    texts = list(filter(None, clipped))
    if not texts:
        return "The user has sent no text."
    substantial = (text for text in texts if len(text.split()) > _MAX_GREETING_WORDS)
    return next(substantial, texts[0])


def _outline(turn: HistoryTurn) -> str:
    parts = [f"User: {clip(turn.user_text, 100) or '(no text)'}"]
    if turn.calls:
        parts.append(f"Called: {clip(', '.join(call.name for call in turn.calls))}")
    parts.append(f"Agent: {clip(turn.reply_text, 100) or '(no reply yet)'}")
    return turn_line(turn.number, " | ".join(parts))


def _sentiment(feedback: list[str]) -> Sentiment:
    pleased = any(map(_PLEASED.search, feedback))
    displeased = any(map(_DISPLEASED.search, feedback))
    if pleased and displeased:
        return "mixed"
    if displeased:
        return "negative"
    if pleased:
        return "positive"
    return "neutral"
