"""Draws a session's conversation."""

import re
from collections.abc import Iterator

from textual.content import Content

from migrator.core.messages import Message
from migrator.core.search.phrases import Phrase
from migrator.core.sessions import Transcript
from migrator.text import plural
from migrator.tui.render.rows import BLANK, Row, fact, heading, note
from migrator.tui.render.text import ACTIVE, MUTED, WARN, line, prose

_SPEAKERS = {
    "user": ("user", f"bold {ACTIVE}"),
    "assistant": ("agent", "bold $accent"),
    "tool": ("result", MUTED),
    "system": ("system", MUTED),
}
_LONGEST_RESULT = 400
_MOST_MESSAGES = 200


def turn_title(number: int) -> str:
    return f"Turn {number}"


def shows_turn(transcript: Transcript, number: int) -> bool:
    """Return whether a turn is recent enough to be among a conversation's rows."""
    history = transcript.history
    return any(
        turn.number == number and turn.position >= len(history.messages) - _MOST_MESSAGES
        for turn in history.turns
    )


def conversation_rows(
    transcript: Transcript,
    limit: int = _MOST_MESSAGES,
    *,
    numbered: bool = False,
    marked: Phrase | None = None,
) -> Iterator[Row]:
    """Yield the rows of the last `limit` messages.

    With `numbered`, each turn has a heading. The phrase `marked` stands out wherever it is spelled as it was typed.
    """
    messages = transcript.history.messages
    numbers = {turn.position: turn.number for turn in transcript.history.turns}
    if not messages:
        yield note("No message is stored.")
    earlier = len(messages) - limit
    if earlier > 0:
        yield note(f"{plural(earlier, 'earlier message')}: `migrator show` prints them all.")
    agent = ""
    for position, message in enumerate(messages[-limit:], max(earlier, 0)):
        if position in numbers:
            yield heading(turn_title(numbers[position])) if numbered else BLANK
        if message.agent and message.agent != agent:
            agent = message.agent
            yield fact("from", line(agent, "$accent"), width=6)
        yield from _message_rows(message, marked)


def _message_rows(message: Message, marked: Phrase | None) -> Iterator[Row]:
    speaker = line(*_SPEAKERS[message.role])
    text = message.text or message.refusal
    if message.role == "tool":
        yield fact(speaker, _mark(prose(message.text, MUTED, _LONGEST_RESULT), marked), width=6)
    elif text or not message.calls:
        yield fact(speaker, _mark(prose(text), marked), width=6)
    for call in message.calls:
        yield fact("calls", _mark(line(call, "$secondary"), marked), width=6)


def _mark(text: Content, phrase: Phrase | None) -> Content:
    if phrase:
        for match in re.finditer(re.escape(phrase.folded), text.plain, re.IGNORECASE):
            text = text.stylize(f"reverse {WARN}", *match.span())
    return text
