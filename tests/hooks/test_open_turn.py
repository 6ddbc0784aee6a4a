"""The half of the ready-made hooks that knows no framework, driven as an adapter drives it."""

import json
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from migrator.core.instructions import Instructions
from migrator.hooks.agent_changes import AppAgent, Changes
from migrator.hooks.framework import FrameworkHook
from migrator.hooks.log_once import warn_once
from migrator.hooks.open_turn import HookMode
from tests.support import desk
from tests.support.project import eventually

TEMPLATE = "You hire out bikes. The customer is {{name}}. Be brief."


def function(name, *arguments, **more):
    parameters = {"type": "object", "properties": {argument: {"type": "string"} for argument in arguments}}
    return {"type": "function", "function": {"name": name, "parameters": parameters}, **more}


BOOK = function("book", "bike")
HANDOFF = function("transfer_to_repairs", annotations={"handoffTo": "repairs"})
V1 = {"prompt": TEMPLATE, "tools": [BOOK], "model": {"name": "m", "temperature": 0.2}}


def front_desk(name="Ada", **changes):
    own = Instructions(TEMPLATE.replace("{{name}}", name) + "\n", [BOOK, HANDOFF], V1["model"])
    return AppAgent("desk", True, replace(own, **changes), is_dynamic=True)


@pytest.fixture(autouse=True)
def _warn_again():
    warn_once.cache_clear()


@contextmanager
def turn_of(project, session_id="s", timeout=2.0, **mode):
    with closing(FrameworkHook(project.url, "default", timeout, None, HookMode("test", **mode))) as hook:
        turn = hook.begin(session_id, None, [desk.user("Hello.")]).result()
        yield turn
        turn.end().result()


def adopt(project):
    project.ok("adopt", "--instructions", project.write("v1.json", json.dumps(V1)))


def migrate(project, new, **keys):
    """Makes `new` the default, on a target that has no sessions yet."""
    adopt(project)
    project.write("v2.json", json.dumps(new))
    project.run(["switch_default"], old="v1.json", new="v2.json", **keys)


def test_an_app_on_its_own_instructions_is_asked_to_change_nothing(project):
    adopt(project)
    with turn_of(project) as turn:
        assert turn.changes(front_desk()) == Changes()
        turn.check(front_desk(), front_desk().own)
    assert project.sql("SELECT count(digest) FROM turns") == [(1,)]


def test_the_values_in_the_apps_old_prompt_fill_the_new_one_and_are_kept_for_replay(project):
    migrate(project, {"prompt": "Greet {{name}}, who has the {{plan}} plan."}, slots={"plan": "basic"})
    with turn_of(project, record=True) as turn:
        assert turn.changes(front_desk("Bo")).prompt == "Greet Bo, who has the basic plan."
        turn.record([desk.user("Hello."), desk.agent("Hello, Bo.")], "desk")
    assert project.sql("SELECT body FROM turn_slots") == [('{"name":"Bo"}',)]
    assert project.transcripts()["s"][-1]["agent"] == "desk"


def test_a_slot_that_cannot_be_recovered_leaves_the_apps_prompt_and_the_turn_unhooked(project, caplog):
    migrate(project, {"prompt": "Greet {{name}}."})
    agent = front_desk(prompt="Other words, for Bo.")
    with turn_of(project) as turn:
        assert turn.changes(agent).prompt is None
        turn.check(agent, agent.own)
    assert "cannot be recovered" in caplog.text
    assert "Bo" not in caplog.text
    assert project.sql("SELECT digest, run_id FROM turns") == [(None, None)]
    assert project.sql("SELECT unhooked FROM turn_reports") == [(1,)]


@pytest.mark.parametrize(
    ("new", "difference"),
    [
        ({"prompt": "You hire out bikes."}, "prompt"),  # it is a part of the old prompt
        ({"tools": [function("book", "bike", "day")]}, "tool book"),
        ({"tools": [BOOK, function("cancel")]}, "tool cancel"),
        ({"tools": []}, "tool book"),
        ({"model": {"name": "n", "temperature": 0.2}}, "model name"),
        ({"model": {"name": "m"}}, "model temperature"),
    ],
)
def test_a_request_that_lacks_any_part_of_the_pin_is_not_served(project, new, difference):
    migrate(project, new)
    with turn_of(project) as turn:
        turn.check(front_desk(), front_desk().own)
    [(report,)] = project.sql("SELECT body FROM turn_reports WHERE unhooked = 1")
    assert json.loads(report)["agents"][0]["differences"] == [difference]
    assert project.sql("SELECT run_id FROM turns") == [(None,)]


