"""Finds the facts that one text states differently from another.

Two honest replies often pick different details, so a fact that is only left out or only added is no
change. One must have gone, and another must stand in its place.
"""

from collections.abc import Iterator
from functools import cache

from migrator.checks.rules.claim_sources import Support
from migrator.checks.rules.facts import Fact, FactKind
from migrator.checks.rules.names import abbreviates, names_not_in
from migrator.checks.rules.prose import TooMuchToReadError, compiled, content_words, overlap
from migrator.checks.rules.swapped_values import swapped_values
from migrator.checks.rules.text import Text

Change = tuple[Fact, Fact]

_SHORT = 300
"""A reply of up to this many characters has one subject. In a longer one, the words around two facts must match."""
_NEAR_COPY = 0.8
_MOST_DIFFERENT = 200
# Words that rule each other out. Each group of a pattern is one meaning.
_EXCLUSIVE_WORDS = (
    (FactKind.WEEKDAY, r"(yesterday)|(today|tonight)|(tomorrow)"),
    (
        FactKind.DURATION,
        r"(per hour|hourly)|(per day|daily)|(per week|weekly)|(per month|monthly)|(per year|yearly)",
    ),
    (
        FactKind.DATE,
        "(January)|(February)|(March)|(April)|(June)|(July)|(August)|(September)|(October)|(November)|(December)",
    ),
)
_QUANTITIES = (FactKind.AMOUNT, FactKind.PERCENTAGE, FactKind.DURATION, FactKind.MEASURE)
_PRONOUNS = ("one", "一", "หนึ่ง")


def changed_facts(was: Text, now: Text, support: Support) -> list[Change]:
    """List each fact of `was` beside the one that has taken its place."""
    alike = max(len(was.plain), len(now.plain)) <= _SHORT or overlap(was.stems, now.stems) >= _NEAR_COPY
    found = [*_replaced_facts(was, now, support, alike=alike), *_replaced_units(was, now)]
    # Dates, times and counts are said in too many orders for their neighbours to tell what they are of.
    kinds = (*_QUANTITIES, FactKind.NUMBER) if was.words == now.words else (FactKind.AMOUNT,)
    for kind in kinds:
        found += swapped_values(was, now, kind)
    if alike:
        found += _replaced_names(was, now, support)
    if not found and overlap(was.words, now.words) >= 0.5:
        found += _replaced_words(was, now)
    return sorted(found, key=lambda change: change[1].start)


def _replaced_facts(was: Text, now: Text, support: Support, *, alike: bool) -> Iterator[Change]:
    """Pair each fact that only `now` states with the likeliest one that only `was` states."""
    gone = was.facts_not_in(now)
    came = now.facts_not_in(was)
    if min(len(gone), len(came)) > _MOST_DIFFERENT:
        why = f"The replies differ in more than {_MOST_DIFFERENT} facts, which rules do not pair."
        raise TooMuchToReadError(why)
    words_around = cache(content_words)
    for new in came:
        rivals = [old for old in gone if _comparable(was, old, now, new)]
        if not rivals:
            continue
        nearby = content_words(now.around(new))
        likeness, old = max((overlap(words_around(was.around(old)), nearby), old) for old in rivals)
        only_ones = _is_only_one(old, was) and _is_only_one(new, now)
        if alike:
            changed = only_ones or likeness >= 0.5 or old.unit == new.unit != "" or not support.states(new)
        else:
            changed = (only_ones and likeness >= 0.2) or (likeness >= 0.4 and not support.states(new))
        if changed:
            gone.remove(old)
            yield old, new


def _comparable(was: Text, old: Fact, now: Text, new: Fact) -> bool:
    if FactKind.NUMBER not in (old.kind, new.kind):
        return old.kind is new.kind
    if old.kind is new.kind and old.unit == new.unit != "":
        return True
    if was.spelling(old).lower() in _PRONOUNS or now.spelling(new).lower() in _PRONOUNS:
        return False
    # One side may leave out the currency or the unit.
    bare, other = (old, new) if old.kind is FactKind.NUMBER else (new, old)
    may_be_left_bare = other.kind in (*_QUANTITIES, FactKind.ID) and bare.unit in ("", "degre")
    return other.kind is FactKind.NUMBER or may_be_left_bare


def _is_only_one(fact: Fact, text: Text) -> bool:
    """Return whether a fact is the only one of its kind. A bare number never is, as it may count anything."""
    rivals = (other for other in text.facts if other.kind is fact.kind)
    return fact.kind is not FactKind.NUMBER and all(other.readings == fact.readings for other in rivals)


def _replaced_units(was: Text, now: Text) -> Iterator[Change]:
    """Find the same amount in another currency, and the same date in another year."""
    before = [fact for fact in was.facts if fact.unit and fact.kind is not FactKind.NUMBER]
    units = {fact.unit for fact in before}
    by_value = {fact.readings[0]: fact for fact in before}
    for new in now.facts:
        old = by_value.get(new.readings[0])
        if old and old.kind is new.kind and new.unit and new.unit not in units:
            yield old, new


def _replaced_words(was: Text, now: Text) -> Iterator[Change]:
    """Find a word that gave way to one that rules it out, such as "today" to "tomorrow"."""
    for kind, pattern in _EXCLUSIVE_WORDS:
        before = {match.lastindex: match for match in compiled(pattern).finditer(was.plain)}
        if len(before) != 1:
            continue
        after = {match.lastindex: match for match in compiled(pattern).finditer(now.plain)}
        if len(after) == 1 and before.keys() != after.keys():
            old, new = [*before.values(), *after.values()]
            yield Fact(kind, *old.span(), [old[0]], []), Fact(kind, *new.span(), [new[0]], [])


def _replaced_names(was: Text, now: Text, support: Support) -> Iterator[Change]:
    gone = {name.readings[0]: name for name in names_not_in(was, now)}.values()
    if not gone:
        return
    for new in names_not_in(now, was):
        name = new.readings[0]
        for old in gone:
            other = old.readings[0]
            if abbreviates(name, other) or abbreviates(other, name):
                continue
            if old.unit == new.unit or (support.spells(other) and not support.spells(name)):
                yield old, new
                return
