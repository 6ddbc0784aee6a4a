"""Where one text states a different fact from another.

Two honest replies often pick different details, so a fact that is only left out or only added is no
change. One must have gone, and another must stand in its place.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

from migrator.checks.rules.facts import Fact, Kind, facts_in, stated_by
from migrator.checks.rules.names import Name, capitalised_names, known_names
from migrator.checks.rules.prose import content_words, overlap, plain, stem, words
from migrator.checks.rules.support import Support

_MOST_COMPARED = 50
"""Of the facts or names that differ. It keeps the work linear, and a report needs no more."""
_NEARBY = 40
_SHORT = 300
_QUANTITIES = (Kind.NUMBER, Kind.AMOUNT, Kind.PERCENTAGE, Kind.DURATION, Kind.MEASURE)
# Words that rule each other out, each with the ways to write it.
_RIVALS = {
    "day": ("yesterday", "today|tonight", "(?<!after )tomorrow", "day after tomorrow"),
    "period": tuple(
        f"(?:per|each|every) {unit}|{adverb}"
        for unit, adverb in (
            ("hour", "hourly"),
            ("day", "daily"),
            ("week", "weekly"),
            ("month", "monthly"),
            ("year", "yearly|annual(?:ly)?"),
        )
    ),
    "frequency": ("once(?= a | per )", "twice"),
    "month": tuple(
        f"(?-i:{name})"
        for name in [
            "January",
            "February",
            "March",
            "April",
            "May(?!.I)",
            "June",
            "July",
            "August",
            "September",
            "October",
            "November",
            "December",
        ]
    ),
}
_ONLY_A_LIST = re.compile(r"[\s,/-]*(?:and|or|to)?\s*")


class Reply:
    """A text, read at most once for each thing that rules want of it."""

    def __init__(self, text: str) -> None:
        self.text = plain(text)

    @cached_property
    def facts(self) -> list[Fact]:
        return facts_in(self.text)

    @cached_property
    def words(self) -> frozenset[str]:
        said = set(words(self.text))
        return frozenset(said).union(map(stem, said), (word.removesuffix("'s") for word in said))

    def facts_not_in(self, other: "Reply") -> list[Fact]:
        stated = stated_by(other.facts)
        missing = {fact.readings: fact for fact in reversed(self.facts) if stated.isdisjoint(fact.readings)}
        return sorted(missing.values(), key=lambda fact: fact.start)[:_MOST_COMPARED]

    def around(self, fact: Fact) -> str:
        return self.text[max(0, fact.start - _NEARBY) : fact.start + len(fact.text) + _NEARBY]

    def quote(self, fragment: str) -> str:
        """The fragment among the words that surround it."""
        place = re.search(rf"(?<![\d:]){re.escape(fragment)}(?![\d:])", self.text, re.IGNORECASE)
        start = place.start() if place else 0
        begin = self.text.find(" ", start - _NEARBY, start) + 1 if start > _NEARBY else 0
        begin = begin or max(0, start - _NEARBY)
        return "…" * (begin > 0) + self.text[begin : begin + 200]


@dataclass(frozen=True, slots=True)
class Change:
    what: str
    was: str
    now: str


def changes(was: Reply, now: Reply, support: Support) -> list[Change]:
    found = [
        *_replaced_facts(was, now, support),
        *_swapped_counts(was, now),
        *_replaced_names(was, now, support),
    ] or [*_exchanged_facts(was, now), *_replaced_words(was, now)]
    return list({change.now: change for change in reversed(found)}.values())[::-1]


def _replaced_facts(was: Reply, now: Reply, support: Support) -> Iterator[Change]:
    gone = was.facts_not_in(now)
    for new in now.facts_not_in(was) if gone else ():
        likeness = {
            old: overlap(content_words(was.around(old)), content_words(now.around(new)))
            for old in gone
            if _comparable(old, new)
        }
        if not likeness:
            continue
        old = max(likeness, key=likeness.__getitem__)
        same_place = likeness[old] >= 0.5 or old.unit == new.unit != ""
        # Short replies are about one thing. Long ones must show that the two facts are.
        short = max(len(was.text), len(now.text)) <= _SHORT
        only_ones = _alone(old, was) and _alone(new, now) and (short or likeness[old] >= 0.1)
        if same_place or only_ones or ((short or likeness[old] >= 0.25) and not support.states(new)):
            gone.remove(old)
            yield Change(old.kind, old.text, new.text)


def _comparable(old: Fact, new: Fact) -> bool:
    if old.kind is not new.kind:
        # One side may leave out the currency or the unit.
        kinds = {old.kind, new.kind}
        bare = old if old.kind is Kind.NUMBER else new
        other = new if bare is old else old
        fits = not bare.unit or bare.unit in map(stem, words(other.text))
        return Kind.NUMBER in kinds and kinds <= {*_QUANTITIES, Kind.ID} and fits and not _vague(bare)
    return (bool(old.unit) and old.unit == new.unit) or not (_vague(old) or _vague(new))


def _vague(fact: Fact) -> bool:
    """Such words are more often a pronoun or an article than a count."""
    return fact.text.lower() in ("one", "一", "หนึ่ง")


def _alone(fact: Fact, reply: Reply) -> bool:
    """Whether it is the only one of its kind. Bare numbers count too many things for that to tell."""
    rivals = (other for other in reply.facts if other.kind is fact.kind)
    return fact.kind is not Kind.NUMBER and all(other.readings == fact.readings for other in rivals)


def _swapped_counts(was: Reply, now: Reply) -> Iterator[Change]:
    """Finds "2 adults, 3 children" turned into "3 adults, 2 children", where no number has gone."""
    before, after = _counts(was), _counts(now)
    for unit in islice((unit for unit in before if unit in after), _MOST_COMPARED):
        if stated_by(before[unit]).isdisjoint(stated_by(after[unit])):
            yield Change(Kind.NUMBER, before[unit][0].text, after[unit][0].text)


def _counts(reply: Reply) -> dict[str, list[Fact]]:
    by_unit: dict[str, list[Fact]] = {}
    for fact in reply.facts:
        if fact.unit and not _vague(fact):
            by_unit.setdefault(fact.unit, []).append(fact)
    return by_unit


def _exchanged_facts(was: Reply, now: Reply) -> Iterator[Change]:
    """Finds two facts that have changed places, in a text that is otherwise the same."""
    both = zip(was.facts, now.facts, strict=False)
    match [(old, new) for old, new in both if old.readings != new.readings]:
        case [(first, first_now), (second, _)] if first.start < second.start:
            end, between = (
                second.start + len(second.text),
                was.text[first.start + len(first.text) : second.start],
            )
            exchanged = was.text[: first.start] + second.text + between + first.text + was.text[end:]
            if exchanged == now.text and not _ONLY_A_LIST.fullmatch(between):
                yield Change(first.kind, first.text, first_now.text)


def _replaced_words(was: Reply, now: Reply) -> Iterator[Change]:
    if overlap(was.words, now.words) < 0.5:
        return
    for what, rivals in _RIVALS.items():
        old, new = (
            {
                rival: found[0]
                for rival in rivals
                if (found := re.search(rf"\b(?:{rival})\b", side.text, re.IGNORECASE))
            }
            for side in (was, now)
        )
        if len(old) == len(new) == 1 and old.keys() != new.keys():
            yield Change(what, *old.values(), *new.values())


def _replaced_names(was: Reply, now: Reply, support: Support) -> Iterator[Change]:
    known = support.names()
    gone = _not_in(now, [*capitalised_names(was.text), *known_names(was.text, known)])
    came = _not_in(was, [*capitalised_names(now.text), *known_names(now.text, known)]) if gone else []
    for old, new in product(gone, came):
        if old.abbreviates(new) or new.abbreviates(old):
            continue
        same_field = not known.get(old.words, set()).isdisjoint(known.get(new.words, ()))
        same_place = old.after == new.after != ""
        invented = not support.has_words(new.words)
        if same_field or (invented and (same_place or support.has_words(old.words))):
            yield Change("name", old.text, new.text)
            return


def _not_in(reply: Reply, names: Iterable[Name]) -> list[Name]:
    return list(islice((name for name in names if not name.within(reply.words)), _MOST_COMPARED))
