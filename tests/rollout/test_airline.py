"""160 real support conversations, against a server that repeats their recorded replies."""

import json

import pytest

from tests.support.desk import REFUSAL
from tests.support.model_server import repeating

STEPS = [{"migrate": "5%"}, {"migrate": "100%"}, "switch_default"]


@pytest.fixture
def airline(project, data):
    path = data / "airline" / "sessions.jsonl"
    conversations = [json.loads(line) for line in path.read_text().splitlines()]
    repeat = repeating(conversations)
    project.agent.behaviour = lambda asked: REFUSAL if "Refuse everything" in asked.prompt else repeat(asked)
    imported = project.ok("import", path)
    assert (imported["sessions"], imported["user_turns"], imported["tool_calls"]) == (160, 1189, 928)
    return conversations


def policy(data, version):
    return data / "airline" / f"policy-{version}.md"


@pytest.mark.slow
def test_all_end_verified_and_roll_back(project, data, airline):
    v1 = policy(data, "v1")
    v2 = policy(data, "v2")

    run = project.run(STEPS, old=str(v1), new=str(v2))

    assert (run["status"], run["counts"]) == ("completed", {"verified": 160})
    assert project.prompts() == {v2.read_text().strip()}
    assert {asked.prompt for asked in project.agent.requests} == {v2.read_text().strip()}
    assert len(project.agent.requests) == sum(
        m["role"] == "assistant" for c in airline for m in c["messages"]
    )

    assert project.ok("rollback", "last")["counts"] == {"reverted": 160}
    assert project.prompts() == {airline[0]["messages"][0]["content"]}
    for conversation in airline[::16]:
        assert project.ok("show", conversation["id"])["messages"] == conversation["messages"][1:]


@pytest.mark.slow
def test_a_refusing_prompt_rolls_the_first_wave_back(project, data, airline):
    run = project.run(STEPS, old=str(policy(data, "v1")), new="refusing.md", code=3)

    assert (run["status"], run["counts"]) == ("rolled_back", {"reverted": 8, "skipped": 152})
    assert project.prompts() == {airline[0]["messages"][0]["content"]}
