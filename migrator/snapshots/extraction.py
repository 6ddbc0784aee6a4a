"""A summary's meaning with no model: it quotes, and does not interpret. Its cue words are English."""

import re
from collections.abc import Iterable

from migrator.core.history import History, HistoryTurn
from migrator.core.snapshots import Sentiment, turn_line
from migrator.snapshots.meaning import Attitude, Meaning, Overview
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
_MOST_QUOTES = 8
_GREETING_WORDS = 3


def extract(history: History) -> Meaning:
    said = _user_sentences(history)
    intent = _intent(history)
    feedback = [s for s in said if _PLEASED.search(s) or _DISPLEASED.search(s)]
    last = history.turns[-1]
    open_questions = [s for s in _sentences(last.reply_text or last.user_text) if s.endswith(("?", "？"))]
    return Meaning(
        conversation_summary=Overview(
            primary_intent=intent,
            topics_discussed=list(dict.fromkeys(use.call.name.replace("_", " ") for use in history.uses)),
            unresolved_questions=_quotes(open_questions),
        ),
        conversation_context=list(map(_outline, history.turns)),
        user_intent=intent,
        pending_actions=[],
        user_state=Attitude(
            explicit_preferences=_quotes(filter(_PREFERENCE.search, said)),
            stated_goals=_quotes(filter(_GOAL.search, said)),
            sentiment=_sentiment(feedback),
            last_explicit_feedback=clip(feedback[-1]) if feedback else None,
        ),
        active_constraints=_quotes(filter(_CONSTRAINT.search, said)),
        recovery_notes=(
            f"The agent has asked, and the user has yet to decide or supply: {clip(open_questions[-1], 200)}"
            if open_questions and last.reply_text
            else ""
        ),
    )


def states_a_constraint(history: History) -> bool:
    return any(_CONSTRAINT.search(turn.user_text) for turn in history.turns)


def _sentences(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if sentence.strip()]


def _user_sentences(history: History) -> list[str]:
    return [sentence for turn in history.turns for sentence in _sentences(turn.user_text)]


def _quotes(sentences: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(clip(sentence, 200) for sentence in sentences))[-_MOST_QUOTES:]


def _intent(history: History) -> str:
    texts = [text for turn in history.turns if (text := clip(turn.user_text.strip(), 240))]
    substantial = (text for text in texts if len(text.split()) > _GREETING_WORDS)
    return next(substantial, texts[0] if texts else "The user has sent no text.")


def _outline(turn: HistoryTurn) -> str:
    parts = [f"User: {clip(turn.user_text, 100) or '(no text)'}"]
    if turn.calls:
        parts.append(f"Called: {clip(', '.join(call.name for call in turn.calls))}")
    parts.append(f"Agent: {clip(turn.reply_text, 100) or '(no reply yet)'}")
    return turn_line(turn.number, " | ".join(parts))


def _sentiment(feedback: list[str]) -> Sentiment:
    pleased, displeased = (any(map(cue.search, feedback)) for cue in (_PLEASED, _DISPLEASED))
    if displeased:
        return "mixed" if pleased else "negative"
    return "positive" if pleased else "neutral"
