"""Recognises dates and times of day in lower-case text, and works out what each may mean."""

import re

from migrator.checks.rules.numerals import value_of

_MONTH_NAMES = (
    "january jan enero janvier januar janeiro gennaio января",
    "february feb febrero février februar fevereiro febbraio февраля",
    "march mar marzo mars märz março марта",
    "april apr abril avril aprile апреля",
    "may mayo mai maio maggio мая",
    "june jun junio juin juni junho giugno июня",
    "july jul julio juillet juli julho luglio июля",
    "august aug agosto août августа",
    "september sept sep septiembre septembre setembro settembre сентября",
    "october oct octubre octobre oktober outubro ottobre октября",
    "november nov noviembre novembre novembro ноября",
    "december dec diciembre décembre dezember dezembro dicembre декабря",
)
_WEEKDAY_NAMES = (
    "monday lunes lundi montag lunedì понедельник 星期一 周一 月曜",
    "tuesday martes mardi dienstag martedì вторник 星期二 周二 火曜",
    "wednesday miércoles mercredi mittwoch mercoledì среду 星期三 周三 水曜",
    "thursday jueves jeudi donnerstag giovedì четверг 星期四 周四 木曜",
    "friday viernes vendredi freitag venerdì пятницу 星期五 周五 金曜",
    "saturday sábado samedi samstag sabato субботу 星期六 周六 土曜",
    "sunday domingo dimanche sonntag domenica воскресенье 星期日 周日 日曜",
)
_MONTHS = {name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
WEEKDAYS = {name: number for number, names in enumerate(_WEEKDAY_NAMES, 1) for name in names.split()}
_ORDINAL_NAMES = (
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth"
    " fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
)
_ORDINALS = {name: number for number, name in enumerate(_ORDINAL_NAMES.split(), 1)}
CALENDAR_WORDS = frozenset(_MONTHS | WEEKDAYS | _ORDINALS) | {"noon", "midday", "midnight"}

_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\b"
_DAY = rf"(?P<day>3[01]|[12]\d|0?[1-9]|{'|'.join(_ORDINALS)})(?:st|nd|rd|th|er)?\b"
_YEAR = r"(?:,? (?:de )?(?P<year>(?:19|20)\d\d)\b)?"
_HAN = r"[\d〇零一二两三四五六七八九十]"

DATES = (
    r"(?<![\w-])(?P<year>\d{4})[-/](?P<month>[01]?\d)[-/](?P<day>[0-3]?\d)(?:t|(?!\d))",
    rf"(?:(?P<year>{_HAN}{{4}}) ?[年년] ?)?(?P<month>{_HAN}{{1,2}}) ?[月월] ?(?P<day>{_HAN}{{1,3}}) ?[日号號일]",
    rf"\b{_MONTH}\.? (?:the )?{_DAY}(?![:.]\d| ?[ap]\.?m\b){_YEAR}",
    rf"(?<![:.])\b{_DAY}\.? (?:of |de )?{_MONTH}(?! \d\d?(?:st|nd|rd|th)){_YEAR}",
    r"(?<![\d./])(?P<month>[0-3]?\d)[/.](?P<day>[0-3]?\d)[/.](?P<year>\d{4})(?!\d)",
)
DAY_OF_MONTH = r"(?<=the )([0-3]?\d)(?:st|nd|rd|th)\b"
WEEKDAY = rf"(?<![a-z])(?:{'|'.join(WEEKDAYS)})"

_HALF = r"[ap]\.?m\b|in the (?:morning|afternoon|evening)|at night"
_HOUR = r"(?<![\d:.])(?P<hour>[012]?\d)"
_SPELLED_HOUR = "one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
TIMES = (
    rf"(?<![\w:.])(?P<hour>[01]?\d|{_SPELLED_HOUR})(?:[:.](?P<minute>[0-5]\d)(?::\d\d)?| o'clock)? ?(?P<half>{_HALF})",
    rf"(?P<half>[上下中]午|[早晚]上|午[前後])?(?P<hour>(?:{_HAN}{{1,3}})(?<!(?<![十午上])一))[点點時](?!間)"
    rf"(?P<minute>半|{_HAN}{{1,3}}(?=分))?",
    rf"{_HOUR}[:h](?P<minute>[0-5]\d)(?::\d\d(?:\.\d{{1,9}})?)?(?:z\b|(?!\d))",
    rf"{_HOUR} (?:o'clock|uhr)\b",
    r"\b(?P<named>noon|midday|midnight)\b",
)
_AFTER_NOON = re.compile("^p|afternoon|evening|night|下|中|晚|後")


def date_readings(match: re.Match[str]) -> list[str]:
    """List each month and day that a match of `DATES` may mean, as in an ISO date: -03-05."""
    month = _number(match["month"])
    day = _number(match["day"])
    if match.re.pattern == DATES[-1]:  # 03/04/2025 may be in either order
        return [f"-{month:02}-{day:02}", f"-{day:02}-{month:02}"]
    return [f"-{month:02}-{day:02}"]


def time_readings(match: re.Match[str]) -> list[str]:
    """List each time that a match of `TIMES` may mean, on the 24-hour clock."""
    parts = match.groupdict("")
    if "named" in parts:
        return ["00:00" if parts["named"] == "midnight" else "12:00"]
    hour = _number(parts["hour"])
    minute = 30 if parts.get("minute") == "半" else _number(parts.get("minute") or "0")
    hours = [hour]
    if half := parts.get("half"):
        hours = [hour % 12 + (12 if _AFTER_NOON.search(half) else 0)]
    elif hour <= 12 and not parts["hour"].startswith("0"):
        hours.append((hour + 12) % 24)
    return [f"{each:02}:{minute:02}" for each in hours]


def _number(written: str) -> int:
    return _MONTHS.get(written) or _ORDINALS.get(written) or int(value_of(written))
