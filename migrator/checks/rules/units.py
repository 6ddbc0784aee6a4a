"""Money, percentages, measures and lengths of time, as patterns for lower-case text and the values of their matches."""

import re
from decimal import Decimal

from migrator.checks.rules.numerals import MINUS, NUMBER, canonical, value_of

_CURRENCIES = {
    "dollar": r"\$|usd\b|dollars?\b|bucks\b|dólares\b|美元",
    "euro": r"€|eur\b|euros?\b|евро\b|欧元",
    "pound": r"£|gbp\b",
    "yen or yuan": r"¥|jpy\b|cny\b|yen\b|yuan\b|円|元|块",
    "rupee": r"₹|inr\b|rupees?\b",
    "rouble": r"₽|руб\w{0,4}",
    "won": r"₩|원",
    "baht": r"฿|baht\b|บาท",
}
SIGN_THEN_AMOUNT = rf"{MINUS}(?P<sign>[$€£¥₹₽₩฿]|\b(?:usd|eur|gbp|jpy|cny|inr)) ?(?P<number>{NUMBER})"
AMOUNT_THEN_SIGN = rf"{MINUS}(?P<number>{NUMBER}) ?(?P<sign>{'|'.join(_CURRENCIES.values())})"
PERCENTAGE = rf"({NUMBER}) ?(?:%|per ?cent\b)"

# Each unit's size, in the smallest unit of its system. One letter counts only after a space: 5m may be a million.
_UNITS = {
    r"mcg|[µμ]g|micrograms?": (1, "µg"),
    r"mg|milligrams?": (10**3, "µg"),
    r"(?<= )g|grams?": (10**6, "µg"),
    r"kg|kilos?|kilograms?": (10**9, "µg"),
    r"ml|millilit(?:re|er)s?": (1, "ml"),
    r"(?<= )l|lit(?:re|er)s?": (10**3, "ml"),
    r"mm|millimet(?:re|er)s?": (1, "mm"),
    r"cm|centimet(?:re|er)s?": (10, "mm"),
    r"(?<= )m|met(?:re|er)s?": (10**3, "mm"),
    r"km|kilomet(?:re|er)s?": (10**6, "mm"),
    r"mi|miles?": (1, "mi"),
    r"lbs?": (1, "lb"),
    r"kb|kilobytes?": (1, "kb"),
    r"mb|megabytes?": (10**3, "kb"),
    r"gb|gigabytes?": (10**6, "kb"),
    r"tb|terabytes?": (10**9, "kb"),
    r"(?:° ?|degrees )c|(?:degrees )?celsius": (1, "°c"),
    r"(?:° ?|degrees )f|(?:degrees )?fahrenheit": (1, "°f"),
}
MEASURE = rf"{MINUS}(?P<number>{NUMBER})[ -]?(?P<unit>{'|'.join(_UNITS)})\b"

# A month has no fixed number of seconds, so months and years have a measure of their own.
_SPANS = {
    r"sec(?:ond)?s?\b|秒": (1, "s"),
    r"min(?:ut[eo]s?|uten|s)?\b|минут\w?|分[钟鐘]|นาที": (60, "s"),
    r"h(?:ou)?rs?\b|horas?\b|heures?\b|stunden?\b|час(?:а|ов)?\b|个?小时|時間|ชั่วโมง": (3_600, "s"),
    r"days?\b|nights?\b|d[ií]as?\b|jours?\b|tag(?:en?)?\b|giorni\b|дн(?:я|ей)\b|天|日間|วัน": (86_400, "s"),
    r"weeks?\b|semanas?\b|semaines?\b|wochen?\b|недел\w{1,2}|周|週間|สัปดาห์": (604_800, "s"),
    r"months?\b|mes(?:es)?\b|mois\b|monat(?:en?)?\b|месяц\w{0,2}|[个個ヶか]月|เดือน": (1, "mo"),
    r"years?\b|años?\b|ans\b|jahr(?:en?)?\b|года?\b|лет\b|年|ปี": (12, "mo"),
}
WORDS_AFTER_AN_ARTICLE = frozenset({"hour", "week", "month", "year"})
"""In "a week" the article is a count. In "a day" and "a minute" it mostly is not."""
_ARTICLE = rf"\b(?:half )?an?(?= (?:{'|'.join(sorted(WORDS_AFTER_AN_ARTICLE))}))"
_SPAN = rf"({NUMBER}|{_ARTICLE})[ -]?(?:(?:business|working|calendar|full) )?({'|'.join(_SPANS)})"
DURATION = rf"{_SPAN}(?:,? (?:and )?\d\d? ?min(?:ute)?s?\b| and a half\b)?"


def currency_of(sign: str) -> str:
    return next(name for name, signs in _CURRENCIES.items() if re.fullmatch(signs, sign))


def unit_of(name: str) -> tuple[int, str]:
    return next(unit for names, unit in _UNITS.items() if re.compile(names).fullmatch(f" {name}", 1))


def duration_of(match: re.Match[str]) -> tuple[str, list[str]]:
    """The length of a match of `DURATION`, in which two weeks equal 14 days, and the counts as written."""
    length, measure, counts = Decimal(0), "", []
    for number, unit in re.findall(_SPAN, match[0]):
        size, measure = next(span for names, span in _SPANS.items() if re.fullmatch(names, unit))
        count = (
            Decimal("0.5") if "half" in number else Decimal(1) if number in ("a", "an") else value_of(number)
        )
        length += count * size
        counts.append(canonical(count))
    if match[0].endswith(" and a half"):
        length += Decimal(size) / 2
    return canonical(length) + measure, counts
