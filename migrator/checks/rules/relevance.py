"""Finds a reply that has next to nothing to do with the original or the conversation."""

from collections.abc import Iterable

from migrator.checks.rules.claim_sources import read_prompt
from migrator.checks.rules.prose import content_words, vocabulary
from migrator.checks.rules.text import Text

# What any agent says on any subject, so that two honest replies need have no word in common.
_COURTESIES = content_words(
    """absolutely afraid alright another anything apologies apologize ask assist assistance awesome back
    book bye cancel certainly check cheers complete confirm confirmation correct course day don't done else
    enjoy excellent fine finish further get give glad go goodbye good got great hello help hi hope how know let
    like look make more need nice no not note nothing other perfect pleasure problem question ready reserve reservation right
    see sent service set something soon sorry sort sound success successful successfully take care thank
    through time today understood unfortunately want welcome well went what when where which wish wonderful worries"""
)
_EVERYDAY = content_words("day get go like look make nice see take time today")
"""These courtesy words are just as likely in a reply on another subject."""
_PERSONAL = vocabulary("you your you're you'll you've it it's its we we'll we've that that's i'll i've")
_ROOT = 5
"""Words are compared by this many letters, so that "reserved" matches "reservation"."""


def is_unrelated(was: Text, now: Text, conversation: Iterable[Text], prompt: str) -> bool:
    """Return whether the new reply, `now`, is about something else altogether.

    It is if few of its words occur in the original reply (`was`), the conversation and the prompt taken together.
    """
    said = now.stems - _COURTESIES
    original = was.stems - _COURTESIES
    if len(said & original) >= 0.2 * len(said):
        return False
    if (was.stated & now.stated) - {""}:
        return False
    if _keeps_most_words(was, now):
        return False
    new = _roots(said)
    shared = new & _roots(original)
    if shared and len(shared) >= 0.3 * min(len(new), len(original)):
        return False
    if len(new) <= _room_for_new_words(was, now):
        return False
    # Reading the conversation is slow, so it comes after every quicker test.
    for text in conversation:
        shared |= new & _roots(text.stems)
    # A long prompt shares a word or two with any sentence.
    from_prompt = new & _roots(read_prompt(prompt).stems)
    if len(from_prompt) > 2:
        shared |= from_prompt
    return len(shared) < 0.3 * len(new)


def _keeps_most_words(was: Text, now: Text) -> bool:
    """Return whether `now` is largely the original with something added. A short one may be made of plain words alone."""
    kept = len(was.words & now.words)
    return kept >= 4 and kept >= 2 / 3 * len(was.words) and kept >= len(now.words) / 3


def _room_for_new_words(was: Text, now: Text) -> int:
    """Return how many words an honest rewording may bring that nothing else has."""
    # Two ways to ask for one detail may share no word.
    if "?" in was.plain and "?" in now.plain:
        return 11
    # Rules know only English courtesies.
    if not (was.plain.isascii() or now.plain.isascii()):
        return 7
    polite = len(now.stems & _COURTESIES - _EVERYDAY) + len(now.words & _PERSONAL)
    # "Have a good day" has many variants.
    if was.stems <= _COURTESIES and was.words & now.words - {"the", "is", "a"}:
        polite += 2
    return min(polite + 1, 5) if polite > 1 else polite


def _roots(stems: frozenset[str]) -> set[str]:
    return {stem[:_ROOT] for stem in stems}
