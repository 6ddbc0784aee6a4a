"""Keys that change a run. Each test asks the store first, and the screen last."""

import asyncio

import pytest

from migrator.tui import keys
from tests.support import desk
from tests.support.promises import assert_promises_kept
from tests.support.terminal import SMALL


def status(project):
    return project.sql("SELECT status FROM runs")[0][0]


def states(project):
    return dict(project.sql("SELECT state, count(*) FROM moves GROUP BY 1"))


@pytest.fixture
def ready(project):
    project.load(desk.fleet(6))
    project.runbook()
    return project


@pytest.fixture
def flagged(project):
    """The replay of one session in six quotes another price."""

    def dearer(asked):
        wrong = "Version 2" in asked.prompt and asked.said[-1] == "What does bike 2 cost?"
        return "Bike 2 costs $15 a day." if wrong else desk.desk(asked)

    project.agent.behaviour = dearer
    project.load(desk.fleet(6))
    assert project.run(code=4)["counts"] == {"flagged": 1, "verified": 5}
    return project


async def test_the_table_says_extracted_where_code_wrote_the_summary(flagged, console):
    async with console("r-0001") as seat:
        await seat.shows(r"s-000 .* extracted")


async def test_a_run_starts_on_y_and_never_on_enter(ready, console):
    async with console(None) as seat:
        await seat.shows("v1 → v2")
        await seat.press("enter")
        await seat.shows("Nothing has changed yet")
        await seat.press("c", "enter", "enter")
        assert not ready.sql("SELECT * FROM runs")

        await seat.press("y")
        await seat.until(lambda: ready.sql("SELECT * FROM runs") and status(ready) == "completed")
        assert states(ready) == {"verified": 6}
        await seat.shows("Complete: 6 sessions on v2")
    assert_promises_kept(ready)


async def test_enter_skips_the_countdown(halfway, console):
    async with console() as seat:
        await seat.press("R", "enter")
        await seat.until(lambda: status(halfway) == "rolled_back")
        assert states(halfway) == {"reverted": 3, "skipped": 3}
        await seat.shows(r"3 +rolled back")


async def test_escape_cancels_and_leaves_the_run_paused(halfway, console):
    async with console() as seat:
        await seat.press("R", "escape")
        await seat.until(lambda: halfway.sql("SELECT status, rollback_due FROM runs") == [("paused", None)])
        assert states(halfway) == {"pending": 3, "verified": 3}
        await seat.shows("PAUSED")


async def test_the_rollback_key_is_text_in_a_field_and_nothing_in_lower_case(halfway, console):
    async with console() as seat:
        await seat.shows("3 of 6 moved")
        await seat.press("r", "slash", "R")
        await seat.shows(r"(?m)^ R +$")
        await seat.press("escape", "S", "tab", "R")
        await seat.shows("Stop r-0001")
    assert not halfway.sql("SELECT * FROM events WHERE kind = 'rollback_due'")


async def test_a_second_pause_does_not_resume(halfway, console):
    async with console() as seat:
        await seat.press("p", "p")
    assert status(halfway) == "paused"


@pytest.mark.slow
async def test_a_ticket_is_decided_with_its_evidence_and_a_reason(flagged, console):
    async with console(size=SMALL) as seat:
        await seat.shows("5 verified")
        await seat.press("exclamation_mark")
        await seat.shows(r"(?s)Needs you · 1 of 6.*› s-002")
        await seat.press("d")
        await seat.shows(r"(?s)REGRESSION.*\$12.*\$15")
        await seat.press("a", "tab", *"agreed", "enter", "y")
        await seat.until(lambda: status(flagged) == "completed")
    assert flagged.sql("SELECT actor FROM events WHERE reason = 'agreed'")[0] == ("ops1",)
    assert states(flagged) == {"verified": 6}


async def test_one_session_is_undone_alone(halfway, console):
    async with console() as seat:
        session = (await seat.shows(r"› (s-\d+) +verified"))[1]
        await seat.press("u", "y")
        await seat.until(lambda: "reverted" in states(halfway))
        assert halfway.sql("SELECT session_id FROM moves WHERE state = 'reverted'") == [(session,)]
        await seat.shows(f"› {session} +rolled back")


