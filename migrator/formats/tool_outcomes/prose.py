"""Reads a tool call's outcome from text: the wording of agent frameworks, and plain English."""

import re

from migrator.formats.tool_outcomes.types import FAILURE, PENDING, SUCCESS, UNKNOWN, CallIntent, ToolOutcome

_OPENING_CHARACTERS = 500
"""Only this much of a result is searched, since it says how the call went near its start."""
_MAX_STATUS_CHARACTERS = 200
"""A look-up's result that is longer than this is taken for a document, which may merely mention a timeout."""
_MAX_ERROR_CHARACTERS = 4000

# Frameworks put these words before the error's own text, which some of them leave out.
_ERROR_WRAPPER = re.compile(
    r"An error occurred while (running the tool|parsing tool arguments)\.( Please try again[^.]*\.)?( Error:)?"
    r"|Error (executing|invoking) tool '[^']*' with kwargs .*? with error:"  # LangGraph
    r"|Error executing tool [\w.-]+:?"  # MCP
    r"|Tool '[^']*' failed after \d+ attempts? with"  # LangChain's retries
    r"|Tool execution error\b"
    r"|Invoking `[^`]*` failed with an internal error"  # ADK
    r"|(Unexpected error during MCP tool execution|MCP tool execution failed):"
    r"|Error:",
    re.DOTALL,
)
_ADVICE = re.compile(r"Please (fix your mistakes|fix the error and try again|try again)\.")
_NEVER_RAN = re.compile(
    r"Tool execution was not approved|Tool execution for \S+ was manually rejected|Tool '[^']*' not found"
    r"|User rejected the tool call|Tool call limit exceeded|This tool call is rejected|Unknown tool:"
    r"|Invoking `[^`]*` failed (as|due to)"
)
_AWAITS_APPROVAL = "This tool call requires confirmation"
_WITHHELD = "Output withheld by an output guardrail"

_NO_ANSWER = re.compile(
    r"timed?[ _-]?out|deadline[ _]?(was )?exceeded|took too long|no (response|reply|answer) (from|within|after)"
    r"|(did not|didn't) (respond|reply|answer|complete|finish)"
    r"|connection[ _]?(was )?(error|reset|closed|lost|aborted|dropped)|ECONN(RESET|ABORTED)|\bEPIPE\b"
    r"|broken ?pipe|socket hang up|(server|remote) ?disconnected|ReadError|RemoteProtocolError|CancelledError|network error"
    r"|upstream connect error|reset before headers|^UNAVAILABLE$"
    r"|bad gateway|service unavailable|internal[ _]?(server[ _]?)?error|\b5\d\d server error"
    r"|\b(http(/[\d.]+)?|status|status[ _]code|error|error code)\W{1,3}(5\d\d|408)\b"
    r"|(outcome|result|status) (is )?unknown|may (or may not )?have (been|gone|succeeded)",
    re.IGNORECASE,
)
_TIMEOUT_SETTING = re.compile(
    r"timeouts?(( \w+){0,2} (set|updated|changed)\b| is \d|\w* ?= ?\d)", re.IGNORECASE
)
_OPENS_WITH_FAILURE = re.compile(
    r"\W*(\w*error|\w*exception|failed|failure|traceback|an? (\w+ )?(error|exception) (occurred|was)"
    r"|(sorry\W+)?(could ?n[o']t|cannot|can't|unable to)|invalid|unauthori[sz]ed|forbidden|not found"
    r"|http(/[\d.]+)?\W+4\d\d|4\d\d (client error|bad request|unauthori[sz]ed|forbidden|not found))\b",
    re.IGNORECASE,
)
_SUBJECT = (
    r"\W*(?:(?:the|your) )?(?:(?!but |and |\w+ed )[a-z]+ ){0,2}?(?:(?:is|was|has|has been|still|is still) )?"
)
_SUBJECT_FAILED = re.compile(
    rf"{_SUBJECT}(?<!no )(?<!not )(?P<state>failed|declined|denied|rejected)\b", re.IGNORECASE
)
_SUBJECT_WAITS = re.compile(
    rf"{_SUBJECT}(?P<state>pending|queued|processing|in progress|being processed|accepted for processing)"
    r"(?=\s*($|[^\w\s]|(for|and|approval|review|confirmation)\b))",
    re.IGNORECASE,
)
_MENTIONS_FAILURE = re.compile(
    r"(?<!\b0 )(?<!\bno )(?<!\bnone )\b(failed|declined)\b(?!\W{1,3}0\b)", re.IGNORECASE
)


def outcome_of_error(text: str) -> ToolOutcome:
    """Read the text of a result that is known to be an error.

    The failure is certain only if the text gives a cause, and the cause is not that the answer was lost.
    """
    text = text.strip()
    if text.startswith(_AWAITS_APPROVAL):
        return PENDING
    if _NEVER_RAN.match(text):
        return FAILURE
    if wrapper := _ERROR_WRAPPER.match(text):
        text = text[wrapper.end() :]
    if len(text) > _MAX_ERROR_CHARACTERS:  # a traceback names its error last
        half = _MAX_ERROR_CHARACTERS // 2
        text = f"{text[:half]} {text[-half:]}"
    cause = _ADVICE.sub("", text)
    if _NO_ANSWER.search(cause) or not any(map(str.isalnum, cause)):
        return UNKNOWN
    return FAILURE


def outcome_of_text(text: str, intent: CallIntent) -> ToolOutcome:
    """Read a result that nothing else marks as an error."""
    text = text.strip()
    opening = text[:_OPENING_CHARACTERS]
    if opening.startswith(_AWAITS_APPROVAL):
        return PENDING
    if opening.startswith(_WITHHELD):
        return UNKNOWN
    if any(pattern.match(opening) for pattern in (_ERROR_WRAPPER, _NEVER_RAN, _OPENS_WITH_FAILURE)):
        return outcome_of_error(text)
    if intent.is_lookup and len(text) > _MAX_STATUS_CHARACTERS:
        return SUCCESS
    if _NO_ANSWER.search(_TIMEOUT_SETTING.sub("", opening)):
        return UNKNOWN
    if intent.is_lookup:
        return SUCCESS
    return _outcome_of_write(opening, intent)


def _outcome_of_write(opening: str, intent: CallIntent) -> ToolOutcome:
    """Read the opening words of a write's result, such as "The payment was declined"."""
    if failed := _SUBJECT_FAILED.match(opening):
        return SUCCESS if intent.asks_for(failed["state"]) else FAILURE
    if waits := _SUBJECT_WAITS.match(opening):
        return SUCCESS if intent.asks_for(waits["state"]) else PENDING
    # "Booked, but the email failed" has had some effect.
    mention = _MENTIONS_FAILURE.search(opening[:_MAX_STATUS_CHARACTERS])
    if mention and not intent.asks_for(mention[1]):
        return UNKNOWN
    return SUCCESS


def says_no_answer(text: str) -> bool:
    """Return whether the text tells of a timeout, a lost connection or a server error."""
    return bool(_NO_ANSWER.search(text))
