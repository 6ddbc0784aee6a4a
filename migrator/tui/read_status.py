"""Says how far a screen's data can be trusted: whether it is live, old, still loading, or could not be read."""

import time
from collections.abc import Sequence

from textual.content import Content

from migrator.core.errors import MigratorError, StoreAwayError, StoreBusyError, StoreError, StoreMissingError
from migrator.text import format_duration
from migrator.tui.polling import Poll
from migrator.tui.render.banners import BannerLevel, BannerMessage
from migrator.tui.render.text import BAD, MUTED, WARN, line

_LIVE_SECONDS = 3
_STALE_SECONDS = 10
_SILENT_SECONDS = 5


class ReadStatus:
    """Sums up a screen's polls. The first that repeats must be a quick one, since a wait for it is reported."""

    def __init__(self, polls: Sequence[Poll]) -> None:
        self._polls = polls

    @property
    def _repeating(self) -> list[Poll]:
        return [poll for poll in self._polls if poll.interval]

    @property
    def error(self) -> MigratorError | None:
        """Return the error of a poll that is failing. An error from the store comes before any other."""
        errors = [poll.error for poll in self._polls if poll.error]
        store_errors = [error for error in errors if isinstance(error, StoreError)]
        return next(iter(store_errors or errors), None)

    @property
    def placeholder(self) -> str:
        """Return what to show in place of data that is missing: still loading, failed, or really empty."""
        if isinstance(self.error, StoreError):
            return "It could not be read. Trying again…"
        if self.error:
            return "It could not be read."
        if any(poll.read_at is None for poll in self._polls):
            return "Loading…"
        return "Nothing to show."

    @property
    def _age(self) -> float | None:
        """Return the age in seconds of the oldest data that is meant to be live, or None if none was read."""
        failing = [poll for poll in self._polls if poll.error]
        if failing and not any(poll.read_at for poll in failing):
            return None  # a poll that had nothing to read has succeeded, however things stand
        times = [poll.read_at for poll in self._repeating if poll.read_at]
        if not times:
            return None
        return time.time() - min(times)

    def label(self) -> Content:
        """Return "live" only if everything has been read just now, and otherwise how old the data is."""
        if not self.error and any(poll.read_at is None for poll in self._repeating):
            return line("loading…", MUTED)
        age = self._age
        if age is None:
            return Content()
        text = f"updated {format_duration(age)} ago"
        if self.error:
            return line(text, f"bold {BAD}")
        if age > _STALE_SECONDS:
            return line(text, WARN)
        if age >= _LIVE_SECONDS:
            return line(text, MUTED)
        return line("live", MUTED)

    def banner(self) -> BannerMessage | None:
        """Return the message for a read that is failing, or that has had no answer for too long."""
        if error := self.error:
            return BannerMessage(BannerLevel.ALARM, self._describe(error))
        if self._repeating and (waited := self._repeating[0].waited) > _SILENT_SECONDS:
            text = f"No answer for {format_duration(waited)}. The store may be slow or cut off."
            return BannerMessage(BannerLevel.ATTENTION, text)
        return None

    def _describe(self, error: MigratorError) -> str:
        is_out_of_reach = isinstance(error, StoreAwayError | StoreMissingError)
        if not is_out_of_reach or isinstance(error, StoreBusyError):
            return f"{error} {error.hint}"
        text = "The store is unreachable; reconnecting."
        if self._age is not None:
            text += f" What you see is {format_duration(self._age)} old."
        return f"{text} {error}"  # without its hint, which for a lost store would be to create another
