"""What `plan` and `rollback` say about an app whose hooks cannot serve the instructions."""

import json
from dataclasses import replace

import pytest

from tests.support import desk
from tests.support.hooked_app import main, specialist, take_turn, tool

FIND = tool("find_bike", "size", description="Lists the bikes that are free.")
SEARCH = tool("search_stock", "frame", description="Lists the bikes that are free.")
BOOK = tool("book_bike", "bike", description="Reserves one bike for a day.")
WAIVE = tool("waive_fee", "amount", description="Takes a charge off the bill.")
REPAIRS = "You book repairs."
OLD = {"prompt": desk.V1, "tools": [FIND], "agents": {"repairs": {"prompt": REPAIRS, "tools": [BOOK]}}}
RENAME = {"rename": {"find_bike": {"to": "search_stock", "arguments": {"size": "frame"}}}}


@pytest.fixture(autouse=True)
def _adopted(project):
    project.ok("adopt", "--instructions", project.write("old.json", json.dumps(OLD)))


def serve_turn(project, session_id="a", tools=(FIND,), fixed=None, **options):
    agents = main(tools=tools), specialist(REPAIRS, [BOOK], fixed=fixed or {})
    take_turn(project, session_id, *agents, **options)


def runbook(project, new, *steps, **keys):
    return project.runbook(*steps, old="old.json", new=project.write("new.json", json.dumps(new)), **keys)


def plan(project, new, *steps, **keys):
    return project.cli("plan", runbook(project, new, *steps, **keys), "--json").json


def test_a_hook_in_shadow_mode_stops_a_run_until_it_has_left_it(project):
    serve_turn(project, shadow=True, host="web-2")
    serve_turn(project, "b", host="web-1")
    new = {"prompt": desk.V2}

    refused = project.cli("run", runbook(project, new), "--yes")
    assert (refused.code, "on web-2 is in shadow mode" in refused.err) == (2, True)
    assert plan(project, new, [{"rehearse": 1}])["obstacles"] == []
    serve_turn(project, host="web-2")
    assert plan(project, new)["obstacles"] == []


def test_a_host_that_others_have_replaced_is_forgotten(project):
    serve_turn(project, shadow=True, host="old-pod")
    project.sql("UPDATE turn_reports SET at = at - 700")
    serve_turn(project, host="new-pod")
    assert plan(project, {"prompt": desk.V2})["obstacles"] == []


@pytest.mark.parametrize(
    ("new", "keys", "feature"),
    [
        ({"agents": {"repairs": {"prompt": "Quote first."}}}, {}, "`agents`"),
        ({"tools": []}, {}, "an empty list of `tools`"),
        ({"prompt": "Serve {{who}}."}, {"slots": {"who": "a rider"}}, "defaults for `slots`"),
        ({"tools": [SEARCH]}, {"tools": RENAME}, "`tools.rename`"),
    ],
)
def test_an_old_hook_is_named_with_what_it_would_ignore(project, new, keys, feature):
    serve_turn(project)
    assert plan(project, new, **keys)["obstacles"] == []
    project.sql("UPDATE turn_hooks SET version = 2")
    [obstacle] = plan(project, new, **keys)["obstacles"]
    assert "version 2 on web-1" in obstacle
    assert feature in obstacle


def test_only_a_change_to_a_fixed_part_is_refused(project):
    serve_turn(project, fixed={"model": "The run sets its own model."})
    assert (
        plan(project, {"model": "m2", "agents": {"repairs": {"prompt": "Quote first."}}})["obstacles"] == []
    )
    [obstacle] = plan(project, {"agents": {"repairs": {"model": "m2"}}})["obstacles"]
    assert "web-1 cannot change the model of agent `repairs` (The run sets its own model)" in obstacle


@pytest.mark.parametrize(
    ("new", "complaint"),
    [
        ({"tools": [FIND, BOOK]}, "cannot offer the tool book_bike, which the main agent does not have"),
        ({"agents": {"repairs": {"tools": [BOOK, WAIVE]}}}, "waive_fee, which agent `repairs` does not have"),
        ({"tools": [tool("find_bike", "size", "colour")]}, "cannot pass the argument `colour`"),
    ],
)
def test_what_the_app_does_not_have_is_refused(project, new, complaint):
    serve_turn(project)
    planned = plan(project, new)
    [obstacle] = planned["obstacles"]
    assert complaint in obstacle
    assert planned["warnings"] == []


def test_a_tool_that_the_pin_already_named_is_no_new_obstacle(project):
    serve_turn(project, tools=[WAIVE])
    assert plan(project, {"tools": [FIND, WAIVE]})["obstacles"] == []


def test_the_suggested_rename_lifts_the_refusal(project):
    serve_turn(project)
    planned = plan(project, {"tools": [SEARCH]})
    assert planned["obstacles"]
    suggested = json.loads(planned["warnings"][0].partition("tools: ")[2])
    assert suggested == RENAME

    planned = plan(project, {"tools": [SEARCH]}, tools=suggested)
    assert (planned["obstacles"], planned["warnings"]) == ([], [])
    assert "find_bike -> search_stock (size -> frame)" in project.cli("plan", "runbook.yaml").out


