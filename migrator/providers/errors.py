"""Sorts a model API's error replies into passing failures, outages, and rejections of one request."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

from migrator.core.errors import MigratorError, OutageError, RejectedError
from migrator.core.values import JsonObject
from migrator.text import clip, format_duration

_TRANSIENT_STATUSES = (408, 409, 429)
_REJECTION_STATUSES = (400, 413, 422)
# Anthropic reports a spending limit as a 400, and Gemini a day's quota as a plain 429.
_OUT_OF_QUOTA = re.compile(
    r"insufficient_quota|credit_balance|credit balance is too low|(spend|usage)[ _]limit|billing_(error|hard_limit)|PerDay",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|valid API key|API key not valid")  # a 400, from Gemini
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|prompt is too long|maximum model length", re.IGNORECASE
)
_UNQUOTED_LENGTH = 100
"""Only this many characters of a rejection are searched for quota errors, since the rest may quote the request."""
_LONGEST_WAIT = 120.0
_HINTS = {
    401: "Check the key in the variable that `api_key_env` names.",
    403: "Check that the key may use this model.",
    404: "Check `base_url` and `model`.",
}


class TransientError(OutageError):
    """A call failed in a way that is worth another attempt. If the attempts run out, it is an outage."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class FilteredError(RejectedError):
    """The provider's content filter stopped the request before the model saw it."""


def translate_response(response: httpx.Response, where: str) -> MigratorError:
    """Return the error to raise for a reply whose status is not a success.

    An outage is logged, so it gives the API's code and never its message, which may quote keys or content.
    """
    status = response.status_code
    code, message = _code_and_message(response)
    summary = f"{where} answered {status}."
    if code:
        summary = f"{where} answered {status} ({code})."
    explanation = response.text
    if status in _REJECTION_STATUSES:
        explanation = f"{code} {message[:_UNQUOTED_LENGTH]}"
    if status == 402 or (status < 500 and _OUT_OF_QUOTA.search(explanation)):
        return OutageError(
            f"{summary} Its quota or credit is used up.", hint="Raise the limit, or wait for it to renew."
        )
    if status == 400 and _BAD_KEY.search(response.text):
        return OutageError(summary, hint=_HINTS[401])
    if status == 400 and code == "content_filter":
        return FilteredError(summary)
    if status in _REJECTION_STATUSES or (status != 429 and _TOO_LONG.search(f"{code} {message}")):
        return RejectedError(f"the API answered {status}: {clip(message or code, 300)}")
    if not _is_worth_retrying(response):
        return OutageError(summary, hint=_HINTS.get(status, ""))
    wait = retry_after(response)
    if wait > _LONGEST_WAIT:
        return OutageError(f"{summary} It asks for a wait of {format_duration(wait)}.")
    return TransientError(summary, wait)


def _is_worth_retrying(response: httpx.Response) -> bool:
    advice: str = response.headers.get("x-should-retry", "")
    if advice in ("true", "false"):
        return advice == "true"
    return response.status_code in _TRANSIENT_STATUSES or response.status_code >= 500


def _code_and_message(response: httpx.Response) -> tuple[str, str]:
    """Find the error's code and message in any vendor's layout. Either may be empty."""
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return "", response.text
    match body:
        case {"error": dict(error)} | [{"error": dict(error)}, *_]:
            return _error_code(error), str(error.get("message") or "")
        case {"error": str(message)} | {"message": str(message)}:
            return "", message
    return "", response.text


def _error_code(error: JsonObject) -> str:
    for key in ("code", "type", "status"):
        code = error.get(key)
        if isinstance(code, str) and re.fullmatch(r"[\w.-]{1,60}", code):
            return code
    return ""


def retry_after(response: httpx.Response) -> float:
    """Return how many seconds the server asks us to wait, or 0.

    A header gives that in milliseconds, in seconds or as a date. Gemini gives it in the body.
    """
    header = response.headers.get("retry-after", "")
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', response.text)
    for given, unit in (
        (response.headers.get("retry-after-ms"), 0.001),
        (header, 1),
        (in_body and in_body[1], 1),
    ):
        with suppress(ValueError):
            seconds = float(given or "") * unit
            if 0 <= seconds < 1e9:
                return seconds
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0
