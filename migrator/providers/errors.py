"""Sorts a model API's error replies into passing failures, outages, and rejections of one request."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

from migrator.core.errors import MigratorError, OutageError, RejectedError
from migrator.core.values import JsonObject
from migrator.formats.lenient_json import as_object, as_text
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
_OVER_THE_RATE = re.compile(r"request (is )?too large|reduce your message size", re.IGNORECASE)
"""A 429 for a request that alone is larger than a minute's quota, so that no wait would let it through."""
_BAD_ATTACHMENT = re.compile(
    r"support (image|audio|video|file) input|(image|audio|video|file) input is not supported|no such file object"
    r"|\bfiles? (\S+ ){0,3}not found",
    re.IGNORECASE,
)
_FILTERED = re.compile(
    r"content[ _](filter|policy)|prohibited_content|\bflagged|moderation|guardrail", re.IGNORECASE
)
_NEEDS_RESPONSES = re.compile(r"v1/responses|responses api|tools with reasoning", re.IGNORECASE)
_USE_RESPONSES = 'Set `api = "responses"` for this model, and have the app call that API too.'
_STATUS_OF_CODE = {
    "rate_limit_exceeded": 429,
    "rate_limit_error": 429,
    "insufficient_quota": 402,
    "invalid_api_key": 401,
    "invalid_prompt": 400,
    "invalid_request_error": 400,
}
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


class RateLimitedError(TransientError):
    """The server asks for fewer calls."""


class FailedReplyError(TransientError):
    """The server took a request and then failed on it. If the attempts run out, only that request is rejected."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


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
    if status in (403, 451) and _FILTERED.search(response.text):
        return FilteredError(summary)
    if status == 429 and _OVER_THE_RATE.search(message):
        return _rejection(status, message)
    explanation = response.text
    if status in _REJECTION_STATUSES:
        explanation = f"{code} {message[:_UNQUOTED_LENGTH]}"
    if status == 402 or (status < 500 and _OUT_OF_QUOTA.search(explanation)):
        return OutageError(
            f"{summary} Its quota or credit is used up.", hint="Raise the limit, or wait for it to renew."
        )
    if status == 400 and _BAD_KEY.search(response.text):
        return OutageError(summary, hint=_HINTS[401])
    if status == 400 and code.lower().startswith("content_filter"):
        return FilteredError(summary)
    if status in _REJECTION_STATUSES or (status != 429 and _is_about_the_input(f"{code} {message}")):
        return _rejection(status, message or code)
    if status == 404 and _NEEDS_RESPONSES.search(message):
        return OutageError(summary, hint=_USE_RESPONSES)
    if not _is_worth_retrying(response):
        return OutageError(summary, hint=_HINTS.get(status, ""))
    wait = retry_after(response)
    if wait > _LONGEST_WAIT:
        return OutageError(f"{summary} It asks for a wait of {format_duration(wait)}.")
    if status == 429:
        return RateLimitedError(summary, wait)
    return TransientError(summary, wait)


def translate_failed_reply(body: object, where: str) -> MigratorError | None:
    """Return the error to raise for a reply whose status is a success and whose body has an `error`, or else None.

    Gateways answer so once the model has begun, and so does the Responses API. Only a fault of the key, the credit or
    the rate is an outage: the server is up, and may well answer for other sessions.
    """
    match body:
        case {"error": error} if error:
            pass
        case [{"error": error}, *_] | {"choices": [{"error": error}, *_]} if error:
            pass
        case _:
            return None
    code = str(as_object(error).get("code") or as_object(error).get("type"))
    status = _STATUS_OF_CODE.get(code, 500)
    if re.fullmatch(r"[45]\d\d", code):
        status = int(code)
    response = httpx.Response(status, json={"error": error})
    message = " ".join(_code_and_message(response)).strip()
    translated = translate_response(response, where)
    if status in (401, 402, 429) or isinstance(translated, FilteredError):
        return translated
    reason = f"the API answered with an error: {clip(message, 300)}"
    if isinstance(translated, RejectedError):
        return RejectedError(reason)
    return FailedReplyError(f"{where} answered with an error.", reason)


def _is_about_the_input(explanation: str) -> bool:
    return bool(_TOO_LONG.search(explanation) or _BAD_ATTACHMENT.search(explanation))


def _rejection(status: int, message: str) -> RejectedError:
    reason = f"the API answered {status}: {clip(message, 300)}"
    if _NEEDS_RESPONSES.search(message):
        reason += f" {_USE_RESPONSES}"
    return RejectedError(reason)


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
            upstream = as_object(error.get("metadata")).get("raw")  # a gateway's own message says little
            return _error_code(error), f"{error.get('message') or ''} {as_text(upstream)}".strip()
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
