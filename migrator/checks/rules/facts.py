"""Finds the checkable facts in a text, and gives each a form that does not depend on its wording."""

import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from migrator.checks.rules import calendar
from migrator.checks.rules.numerals import NUMBER, NUMBER_WORDS, canonical, value_of
from migrator.checks.rules.prose import FUNCTION_WORDS, compiled, stem
from migrator.checks.rules.units import CURRENCIES, UNITS, UNSPACED_UNITS


class FactKind(StrEnum):
    """The sorts of fact. A finding's description uses these values."""

    AMOUNT = "amount"
    PERCENTAGE = "percentage"
    DURATION = "duration"
    MEASURE = "quantity"
    NUMBER = "number"
    DATE = "date"
    WEEKDAY = "day"
    TIME = "time"
    ID = "id"
    CONTACT = "contact detail"
    NAME = "name"


class Fact(NamedTuple):
    """One value that a text states, such as an amount or a date, with its place in the text."""

    kind: FactKind
    start: int
    end: int
    readings: list[str]
    """What it may mean. Most facts have one reading; 7:30 and 03/04/2025 have two."""
    implies: list[str]
    """What it states besides, less exactly: March 5 is also "the 5th", and 5 days is also 5."""
    unit: str = ""
    """What a number counts, an amount's currency, or a date's year."""


def _contact(match: re.Match[str]) -> Fact:
    address = match[0].split("://")[-1].removeprefix("www.").rstrip("/")
    return Fact(FactKind.CONTACT, *match.span(), [address], [])


def _phone(match: re.Match[str]) -> Fact:
    digits = re.sub(r"\D", "", match[0])
    # The last digits are the same with or without a country code.
    return Fact(FactKind.CONTACT, *match.span(), [digits[-9:], digits], [])


def _id(match: re.Match[str]) -> Fact:
    reading = match[0].replace("-", "").replace("_", "").lstrip("#")
    return Fact(FactKind.ID, *match.span(), [reading], compiled(r"[1-9]\d*").findall(match[0]))


def _date(match: re.Match[str]) -> Fact:
    readings = calendar.date_readings(match)
    day = readings[0][-2:].lstrip("0")
    year = canonical(value_of(match["year"])) if match["year"] else ""
    return Fact(FactKind.DATE, *match.span(), readings, [f"day {day}", day, year], year)


def _day_of_month(match: re.Match[str]) -> Fact:
    return Fact(FactKind.DATE, *match.span(), [f"day {int(match[1])}"], [match[1]])


def _weekday(match: re.Match[str]) -> Fact:
    return Fact(FactKind.WEEKDAY, *match.span(), [f"weekday {calendar.WEEKDAYS[match[0]]}"], [])


def _time(match: re.Match[str]) -> Fact:
    readings = calendar.time_readings(match)
    hours = [int(reading[:-3]) for reading in readings if reading.endswith(":00")]
    implies = [str(said) for hour in hours for said in (hour, hour % 12)]
    return Fact(FactKind.TIME, *match.span(), readings, implies)


def _quantity(match: re.Match[str]) -> Fact:
    value = Decimal("0.5" if match["half"] else 1)  # "half an hour", or "a week"
    if match["number"]:
        value = value_of(match["number"])
    start = match.start()
    if match.string[max(0, start - 2) : start] in ("-", " -", "\n-", "(-"):
        value = -value
        start -= 1
    count = canonical(value)
    word = (match["unit"] or "").replace(" ", "")
    if match["sign"]:
        return Fact(FactKind.AMOUNT, start, match.end("value"), [count], [], CURRENCIES[match["sign"]])
    if word in CURRENCIES:
        return Fact(FactKind.AMOUNT, start, match.end("unit"), [count], [], CURRENCIES[word])
    name = f"°{word}" if match["degrees"] and word in ("c", "f") else word
    size, base = UNITS.get(name) or UNITS.get(name.removesuffix("s")) or (0, "")
    if not base:
        counted = "" if word in FUNCTION_WORDS else stem(word)
        return Fact(FactKind.NUMBER, start, match.end("value"), [count], [], counted)
    if base == "%":
        fraction = canonical(value / 100)
        return Fact(FactKind.PERCENTAGE, start, match.end("unit"), [f"{count}%"], [count, fraction])
    if match["and_a_half"]:
        value += Decimal("0.5")
    total = value * size + 60 * int(match["minutes"] or 0)
    kind = FactKind.DURATION if base == "s" else FactKind.MEASURE
    return Fact(kind, start, match.end(), [canonical(total) + base], [count])


