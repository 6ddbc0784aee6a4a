"""Tests who a run touches when its runbook chooses sessions, and what its plan says of them."""

import pytest

from migrator.api import Migrator
from migrator.tui.render.plans import plan_rows
from tests.support import desk
from tests.support.desk import V1, V2, V3
from tests.support.stepper import OTHER, SESSION

FLEET = [
    desk.hire(0) | {"metadata": {"tenant": "acme", "vip": False}},
    desk.hire(1) | {"metadata": {"tenant": "acme", "vip": True}},
    desk.hire(2, V3) | {"metadata": {"tenant": "globex"}},
    desk.hire(3) | {"metadata": {"tenant": "initech"}},
    desk.hire(4),
]
TWO_TENANTS = {"where": {"tenant": ["acme", "globex"]}, "exclude": {"vip": True}}
BOTH = ["v1.md", "v3.md"]
WAVE = [{"migrate": "100%"}]
LEFT = "it left the cohort: excluded, as vip is true"


@pytest.fixture
def fleet(project):
    project.load(FLEET)
    return project


def test_a_run_moves_its_cohort_from_each_prompt_and_a_rollback_returns_each(fleet):
    before = fleet.pinned()
    run = fleet.run(WAVE, old=BOTH, sessions=TWO_TENANTS)
    assert (run["status"], run["from"]) == ("completed", "v1 or v3")
    assert fleet.pinned() == before | {"s-000": V2, "s-002": V2}
    fleet.ok("rollback", "last")
    assert fleet.pinned() == before
    assert fleet.cli("verify").code == 0


def test_a_plan_says_who_is_in_and_who_is_out(fleet):
    runbook = fleet.runbook(old=BOTH, sessions=TWO_TENANTS)
    plan = fleet.ok("plan", runbook)
    assert sorted(plan["members"]) == ["s-000", "s-002"]
    assert {out["reason"]: out["ids"] for out in plan["left_out"]} == {
        "excluded, as vip is true": ["s-001"],
        "tenant is not acme or globex": ["s-003", "s-004"],
    }
    assert [(old["file"], old["sessions"], old["members"]) for old in plan["from"]] == [
        ("v1.md", 4, 1),
        ("v3.md", 1, 1),
    ]
    text = fleet.cli("plan", runbook).out
    assert "2 sessions: tenant is not acme or globex (s-003, s-004)" in text
    assert "v1.md: 4 sessions, 1 in the cohort" in text
    assert "includes 1 session with no `vip`" in text


def test_the_console_shows_who_is_out(fleet, stepper):
    async def rows():
        async with Migrator(fleet.folder / "migrator.toml") as opened:
            migration = opened.load(fleet.folder / fleet.runbook(sessions=TWO_TENANTS))
            return list(plan_rows(await opened.runs.plan(migration)))

    assert "1 session: excluded, as vip is true (s-001)" in str(stepper.wait(rows()))


def test_a_plan_leaves_out_the_changes_of_sessions_outside_the_cohort(fleet):
    assert len(fleet.ok("plan", fleet.runbook(old=BOTH, sessions={"ids": ["s-000"]}))["changes"]) == 1


@pytest.mark.parametrize("command", [["plan"], ["run", "--yes"]])
def test_an_unknown_attribute_is_an_error(fleet, command):
    done = fleet.cli(*command, fleet.runbook(sessions={"exclude": {"VIP": True}}))
    assert done.code == 2
    assert "The known attributes are: tenant, vip. The nearest is `vip`." in done.err
    assert fleet.ok("runs") == []


def test_yes_does_not_pass_for_true(fleet):
    done = fleet.cli("run", "--yes", fleet.runbook(sessions={"exclude": {"vip": "yes"}}))
    assert done.code == 2
    assert "Write vip: true" in done.out + done.err


