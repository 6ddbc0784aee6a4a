"""Logs as JSON, a line each. They hold metadata only, and even that is redacted: a session's id may be an email."""

import json
import logging
import traceback
from collections.abc import Iterable

from migrator.core.values import iso_time
from migrator.formats.redaction import Redactor


class JsonFormatter(logging.Formatter):
    def __init__(self, patterns: Iterable[str] = ()) -> None:
        super().__init__()
        self._redact = Redactor(patterns)

    def format(self, record: logging.LogRecord) -> str:
        told = {"message": record.getMessage(), **getattr(record, "facts", {})}
        if record.exc_info and (error := record.exc_info[1]):  # without its message, which may quote anything
            told |= {"error": type(error).__name__, "stack": traceback.format_tb(error.__traceback__)}
        head = {"time": iso_time(record.created), "level": record.levelname.lower(), "logger": record.name}
        return json.dumps(head | self._redact(told))
