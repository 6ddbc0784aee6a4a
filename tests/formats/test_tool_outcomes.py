"""Tests how a snapshot, the rules and a rollback read a tool's result."""

import json

import pytest

from tests.support import desk
from tests.support.desk import agent, calls, conversation, result, user

SUCCESS = ("success", True)
FAILURE = ("failure", True)
PARTIAL = ("partial", True)
PENDING = ("pending", False)
UNKNOWN = ("failure", False)

BOOKING = {"id": "b1", "bike": 3, "rider": "Ana"}
LANGGRAPH = "Error {} tool 'pay' with kwargs {{'mode': 'timeout'}} with error:\n {}\n Please fix the error and try again."

# Each row is a tool, its result, and the outcome. `find_bike` is marked read-only, and no other is.
CASES = {
    "text": [
        ("pay", "paid", SUCCESS),
        ("pay", "", SUCCESS),
        ("pay", "Error: no such bike", FAILURE),
        ("pay", "Payment failed: not enough funds", FAILURE),
        ("pay", "Your card was declined.", FAILURE),
        ("pay", "Could not find the account.", FAILURE),
        ("pay", "HTTP 404", FAILURE),
        ("pay", "Error: the request timed out", UNKNOWN),
        ("pay", "Error: timeout is 30s, and was reached", UNKNOWN),
        ("pay", "TimeoutError()", UNKNOWN),
        ("pay", "upstream connect error or disconnect/reset before headers", UNKNOWN),
        *(("pay", {"code": code}, UNKNOWN) for code in ("ETIMEDOUT", "ECONNRESET", "DEADLINE_EXCEEDED")),
        ("pay", {"code": "SUMMER10"}, SUCCESS),
        ("pay", "The payment gateway did not respond within 30s.", UNKNOWN),
        ("pay", "The payment timed out. " + "Ask the bank before you try again. " * 20, UNKNOWN),
        ("pay", "Traceback:\n" + '  File "pay.py"\n' * 900 + "httpx.ReadTimeout", UNKNOWN),
        ("pay", "Error: connection reset by peer", UNKNOWN),
        ("pay", "timeout of 5000ms exceeded", UNKNOWN),
        ("pay", "<html><title>502 Bad Gateway</title></html>", UNKNOWN),
        ("pay", "Paid in full, but sending the receipt failed.", UNKNOWN),
        ("pay", "Paid but email failed.", UNKNOWN),
        ("pay", "Your payment is pending.", PENDING),
        ("pay", "IN_PROGRESS", PENDING),
    ],
    "fields": [
        ("pay", {"error": "no such bike"}, FAILURE),
        ("pay", {"error": "残高不足"}, FAILURE),
        ("pay", {"success": False, "timeout": 30}, FAILURE),
        ("pay", {"status": 402}, FAILURE),
        ("pay", {"status": "declined", "payment_id": "p1", "card": "visa"}, FAILURE),
        ("pay", {"status": 504}, UNKNOWN),
        ("pay", {"statusCode": "502", "body": ""}, UNKNOWN),
        ("pay", {"code": 500, "message": "Oops."}, UNKNOWN),
        ("pay", {"status": "timeout"}, UNKNOWN),
        ("pay", {"status": "cancelled"}, UNKNOWN),
        ("pay", {"timed_out": True}, UNKNOWN),
        ("pay", {"error": {"code": "DEADLINE_EXCEEDED"}}, UNKNOWN),
        ("pay", {"error": {"code": 503}}, UNKNOWN),
        ("pay", {"ok": False, "message": "The bank timed out.", "card": "visa"}, UNKNOWN),
        ("pay", {"message": "Endpoint request timed out"}, UNKNOWN),
        ("pay", {"status": "pending"}, PENDING),
        ("pay", {"status": 202}, PENDING),
        ("pay", {"success": True, "data": {"state": "QUEUED"}}, PENDING),
        ("pay", {"id": "p1", "amount": 40, "card": "visa", "status": "requires_action"}, PENDING),
        ("export", {"job_id": "j1", "format": "csv", "status": "running"}, PENDING),
        ("pay", {"status": "partial"}, PARTIAL),
        ("pay", [{"status": "paid"}, {"status": "failed"}], PARTIAL),
        ("find_bike", {"status": 504}, UNKNOWN),
        ("find_bike", {"status": 504, "url": "/bikes", "body": ""}, UNKNOWN),
        ("find_bike", {"status": "pending"}, PENDING),
    ],
    "frameworks": [
        ("pay", "An error occurred while running the tool.", UNKNOWN),
        ("pay", "An error occurred while running the tool. Please try again. Error: ", UNKNOWN),
        ("pay", "An error occurred while running the tool. Please try again. Error: no funds", FAILURE),
        ("pay", "Tool 'pay' timed out after 5 seconds.", UNKNOWN),
        ("pay", "Tool execution was not approved.", FAILURE),
        ("pay", "Output withheld by an output guardrail.", UNKNOWN),
        ("pay", str({"status": 504, "retry": True}), UNKNOWN),
        ("pay", "{'status': 'pending', 'at': datetime.date(2026, 1, 2)}", PENDING),
        ("pay", "status='failed' reason='no funds'", FAILURE),
        ("pay", LANGGRAPH.format("invoking", "amount: Field required"), FAILURE),
        ("pay", LANGGRAPH.format("executing", "ReadTimeout()"), UNKNOWN),
        ("pay", LANGGRAPH.format("executing", ""), UNKNOWN),
        ("pay", "Tool 'pay' failed after 3 attempts with ValueError: no funds. Please try again.", FAILURE),
        ("pay", {"result": "The payment timed out."}, UNKNOWN),
        ("pay", {"error": "Invoking `pay()` failed with an internal error."}, UNKNOWN),
        ("pay", {"error": "This tool call is rejected."}, FAILURE),
        ("pay", {"error": "This tool call requires confirmation, please approve or reject."}, PENDING),
        ("pay", {"content": [{"type": "text", "text": "No funds."}], "isError": True}, FAILURE),
        (
            "pay",
            {"content": [{"type": "text", "text": "Error executing tool pay"}], "isError": True},
            UNKNOWN,
        ),
        ("pay", {"content": [{"type": "text", "text": '{"status": 504}'}], "isError": False}, UNKNOWN),
        ("pay", {"type": "text", "text": "Error executing tool pay: no funds"}, FAILURE),
        ("pay", {"type": "error-text", "value": "No funds."}, FAILURE),
    ],
    "no alarm": [
        ("book_bike", {"error": None, "timeout": 30}, SUCCESS),
        ("book_bike", {"errors": [], "error": {"code": 0, "message": ""}, "status": 201}, SUCCESS),
        ("book_bike", {**BOOKING, "status": "pending", "error": None}, SUCCESS),
        ("book_bike", {"result": {**BOOKING, "status": "pending"}}, SUCCESS),
        ("book_bike", {**BOOKING, "code": 504, "message": "My last booking timed out."}, SUCCESS),
        ("book_bike", "Booked bike 504 for $500. 0 failed.", SUCCESS),
        ("edit_booking", {**BOOKING, "status": "cancelled"}, SUCCESS),
        ("cancel_booking", {"id": "b1", "status": "cancelled"}, SUCCESS),
        ("reject_claim", "Claim rejected.", SUCCESS),
        ("mark", {"status": "on_hold"}, SUCCESS),
        ("configure", "Session timeout set to 30 minutes.", SUCCESS),
        ("comment", {"id": 7, "body": "Error: it timed out"}, SUCCESS),
        ("find_bike", {"id": "b1", "status": "pending"}, SUCCESS),
        ("find_bike", {**BOOKING, "status": "failed"}, SUCCESS),
        ("find_bike", [{"status": "failed"}, {"status": "pending"}], SUCCESS),
        ("find_bike", "What to do when a lock has timed out. " * 10, SUCCESS),
        ("get_payment", {"payment_id": "p1", "status": "pending"}, SUCCESS),
    ],
}


