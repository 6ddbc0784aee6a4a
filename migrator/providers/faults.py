"""Turns a model API's failures into ours: transient, an outage, or this request's own fault."""

import re

import httpx

from migrator.core.errors import MigratorError, OutageError, RejectedError
from migrator.core.text import clip

_TRANSIENT = (408, 409, 429)
_ABOUT_THE_REQUEST = (400, 413, 422)
_OUT_OF_QUOTA = ("insufficient_quota", "credit_balance_exhausted")
_TOO_LONG = re.compile(r"context[ _](length|size|window)|prompt is too long", re.IGNORECASE)
_LONGEST_WAIT = 60.0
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


def fault_of(response: httpx.Response, where: str) -> MigratorError:
    """An outage is logged, so it gives the API's code and never its message, which may quote keys or content."""
    status = response.status_code
    code, message = _details(response)
    if status in _ABOUT_THE_REQUEST or _TOO_LONG.search(f"{code} {message}"):
        return RejectedError(f"the API answered {status}: {clip(message or code, 300)}")
    summary = f"{where} answered {status}{f' ({code})' if code else ''}."
    if (status in _TRANSIENT or status >= 500) and code not in _OUT_OF_QUOTA:
        return TransientError(summary, _retry_after(response))
    return OutageError(summary, hint=_HINTS.get(status, ""))


def _details(response: httpx.Response) -> tuple[str, str]:
    try:
        body = response.json()
    except ValueError:
        return "", response.text
    match body:
        case {"error": dict(error)} | [{"error": dict(error)}, *_]:
            codes = (error.get("code"), error.get("type"))
            code = next((c for c in codes if isinstance(c, str) and re.fullmatch(r"[\w.-]{1,60}", c)), "")
            return code, str(error.get("message") or "")
        case {"error": str(message)} | {"message": str(message)}:
            return "", message
    return "", response.text


def _retry_after(response: httpx.Response) -> float:
    try:
        return min(float(response.headers.get("retry-after", 0)), _LONGEST_WAIT)
    except ValueError:
        return 0
