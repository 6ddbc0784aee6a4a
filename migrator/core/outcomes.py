"""Whether a tool call succeeded, as far as its result says."""

import json
import re

from migrator.core.history import ToolUse
from migrator.core.snapshots import ResultStatus

_SAYS_FAILED = re.compile(r"\W*(\w*error|\w*exception|failed|failure|traceback)\b", re.IGNORECASE)
_SAYS_TIMED_OUT = re.compile(r"timed[ _-]?out|time[ _-]?out|deadline[ _]?exceeded", re.IGNORECASE)
_STATUS_LINE = 200
"""Longer plain text is taken for a document, which may mention timeouts without being one."""


def outcome_of(use: ToolUse) -> tuple[ResultStatus, bool]:
    """The result's status, and whether that is certain: a call that timed out may have succeeded."""
    if use.result is None:
        return "pending", False
    text = use.result.text
    if text.lstrip().startswith(("{", "[")):
        status, complaint = _structured_outcome(text)
    else:
        status = "failure" if _SAYS_FAILED.match(text) else "success"
        complaint = text if status == "failure" or len(text) <= _STATUS_LINE else ""
    if use.result.raw.get("is_error"):
        status, complaint = "failure", text
    return ("failure", False) if _SAYS_TIMED_OUT.search(complaint) else (status, True)


def _structured_outcome(text: str) -> tuple[ResultStatus, str]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return "failure" if _SAYS_FAILED.match(text) else "success", text[:_STATUS_LINE]
    if not isinstance(value, dict):
        return "success", ""
    status = str(value.get("status", "")).lower()
    flagged = any(value.get(key) for key in ("error", "errors", "isError", "is_error", "timed_out"))
    if (
        flagged
        or status in ("error", "failed", "failure")
        or False in (value.get("ok"), value.get("success"))
    ):
        return "failure", " ".join(f"{key if item is True else ''} {item}" for key, item in value.items())
    return "partial" if status == "partial" else "success", status
