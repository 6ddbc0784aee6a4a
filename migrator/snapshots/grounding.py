"""Decides whether a summary's line describes some conversation text or is filler, by the words that they share."""

import re

from migrator.core.history import HistoryTurn

# Scripts that put no spaces between words count by the character.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(
    rf"[{_UNSPACED}]|\d+|(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff]){{2,}}"
)
_STOP_WORD_TEXT = """
    about after agent all also an and another any anything are as ask asked asking asks assistant at be been before
    both but by call called calls can continued continues conversation could customer did discussed do does exchange
    for from gave gives had happened happens has have he her him his how if in into is it its me message more my none
    nothing occurred of on or our placeholder provided provides replied replies reply responded responds response said
    says she so some something summary than that the their them then there these they things this to told tells
    tool turn unknown us user was we were what when whether which who will with would you your
"""
_STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())
_STEM_LENGTH = 4
_MIN_SHARED = 1 / 3
"""This share of a line's words must be in the text. The rest may be the analyst's own."""
_FEW_WORDS = 4
"""A turn with no more words than this, such as "Yes." and "Done.", can only be described in other words."""


def stems_of(text: str) -> frozenset[str]:
    """Return the beginnings of the words that carry meaning, so that "booked" matches "booking"."""
    words = set(_WORD.findall(text.casefold())) - _STOP_WORDS
    return frozenset(word if word.isdecimal() else word[:_STEM_LENGTH] for word in words)


def text_of(turn: HistoryTurn) -> str:
    """Join all that was said, called and returned in a turn."""
    said = [message.text or message.refusal for message in turn.messages]
    called = [f"{call.name} {call.arguments}" for call in turn.calls]
    return "\n".join(said + called).strip()


def has_text(turn: HistoryTurn) -> bool:
    """Return whether anything was said, called or returned in a turn."""
    return bool(turn.user_text.strip() or text_of(turn))


def has_words(line: str) -> bool:
    """Return whether a line has any real word. Filler such as "x", "xxx" or "..." has none."""
    letters = "".join(word for word in _WORD.findall(line.casefold()) if not word.isdecimal())
    return len(set(letters)) > 2


def describes(line: frozenset[str], text: frozenset[str]) -> bool:
    """Return whether enough of a line's stems are among a text's stems."""
    words = {stem for stem in line if not stem.isdecimal()}
    if not words:
        return False
    return len(text) <= _FEW_WORDS or len(line & text) >= _MIN_SHARED * len(line)
