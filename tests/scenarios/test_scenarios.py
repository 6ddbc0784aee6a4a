"""`migrator record`, the replay provider and `migrator scenario`."""

import asyncio
import json
import shutil
from pathlib import Path

import pytest

from tests.support import desk
from tests.support.desk import V2, agent, hire, user

EXAMPLE = Path(__file__).parents[2] / "runbooks" / "scenario"
PRICE, BOOK = "What does bike 1 cost?", "Book bike 1."


def playing(project, options=""):
    project.write("migrator.toml", f'[models.agent]\napi = "replay"\nrecording = "hire.json"\n{options}')


@pytest.fixture
def recorded(project):
    project.load([hire(1)])
    project.ok("record", "s-001", "--out", "hire.json")
    playing(project)


def scenario(project, *turns, **more):
    spec = {
        "turns": [{"role": "user", "content": text, "assertions": asserted} for text, *asserted in turns],
        **more,
    }
    return project.write("test.yaml", json.dumps({"kind": "Scenario", "spec": spec}, indent=1))


def must(kind, **params):
    return {"type": kind, "params": params}


def test_the_example_passes(project):
    done = project.cli("scenario", EXAMPLE / "config.arena.yaml")
    assert done.code == 0
    assert "Total: 1 of 1 scenario passed; 2 turns; 5 assertions passed, 0 failed." in done.out
    assert "protocol level" in done.out


def test_promptarenas_example_runs_unchanged_from_anywhere(project, data):
    copy = shutil.copytree(data / "formats/promptkit/session-replay", project.folder / "elsewhere")
    assert project.cli("scenario", copy / "config.arena.yaml").code == 0

    path = copy / "scenarios/geography.scenario.yaml"
    path.write_text(path.read_text().replace("Seine", "Loire"))
    done = project.cli("scenario", copy / "config.arena.yaml")
    assert (done.code, "lacks 'Loire'" in done.out) == (3, True)


@pytest.mark.parametrize(
    ("assertion", "passed"),
    [
        (must("content_includes", patterns=["BOOKED", "it"]), True),
        (must("content_includes", patterns=["booked", "paid"]), False),
        (must("content_includes_any", patterns=["paid", "booked"]), True),
        (must("content_includes_any", patterns=["paid"]), False),
        (must("content_excludes", patterns="sorry"), True),
        (must("content_excludes", patterns=["booked"]), False),
        (must("content_matches", pattern="^It is"), True),
        (must("content_matches", pattern=r"\d"), False),
        (must("tools_called", tools=["book_bike"]), True),
        (must("tools_called", tool_names=["find_bike"]), False),
        (must("tools_not_called", tools=["book_bike"]), False),
    ],
)
def test_each_assertion_can_pass_and_fail(project, recorded, assertion, passed):
    [result] = project.ok("scenario", scenario(project, [PRICE], [BOOK, assertion]), code=0 if passed else 3)
    assert result["turns"][1]["assertions"][0]["passed"] is passed
    assert project.agent.requests == []


@pytest.mark.parametrize(
    ("match", "said", "replies"),
    [
        ("turn", ["Anything.", "At all."], ["Bike 1 costs $12 a day.", "It is booked."]),
        ("content", [BOOK, PRICE], ["It is booked.", "Bike 1 costs $12 a day."]),
        ("turn", [PRICE, BOOK, "More?"], ["Bike 1 costs $12 a day.", "It is booked.", ""]),
        ("content", ["Anything.", BOOK], ["", ""]),
    ],
)
def test_matching_and_a_miss_is_an_error(project, recorded, match, said, replies):
    playing(project, f'match = "{match}"')
    turns = ([text, must("content_excludes", patterns=["sorry"])] for text in said)

    [result] = project.ok("scenario", scenario(project, *turns), code=0 if all(replies) else 3)

    assert [turn["reply"] for turn in result["turns"]] == replies
    assert [turn["assertions"][0]["passed"] for turn in result["turns"]] == [
        bool(text) or None for text in replies
    ]


@pytest.mark.parametrize(
    ("options", "waits"),
    [
        ("", []),
        ('timing = "realtime"', [8]),
        ('timing = "accelerated"', [4]),
        ('timing = "accelerated"\nspeed = 16', [0.5]),
    ],
)
def test_timing(project, monkeypatch, options, waits):
    events = [
        {"Type": "message.created", "Offset": 2 * 10**9, "Data": {"Role": "user", "Content": "Hello."}},
        {"Type": "provider.call.started", "Offset": 3 * 10**9},
        {"Type": "message.created", "Offset": 10 * 10**9, "Data": {"Role": "assistant", "Content": "Noted."}},
    ]
    project.write("hire.json", json.dumps({"events": events}))
    playing(project, options)
    asked_for, sleep = [], asyncio.sleep
    monkeypatch.setattr(asyncio, "sleep", lambda seconds: sleep(0, asked_for.append(seconds)))

    project.ok("scenario", scenario(project, ["Hello.", must("content_includes", patterns=["Noted"])]))

    assert asked_for == waits


def test_a_recording_keeps_every_message_and_the_hooks_times(project):
    project.load([hire(1)])
    project.say("s-001", user("Thanks."), {**agent("Noted."), "vendor": {"kept": True}})

    recording = json.loads(project.cli("record", "s-001").out)

    assert [event["data"] for event in recording["events"]] == project.ok("show", "s-001")["messages"]
    assert recording["events"][-1]["offset"] > recording["events"][-2]["offset"]


