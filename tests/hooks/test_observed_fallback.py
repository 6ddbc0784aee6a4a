"""Until a target has a default, `connect` serves its fallback and notes it, as shadow mode would."""

import migrator
from tests.support import desk

TOOLS = [{"type": "function", "function": {"name": "find_order"}}]
TODAY = migrator.Instructions("You answer for a bike shop, and are brief. The customer is {{name}}.", TOOLS)


def serve(project, fallback, *names):
    with project.hook(fallback=fallback) as pins:
        for name in names:
            with pins.turn(name, context={"name": name}) as turn:
                turn.record([desk.user("Hello."), desk.agent("Noted.")])
    return turn.instructions


def test_the_fallback_is_adopted_with_its_slots_and_can_be_migrated_at_once(project):
    project.ok("store", "create")
    assert serve(project, TODAY, "Ann", "Bob").prompt.endswith("The customer is Bob.")

    project.ok("adopt", "--observed", "--save", "today.yaml")

    assert project.ok("show", "Ann")["instructions"]["prompt"] == TODAY.prompt
    assert project.ok("show", "Ann")["instructions"]["tools"] == TOOLS
    plan = project.ok("plan", project.runbook(old="today.yaml"))
    assert plan["obstacles"] == []
    assert "hook" not in project.cli("plan", "runbook.yaml").out


def test_a_fallback_is_not_observed_once_there_is_a_default(project):
    project.ok("adopt", "--instructions", "v1.md")

    serve(project, TODAY, "Ann", "Bob")

    assert project.ok("observed")["observed"] is None


def test_a_fallback_that_is_not_json_costs_no_turn(project):
    project.ok("store", "create")

    serve(project, migrator.Instructions("Be brief.", model={"client": object()}), "Ann")

    assert project.said("Ann") == ["Hello."]