_QUANTITY = (
    rf"(?:(?P<sign>[$€£¥₹₽₩฿]|usd|eur|gbp|jpy|cny|inr) ?)?"
    rf"(?P<value>(?P<number>{NUMBER})|(?P<half>half )?an?(?= (?:hour|week|fortnight|month|year)\b))"
    r"(?:\)?[ -]?(?:business |working |calendar |full )?(?P<degrees>° ?|degrees )?"
    rf"(?P<unit>{UNSPACED_UNITS}|per cent|[%$€£¥](?!\d)|[^\W\0-\u0dff]|[^\W\d_]{{1,30}})"
    r"(?:,? (?:and )?(?P<minutes>\d\d?) ?min(?:ute)?s?\b|(?P<and_a_half> and a half\b))?)?"
)
_EMAIL_OR_URL = r"(?a:[\w.+-]{1,64}+@[\w.-]{2,200}\w|(?:https?://|www\.)[\w./?=&%#:~+-]{0,500}[\w/])"
_PHONE = r"\+\d(?:[ ().-]{0,2}\d){7,14}(?!\d)|(?<![\d-])(?:\d-)?\d{3}[).-] ?\d{3,4}[.-]\d{4}(?!\d)"
# Letters and digits together, unless it is a number with its unit or ending, such as 5kg or 2nd.
_CODE = (
    r"(?a:(?<![\w-])(?!(?:usd|eur|gbp)\d)(?=[\w-]{0,40}\d)(?=[\w-]{0,40}[a-z])"
    r"(?!\d++(?:-\d++)?[a-z-]++(?![\w-]))[\w-]{2,}+)|#\d{3,}+|\d{19,}+|\d{1,3}(?:\.\d{1,3}){1,2}\.\d{1,2}\b"
)
# Tried in this order at each place where a fact may start.
_READERS = (
    ([_EMAIL_OR_URL], _contact),
    (calendar.DATES, _date),
    ([_PHONE], _phone),
    (calendar.TIMES, _time),
    ([calendar.DAY_OF_MONTH], _day_of_month),
    ([calendar.WEEKDAY], _weekday),
    ([_CODE], _id),
    ([_QUANTITY], _quantity),
)
_START = re.compile(r"[$€£¥₹₽₩฿#+]|\d+|(?<![a-z])[a-z][a-z_.+-]{0,63}+(?=[\d@]|://)")
_FIRST_WORDS = NUMBER_WORDS | calendar.CALENDAR_WORDS | {"www", "usd", "eur", "gbp", "jpy", "cny", "inr"}
_AFTER_AN_ARTICLE = frozenset({"hour", "week", "fortnight", "month", "year"})
_FIRST_CHARACTERS = "".join({word[0] for word in _FIRST_WORDS if word[0] >= "\u0e00"}) + "上下中早晚午"


def facts_in(lowered: str, words: frozenset[str]) -> Iterator[Fact]:
    """Yield the facts of plain, lower-case text, in order. `words` are the words of that text."""
    starts = [match.start() for match in _START.finditer(lowered)]
    for word in words & _FIRST_WORDS:
        starts += [match.start() for match in compiled(rf"{word}(?<!\w{word})\b").finditer(lowered)]
    if words & _AFTER_AN_ARTICLE:
        starts += [match.start() for match in compiled(r"\b(?:half|an?) ").finditer(lowered)]
    if not lowered.isascii():
        starts += [match.start() for match in compiled(f"[{_FIRST_CHARACTERS}]").finditer(lowered)]
    end = 0
    for start in sorted(starts):
        if start < end:
            continue
        for match_at, read in _readers():
            if match := match_at(lowered, start):
                fact = read(match)
                end = fact.end
                yield fact
                break


@cache
def _readers() -> list[tuple[Callable[[str, int], re.Match[str] | None], Callable[[re.Match[str]], Fact]]]:
    return [(re.compile(pattern).match, read) for patterns, read in _READERS for pattern in patterns]
