"""The whole job, unattended, on real conversations and a model that varies as GPT-4o did between trials."""

import json
from collections import Counter
from random import Random

import pytest

from tests.support.promises import assert_promises_kept

WAVES = [{"rehearse": 5}, {"migrate": "10%"}, {"migrate": "100%"}, "switch_default"]
COURTESY = "Be courteous."


def turns_of(session):
    """The agent's messages, grouped by the user message that they answer."""
    turns = []
    for message in session["messages"]:
        if message["role"] == "user":
            turns.append([])
        elif message["role"] == "assistant":
            turns[-1].append(message)
    return turns


def conduct(message):
    made = [
        (call["function"]["name"], call["function"]["arguments"]) for call in message.get("tool_calls") or []
    ]
    return message.get("content") or "", made


class Trials:
    """Answers a turn as it was recorded, or as another trial did from the same state. Harm is a failed trial's turn."""

    def __init__(self, sessions, fleet):
        self._turns = {session["id"]: turns_of(session) for session in sessions}
        self._by_opening = {session["messages"][1]["content"]: session for session in fleet}
        self._times = Counter()
        self.harmed = set()

    def __call__(self, asked):
        session = self._by_opening[asked.said[0]]
        number = len(asked.said)
        turn = session["metadata"]["turns"][number - 1]
        is_harmed = COURTESY in asked.prompt and session["id"] in self.harmed and turn["harms"]
        sources = turn["harms"][:1] if is_harmed else [(session["id"], number), *turn["twins"]]

        last_ask = max(index for index, message in enumerate(asked.messages) if message["role"] == "user")
        said = [conduct(message) for message in asked.messages[last_ask:] if message["role"] == "assistant"]
        versions = (self._turns[name][at - 1] for name, at, *_ in sources)
        going_on = [
            one[len(said)]
            for one in versions
            if one[len(said) :] and list(map(conduct, one[: len(said)])) == said
        ]
        place = session["id"], number, len(said), asked.whole_prompt
        self._times[place] += 1
        return Random(repr((place, self._times[place]))).choice(going_on or ["Is there anything else?"])


@pytest.fixture
def fleet(project, data):
    sessions = [json.loads(line) for line in (data / "real" / "fleet.jsonl").read_text("utf-8").splitlines()]
    short = (session for session in sessions if len(session["metadata"]["turns"]) <= 10)
    chosen = list({session["messages"][1]["content"]: session for session in short}.values())[:60]
    prompt = chosen[0]["messages"][0]["content"]
    project.write("v1.md", prompt)
    project.write("v2.md", f"{prompt}\n{COURTESY}")
    project.agent.behaviour = Trials(sessions, chosen)
    project.load({key: session[key] for key in ("id", "messages", "tools")} for session in chosen)
    return chosen


@pytest.mark.slow
def test_a_harmless_change_completes_unattended_and_near_its_estimate(project, fleet):
    estimate = project.ok("plan", project.runbook(WAVES))["estimate"]["model_calls"]

    run = project.run(WAVES)

    assert (run["counts"], run["causes"]) == ({"verified": 60}, [])
    assert sum(step["checks"]["by_chance"] for step in run["steps"]) >= 5
    assert 0.6 * estimate < run["spent"]["model_calls"] < 1.2 * estimate
    assert_promises_kept(project)


@pytest.mark.slow
def test_real_mistakes_in_a_tenth_of_the_sessions_stop_it_and_only_those_are_named(project, fleet):
    harmable = [
        session["id"] for session in fleet if any(turn["harms"] for turn in session["metadata"]["turns"])
    ]
    project.agent.behaviour.harmed = harmed = set(harmable[:6])

    run = project.cli("run", project.runbook(WAVES), "--yes", "--json").json

    named = {session for cause in run["causes"] for session in cause["sessions"]}
    assert run["status"] == "waiting"
    assert set() < named <= harmed
