"""Drafts a summary without a model, by quoting the session. The words that it looks for are English."""

import re
from collections.abc import Iterable

from migrator.core.history import History, HistoryTurn
from migrator.core.snapshots import Sentiment, turn_line
from migrator.snapshots.cues import Cue
from migrator.snapshots.summary_fields import Attitude, Meaning, Overview
from migrator.text import clip

_SENTENCE_END = re.compile(r"\s(?:(?<=[.!?。！？]\s)\s*|(?<=\n))")
_CONSTRAINT = Cue(
    r"(?i)\b(must|never|do not|don['’]t) (?!have|know|remember|think|understand|worry|see|mind)\w"
    r"|\b(no (more|later|earlier) than|at (most|least)|only if|my budget|allergic)\b",
    needs=[
        "must ",
        "never ",
        "do not ",
        "don't ",
        "don’t ",
        " than",
        "at most",
        "at least",
        "only if",
        "my budget",
        "allergic",
    ],
)
_PREFERENCE = Cue(
    r"(?i)\b(prefer|would rather|['’]d rather|ideally|if possible)\b",
    needs=["prefer", "rather", "ideally", "if possible"],
)
_GOAL = Cue(
    r"(?i)\bI(?: want| need| would like|['’]d like|(?: am|['’]m) (?:trying|looking))\b",
    needs=[" want", " need", "d like", "m trying", "m looking"],
)
_PLEASED = Cue(
    r"(?i)\b(thanks|thank you|great|perfect|appreciate|wonderful)\b",
    needs=["thank", "great", "perfect", "appreciate", "wonderful"],
)
_DISPLEASED = Cue(
    r"(?i)\b(frustrat\w+|disappoint\w+|unacceptable|angry|upset|terrible|unhappy)\b",
    needs=["frustrat", "disappoint", "unacceptable", "angry", "upset", "terrible", "unhappy"],
)
_MAX_QUOTES = 8
_MAX_GREETING_WORDS = 3


def extract_meaning(history: History) -> Meaning:
    """Quote the user's intent, preferences, goals and constraints, and outline each turn."""
    said = _sentences(_user_text(history))
    intent = _intent(history)
    pleased = set(_PLEASED.among(said))
    displeased = set(_DISPLEASED.among(said))
    feedback = [sentence for sentence in said if sentence in pleased or sentence in displeased]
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
            explicit_preferences=_latest_quotes(_PREFERENCE.among(said)),
            stated_goals=_latest_quotes(_GOAL.among(said)),
            sentiment=_sentiment(pleased=bool(pleased), displeased=bool(displeased)),
            last_explicit_feedback=clip(feedback[-1]) if feedback else None,
        ),
        active_constraints=_latest_quotes(_CONSTRAINT.among(said)),
        recovery_notes=recovery_notes,
    )


def states_a_constraint(history: History) -> bool:
    return _CONSTRAINT.is_in(_user_text(history))


def _sentences(text: str) -> list[str]:
    return list(filter(None, map(str.strip, _SENTENCE_END.split(text))))


def _user_text(history: History) -> str:
    return "\n".join([turn.user_text for turn in history.turns])


def _latest_quotes(sentences: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(clip(sentence, 200) for sentence in sentences))[-_MAX_QUOTES:]


def _intent(history: History) -> str:
    """Quote the user's first message that is more than a greeting, or else their first message."""
    first = ""
    for turn in history.turns:
        text = clip(turn.user_text.strip(), 240)
        if len(text.split()) > _MAX_GREETING_WORDS:
            return text
        first = first or text
    return first or "The user has sent no text."


def _outline(turn: HistoryTurn) -> str:
    parts = [f"User: {clip(turn.user_text, 100) or '(no text)'}"]
    if turn.uses:
        parts.append(f"Called: {clip(', '.join(call.name for call in turn.calls))}")
    parts.append(f"Agent: {clip(turn.reply_text, 100) or '(no reply yet)'}")
    return turn_line(turn.number, " | ".join(parts))


def _sentiment(*, pleased: bool, displeased: bool) -> Sentiment:
    if pleased and displeased:
        return "mixed"
    if displeased:
        return "negative"
    if pleased:
        return "positive"
    return "neutral"
