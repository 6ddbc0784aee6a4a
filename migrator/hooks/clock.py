"""The store's clock, as a hook can tell it when the store is not there."""

import threading
import time
from collections import deque

_TICK = 1e-6
_READINGS = 32


class StoreClock:
    """It runs on from the store's latest readings. Until the first, it is the app's own clock."""

    def __init__(self) -> None:
        self.is_set = False
        self._offset = time.time() - time.monotonic()
        self._offsets: deque[float] = deque(maxlen=_READINGS)
        self._latest = 0.0
        self._lock = threading.Lock()

    def set(self, store_time: float) -> None:
        with self._lock:
            # The times of one session's turns must never go backwards.
            self._latest = max(self._latest, store_time) if self.is_set else store_time
            # Every reading comes a little late, so the highest is the nearest.
            self._offsets.append(store_time - time.monotonic())
            self._offset = max(self._offsets)
            self.is_set = True

    def now(self) -> float:
        with self._lock:
            self._latest = max(self._latest + _TICK, time.monotonic() + self._offset)
            return self._latest

    def from_app_time(self, app_time: float) -> float:
        return app_time + self.now() - time.time()
