"""Tells free text in a JSON field, which may be reworded, from values that must stay as they are."""

import re

from migrator.checks.rules.changed_facts import changed_facts
from migrator.checks.rules.claim_sources import Support
from migrator.checks.rules.negation import find_contradiction
from migrator.checks.rules.prose import LONGEST_TEXT, TooMuchToReadError, content_words, vocabulary, words
from migrator.checks.rules.text import Text

_EXACT_FIELDS = vocabulary(
    """name names title subject address street city location destination recipient id key token password
    path url file email command cmd code script sql query pattern"""
)
_PROSE_FIELDS = vocabulary(
    """body comment comments content description details explanation feedback instructions justification
    memo message note notes rationale reason reasoning reply response summary text thought"""
)
_SEARCH_FIELDS = vocabulary("q query question search keywords")
_CODE = re.compile(r"[={}<>|\\]|\w\(|\s--?[a-z]|\b(?:SELECT|UPDATE|DELETE|INSERT|DROP)\b")
_CAMEL_HUMP = re.compile("(?<=[a-z])(?=[A-Z])")


def only_reworded(field: str, was: str, now: str) -> bool:
    """Return whether both values are free text, and rules find no fact in which they differ."""
    if not (_is_prose(field, was) and _is_prose(field, now)):
        return False
    old = Text(was)
    new = Text(now)
    try:
        return not (changed_facts(old, new, Support("", was, [])) or find_contradiction(old, new))
    except TooMuchToReadError:
        return False


def same_search(field: str, was: object, now: object) -> bool:
    """Return whether two search queries have the same keywords, in any order, but for a word or so that one adds."""
    if field not in _SEARCH_FIELDS or not (isinstance(was, str) and isinstance(now, str)):
        return False
    fewer, more = sorted((content_words(was), content_words(now)), key=len)
    narrowed = any(not word.isalpha() or word in ("no", "not") for word in more - fewer)
    same_keywords = fewer <= more and len(fewer) >= max(2, 0.6 * len(more))
    return same_keywords and not (narrowed or _CODE.search(was + now))


def _is_prose(field: str, value: str) -> bool:
    """Return whether a value is free text. In doubt it is not, so that a changed title cannot pass as a rewording."""
    if len(value) > LONGEST_TEXT or (" " not in value and value.isascii()):
        return False
    label = words(_CAMEL_HUMP.sub(" ", field))
    if _EXACT_FIELDS.intersection(label[-1:]) or _CODE.search(value):
        return False
    parts = value.split()
    if sum(part[0].isupper() or part[0].isdigit() for part in parts[1:]) > 0.6 * len(parts):
        return False
    # In a script without spaces, a word has about two characters.
    length = max(len(parts), len(words(value)) // 2)
    if _PROSE_FIELDS.intersection(label):
        return length >= 3
    ends_a_sentence = value.rstrip().endswith((".", "!", "?", "。", "！", "？"))
    return not _EXACT_FIELDS.intersection(label) and length >= (5 if ends_a_sentence else 10)
