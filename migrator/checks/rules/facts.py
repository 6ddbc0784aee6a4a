"""The checkable things that a text states, each in a form that does not depend on its wording."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from functools import cache

from migrator.checks.rules import calendar, units
from migrator.checks.rules.numerals import MINUS, NUMBER, NUMBER_WORDS, canonical, value_of
from migrator.checks.rules.prose import FUNCTION_WORDS, UNSPACED, stem


class Kind(StrEnum):
    AMOUNT = "amount"
    CURRENCY = "currency"
    PERCENTAGE = "percentage"
    DURATION = "duration"
    MEASURE = "quantity"
    NUMBER = "number"
    DATE = "date"
    WEEKDAY = "day"
    YEAR = "year"
    TIME = "time"
    ID = "id"
    CONTACT = "contact detail"


@dataclass(frozen=True, slots=True)
class Fact:
    kind: Kind
    text: str
    start: int
    readings: frozenset[str]
    """What it may mean. Most facts have one reading; 7:30 and 03/04/2025 have two."""
    implies: frozenset[str]
    """What it states besides, less exactly: March 5 is also "the 5th", and 5 days is also 5."""
    unit: str
    """What a number counts."""


@dataclass(frozen=True, slots=True)
class _Value:
    kind: Kind
    readings: Iterable[str]
    implies: Iterable[str] = ()
    unit: str = ""


def _contact(match: re.Match[str]) -> Iterator[_Value]:
    yield _Value(Kind.CONTACT, [match[0].split("://")[-1].removeprefix("www.").rstrip("/")])


def _phone(match: re.Match[str]) -> Iterator[_Value]:
    digits = "".join(str(int(digit)) for digit in match[0] if digit.isdecimal())
    # The last digits are the same with or without a country code.
    yield _Value(Kind.CONTACT, [f"tel:{digits[-9:]}", digits])


def _id(match: re.Match[str]) -> Iterator[_Value]:
    numbers = [digits.lstrip("0") for digits in re.findall(r"\d+", match[0])]
    yield _Value(Kind.ID, [re.sub("[#_-]", "", match[0])], numbers)


def _date(match: re.Match[str]) -> Iterator[_Value]:
    year, days = calendar.date_of(match)
    implies = [reading for _, day in days for reading in (f"day:{day}", str(day))]
    yield _Value(Kind.DATE, [f"date:{month}-{day}" for month, day in days], implies)
    if year:
        yield _Value(Kind.YEAR, [str(year)])


def _day_of_month(match: re.Match[str]) -> Iterator[_Value]:
    yield _Value(Kind.DATE, [f"day:{int(match[1])}"], [match[1]])


def _weekday(match: re.Match[str]) -> Iterator[_Value]:
    yield _Value(Kind.WEEKDAY, [f"weekday:{calendar.weekday_of(match)}"])


def _time(match: re.Match[str]) -> Iterator[_Value]:
    times = calendar.times_of(match)
    hours = [str(said) for hour, minute in times if not minute for said in (hour, hour % 12)]
    yield _Value(Kind.TIME, [f"time:{hour}:{minute}" for hour, minute in times], hours)


def _amount(match: re.Match[str]) -> Iterator[_Value]:
    yield _Value(Kind.AMOUNT, [_signed(match)])
    yield _Value(Kind.CURRENCY, [units.currency_of(match["sign"])])


def _percentage(match: re.Match[str]) -> Iterator[_Value]:
    value = value_of(match[1])
    yield _Value(Kind.PERCENTAGE, [canonical(value)], [canonical(value / 100)])


def _duration(match: re.Match[str]) -> Iterator[_Value]:
    length, counts = units.duration_of(match)
    yield _Value(Kind.DURATION, [length], counts)


def _measure(match: re.Match[str]) -> Iterator[_Value]:
    (size, base), count = units.unit_of(match["unit"]), _signed(match)
    yield _Value(Kind.MEASURE, [canonical(Decimal(count) * size) + base], [count], base)


def _number(match: re.Match[str]) -> Iterator[_Value]:
    following = _NEXT_WORD.match(match.string, match.end())
    unit = stem(following[1]) if following and following[1] not in FUNCTION_WORDS else ""
    yield _Value(Kind.NUMBER, [_signed(match)], unit=unit)


def _signed(match: re.Match[str]) -> str:
    value = value_of(match["number"])
    return canonical(-value if match["minus"] else value)


_NEXT_WORD = re.compile(rf"[ -]?([{UNSPACED}]|[^\W\d_]{{1,30}})")
_EMAIL = r"(?a:(?<![\w.+-])[\w.+-]{1,64}+@[\w.-]{2,200}\w)"
_URL = r"(?a:\b(?:https?://|www\.)[\w./?=&%#:~+-]{0,500}[\w/])"
_UUID = r"(?a:\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b)"
_VERSION = r"(?<![\w.])\d{1,3}(?:\.\d{1,3}){1,2}\.\d{1,2}\b"
_PHONE = r"\+\d(?:[ ().-]{0,2}\d){7,14}(?!\d)|(?<![\d-])(?:\d-)?\(?\d{3}[).-] ?\d{3,4}[.-]\d{4}(?!\d)"
# Letters and digits together, unless it is a number with its unit or ending, such as 5kg or 2nd.
_CODE = (
    r"(?a:(?<![\w-])(?=[\w-]{0,40}\d)(?=[\w-]{0,40}[a-z])"
    r"(?!\d++(?:-\d++)?[a-z-]++(?![\w-]))[\w-]{2,64}+(?![\w-]))"
)

_Reader = Callable[[re.Match[str]], Iterator[_Value]]
# The most specific come first, and what one reader takes the later ones do not see.
_READERS: list[tuple[Sequence[str], _Reader]] = [
    ([_EMAIL, _URL], _contact),
    ([_UUID], _id),
    (calendar.DATES, _date),
    ([_PHONE], _phone),
    (calendar.TIMES, _time),
    ([calendar.DAY_OF_MONTH], _day_of_month),
    ([calendar.WEEKDAY], _weekday),
    ([units.SIGN_THEN_AMOUNT], _amount),
    ([_CODE, _VERSION, r"#\d{3,64}+|(?<![\d.,])\d{19,}+"], _id),
    ([units.AMOUNT_THEN_SIGN], _amount),
    ([units.PERCENTAGE], _percentage),
    ([units.DURATION], _duration),
    ([units.MEASURE], _measure),
    ([rf"{MINUS}(?P<number>{NUMBER})"], _number),
]

_TOKEN = re.compile(r"\S+")
_CUES = NUMBER_WORDS | calendar.CALENDAR_WORDS | units.WORDS_AFTER_AN_ARTICLE | {"noon", "midday", "midnight"}
_CUE = re.compile(rf"[\d@{UNSPACED}]|www\.|://")
_LETTERS = re.compile(r"[^\W\d_]+")
_REACH = 25


def facts_in(text: str) -> list[Fact]:
    """The facts of plain text, in order."""
    lowered = text.replace("İ", "i").lower()  # the one capital whose lower case is longer
    found = []
    for offset, end in _passages(lowered):
        passage = lowered[offset:end]
        for pattern, read in _readers():
            if not (matches := list(pattern.finditer(passage))):
                continue
            for match in matches:
                start = offset + match.start()
                written = text[start : offset + match.end()]
                found += [
                    Fact(
                        value.kind,
                        written,
                        start,
                        frozenset(value.readings),
                        frozenset(value.implies),
                        value.unit,
                    )
                    for value in read(match)
                ]
            passage = pattern.sub(lambda match: "\0" * len(match[0]), passage)
    return sorted(found, key=lambda fact: fact.start)


@cache
def _readers() -> list[tuple[re.Pattern[str], _Reader]]:
    """Compiled on first use, since that takes a tenth of a second."""
    return [(re.compile(pattern), reader) for patterns, reader in _READERS for pattern in patterns]


def _passages(text: str) -> list[tuple[int, int]]:
    """The stretches around each word that could be part of a fact. Most of a text need not be read."""
    spans: list[tuple[int, int]] = []
    for token in _TOKEN.finditer(text):
        word = token[0]
        if _CUE.search(word) or not _CUES.isdisjoint(_LETTERS.findall(word)):
            # Whole words only, or a cut could make a number or an id of a piece of one.
            reach = token.start() - _REACH
            start = text.find(" ", reach, token.start()) + 1 or token.start() if reach > 0 else 0
            end = text.find(" ", token.end() + _REACH, token.end() + 2 * _REACH)
            if spans and start <= spans[-1][1]:
                start = spans.pop()[0]
            spans.append((start, end if end > 0 else token.end() + 2 * _REACH))
    return spans


def stated_by(facts: Iterable[Fact]) -> set[str]:
    """Every reading that these facts state or imply."""
    return {reading for fact in facts for reading in (*fact.readings, *fact.implies)}
