"""Tests that what an API holds against one session neither stops the others nor passes."""

import pytest

from migrator.core.errors import OutageError, RejectedError
from tests.providers.test_client import ask, in_turn
from tests.support import desk
from tests.support.model_server import Http, completion


def stopped(reason, **fields):
    """A reply that has no message, as Gemini gives one that its filter stopped."""
    return Http(200, {"choices": [{"index": 0, "finish_reason": reason, **fields}]})


def failed(status, **error):
    return Http(status, {"error": error})


TOO_LARGE = failed(429, code="rate_limit_exceeded", message="Request too large for m: Limit 9, Requested 10.")
MODERATED = failed(403, code=403, message="No.", metadata={"flagged_input": "my usage limit"})
RIGHT_WORDS = "Bike 1 costs $12 a day."


@pytest.fixture(autouse=True)
def _no_backoff(monkeypatch):
    monkeypatch.setattr("migrator.providers.client._BACKOFF", lambda state: 0)


@pytest.mark.parametrize(
    "answer",
    [
        stopped("content_filter: PROHIBITED_CONTENT"),
        completion(RIGHT_WORDS, "RECITATION"),
        TOO_LARGE,
        MODERATED,
        failed(200, code=502, message="The provider hung up."),
    ],
    ids=["prohibited", "recitation", "too large", "moderated", "200 with an error"],
)
def test_only_the_session_at_fault_goes_unjudged(project, answer):
    project.agent.behaviour = lambda asked: answer if desk.bike(asked) == 1 else desk.desk(asked)
    reports = project.cli("replay", project.traces(desk.fleet(3)), "--to", "v2.md", "--json").json
    assert [report["verdict"] for report in reports] == ["pass", "inconclusive", "pass"]


@pytest.mark.parametrize(
    ("answer", "finish"),
    [
        (completion("So", "SAFETY"), "refusal"),
        (completion("So", "content_filter: RECITATION"), "cut_off"),
        (completion("So", "function_call_filter: MALFORMED_FUNCTION_CALL"), "cut_off"),
        (completion("So", "a reason from next year"), "cut_off"),
        (stopped("stop", native_finish_reason="RECITATION", message={"content": "So"}), "cut_off"),
        (stopped("stop", native_finish_reason="STOP", message={"content": "So"}), "stop"),
        (stopped("length"), "cut_off"),
        (completion("So", None), "stop"),
        (completion("So", "eos"), "stop"),
        (failed(200, code=403, message="Your input was flagged."), "refusal"),
    ],
)
async def test_only_a_normal_end_is_a_whole_reply(serve, answer, finish):
    assert (await ask(serve(lambda asked: answer).url)).finish == finish


@pytest.mark.parametrize(
    ("answer", "error", "attempts"),
    [
        (TOO_LARGE, RejectedError, 1),
        (failed(404, message="No endpoints found that support image input"), RejectedError, 1),
        (failed(200, code=400, message="Bad role."), RejectedError, 1),
        (Http(200, {"error": "It broke."}), RejectedError, 3),
        (stopped("stop", message={"content": "So"}, error={"code": 502}), RejectedError, 3),
        (Http(200, {"choices": []}), RejectedError, 3),
        (failed(200, code=402, message="No credit."), OutageError, 1),
        (failed(200, code=401, message="No such key."), OutageError, 1),
        (failed(403, message="This key may not use that model."), OutageError, 1),
        (Http(200, {"status": "This is some other server."}), OutageError, 3),
    ],
)
async def test_a_fault_of_one_request_is_told_from_an_outage(serve, answer, error, attempts):
    server = serve(lambda asked: answer)
    with pytest.raises(error):
        await ask(server.url)
    assert len(server.requests) == attempts


async def test_an_error_in_a_200_is_worth_another_attempt(serve):
    server = serve(in_turn(failed(200, code=502), "Hi."))
    assert (await ask(server.url)).message.text == "Hi."


def test_a_run_goes_on_checking_the_other_sessions(project):
    project.agent.behaviour = lambda asked: TOO_LARGE if desk.bike(asked) == 1 else desk.desk(asked)
    project.load(desk.fleet(3))
    run = project.run(code=4)
    assert run["counts"]["verified"] == 2