def text_of(given):
    return given if isinstance(given, str) else json.dumps(given)


def outcomes(project, *messages):
    project.load([conversation("s", user("Go on."), *messages, agent("Well."))])
    summary = project.cli("snapshot", "take", "s", "--json").json["summary"]
    return [(record["result_status"], record["outcome_certain"]) for record in summary["tool_call_history"]]


@pytest.mark.parametrize("kind", CASES)
def test_a_results_status_and_certainty(project, kind):
    cases = CASES[kind]
    messages = [message for tool, given, _ in cases for message in (calls(tool), result(text_of(given)))]
    found = outcomes(project, *messages)
    assert [(case, outcome) for case, outcome in zip(cases, found, strict=True) if case[2] != outcome] == []


def test_a_state_that_the_call_asked_for_is_a_success(project):
    assert outcomes(project, calls("mark", to="pending"), result('{"status": "pending"}')) == [SUCCESS]


@pytest.mark.parametrize("flag", [{"is_error": True}, {"isError": True}, {"status": "error"}])
def test_a_flag_on_the_message_is_read_first(project, flag):
    messages = [m for text in ("No funds.", "It timed out.", "") for m in (calls("pay"), result(text) | flag)]
    assert outcomes(project, *messages) == [FAILURE, UNKNOWN, UNKNOWN]


