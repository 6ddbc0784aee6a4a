"""A slip in a runbook's agents, slots or tools is named, and never ends as a run that seems to have tested it."""

import json

import pytest

from tests.support.desk import V1, agent, conversation, user

STOCK = {
    "type": "function",
    "function": {"name": "stock", "parameters": {"properties": {"sku": {"type": "string"}}}},
}
OLD = {
    "name": "desk",
    "prompt": V1,
    "tools": [STOCK],
    "agents": {"repairs": {"prompt": "You mend bicycles."}},
}
NEW = {"agents": {"repairs": {"prompt": "You mend bicycles in {{town}}."}}}
ADDRESS = "http_url: 'http://127.0.0.1:9/tools'"


@pytest.fixture
def runbook(project):
    """Imports a session that `repairs` answered, and returns a function that writes a runbook for it."""
    project.agent.behaviour = lambda asked: "On Friday."
    reply = agent("On Friday.") | {"agent": "repairs"}
    traces = project.traces([conversation("s", user("When is it ready?"), reply, prompt="", tools=[])])
    project.ok("import", traces, "--instructions", project.write("old.json", json.dumps(OLD)))

    def write(more="", new=NEW):
        project.write("new.json", json.dumps(new))
        start = "version: 1\nname: r\nreason: r\nfrom: old.json\nto: new.json\n"
        return project.write("r.yaml", f"{start}steps: [migrate: 100%, switch_default]\n{more}\n")

    return write


def said(result):
    return " ".join((result.out + result.err).split())


def test_a_misspelt_agent_is_named_and_holds_the_run_before_the_default_switches(project, runbook):
    path = runbook(new={"agents": {"repair": {"prompt": "Refuse."}}})
    assert "The nearest name in use is `repairs`" in said(project.cli("plan", path))

    held = project.cli("run", path, "--yes")
    assert (held.code, "spoke in no session that was replayed" in said(held)) == (4, True)

    project.ok("review", "last", "--kind", "inconclusive", "--accept", "--reason", "It is a new agent.")
    assert project.ok("resume", "last", "--foreground")["status"] == "completed"


def test_an_agent_that_never_spoke_is_not_covered_by_another_that_did(project, runbook):
    path = runbook(new={"agents": {"repairs": {"prompt": "Mend."}, "in_a_tool": {"prompt": "Refuse."}}})
    held = project.cli("run", path, "--yes")
    assert (held.code, "spoke in no session that was replayed" in said(held)) == (4, True)

    project.ok("review", "last", "--kind", "inconclusive", "--accept", "--reason", "It was tried by hand.")
    assert "not tested: the change to `in_a_tool`" in said(project.cli("resume", "last", "--foreground"))


def test_an_agent_that_spoke_needs_no_warning_and_no_hold(project, runbook):
    done = project.cli("run", runbook("slots: {town: 7}"), "--yes")
    assert (done.code, "Warning" in done.out + done.err) == (0, False)


def test_the_main_agent_cannot_be_changed_as_another(project, runbook):
    path = runbook(new={"agents": {"desk": {"prompt": "Refuse."}}})
    traces = project.traces([conversation("t", user("Hello"), agent("Hello"), prompt="", tools=[])])
    for command in (["run", path, "--yes"], ["replay", traces, "--from", "old.json", "--to", "new.json"]):
        refused = project.cli(*command)
        assert (refused.code, "`desk` is the main agent" in said(refused)) == (2, True)


def test_the_plan_shows_a_new_name_for_the_main_agent(project, runbook):
    assert "name of the main agent: desk -> dsek" in said(project.cli("plan", runbook(new={"name": "dsek"})))


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        ("slots: {town: 007}", "007 would be read as 7"),
        ("slots: {town: 1.10}", "1.10 would be read as 1.1"),
        ("slots: {town: }", "the slot `town` has no value"),
        ("tools: {fixtures: [{tool: stock, result: {zip: [01234]}}]}", "01234 would be read as 1234"),
        ("tools: {fixtures: [{tool: stock, arguments: {skew: a}, result: 1}]}", "no argument `skew`"),
        ("tools: {fixtures: [{tool: stock, arguments: {sku: 12}, result: 1}]}", "no call would fit 12"),
        (f"tools: {{live: [{{tools: [stock], {ADDRESS}, timeout: 0s}}]}}", "must be more than 0"),
        ("tools: {live: [{tools: [stock], http_url: 'http://127.0.0.1:9/{name}'}]}", "no other slot"),
        ("tools: {live: [{tools: [stock], http_url: 'http://127.0.0.1:99999'}]}", "out of range"),
    ],
)
def test_a_value_that_would_be_misread_is_refused_by_line(project, runbook, more, cause):
    refused = project.cli("plan", runbook(more))
    assert (refused.code, "r.yaml:7" in refused.err, cause in said(refused)) == (2, True, True)


@pytest.mark.parametrize(
    ("tools", "warning"),
    [
        ("fixtures: [{tool: stok, result: {price: 1.10}}]", "The nearest name in use is `stock`"),
        (f"live: [{{tools: [stock], {ADDRESS}, api_key_env: NO_SUCH_KEY}}]", "NO_SUCH_KEY is not set"),
        pytest.param(
            "live: [{tools: [stock], command: [./no-such-program]}]",
            "there is no program",
            marks=pytest.mark.integration,
        ),
        pytest.param(
            "live: [{tools: [stock], command: [sh], cwd: nowhere}]",
            "there is no folder",
            marks=pytest.mark.integration,
        ),
    ],
)
def test_a_tool_that_could_never_answer_is_a_warning(project, runbook, tools, warning):
    planned = project.cli("plan", runbook(f"tools: {{{tools}}}"))
    assert (planned.code, warning in said(planned)) == (0, True)
