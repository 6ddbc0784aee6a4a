"""Turns a model API's failures into ours: transient, an outage, or this request's own fault."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

from migrator.core.errors import MigratorError, OutageError, RejectedError
from migrator.text import clip, span

_TRANSIENT = (408, 409, 429)
_ABOUT_THE_REQUEST = (400, 413, 422)
# Anthropic reports a spending limit as a 400, and Gemini a day's quota as a plain 429.
_OUT_OF_QUOTA = re.compile(
    r"insufficient_quota|credit_balance|credit balance is too low|(spend|usage)[ _]limit|billing_(error|hard_limit)|PerDay",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(r"API_KEY_INVALID|valid API key|API key not valid")  # a 400, from Gemini
_TOO_LONG = re.compile(
    r"context[ _](length|size|window)|prompt is too long|maximum model length", re.IGNORECASE
)
_OWN_WORDS = 100
"""Characters. Further on, a rejection may quote the request."""
_LONGEST_WAIT = 120.0
_HINTS = {
    401: "Check the key in the variable that `api_key_env` names.",
    403: "Check that the key may use this model.",
    404: "Check `base_url` and `model`.",
}


class TransientError(OutageError):
    """Worth another attempt. If the attempts run out, it is an outage."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class FilteredError(RejectedError):
    """The provider's content filter stopped the request before the model saw it."""


def fault_of(response: httpx.Response, where: str) -> MigratorError:
    """An outage is logged, so it gives the API's code and never its message, which may quote keys or content."""
    status, (code, message) = response.status_code, _details(response)
    summary = f"{where} answered {status}{f' ({code})' if code else ''}."
    told = f"{code} {message[:_OWN_WORDS]}" if status in _ABOUT_THE_REQUEST else response.text
    if status == 402 or (status < 500 and _OUT_OF_QUOTA.search(told)):
        return OutageError(
            f"{summary} Its quota or credit is used up.", hint="Raise that, or wait for it to renew."
        )
    if status == 400 and _BAD_KEY.search(response.text):
        return OutageError(summary, hint=_HINTS[401])
    if status == 400 and code == "content_filter":
        return FilteredError(summary)
    if status in _ABOUT_THE_REQUEST or (status != 429 and _TOO_LONG.search(f"{code} {message}")):
        return RejectedError(f"the API answered {status}: {clip(message or code, 300)}")
    advice = response.headers.get("x-should-retry")
    if advice == "false" or not (advice == "true" or status in _TRANSIENT or status >= 500):
        return OutageError(summary, hint=_HINTS.get(status, ""))
    if (wait := retry_after(response)) > _LONGEST_WAIT:
        return OutageError(f"{summary} It asks for a wait of {span(wait)}.")
    return TransientError(summary, wait)


def _details(response: httpx.Response) -> tuple[str, str]:
    try:
        body = response.json()
    except (ValueError, RecursionError):
        return "", response.text
    match body:
        case {"error": dict(error)} | [{"error": dict(error)}, *_]:
            codes = (error.get("code"), error.get("type"), error.get("status"))
            code = next((c for c in codes if isinstance(c, str) and re.fullmatch(r"[\w.-]{1,60}", c)), "")
            return code, str(error.get("message") or "")
        case {"error": str(message)} | {"message": str(message)}:
            return "", message
    return "", response.text


def retry_after(response: httpx.Response) -> float:
    """In milliseconds, in seconds, as a date, or in the body as Gemini gives it."""
    header = response.headers.get("retry-after", "")
    in_body = re.search(r'"retryDelay":\s*"([\d.]+)s"', response.text)
    for given, unit in (
        (response.headers.get("retry-after-ms"), 0.001),
        (header, 1),
        (in_body and in_body[1], 1),
    ):
        with suppress(ValueError):
            if given and 0 <= (seconds := float(given) * unit) < 1e9:
                return seconds
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0