@pytest.mark.parametrize(
    ("exclude", "advice"),
    [
        ({"vip": 1}, "Write vip: true."),
        ({"tenant": "Acme"}, "Write tenant: acme."),
        ({"tenant": "acme, globex"}, "Write tenant: [acme, globex]."),
    ],
)
def test_an_exclude_that_misses_by_its_spelling_is_refused(fleet, exclude, advice):
    done = fleet.cli("run", "--yes", fleet.runbook(sessions={"exclude": exclude}))
    assert done.code == 2
    assert advice in done.out + done.err


def test_a_truth_value_in_two_spellings_is_named(fleet):
    fleet.load([desk.hire(5) | {"metadata": {"vip": "yes"}}])
    plan = fleet.ok("plan", fleet.runbook(sessions={"exclude": {"vip": True}}))
    assert "Some sessions have vip: 'yes', which `exclude` does not match" in "\n".join(plan["warnings"])


def test_values_and_ids_that_match_nothing_are_named(fleet):
    plan = fleet.ok("plan", fleet.runbook(sessions={"where": {"tenant": "Acme"}, "ids": ["s-000", "s-404"]}))
    warnings = "\n".join(plan["warnings"])
    assert "tenant: 'Acme', which no session has. The nearest values are 'acme'," in warnings
    assert "1 session that the target does not have: s-404" in warnings
    assert (plan["members"], plan["missing_ids"]) == ([], ["s-404"])


def test_a_from_that_matches_nothing_shows_where_the_nearest_differs(project):
    long = "Be brief and kind. " * 20
    project.load([*desk.fleet(3), desk.hire(3, f"{long}Returns take 30 days.")])
    runbook = project.runbook(old=project.write("near.md", f"{long}Returns take 14 days."))
    nearest = project.ok("plan", runbook)["from"][0]["nearest"]
    assert nearest["sessions"] == 1
    assert [(line[:3], line[-8:]) for line in nearest["diff"]] == [("- …", "14 days."), ("+ …", "30 days.")]
    assert "near.md matches no session." in project.cli("plan", runbook).out

    spaced = project.runbook(old=project.write("near.md", V1.replace(" ", "\u00a0", 1)))
    assert "differ only in spaces" in project.cli("plan", spaced).out


def test_the_sweep_keeps_to_the_cohort_and_to_the_ids_that_the_run_began_with(fleet):
    sessions = {"ids": fleet.write("ids.txt", "s-000\nlate\nlate-vip\n"), "exclude": {"vip": True}}
    waiting = fleet.run([*WAVE, "approve", "switch_default"], sessions=sessions, code=4)
    fleet.write("ids.txt", "s-003\n")
    fleet.say("late")
    fleet.say("late-vip", attributes={"vip": True})
    fleet.say("unlisted")
    fleet.ok("approve", waiting["run"])
    fleet.resume()
    assert {session for session, prompt in fleet.pinned().items() if prompt == V2} == {"s-000", "late"}


def test_one_tenants_instructions_do_not_become_everyones_first_default(project):
    project.load([FLEET[0], FLEET[2]])
    plan = project.ok("plan", project.runbook(old=BOTH, sessions={"where": {"tenant": "acme"}}))
    assert "has no default instructions" in plan["obstacles"][0]


def make_vip(stepper):
    stepper.write(lambda tx: tx.attributes.set_each([("default", SESSION, {"vip": "true"})]))


@pytest.fixture
def enrolled(stepper):
    stepper.project.load([*desk.fleet(2), desk.hire(9) | {"metadata": {"vip": True}}])
    return stepper.open().begin(WAVE, sessions={"exclude": {"vip": True}})


def test_a_session_that_becomes_excluded_after_its_snapshot_does_not_move(enrolled):
    move = enrolled.ready()
    make_vip(enrolled)
    enrolled.apply(move)
    assert (enrolled.prompt(), enrolled.move().state, enrolled.move().reason) == (V1, "skipped", LEFT)


def test_a_session_that_becomes_excluded_before_its_wave_gets_no_snapshot(enrolled):
    make_vip(enrolled)
    enrolled.migrate()
    assert (enrolled.move().state, enrolled.move().snapshot_id) == ("skipped", None)
    assert (enrolled.prompt(), enrolled.prompt(OTHER)) == (V1, V2)
