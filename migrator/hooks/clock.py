"""Estimates the store's time, so that a hook can date turns while the store is unreachable."""

import threading
import time
from collections import deque

_TICK_SECONDS = 1e-6
_READINGS_KEPT = 32


class StoreClock:
    """A clock that runs on from the latest readings of the store's.

    Before the first, it follows the app's clock.
    """

    def __init__(self) -> None:
        self.is_set = False
        self._offset = time.time() - time.monotonic()
        self._offsets: deque[float] = deque(maxlen=_READINGS_KEPT)
        self._latest = 0.0
        self._lock = threading.Lock()

    def set(self, store_time: float) -> None:
        """Takes in a time that was just read from the store."""
        with self._lock:
            if self.is_set:
                # The times of one session's turns must never go backwards.
                self._latest = max(self._latest, store_time)
            else:
                self._latest = store_time
            # Every reading arrives a little late, so the highest offset is the most accurate.
            self._offsets.append(store_time - time.monotonic())
            self._offset = max(self._offsets)
            self.is_set = True

    def now(self) -> float:
        """Returns the estimated time, which is later at every call."""
        with self._lock:
            self._latest = max(self._latest + _TICK_SECONDS, time.monotonic() + self._offset)
            return self._latest

    def from_app_time(self, app_time: float) -> float:
        """Converts a time by the app's clock to one by the store's."""
        return app_time + self.now() - time.time()
