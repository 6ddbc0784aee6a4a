"""Finds a reply that has next to nothing to do with the original or the conversation."""

from collections.abc import Iterable

from migrator.checks.rules.prose import content_words, vocabulary
from migrator.checks.rules.text import Text

# What any agent says on any subject, so that two honest replies need have no word in common.
_COURTESIES = content_words(
    """absolutely afraid alright another anything apologies apologize ask assist assistance awesome back
    book bye cancel certainly check cheers complete confirm confirmation correct course day don't done else
    enjoy excellent fine finish further get give glad go goodbye good got great hello help hi hope how know let
    like look make more need nice no not note nothing other perfect pleasure problem question ready reserve right
    see sent service set something soon sorry sort sound success successful successfully take care thank
    through time today understood unfortunately want welcome well went what when where which wish wonderful worries"""
)
_PERSONAL = vocabulary("you your you're you'll you've it it's its we we'll we've that that's i'll i've")
_ROOT = 5
"""So many letters let "reserved" meet "reservation"."""


def is_unrelated(was: Text, now: Text, conversation: Iterable[Text]) -> bool:
    """Whether `now` shares hardly a word with `was`, or with the conversation, which is read only if need be."""
    said = now.stems - _COURTESIES
    original = was.stems - _COURTESIES
    if len(said & original) >= 0.2 * len(said):
        return False
    if not was.stated.isdisjoint(reading for fact in now.facts for reading in fact.readings):
        return False
    new = _roots(said)
    shared = new & _roots(original)
    if shared and len(shared) >= 0.3 * min(len(new), len(original)):
        return False
    # A few new words are no sign among courtesies, or in a language whose courtesies rules do not know.
    polite = len(now.stems & _COURTESIES) + len(now.words & _PERSONAL)
    if len(new) <= min(2 * polite, 3) or (
        not was.plain.isascii() and not now.plain.isascii() and len(new) < 8
    ):
        return False
    # Two ways to ask for one detail may share no word.
    asks = "?" in now.plain and "?" in was.plain
    if (polite and len(new) <= min(polite + 1, 5)) or (asks and len(new) < 12):
        return False
    for text in conversation:
        shared |= new & _roots(text.stems)
    return len(shared) < 0.3 * len(new)


def _roots(stems: frozenset[str]) -> set[str]:
    return {stem[:_ROOT] for stem in stems}
