"""Adopting the instructions that shadow mode observed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from migrator.core.templates import fill_slots, recover_slots
from migrator.hooks.agent_changes import Changes
from migrator.sessions.infer_template import infer_template
from migrator.sessions.prompt_pieces import FilledPrompt
from tests.support.hooked_app import main, specialist, take_turn, tool

FIND, BOOK, WAIVE = tool("find_bike", "size"), tool("book_bike", "bike"), tool("waive_fee")


def observe(project, session_id, *agents, **options):
    project.ok("store", "create")
    take_turn(project, session_id, *agents, shadow=True, **options)


def two_agents(rider, tools=(FIND, BOOK), seed=1):
    return (
        main(f"You run a bicycle desk.\nRider: {rider}\nBe brief.", tools, {"name": "m", "seed": seed}),
        specialist(f"You book repairs for {rider}, and quote a price first.", [BOOK]),
    )


def test_what_was_observed_becomes_one_template_that_changes_no_request(project):
    observe(project, "a", *two_agents("Ines Roth", [FIND, WAIVE, BOOK], seed=1))
    observe(project, "b", *two_agents("Tom", seed=2))
    shown = project.ok("observed")
    assert (shown["default"], [host["shadow"] for host in shown["hosts"]]) == (None, [True])

    adopted = project.ok("adopt", "--observed", "--save", "prompts/v1.yaml")

    assert (adopted["pinned"], adopted["instructions"]) == (2, shown["observed"]["digest"])
    assert project.ok("show", "a")["instructions"] == {
        "name": "desk",
        "prompt": "You run a bicycle desk.\nRider: {{rider}}\nBe brief.",
        "tools": [FIND, WAIVE, BOOK],
        "model": {"name": "m"},
        "agents": {
            "repairs": {
                "prompt": "You book repairs for {{repairs_text}}, and quote a price first.",
                "tools": [BOOK],
                "model": {},
            }
        },
    }
    assert any("`seed` varies" in warning for warning in adopted["warnings"])
    assert take_turn(project, "c", *two_agents("Uma", [FIND, WAIVE, BOOK])) == [Changes(), Changes()]
    again = project.ok("adopt", "--instructions", "prompts/v1.yaml")
    assert (again["instructions"], again["replaced"]) == (adopted["instructions"], None)
    assert project.ok("observed")["changes"] == []


def test_a_session_seen_only_in_shadow_mode_is_replayed_with_its_own_values(project):
    for rider in ("Ines", "Tom"):
        observe(project, rider, main(f"You run a bicycle desk.\nRider: {rider}"))
    project.ok("adopt", "--observed", "--save", "v1.yaml")
    take_turn(project, "Uma", main("You run a bicycle desk.\nRider: Uma"))
    project.write("v2.md", "Be brief with {{rider}}.")

    assert project.run(old="v1.yaml")["counts"]["verified"] == 3
    prompts = {asked.prompt for asked in project.agent.requests}
    assert prompts == {"Be brief with Ines.", "Be brief with Tom.", "Be brief with Uma."}
    assert project.cli("verify").code == 0


def test_one_sessions_prompt_is_never_the_default(project):
    for _ in range(2):
        observe(project, "a", main("You serve Ines."))
    done = project.cli("adopt", "--observed")
    assert (done.code, "Wait for more sessions" in done.err) == (2, True)
    shown = project.ok("observed")
    assert (shown["default"], shown["observed"]) == (None, None)


def test_an_agent_that_only_one_session_reached_is_left_to_the_app(project):
    observe(project, "a", *two_agents("Ines"))
    observe(project, "b", two_agents("Tom")[0])
    assert any("`repairs`" in warning for warning in project.ok("adopt", "--observed")["warnings"])
    assert "agents" not in project.ok("show", "a")["instructions"]


def test_a_tools_description_that_names_the_user_is_left_to_the_app(project):
    for rider in ("Ines", "Tom"):
        observe(project, rider, main(tools=[tool("book_bike", description=f"Books a bike for {rider}.")]))
    project.ok("adopt", "--observed")
    [adopted] = project.ok("show", "Tom")["instructions"]["tools"]
    assert list(adopted["function"]) == ["name", "parameters"]


def test_the_apps_own_slot_names_are_used_even_if_all_sessions_are_one_users(project):
    for session_id in "ab":
        observe(project, session_id, main("You serve Ines Roth."), slots={"who": "Ines Roth"})
    project.ok("adopt", "--observed")
    assert project.prompts() == {"You serve {{who}}."}


def test_adopting_again_keeps_a_template_that_still_fits(project):
    project.ok("adopt", "--instructions", project.write("mine.md", "You serve {{rider}}. Be brief."))
    for rider in ("Ines", "Tom"):
        observe(project, rider, main(f"You serve {rider}. Be brief."))
    assert project.ok("observed")["observed"]["instructions"]["prompt"] == "You serve {{rider}}. Be brief."


def test_observed_says_how_the_app_differs_from_the_pin(project):
    project.ok("adopt", "--instructions", "v2.md")
    for session_id in "ab":
        observe(project, session_id, main())
    shown = project.cli("observed").out
    assert "prompt of desk" in shown
    assert "+ You run the desk of a bicycle hire shop. Version 1." in shown


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "either --instructions FILE or --observed"),
        (["--observed", "--instructions", "v1.md"], "either --instructions FILE or --observed"),
        (["--instructions", "v1.md", "--save", "v1.yaml"], "--save goes with --observed"),
        (["--observed", "--save", "v1.md"], "saved as YAML"),
        (["--observed", "--save", "mine.yaml"], "mine.prompt.md: has other content"),
    ],
)
def test_a_slip_adopts_nothing(project, arguments, complaint):
    project.write("mine.prompt.md", "Written by hand.")
    for session_id in "ab":
        observe(project, session_id, main())
    done = project.cli("adopt", *arguments)
    assert (done.code, complaint in done.err) == (2, True), done.err
    assert project.prompts() == {None}


@pytest.mark.parametrize(
    ("prompts", "template"),
    [
        (["Be brief."] * 2, "Be brief."),
        (["Today is Friday, 5 June 2026. Be brief."] * 2, "Today is {{date}}. Be brief."),
        (["Now: 2026-06-05T10:00:01+02:00, so hurry."] * 2, "Now: {{date}}, so hurry."),
        (["It is 9:41 pm here."] * 2, "It is {{time}} here."),
        (["You serve Ines Roth today.", "You serve Tom Roth today."], "You serve {{text}} today."),
        (["Mail ines@a.example now.", "Mail tom@a.example now."], "Mail {{text}} now."),
        (["Name: Ines\nPlan: day pass", "Name: Tom\nPlan: none"], "Name: {{name}}\nPlan: {{plan}}"),
        (["Be brief. Smile.", "Be brief. This rider owes us a helmet. Smile."], "Be brief. {{text}}Smile."),
        (
            [
                "Notes:\n- has a bad knee\n- rides to work.\nBe brief.",
                "Notes:\n- has a dog\n- runs to work.\nBe brief.",
            ],
            "Notes:\n{{notes}}\nBe brief.",
        ),
        (["Name: Ines\nPlan: gold\nPlan: x\nEnd.", "Name: Tom\nPlan: none\nEnd."], "Name: {{name}}\nEnd."),
        (["Rent bicycles", "Sell helmets"], None),
    ],
)
def test_the_template_of_some_prompts(prompts, template):
    assert infer_template([FilledPrompt(prompt, {}) for prompt in prompts]) == template


def test_a_word_that_is_also_one_sessions_value_stays_in_the_template():
    prompts = [
        FilledPrompt(f"A gold pass is free. Pass: {kind}.", {"kind": kind}) for kind in ("gold", "day")
    ]
    assert infer_template(prompts) == "A gold pass is free. Pass: {{kind}}."


VALUES = st.lists(st.sampled_from(["Ines", "a", " ", "\n", ". ", "Plan: ", "9:30", "{{x}}"]), max_size=6).map(
    "".join
)


@given(st.lists(st.tuples(VALUES, VALUES), min_size=2, max_size=4), st.booleans())
def test_every_prompt_can_be_recovered_from_the_template(values, app_gives_names):
    prompts = [
        FilledPrompt(f"Desk for {a}\nPlan: {b}\nEnd.", {"a": a, "b": b} if app_gives_names else {})
        for a, b in values
    ]
    if template := infer_template(prompts):
        for prompt in prompts:
            assert fill_slots(template, recover_slots(template, prompt.text)) == prompt.text