def test_a_live_replay_can_be_recorded(project):
    project.load([hire(1)])
    project.agent.behaviour = lambda asked: "Twelve dollars." if len(asked.said) == 1 else desk.desk(asked)

    recording = json.loads(project.cli("record", "s-001", "--to", "v2.md").out)

    assert recording["metadata"]["migrator"]["instructions"]["prompt"] == V2
    assert recording["events"][1]["data"]["content"] == "Twelve dollars."
    assert recording["events"][1]["offset"] > 0


@pytest.mark.sqlite
def test_playback_is_labelled_and_can_never_satisfy_a_gate(project, recorded):
    [report] = project.ok("replay", "traces.jsonl", "--to", "refusing.md")
    assert report["level"] == "protocol"
    assert "say nothing about the new instructions" in report["warnings"][0]

    done = project.cli("run", project.runbook(), "--yes")
    assert (done.code, "ignores the prompt" in done.err) == (2, True)
    assert project.ok("runs") == []


def test_a_scenario_runs_on_a_live_model_and_an_empty_reply_satisfies_nothing(project):
    project.agent.behaviour = lambda asked: ""
    file = scenario(project, [PRICE, must("content_excludes", patterns=["sorry"])])
    [result] = project.ok("scenario", file, "--instructions", "v2.md", code=3)
    assert (result["level"], project.agent.requests[0].prompt) == ("system", V2)


def test_an_arena_gives_its_prompt_and_settings_to_a_live_provider(project):
    files = {
        "arena.yaml": ("Arena", {
            "prompt_configs": [{"file": "prompt.yaml", "vars": {"shop": "Spokes"}}],
            "providers": [{"file": "live.yaml"}],
            "scenarios": [{"file": scenario(project, [PRICE, must("content_includes", patterns=[12])])}],
            "defaults": {"temperature": 0.0},
        }),
        "prompt.yaml": ("PromptConfig", {"task_type": "desk", "system_template": "You work at {{shop}}."}),
        "live.yaml": ("Provider", {"type": "openai", "model": "m2", "base_url": project.agent.url}),
    }  # fmt: skip
    for name, (kind, spec) in files.items():
        project.write(name, json.dumps({"kind": kind, "spec": spec}))

    project.ok("scenario", "arena.yaml")

    [asked] = project.agent.requests
    assert (asked.prompt, asked.body["model"], asked.body["temperature"]) == ("You work at Spokes.", "m2", 0)
    assert "authorization" not in asked.headers


def test_a_scenario_that_asserts_nothing_is_no_pass(project, recorded):
    assert project.ok("scenario", scenario(project, [PRICE]), code=4)[0]["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    ("name", "was", "now", "message"),
    [
        ("late-parcel.scenario.yaml", "type: tools_called", "type: llm_judge", "scenario.yaml:7: "),
        (
            "late-parcel.scenario.yaml",
            "      assertions:",
            "      assertion:",
            "nearest known key is `assertions`",
        ),
        ("late-parcel.scenario.yaml", "(Mon", "((Mon", "scenario.yaml:10: not a valid regular expression"),
        ("late-parcel.scenario.yaml", "[cannot]", "[]", "could never fail"),
        ("recorded.provider.yaml", "instant", "soon", "provider.yaml:7: timing: "),
        ("recorded.provider.yaml", "late-parcel", "gone", "provider.yaml:6: there is no recording"),
        ("config.arena.yaml", "file: recorded", "file: gone", "arena.yaml:6: file: there is no file"),
        ("config.arena.yaml", "kind: Arena", "kind: Tool", "expected `kind: Arena` or Scenario"),
        ("late-parcel.recording.json", '"role": "user"', '"role": "?"', "recording.json: event 1: `role`"),
        ("late-parcel.recording.json", '"format": 1', '"format": 2', "a newer migrator wrote this"),
        ("late-parcel.recording.json", '"events":', '"events"', "not valid JSON"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(project, name, was, now, message):
    copy = shutil.copytree(EXAMPLE, project.folder / "copy")
    (copy / name).write_text((copy / name).read_text().replace(was, now, 1))
    done = project.cli("scenario", copy / "config.arena.yaml")
    assert (done.code, done.out) == (2, "")
    assert message in done.err


def test_a_live_model_is_offered_the_arenas_tools(project):
    project.agent.behaviour = lambda asked: (
        desk.calls("book_bike") if "tools" in asked.body and len(asked.messages) == 2 else "Done."
    )
    files = {
        "prompt_configs": (
            "PromptConfig",
            {"system_template": "Hire bikes.", "allowed_tools": ["book_bike"]},
        ),
        "providers": ("Provider", {"type": "openai", "model": "m", "base_url": project.agent.url}),
        "tools": ("Tool", {"name": "book_bike", "input_schema": {"type": "object"}}),
    }
    spec = {
        key: [{"file": project.write(f"{key}.yaml", json.dumps({"kind": kind, "spec": given}))}]
        for key, (kind, given) in files.items()
    }
    spec["scenarios"] = [
        {"file": scenario(project, ["Hello.", must("tools_not_called", tools=["book_bike"])])}
    ]

    done = project.cli("scenario", project.write("arena.yaml", json.dumps({"kind": "Arena", "spec": spec})))

    assert (done.code, "it called 'book_bike'" in done.out) == (3, True)


def test_assertions_under_a_wrong_key_are_refused(project):
    done = project.cli(
        "scenario", scenario(project, ["Hello."], assertions=[must("content_includes", patterns=["x"])])
    )
    assert (done.code, "unknown key `assertions`" in done.err) == (2, True)
