"""Defines a search for sessions by text, attribute and time, and reads one as it is typed."""

import math
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

from migrator.core.attributes import Conditions, attribute_text
from migrator.core.errors import InputError
from migrator.core.quantities import parse_duration
from migrator.core.search.phrases import Phrase

_TERM = re.compile(
    r'(?:(?P<bound>since|until):|(?P<name>[^\s="]+)=)?(?:"(?P<quoted>[^"]*)"(?!\S)|(?P<bare>\S+))'
)
_TIME_OF_DAY = re.compile(r"([01]?\d|2[0-3]):([0-5]\d)")
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


@dataclass(frozen=True, slots=True)
class SessionQuery:
    """What a session must have to be listed. All of its parts must hold, and an empty query lists every session."""

    phrase: Phrase | None = None
    where: Conditions = field(default_factory=dict)
    since: float | None = None
    until: float | None = None
    in_id: str = ""
    """A session whose id contains this text is listed, whether or not its conversation has the phrase."""

    def __post_init__(self) -> None:
        if self.period and self.period[0] > self.period[1]:
            raise InputError("`since` is later than `until`, so no session can match.")

    @property
    def period(self) -> tuple[float, float] | None:
        """Returns the times between which a session must have been active, or None if any time will do."""
        if self.since is None and self.until is None:
            return None
        return self.since or 0.0, math.inf if self.until is None else self.until

    def is_in_period(self, at: float) -> bool:
        """Whether a time is one that the query asks for. A source gives 0 for a time that it does not know."""
        period = self.period
        return period is None or (at > 0 and period[0] <= at <= period[1])

    def matches_id(self, session_id: str) -> bool:
        return bool(self.in_id) and self.in_id in session_id.casefold()


def parse_time(text: str, now: float, *, is_end: bool = False) -> float:
    """Reads a time such as `2h` (ago), `14:30`, `2026-03-01` or `2026-03-01T14:30Z`. One with no zone is local.

    A time of day is the latest that has passed. With `is_end`, a date means the end of that day.
    """
    text = text.strip()
    with suppress(ValueError):
        return now - parse_duration(text)
    if clock := _TIME_OF_DAY.fullmatch(text):
        moment = datetime.combine(date.fromtimestamp(now), time(int(clock[1]), int(clock[2])))
        if moment.timestamp() > now:
            moment -= timedelta(days=1)
        return moment.timestamp()
    with suppress(ValueError, OverflowError):
        if _DAY.fullmatch(text) and is_end:
            return datetime.combine(date.fromisoformat(text), time.max).timestamp()
        if _DAY.match(text):
            return datetime.fromisoformat(text).timestamp()
    raise InputError(
        f"{text!r} is not a time.", hint="Write one such as 2h, 14:30, 2026-03-01 or 2026-03-01T14:30."
    )


def parse_query(typed: str, attribute_names: Collection[str], now: float) -> SessionQuery:
    """Reads a search that is typed on one line, such as `late refund tenant=acme since:2h`.

    `KEY=VALUE` is a condition only if some session has that attribute. All else, and all in quotes, is the phrase.
    """
    words = []
    where: dict[str, list[str]] = {}
    times = {}
    for term in _TERM.finditer(typed):
        value = term["bare"] or term["quoted"]
        if bound := term["bound"]:
            times[bound] = parse_time(value, now, is_end=bound == "until")
        elif term["name"] in attribute_names:
            where.setdefault(term["name"], []).append(_attribute_value(value))
        elif term["name"]:
            words.append(term[0])
        else:
            words.append(value)
    text = " ".join(words).strip()
    phrase = Phrase.of(text) if text else None
    return SessionQuery(phrase, where, times.get("since"), times.get("until"), text.casefold())


def _attribute_value(typed: str) -> str:
    try:
        return attribute_text(typed)
    except ValueError as error:
        raise InputError(f"That cannot be an attribute: {error}.") from None
