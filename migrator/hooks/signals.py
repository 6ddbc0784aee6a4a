"""Checks and collects the attributes and signals that an app sends. A bad one is dropped, and never fails a turn."""

import asyncio
import math
import threading
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Future
from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

from migrator.core.attributes import MOST_ATTRIBUTES, attribute_text, check_name
from migrator.core.signals import BUILT_IN_SIGNALS, TOKENS
from migrator.hooks.usage import MOST_TOKENS

MOST_SIGNALS = 64
"""The most signals that an app may send in one turn, apart from `tokens`."""

Warn = Callable[[str], None]
SignalValue = tuple[str, float]
"""A signal's name and its value. True is 1, and false is 0."""


def read_attributes(given: object, warn: Warn) -> dict[str, str]:
    """Returns a turn's valid attributes as text, and warns of the others."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        warn("A turn's attributes are dropped: they must be a mapping of names to values.")
        return {}
    attributes: dict[str, str] = {}
    for name, value in given.items():
        if len(attributes) == MOST_ATTRIBUTES:
            warn(f"A turn has more than {MOST_ATTRIBUTES} attributes. The rest are dropped.")
            break
        try:
            attributes[check_name(name)] = attribute_text(value)
        except ValueError as error:
            warn(_dropped("attribute", name, error))
    return attributes


def check_signal(name: object, value: object) -> SignalValue:
    """Returns a signal as it is stored. Raises ValueError, which never quotes the value, if an app may not send it."""
    name = check_name(name)
    if name in BUILT_IN_SIGNALS and name != TOKENS:
        raise ValueError("migrator measures the signal of that name itself")
    number = math.nan
    if isinstance(value, Real | Decimal):
        with suppress(OverflowError, ValueError):
            number = float(value)
    if not math.isfinite(number):
        raise ValueError("a value is a finite number, true or false")
    if name == TOKENS and not 0 <= number < MOST_TOKENS:
        raise ValueError("a count of tokens is at least 0, and less than a trillion")
    return name, number


def read_signal(name: object, value: object, warn: Warn) -> SignalValue | None:
    """Returns a signal as it is stored, or warns and returns None if it is not valid."""
    try:
        return check_signal(name, value)
    except ValueError as error:
        warn(_dropped("signal", name, error))
        return None


def _dropped(kind: str, name: object, error: ValueError) -> str:
    """Says why something was dropped. A name that is not valid is left out, since it could be any text."""
    try:
        return f"The {kind} `{check_name(name)}` is dropped: {error}."
    except ValueError:
        return f"One {kind} is dropped: {error}."


class TurnSignals:
    """The signals of one turn, which are stored when it ends. Any thread may add to them."""

    def __init__(self, warn: Warn, send_late: Callable[[SignalValue], object] | None = None) -> None:
        """`send_late` is given each signal that comes after the turn's end."""
        self._warn = warn
        self._send_late = send_late
        self._lock = threading.Lock()
        self._values: list[SignalValue] = []
        self._stated_tokens: float | None = None
        self._counted_tokens = 0
        self._ended = False

    def add(self, name: object, value: object) -> None:
        """Adds a signal of the app's."""
        signal = read_signal(name, value, self._warn)
        if signal is None:
            return
        with self._lock:
            if not self._ended:
                self._keep(*signal)
                return
        if self._send_late:
            self._send_late(signal)

    def _keep(self, name: str, value: float) -> None:
        if name == TOKENS:
            self._stated_tokens = (self._stated_tokens or 0) + value
        elif len(self._values) < MOST_SIGNALS:
            self._values.append((name, value))
        else:
            self._warn(f"A turn has more than {MOST_SIGNALS} signals. The rest are dropped.")

    def count_tokens(self, tokens: int) -> None:
        """Adds the tokens that the hook saw a model call use."""
        with self._lock:
            self._counted_tokens += tokens

    @property
    def tokens(self) -> float | None:
        """Returns the tokens that the app stated, or else those that the hook counted, or None if neither knows."""
        if self._stated_tokens is not None:
            return self._stated_tokens
        return float(self._counted_tokens) or None

    def end(self) -> tuple[SignalValue, ...]:
        """Returns the signals to store with the turn."""
        with self._lock:
            self._ended = True
            if self.tokens is None:
                return tuple(self._values)
            return (*self._values, (TOKENS, self.tokens))


class SentSignal:
    """A signal that is on its way, whether or not anyone waits for it."""

    def __init__(self, done: Future[None]) -> None:
        self._done = done

    def __await__(self) -> Generator[Any, None, None]:
        """Waits until the signal is stored or spooled."""
        return asyncio.wrap_future(self._done).__await__()

    def wait(self) -> None:
        """Blocks until the signal is stored or spooled."""
        self._done.result()