def test_an_unlike_tool_is_not_suggested_as_a_rename(project):
    serve_turn(project, tools=[FIND, WAIVE])
    assert plan(project, {"tools": [WAIVE]})["warnings"] == []


def test_a_model_swap_must_be_replayed_on_the_api_that_the_app_calls(project):
    take_turn(project, "a", main(tools=[FIND], api="responses"))
    [obstacle] = plan(project, {"model": "m2"})["obstacles"]
    assert 'Set `api = "responses"`' in obstacle
    reworded = plan(project, {"prompt": desk.V2})
    assert (reworded["obstacles"], reworded["warnings"]) == ([], [obstacle])

    project.configure(agent='api = "responses"')
    assert plan(project, {"model": "m2"})["obstacles"] == []


def test_an_agent_that_no_hook_has_seen_gets_a_note(project):
    serve_turn(project)
    planned = plan(project, {"agents": {"repair": {"prompt": "Quote first."}}})
    assert planned["obstacles"] == []
    assert "No hook has seen an agent `repair`" in planned["warnings"][0]


def test_a_wrong_name_for_the_main_agent_is_refused(project):
    serve_turn(project)
    [obstacle] = plan(project, {"name": "front", "prompt": desk.V2})["obstacles"]
    assert "the app calls it `desk`" in obstacle
    assert plan(project, {"name": "desk", "prompt": desk.V2})["obstacles"] == []


def test_the_main_agent_is_refused_under_agents(project):
    serve_turn(project)
    [obstacle] = plan(project, {"agents": {"desk": {"prompt": desk.V2}}})["obstacles"]
    assert "`desk` is the main agent" in obstacle


def test_a_turn_is_unhooked_if_the_pin_has_another_name_for_its_main_agent(project):
    project.ok("adopt", "--instructions", project.write("old.json", json.dumps(OLD | {"name": "front"})))
    left_out = replace(main(tools=[FIND]), is_main=False)
    take_turn(project, "a", left_out)
    take_turn(project, "b", specialist(REPAIRS, [BOOK]))
    warnings = " ".join(plan(project, {"prompt": desk.V2})["warnings"])
    assert "the instructions' `name` is `front`" in warnings
    assert "No hook has seen an agent `front`" in warnings

    take_turn(project, "c", replace(main(tools=[FIND]), name="front"), left_out)
    unhooked = {row["id"]: row["unhooked_turns"] for row in project.ok("sessions")}
    assert unhooked == {"a": 1, "b": 0, "c": 0}


def test_turns_that_did_not_send_their_pin_are_unhooked_until_the_next_adopt(project):
    take_turn(project, "a", main("The app's own."), obeys=False)
    planned = plan(project, {"prompt": desk.V2})
    assert planned["unhooked"] == {"a": 1}
    assert "Requests on web-1 differed from it: prompt of desk" in planned["warnings"][-1]

    project.ok("adopt", "--instructions", "old.json")
    assert plan(project, {"prompt": desk.V2})["unhooked"] == {}


def test_a_new_slot_of_any_agent_needs_a_default(project):
    serve_turn(project)
    new = {"agents": {"repairs": {"prompt": "You book repairs in {{town}}."}}}
    [concern] = plan(project, new)["preflight"]
    assert "{{town}}; give a default under `slots`" in concern["detail"]
    assert plan(project, new, slots={"town": "Ghent"})["preflight"] == []


def renamed(project):
    serve_turn(project)
    project.ok("run", runbook(project, {"tools": [SEARCH]}, tools=RENAME), "--yes")


def test_a_rollback_warns_once_the_app_has_dropped_an_old_tool(project):
    renamed(project)
    assert project.ok("rollback", "last", "--dry-run")["warnings"] == []
    serve_turn(project, tools=[SEARCH])

    warning = "warning: The hook on web-1 no longer finds the tool find_bike of the main agent"
    assert warning in project.cli("rollback", "last", "--dry-run").out
    project.sql("UPDATE migrations SET body = '{}'")
    done = project.cli("rollback", "last")
    assert (done.code, warning in done.out) == (0, True)


def test_a_rollback_warns_when_the_old_instructions_name_no_model(project):
    serve_turn(project)
    project.ok("run", runbook(project, {"model": "m2"}), "--yes")
    [warning] = project.ok("rollback", "last")["warnings"]
    assert "If the app itself now uses m2" in warning


def test_a_damaged_report_does_not_fail_a_rollback(project):
    renamed(project)
    project.sql("UPDATE turn_reports SET body = '['")
    done = project.ok("rollback", "last")
    assert done["status"] == "rolled_back"
    assert "could not be checked" in done["warnings"][0]