async def test_a_run_is_exported(halfway, console):
    async with console() as seat:
        await seat.press("x", "y")
        await seat.until(lambda: list(halfway.folder.glob("r-0001-*/bundle.json")))
    assert halfway.sql("SELECT actor FROM events WHERE kind = 'exported'") == [("ops1",)]


@pytest.mark.slow
async def test_two_consoles_agree_and_an_approval_given_twice_counts_once(project, console):
    await asyncio.to_thread(project.load, desk.fleet(2))
    await asyncio.to_thread(project.run, ["approve", "approve", {"migrate": "100%"}], code=4)
    async with console() as first, console() as second:
        for seat in (first, second):
            await seat.shows("a approve")
            await seat.press("a")
        await first.press("y")
        await first.until(lambda: len(project.sql("SELECT * FROM holds")) == 2)
        await second.press("y")
        await second.pilot.app.commands.wait_for_all()
        assert project.sql("SELECT decision FROM holds ORDER BY id") == [("accept",), (None,)]

        await first.press("R", "enter")
        await first.until(lambda: status(project) == "rolled_back")
        for seat in (first, second):
            await seat.shows("ROLLED BACK")


async def test_a_read_only_console_changes_nothing(flagged, console):
    before = flagged.sql("SELECT * FROM events"), flagged.sql("SELECT * FROM leases")
    writing = [action.keys for action in keys.ACTIONS.values() if action.writes]
    async with console(read_only=True) as seat:
        await seat.shows(r"(?s)READ-ONLY.*5 verified")
        for way_in in ([], ["v", "enter"], ["d"], ["o"]):
            await seat.press(*way_in, *(key for first in writing for key in (first, "y")))
        assert "ROLL BACK" not in seat.text
    assert (flagged.sql("SELECT * FROM events"), flagged.sql("SELECT * FROM leases")) == before


@pytest.mark.slow
@pytest.mark.parametrize("key", ["U", "e"], ids=["a free key", "the key of an action that came later"])
async def test_a_key_can_be_remapped(halfway, console, key):
    halfway.configure(agent=f'[console.keys]\nrollback = "{key}"')
    async with console() as seat:
        await seat.shows(f"{key} ROLL BACK RUN")
        await seat.press("R", "p")
        await seat.until(lambda: status(halfway) == "paused")
        assert not halfway.sql("SELECT * FROM events WHERE kind = 'rollback_due'")
        await seat.press(key, "enter")
        await seat.until(lambda: status(halfway) == "rolled_back")


@pytest.mark.parametrize(
    ("line", "told"),
    [
        ('rolback = "U"', "the nearest is `rollback`"),
        ('pause = "R"', "to both"),
        ('log = "f99"', "no such key"),
    ],
)
def test_a_wrong_key_is_refused(halfway, terminal, line, told):
    halfway.configure(agent=f"[console.keys]\n{line}")
    terminal("attach", "last").shows(f"(?s){told}.*exit 2")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("presses", "decision", "ending"), [((), "accept", "completed"), (("down",), "rollback", "rolled_back")]
)
async def test_a_cause_is_decided_for_the_whole_run(flagged, console, presses, decision, ending):
    async with console() as seat:
        await seat.press("v")
        await seat.shows(r"(?s)› soft +1 (?=.*Cause c-\w+).*\$15")
        await seat.press("a", *presses, "y")
        await seat.until(lambda: status(flagged) == ending)
    assert flagged.sql("SELECT decision, decided_by FROM causes") == [(decision, "ops1")]


async def test_a_confirmation_is_a_dialog_in_the_middle_of_the_screen(halfway, console):
    async with console() as seat:
        await seat.press("S")
        await seat.shows("Stop r-0001")
        screen = seat.pilot.app.screen
        assert screen.query_one(".dialog").region.center == pytest.approx(screen.region.center, abs=1)


async def test_the_countdown_promises_nothing_that_a_later_run_is_in_the_way_of(project, console):
    await asyncio.to_thread(project.load, desk.fleet(1))
    await asyncio.to_thread(project.run)
    await asyncio.to_thread(project.run, old="v2.md", new="v3.md")
    async with console() as seat:
        await seat.shows("R ROLL BACK RUN")
        await seat.press("R")
        await seat.shows("It will be incomplete: r-0002 ran on top of r-0001")
        await seat.press("escape")
