"""Keeps a problem that every turn meets from filling the app's log."""

import logging
from functools import cache

from migrator.core.errors import StoreError

log = logging.getLogger("migrator.hook")


@cache
def warn_once(text: str) -> None:
    """Logs a warning once in the life of the process."""
    log.warning("%s", text)


class OnceLogger:
    """Logs each distinct message once, until it is reset."""

    def __init__(self) -> None:
        self._logged: set[str] = set()

    def warning(self, text: str) -> None:
        self._log(logging.WARNING, text)

    def error(self, text: str) -> None:
        self._log(logging.ERROR, text)

    def error_if_unexpected(self, error: BaseException) -> None:
        """Logs an error that is not a StoreError. Only its type is given, as its message may quote a conversation."""
        if not isinstance(error, StoreError):
            kind = f"{type(error).__module__}.{type(error).__name__}"
            self.error(f"The hook met an unexpected {kind}. Turns go on, and none is lost.")

    def reset(self) -> None:
        self._logged.clear()

    def _log(self, level: int, text: str) -> None:
        if text not in self._logged:
            self._logged.add(text)
            log.log(level, "%s", text)
