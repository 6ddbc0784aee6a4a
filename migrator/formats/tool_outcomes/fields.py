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
    CallIntent,
    ToolOutcome,
    split_words,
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
_INTERRUPTED = ("cancelled", "canceled", "aborted", "interrupted", "incomplete")
_IN_PROGRESS = ("queued", "processing", "inprogress", "running")
_WAITING = ("pending", "awaiting", "requires")
_PARTLY_DONE = ("partial", "partialsuccess", "partialfailure")


def normalize_name(name: object) -> str:
    """Put a field name or a status in lower case, with nothing between its words."""
    return "".join(split_words(str(name)))


def is_report(result: JsonObject, intent: CallIntent) -> bool:
    """Return whether a result reports on the call, and is not a record.

    The report of a write may also contain a receipt: ids, times and an amount.
    """
    others = [
        key
        for key, value in result.items()
        if value is not None and normalize_name(key) not in _REPORT_FIELDS
    ]
    if intent.is_lookup:
        return not others
    return all(_RECEIPT_WORDS.intersection(split_words(key)) for key in others) or _is_operation(
        result, intent
    )


def _is_operation(result: JsonObject, intent: CallIntent) -> bool:
    """Return whether the result is a payment or a job. Its status is then the status of the work that was asked for."""
    if "amount" in result and _OPERATIONS.intersection(split_words(intent.call.name)):
        return True
    for words in map(split_words, result):
        if words[-1:] == ("id",):  # the first id is taken to be the record's own, such as `payment_id`
            return bool(_OPERATIONS.intersection(words))
    return False


def outcomes_in_fields(result: JsonObject, intent: CallIntent) -> list[ToolOutcome]:
    """List the outcomes, other than success, that the result's fields point to."""
    fields = {normalize_name(key): value for key, value in result.items()}
    report = is_report(result, intent)
    outcomes = [outcome_of_status(fields.get(name), intent, report=report) for name in _STATUS_FIELDS]
    outcomes += _outcomes_in_codes(fields, intent, report=report)
    outcomes += _outcomes_in_flags(fields)
    if FAILURE in outcomes or PARTIAL in outcomes:
        causes = set(_outcomes_in_explanation(fields))
        if PENDING in causes:  # a request for approval comes as an error
            return [PENDING]
        outcomes += causes & {UNKNOWN}
    return [outcome for outcome in outcomes if outcome != SUCCESS]


def _outcomes_in_codes(fields: JsonObject, intent: CallIntent, *, report: bool) -> Iterator[ToolOutcome]:
    if intent.is_lookup and "id" in fields:  # a stored record, such as a logged request
        return
    for name in ("status", *_HTTP_FIELDS):
        yield _outcome_of_code(fields.get(name))
    if report:
        code = fields.get("code")
        yield _outcome_of_code(code)
        if isinstance(code, str) and says_no_answer(code):  # a name such as ETIMEDOUT
            yield UNKNOWN


def _outcomes_in_flags(fields: JsonObject) -> Iterator[ToolOutcome]:
    if any(fields.get(name) is True for name in ("timedout", "timeout")):
        yield UNKNOWN
    if any(fields.get(name) in (False, "false") for name in _OK_FIELDS):
        yield FAILURE
    elif any(_is_set(fields.get(name)) for name in _ERROR_FIELDS):
        # GraphQL gives `errors` beside the `data` of the part that succeeded.
        has_data = "errors" in fields and _is_set(fields.get("data"))
        yield PARTIAL if has_data or claims_success(fields) else FAILURE


def claims_success(result: JsonObject) -> bool:
    """Return whether the result says outright that the call succeeded."""
    return any(result.get(name) is True for name in _OK_FIELDS) or result.get("status") in ("ok", "success")


def _is_set(value: object) -> bool:
    """Return whether the value contains anything but null, zero, "none" and the like."""
    if isinstance(value, dict):
        return any(map(_is_set, value.values()))
    return bool(value) and normalize_name(value) not in _UNSET


def _outcomes_in_explanation(fields: JsonObject) -> Iterator[ToolOutcome]:
    """Read the explanation of a failure, which may show that only the answer was lost."""
    for name, value in fields.items():
        if name in ("content", "result", "details", "body", "description", *_REPORT_FIELDS):
            yield from _outcomes_in_value(value)


def _outcomes_in_value(value: object) -> Iterator[ToolOutcome]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _outcomes_in_value(item)
    elif _outcome_of_code(value) == UNKNOWN:
        yield UNKNOWN
    elif isinstance(value, str) and any(map(str.isalnum, value)):
        yield outcome_of_error(value)


def outcome_of_status(status: object, intent: CallIntent, *, report: bool) -> ToolOutcome:
    """Read a status word. `report` is whether it is in a report on the call; otherwise it describes a record."""
    if not isinstance(status, str):
        return SUCCESS
    word = normalize_name(status)
    if word == "error":
        return SUCCESS if intent.asks_for(word) else FAILURE
    if intent.is_lookup and not report:
        return SUCCESS
    outcome = _outcome_of_word(word, report=report)
    if outcome != SUCCESS and intent.asks_for(status):
        return SUCCESS
    return outcome


def _outcome_of_word(word: str, *, report: bool) -> ToolOutcome:
    if word in _FAILED:
        return FAILURE
    if word in _UNANSWERED:
        return UNKNOWN
    if word in _PARTLY_DONE:
        return PARTIAL
    if word in _REFUSED:
        return FAILURE if report else UNKNOWN
    if report and word in _INTERRUPTED:
        return UNKNOWN
    if report and (word in _IN_PROGRESS or word.startswith(_WAITING)):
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