@pytest.mark.parametrize("own", [BOOK, function("reserve", "frame")], ids=["old app", "upgraded app"])
def test_a_renamed_tool_runs_the_apps_own_whichever_name_that_has(project, own):
    rename = {"book": {"to": "reserve", "arguments": {"bike": "frame"}}}
    migrate(project, {"tools": [function("reserve", "frame")]}, tools={"rename": rename})
    with turn_of(project) as turn:
        served, handoff = turn.changes(front_desk(tools=[own, function("other"), HANDOFF])).tools
    assert (served.name, served.own_name) == ("reserve", own["function"]["name"])
    assert [*served.to_own_arguments({"frame": 1})] == [*own["function"]["parameters"]["properties"]]
    assert handoff.name == "transfer_to_repairs"


def test_an_agent_that_the_pin_does_not_name_is_left_alone(project):
    migrate(project, {"prompt": "New.", "agents": {"repairs": {"prompt": "Mend."}}})
    own = Instructions("Own.", [BOOK], {"name": "other"})
    with turn_of(project) as turn:
        assert turn.changes(AppAgent("sales", False, own)) == Changes()
        assert turn.changes(AppAgent("repairs", False, own)) == Changes(prompt="Mend.")


def test_shadow_mode_asks_for_no_change_and_reports_the_difference(project):
    migrate(project, {"prompt": "New."})
    with turn_of(project, shadow=True) as turn:
        assert (turn.changes(front_desk()), turn.instructions) == (Changes(), None)
        turn.check(front_desk(), front_desk().own)
    [(report,)] = project.sql("SELECT body FROM turn_reports")
    assert json.loads(report)["agents"][0]["differences"] == ["prompt"]
    assert "Ada" not in report


def test_a_fault_of_the_hooks_own_does_not_reach_the_app(project, caplog):
    adopt(project)
    with turn_of(project) as turn:
        assert turn.changes(front_desk(tools=[{"function": "a secret"}])) == Changes()
    assert "unexpected AttributeError" in caplog.text
    assert project.sql("SELECT unhooked FROM turn_reports") == [(1,)]


def test_what_shadow_mode_saw_goes_through_the_spool_and_is_erased_with_its_session(project):
    adopt(project)
    with closing(FrameworkHook(project.url, "default", 0.3, None, HookMode("test", shadow=True))) as hook:
        turn = eventually(lambda: hook.begin("s", None, []).result())
        turn.check(front_desk(), front_desk().own)
        with project.locked():
            turn.end(failed=True).result()
        eventually(lambda: project.sql("SELECT 1 FROM observations"))
    assert project.sql("SELECT count(*) FROM turn_slots JOIN failed_turns USING (turn_id)") == [(1,)]

    project.ok("erase", "s", "--yes")

    assert project.sql("SELECT body FROM observations UNION ALL SELECT body FROM turn_slots") == []


def test_a_stored_copy_of_an_earlier_prompt_is_replaced_and_a_note_is_kept(project):
    migrate(project, {"prompt": "New."})
    copy = {"role": "system", "content": front_desk().own.prompt}
    note = {"role": "system", "content": "The customer has a cargo bike."}
    with project.hook() as pins, pins.turn("s") as turn:
        assert (
            turn.messages([copy, note])
            == turn.messages([note])
            == [{"role": "system", "content": "New."}, note]
        )


def test_an_exception_that_leaves_the_block_marks_the_turn_as_failed(project):
    adopt(project)
    project.say("good")
    with project.hook() as pins, pytest.raises(KeyError), pins.turn("bad"):
        raise KeyError
    assert project.sql("SELECT session_id FROM turns JOIN failed_turns ON turn_id = id") == [("bad",)]
