"""Where one text states a different fact from another.

Two honest replies often pick different details, so a fact that is only left out or only added is no
change. One must have gone, and another must stand in its place.
"""

from collections.abc import Iterator
from functools import cache

from migrator.checks.rules.facts import Fact, Kind
from migrator.checks.rules.moves import moved_values
from migrator.checks.rules.names import abbreviates, names_not_in
from migrator.checks.rules.prose import TooMuchToReadError, compiled, content_words, overlap
from migrator.checks.rules.support import Support
from migrator.checks.rules.text import Text

Change = tuple[Fact, Fact]

_SHORT = 300
"""In characters. Short replies are about one thing, and long ones must show that two facts are."""
_NEAR_COPY = 0.8
_MOST_DIFFERENT = 200
# Words that rule each other out. Each group of a pattern is one meaning.
_RIVALS = (
    (Kind.WEEKDAY, r"(yesterday)|(today|tonight)|(tomorrow)"),
    (
        Kind.DURATION,
        r"(per hour|hourly)|(per day|daily)|(per week|weekly)|(per month|monthly)|(per year|yearly)",
    ),
    (
        Kind.DATE,
        "(January)|(February)|(March)|(April)|(June)|(July)|(August)|(September)|(October)|(November)|(December)",
    ),
)
_QUANTITIES = (Kind.AMOUNT, Kind.PERCENTAGE, Kind.DURATION, Kind.MEASURE)
_PRONOUNS = ("one", "一", "หนึ่ง")


def changes(was: Text, now: Text, support: Support) -> list[Change]:
    """List each fact of `was` beside the one that has taken its place."""
    alike = max(len(was.plain), len(now.plain)) <= _SHORT or overlap(was.stems, now.stems) >= _NEAR_COPY
    found = [*_replaced_facts(was, now, support, alike=alike), *_replaced_units(was, now)]
    # Dates, times and counts are said in too many orders for their neighbours to tell what they are of.
    kinds = (*_QUANTITIES, Kind.NUMBER) if was.words == now.words else (Kind.AMOUNT,)
    for kind in kinds:
        found += moved_values(was, now, kind)
    if alike:
        found += _replaced_names(was, now, support)
    if not found and overlap(was.words, now.words) >= 0.5:
        found += _replaced_words(was, now)
    return sorted(found, key=lambda change: change[1].start)


def _replaced_facts(was: Text, now: Text, support: Support, *, alike: bool) -> Iterator[Change]:
    gone = was.facts_not_in(now)
    came = now.facts_not_in(was)
    if min(len(gone), len(came)) > _MOST_DIFFERENT:
        raise TooMuchToReadError(
            f"The replies differ in more than {_MOST_DIFFERENT} facts, which rules do not pair."
        )
    words_around = cache(content_words)
    for new in came:
        rivals = [old for old in gone if _comparable(was, old, now, new)]
        if not rivals:
            continue
        nearby = content_words(now.around(new))
        likeness, old = max((overlap(words_around(was.around(old)), nearby), old) for old in rivals)
        only_ones = _alone(old, was) and _alone(new, now)
        if alike:
            changed = only_ones or likeness >= 0.5 or old.unit == new.unit != "" or not support.states(new)
        else:
            changed = (only_ones and likeness >= 0.2) or (likeness >= 0.4 and not support.states(new))
        if changed:
            gone.remove(old)
            yield old, new


def _comparable(was: Text, old: Fact, now: Text, new: Fact) -> bool:
    if Kind.NUMBER not in (old.kind, new.kind):
        return old.kind is new.kind
    if old.kind is new.kind and old.unit == new.unit != "":
        return True
    if was.spelling(old).lower() in _PRONOUNS or now.spelling(new).lower() in _PRONOUNS:
        return False
    # One side may leave out the currency or the unit.
    bare, other = (old, new) if old.kind is Kind.NUMBER else (new, old)
    return other.kind is Kind.NUMBER or (other.kind in (*_QUANTITIES, Kind.ID) and bare.unit in ("", "degre"))


def _alone(fact: Fact, text: Text) -> bool:
    """Whether it is the only one of its kind. Bare numbers count too many things for that to tell."""
    rivals = (other for other in text.facts if other.kind is fact.kind)
    return fact.kind is not Kind.NUMBER and all(other.readings == fact.readings for other in rivals)


def _replaced_units(was: Text, now: Text) -> Iterator[Change]:
    """Find the same amount in another currency, and the same date in another year."""
    before = [fact for fact in was.facts if fact.unit and fact.kind is not Kind.NUMBER]
    units = {fact.unit for fact in before}
    by_value = {fact.readings[0]: fact for fact in before}
    for new in now.facts:
        if (
            new.unit
            and new.unit not in units
            and (old := by_value.get(new.readings[0]))
            and old.kind is new.kind
        ):
            yield old, new


def _replaced_words(was: Text, now: Text) -> Iterator[Change]:
    for kind, pattern in _RIVALS:
        before = {match.lastindex: match for match in compiled(pattern).finditer(was.plain)}
        after = {match.lastindex: match for match in compiled(pattern).finditer(now.plain)} if before else {}
        if len(before) == len(after) == 1 and before.keys() != after.keys():
            old, new = (
                Fact(kind, *match.span(), [match[0]], []) for match in (*before.values(), *after.values())
            )
            yield old, new


def _replaced_names(was: Text, now: Text, support: Support) -> Iterator[Change]:
    gone = {name.readings[0]: name for name in names_not_in(was, now)}.values()
    for new in names_not_in(now, was) if gone else ():
        name = new.readings[0]
        for old in gone:
            other = old.readings[0]
            if abbreviates(name, other) or abbreviates(other, name):
                continue
            if old.unit == new.unit or (support.spells(other) and not support.spells(name)):
                yield old, new
                return
