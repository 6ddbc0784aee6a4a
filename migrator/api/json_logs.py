"""Writes migrator's log to stderr, as one JSON object a line.

The log contains metadata only. Even that is redacted, since a session's id may be an email address.
"""

import json
import logging
import traceback
from collections.abc import Iterable

from migrator.core.values import iso_time
from migrator.formats.redaction import Redactor


class JsonFormatter(logging.Formatter):
    """Formats a log record as redacted JSON. `patterns` add to the built-in ones."""

    def __init__(self, patterns: Iterable[str] = ()) -> None:
        super().__init__()
        self._redact = Redactor(patterns)

    def format(self, record: logging.LogRecord) -> str:
        head = {"time": iso_time(record.created), "level": record.levelname.lower(), "logger": record.name}
        body = {"message": record.getMessage(), **getattr(record, "facts", {})}
        error = record.exc_info[1] if record.exc_info else None
        if error:  # its message is left out, since it may quote anything
            body["error"] = type(error).__name__
            body["stack"] = traceback.format_tb(error.__traceback__)
        return json.dumps(head | self._redact(body))


def log_to_stderr() -> None:
    """Turns migrator's own log on. Libraries' logs stay off, since they print addresses and values."""
    logger = logging.getLogger("migrator")
    if not logger.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(JsonFormatter())
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
        # With no handler, Python prints its pool's warnings, which are many a second in an outage.
        logging.getLogger("psycopg").addHandler(logging.NullHandler())


def redact_in_log(patterns: Iterable[str]) -> None:
    """Makes the log redact `patterns` too, if it is on."""
    for handler in logging.getLogger("migrator").handlers:
        handler.setFormatter(JsonFormatter(patterns))