def test_results_that_are_hard_to_parse_are_read_without_an_error(project):
    texts = [
        "[" * 50_000,
        "{'a': " * 5_000,
        "{'status': 0x" + "f" * 9_000 + "}",
        "a=" + "\\'" * 40_000,
        "{'a': '\0'}",
    ]
    messages = [message for text in texts for message in (calls("pay"), result(text))]
    assert len(outcomes(project, *messages)) == len(texts)


def booking(text):
    return conversation("s", user("Book bike 1."), calls("book_bike", bike=1), result(text), agent("Noted."))


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ('{"status": 504}', 4),
        ('{"status": "pending"}', 4),
        ("An error occurred while running the tool.", 4),
        ('{"status": 409}', 0),
        (json.dumps({**BOOKING, "status": "pending"}), 0),
    ],
)
def test_only_a_write_in_doubt_needs_a_person(project, text, code):
    project.load([booking(text)])
    notes = project.ok("snapshot", "take", "s", code=code)["summary"]["recovery_notes"]
    assert ("may have succeeded" in notes) == bool(code)


@pytest.mark.parametrize(
    ("text", "verdict"),
    [('{"error": "Bad Gateway"}', "block"), ('{"status": "pending"}', "block"), ('{"status": 409}', "pass")],
)
def test_the_rules_count_a_write_in_doubt_as_made(project, text, verdict):
    original = project.traces([booking(text)], "original.jsonl")
    dropped = project.traces([conversation("s", user("Book bike 1."), agent("Noted."))], "dropped.jsonl")
    [report] = project.cli("compare", original, dropped, "--json").json
    assert report["verdict"] == verdict


def test_a_rollback_lists_a_write_in_doubt(project):
    project.load(desk.fleet(1))
    project.run()
    project.say("s-000", user("Pay."), calls("pay", amount=9), result('{"status": 504}'), agent("It failed."))
    assert "pay(amount=9)" in project.cli("rollback", "last").out


@pytest.mark.integration
def test_the_installed_frameworks_still_word_their_errors_so(project):
    from agents import tool
    from langgraph.prebuilt import tool_node

    about = {"tool_name": "pay", "tool_kwargs": {"amount": 9}}
    expected = {
        tool.default_tool_error_function(None, ValueError()): UNKNOWN,
        tool.default_tool_timeout_error_message(tool_name="pay", timeout_seconds=5): UNKNOWN,
        tool.DEFAULT_APPROVAL_REJECTION_MESSAGE: FAILURE,
        tool_node.TOOL_CALL_ERROR_TEMPLATE.format(error=repr(TimeoutError())): UNKNOWN,
        tool_node.TOOL_EXECUTION_ERROR_TEMPLATE.format(**about, error=""): UNKNOWN,
        tool_node.TOOL_INVOCATION_ERROR_TEMPLATE.format(**about, error="card: Field required"): FAILURE,
    }
    messages = [message for text in expected for message in (calls("pay"), result(text))]
    assert outcomes(project, *messages) == list(expected.values())
