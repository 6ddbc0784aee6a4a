"""Importing traces whose prompts were filled from a template."""

import json

from tests.support import desk

TEMPLATE = "You run a bicycle desk. Rider: {{rider}}. Weather: {{weather}}."


def hire(number, rider, weather="dry"):
    return desk.hire(number, TEMPLATE.replace("{{rider}}", rider).replace("{{weather}}", weather))


def imported(project, *conversations, instructions="v1.md"):
    project.write("v1.md", TEMPLATE)
    options = ["--instructions", instructions] if instructions else []
    return project.ok("import", project.traces(conversations), *options)


def test_each_session_is_on_the_template_and_is_replayed_with_its_own_values(project):
    assert imported(project, hire(1, "Ines"), hire(2, "Tom", "wet"))["warnings"] == []
    assert project.prompts() == {TEMPLATE}
    project.write("v2.md", "{{weather}} roads for {{rider}}.")

    assert project.run()["counts"]["verified"] == 2
    assert {asked.prompt for asked in project.agent.requests} == {"dry roads for Ines.", "wet roads for Tom."}
    assert project.ok("snapshot", "show", "s-002")["exact"]["context"] == {"rider": "Tom", "weather": "wet"}


def test_the_targets_default_serves_as_the_template(project):
    project.ok("adopt", "--instructions", project.write("default.md", TEMPLATE))
    imported(project, hire(1, "Ines"), instructions=None)
    assert project.prompts() == {TEMPLATE}


def test_a_prompt_that_does_not_fit_is_named_and_never_becomes_the_default(project):
    unclear = hire(2, "Tom. Weather: secret")
    done = imported(project, desk.hire(1), unclear)

    assert done["default"] is None
    assert "traces.jsonl:1: session s-001: its prompt does not fit" in done["warnings"][0]
    assert "session s-002: its prompt fits the template in more than one way" in done["warnings"][1]
    assert "secret" not in str(done["warnings"])
    assert TEMPLATE not in project.prompts()


def test_a_longer_trace_brings_newer_values(project):
    imported(project, hire(1, "Ines"))
    later = hire(1, "Ines", "wet")
    later["messages"] += [desk.user("Thanks."), desk.agent("Noted.")]
    imported(project, later)
    assert project.ok("show", "s-001")["context"]["weather"] == "wet"


def test_a_second_import_says_that_it_changes_no_pin(project):
    imported(project, hire(1, "Ines"), instructions=None)
    assert "already had another pin, such as s-001" in imported(project, hire(1, "Ines"))["warnings"][-1]


def test_a_trace_that_ends_with_another_agent_is_pinned_to_them_all(project):
    team = {"prompt": desk.V1, "tools": desk.TOOLS, "agents": {"repairs": {"prompt": TEMPLATE}}}
    project.write("team.json", json.dumps(team))
    imported(project, desk.hire(1), hire(2, "Tom"), instructions="team.json")
    assert len({session["instructions"] for session in project.ok("sessions")}) == 1
    assert project.ok("show", "s-002")["context"]["rider"] == "Tom"
