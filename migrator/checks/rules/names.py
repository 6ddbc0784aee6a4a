"""Finds the names in a reply, as far as capital letters can tell them."""

import re
from collections.abc import Iterator

from migrator.checks.rules.calendar import CALENDAR_WORDS
from migrator.checks.rules.facts import Fact, FactKind
from migrator.checks.rules.prose import FUNCTION_WORDS, stem, vocabulary, words
from migrator.checks.rules.text import Text

_CAPITALISED = r"[A-ZÀ-ÖØ-ÞΑ-ΩА-ЯЁ][^\W\d_]{1,30}+(?>(?:['-][^\W\d_]{1,30}+)?)(?!\w)"
# A capital says nothing at the start of a sentence, a line or a table's cell, or in a label.
_NAME = re.compile(rf"(?<=[\w,—] ){_CAPITALISED}(?: {_CAPITALISED}){{0,7}}+(?!:)")
# Nor does it in German, which capitalises every noun.
_GERMAN = vocabulary("der das und ist nicht sie ihre ihr ich wir wurde für eine ein sind haben")
_OFTEN_CAPITALISED = vocabulary("id ids no not pm usd eur gbp mr mrs ms dr true false")
_NOT_NAMES = FUNCTION_WORDS | CALENDAR_WORDS | _OFTEN_CAPITALISED


def names_not_in(text: Text, other: Text) -> Iterator[Fact]:
    """Yield the names that `other` lacks. The reading of each is its words, and its unit the word before it."""
    if len(_GERMAN & text.words) > 1:
        return
    for run in _NAME.finditer(text.plain):
        parts = [word.removesuffix("'s") for word in words(run[0]) if word not in _NOT_NAMES]
        if not other.stems.issuperset(map(stem, parts)):
            before = words(text.plain[max(0, run.start() - 30) : run.start()])
            yield Fact(FactKind.NAME, *run.span(), [" ".join(parts)], [], "".join(before[-1:]))


def abbreviates(short: str, full: str) -> bool:
    """Return whether one name is short for another, as "nyc" is for "new york", and "rob" for "robert"."""
    initials = "".join(word[0] for word in full.split())
    return full.startswith(short) or (len(initials) > 1 and short.startswith(initials))
