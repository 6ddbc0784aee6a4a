"""Reads a time as a database or a spreadsheet writes it, so that rows can be ordered by it."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from migrator.formats.lenient_json import to_epoch_seconds

_NUMBER = re.compile(r"\d+([.,]\d+)?")
_CLOCK = re.compile(
    r"[\sT,]+(?P<hour>\d\d?)(?P<rest>:\d\d(:\d\d([.,]\d+)?)?)\s*(?P<half>[AP]M)?\s*(?P<zone>Z|UTC|GMT|[+-][\d:]+)?$",
    re.IGNORECASE,
)
_DATE_SEPARATORS = re.compile(r"[\s/.,-]+")
_PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")

DateOrder = Literal["day", "month", "year"]
"""What comes first in a date such as 01/02/26."""
_ORDERED_DATES: dict[DateOrder, tuple[str, ...]] = {
    "day": ("%d %m %Y", "%d %m %y"),
    "month": ("%m %d %Y", "%m %d %y"),
    "year": ("%y %m %d",),
}
DATE_ORDERS = tuple(_ORDERED_DATES)


class Moment(NamedTuple):
    """A time. Two can be compared only if they are of one kind."""

    kind: Literal["number", "local", "zoned"]
    value: float


def read_time(text: str, order: DateOrder) -> Moment | None:
    """Return the time, or None if it is not one."""
    if _NUMBER.fullmatch(text):  # a count since 1970, or a spreadsheet's count of days
        return Moment("number", to_epoch_seconds(text.replace(",", ".")))
    with suppress(ValueError):
        return _to_moment(datetime.fromisoformat(text))
    with suppress(ValueError):
        return _to_moment(datetime.fromisoformat(_as_iso(text, order)))
    return None


def read_any_time(text: str) -> Moment | None:
    """Return the time in the first order that it can be read in, or None if it is not one."""
    return next(filter(None, (read_time(text, order) for order in DATE_ORDERS)), None)


def _to_moment(time: datetime) -> Moment:
    if time.tzinfo:
        return Moment("zoned", time.timestamp())
    return Moment("local", time.replace(tzinfo=UTC).timestamp())


def _as_iso(text: str, order: DateOrder) -> str:
    clock = _CLOCK.search(text[:100])
    if not clock:
        return _iso_date(text, order)
    hour = int(clock["hour"])
    if half := clock["half"]:
        hour = hour % 12 + (12 if half.upper() == "PM" else 0)
    zone = clock["zone"] or ""
    if zone.isalpha():
        zone = "Z"
    return f"{_iso_date(text[: clock.start()], order)}T{hour:02}{clock['rest']}{zone}"


@lru_cache(maxsize=1024)
def _iso_date(text: str, order: DateOrder) -> str:
    words = _DATE_SEPARATORS.sub(" ", text).strip()
    for form in _PLAIN_DATES + _ORDERED_DATES[order]:
        with suppress(ValueError):
            return datetime.strptime(words, form).date().isoformat()
    raise ValueError("not a date")
