"""Reads a tool call's outcome from the fields of a result: error flags, status codes and status words.

A result either reports on the call, or is a record that the call found or made. The `status` of an order or a
booking is the record's own, and does not say how the call went.
"""

from collections.abc import Iterator

from migrator.core.values import JsonObject
from migrator.formats.tool_outcomes.prose import outcome_of_error, says_no_answer
from migrator.formats.tool_outcomes.types import (
    FAILURE,
    PARTIAL,
    PENDING,
    SUCCESS,
    UNKNOWN,
    Asked,
    ToolOutcome,
    words_of,
)

# Field names and statuses are compared in lower case, with nothing between their words.
_ERROR_FIELDS = ("error", "errors", "iserror", "errormessage", "errorcode", "errortype", "exception")
_UNSET = ("", "0", "none", "null", "false", "ok", "success", "noerror")
_OK_FIELDS = ("ok", "success", "succeeded", "successful")
_STATUS_FIELDS = ("status", "state", "outcome")
_HTTP_FIELDS = ("statuscode", "httpstatus", "httpstatuscode", "httpcode")
MESSAGE_FIELDS = ("message", "msg", "detail", "reason", "statustext")
_REPORT_FIELDS = (
    *_ERROR_FIELDS,
    *_OK_FIELDS,
    *_STATUS_FIELDS,
    *_HTTP_FIELDS,
    *MESSAGE_FIELDS,
    "code",
    "title",
)
_RECEIPT_WORDS = {
    "id",
    "ref",
    "reference",
    "url",
    "at",
    "time",
    "timestamp",
    "eta",
    "retry",
    "amount",
    "currency",
}
_OPERATIONS = {"payment", "pay", "charge", "refund", "transfer", "payout", "transaction", "job", "operation"}

_FAILED = ("error", "failed", "failure", "fail")
_REFUSED = ("declined", "denied", "rejected", "unauthorized", "forbidden", "invalid", "notfound")
_UNANSWERED = ("timeout", "timedout", "gatewaytimeout", "deadlineexceeded", "internalerror", "unknown")
_BROKEN_OFF = ("cancelled", "canceled", "aborted", "interrupted", "incomplete")
_UNDER_WAY = ("queued", "processing", "inprogress", "running")
_WAITING = ("pending", "awaiting", "requires")
_PARTLY_DONE = ("partial", "partialsuccess", "partialfailure")


def simplified(name: object) -> str:
    return "".join(words_of(str(name)))


def is_report(result: JsonObject, asked: Asked) -> bool:
    """Whether a result reports on the call. A write's report may add a receipt: ids, times and an amount."""
    others = [
        key for key, value in result.items() if value is not None and simplified(key) not in _REPORT_FIELDS
    ]
    if asked.looks_up:
        return not others
    return all(_RECEIPT_WORDS.intersection(words_of(key)) for key in others) or _is_operation(result, asked)


def _is_operation(result: JsonObject, asked: Asked) -> bool:
    """Whether it is the record of a payment or a job. Their status is that of the work which was asked for."""
    if "amount" in result and _OPERATIONS.intersection(words_of(asked.call.name)):
        return True
    own_id = next((words for words in map(words_of, result) if words[-1:] == ("id",)), ())
    return bool(_OPERATIONS.intersection(own_id))


def signs_in(result: JsonObject, asked: Asked) -> list[ToolOutcome]:
    """List what the fields say against a plain success."""
    fields = {simplified(key): value for key, value in result.items()}
    report = is_report(result, asked)
    signs = [outcome_of_status(fields.get(name), asked, report=report) for name in _STATUS_FIELDS]
    signs += _codes(fields, asked, report=report)
    signs += _flags(fields)
    if FAILURE in signs or PARTIAL in signs:
        causes = set(_causes(fields))
        if PENDING in causes:  # a request for approval comes as an error
            return [PENDING]
        signs += causes & {UNKNOWN}
    return [sign for sign in signs if sign != SUCCESS]


def _codes(fields: JsonObject, asked: Asked, *, report: bool) -> Iterator[ToolOutcome]:
    if asked.looks_up and "id" in fields:  # a stored record, such as a logged request
        return
    for name in ("status", *_HTTP_FIELDS):
        yield _outcome_of_code(fields.get(name))
    if report:
        code = fields.get("code")
        yield _outcome_of_code(code)
        if isinstance(code, str) and says_no_answer(code):  # a name such as ETIMEDOUT
            yield UNKNOWN


def _flags(fields: JsonObject) -> Iterator[ToolOutcome]:
    if any(fields.get(name) is True for name in ("timedout", "timeout")):
        yield UNKNOWN
    if any(fields.get(name) in (False, "false") for name in _OK_FIELDS):
        yield FAILURE
    elif any(_is_set(fields.get(name)) for name in _ERROR_FIELDS):
        # GraphQL gives `errors` beside whatever `data` did come about.
        has_data = "errors" in fields and _is_set(fields.get("data"))
        yield PARTIAL if has_data or claims_success(fields) else FAILURE


def claims_success(result: JsonObject) -> bool:
    return any(result.get(name) is True for name in _OK_FIELDS) or result.get("status") in ("ok", "success")


def _is_set(value: object) -> bool:
    """Whether it holds anything but null, zero, "none" and the like."""
    if isinstance(value, dict):
        return any(map(_is_set, value.values()))
    return bool(value) and simplified(value) not in _UNSET


def _causes(fields: JsonObject) -> Iterator[ToolOutcome]:
    """Read the explanation of a failure, which may show that only the answer was lost."""
    for name, value in fields.items():
        if name in ("content", "result", "details", "body", "description", *_REPORT_FIELDS):
            yield from _causes_in(value)


def _causes_in(value: object) -> Iterator[ToolOutcome]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _causes_in(item)
    elif _outcome_of_code(value) == UNKNOWN:
        yield UNKNOWN
    elif isinstance(value, str) and any(map(str.isalnum, value)):
        yield outcome_of_error(value)


def outcome_of_status(status: object, asked: Asked, *, report: bool) -> ToolOutcome:
    """Read a status word. Unless it is in a `report`, it is a record's own."""
    if not isinstance(status, str):
        return SUCCESS
    word = simplified(status)
    if word == "error":
        return SUCCESS if asked.wants(word) else FAILURE
    if asked.looks_up and not report:
        return SUCCESS
    outcome = _outcome_of_word(word, report=report)
    return SUCCESS if outcome == SUCCESS or asked.wants(status) else outcome


def _outcome_of_word(word: str, *, report: bool) -> ToolOutcome:
    if word in _FAILED:
        return FAILURE
    if word in _UNANSWERED:
        return UNKNOWN
    if word in _PARTLY_DONE:
        return PARTIAL
    if word in _REFUSED:
        return FAILURE if report else UNKNOWN
    if report and word in _BROKEN_OFF:
        return UNKNOWN
    if report and (word in _UNDER_WAY or word.startswith(_WAITING)):
        return PENDING
    return SUCCESS


def _outcome_of_code(value: object) -> ToolOutcome:
    """Read an HTTP status. A server's error does not say how far the work had got."""
    if not isinstance(value, str | int):
        return SUCCESS
    digits = str(value).partition(" ")[0]
    if len(digits) != 3 or not digits.isdecimal():
        return SUCCESS
    code = int(digits)
    if code in (408, 499) or 500 <= code < 600:
        return UNKNOWN
    if 400 <= code < 500:
        return FAILURE
    return {202: PENDING, 207: PARTIAL}.get(code, SUCCESS)
