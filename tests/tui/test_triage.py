"""When something is wrong: the answer comes first, review is by cause, and no key is silent."""

import asyncio

import pytest

from tests.rollout.test_canary import LONG, REST, failing, go_on, start, talk
from tests.support import desk
from tests.support.terminal import BOTH_SIZES, SMALL


def status(project):
    return project.sql("SELECT status FROM runs")[0][0]


def raise_prices(project, bikes):
    def dearer(asked):
        is_dearer = "Version 2" in asked.prompt and desk.bike(asked) in bikes
        if is_dearer and asked.said[-1].startswith("What does"):
            return f"Bike {desk.bike(asked)} costs $15 a day."
        return desk.desk(asked)

    project.agent.behaviour = dearer


@BOTH_SIZES
async def test_an_intended_change_is_reviewed_and_accepted_by_cause(project, console, size):
    raise_prices(project, range(12))
    await asyncio.to_thread(project.load, desk.fleet(12))
    await asyncio.to_thread(project.run, [{"rehearse": 4}, {"migrate": "100%"}], code=4)
    async with console(size=size) as seat:
        await seat.shows(
            r"(?s)IN DOUBT +1 soft cause in 4 sessions.*Rules out +Nothing.*soft cause +An amount"
        )
        await seat.press("v")
        first = await seat.shows(r"(?s)Evidence · (s-\d+) · example 1 of 4.*turn 1 REGRESSION.*\$12.*\$15")
        await seat.press("n")
        await seat.shows(rf"(?s)Evidence · (?!{first[1]})s-\d+ · example 2 of 4.*\$15")
        await seat.press("a", "y")
        await seat.until(lambda: status(project) == "completed")
        await seat.press("escape")
        await seat.shows(r"SAFE SO FAR +12 sessions passed, by rules alone; 1 cause accepted")
        await seat.press("escape")
        await seat.shows(r"(?s)› s-\d+ +accepted.*turn 1 accepted")
        await seat.press("l")
        await seat.shows(r"(?s)Events · .*s-\d+ +accepted.*› .*completed")
        log = seat.pilot.app.screen.table
        assert log.vertical_scrollbar.position == log.scroll_y > 0
        await seat.press("slash", *"verified")
        await seat.shows("No event matches")
    assert "  verified" not in (await asyncio.to_thread(project.cli, "log", "last")).out
    assert project.sql("SELECT count(*) FROM events WHERE kind = 'decided'") == [(1,)]


@pytest.mark.slow
async def test_the_cursor_lands_on_a_cause_whose_tickets_are_listed_once(project, console):
    raise_prices(project, (2, 4))
    await asyncio.to_thread(project.load, desk.fleet(6))
    await asyncio.to_thread(project.run, code=4)
    async with console() as seat:
        await seat.shows(r"(?s)› s-002 +flagged.*turn 1 REGRESSION")
        await seat.shows(r"(?s)flagged +[·▁-█ ]{20}.*passed +[·▁-█ ]{20}")
        await seat.press("g", "v")
        await seat.shows(r"Needs you · 1 ")
        await seat.press("A")
        await seat.shows(r"(?s)Keep each on v2.*Roll each back to v1")
        await seat.press("down", "down", "y")
        await seat.until(lambda: project.sql("SELECT count(*) FROM moves WHERE state = 'reverted'") == [(2,)])
        await seat.press("escape")
        await seat.shows(r"(?s)2 rolled back.*REGRESS +NOTE[^\n]*\n[^\n]*› ")


async def test_the_approval_of_a_rehearsal_has_its_diffs(project, console):
    await asyncio.to_thread(project.load, desk.fleet(3))
    await asyncio.to_thread(project.run, [{"rehearse": 3}, "approve", {"migrate": "100%"}], code=4)
    async with console(size=SMALL) as seat:
        await seat.press("v")
        await seat.shows(r"(?s)example 1 of 3.*approval.*recorded.*replayed")
        await seat.press("escape")
        await seat.shows(r"(?s)SAFE SO FAR +3 sessions passed.*in any of the run's 3 sessions")


@BOTH_SIZES
async def test_a_failing_canary_is_seen_and_rolled_back(project, console, size):
    await asyncio.to_thread(start, project, LONG, *REST, on_block="pause")
    await asyncio.to_thread(talk, project, new=failing)
    await asyncio.to_thread(go_on, project, 3)
    async with console(size=size) as seat:
        await seat.shows(r"NOT SAFE +live traffic shows harm \(failed\)")
        await seat.shows(r"(?s)EVIDENCE.*failed +[· ]*█[·█ ]*▁[·▁ ]*100% of turns +reached 75")
        await seat.shows(r"10 sessions still on v2\. +R +roll back")
        await seat.press("E")
        await seat.shows("No replay has failed")
        await seat.press("v")
        await seat.shows(r"(?s)Evidence.*HARM")
        await seat.press("a")
        await seat.shows(r"(?s)To roll back instead.*Overrule the gate")
        await seat.press("escape")
        await seat.press("R", "enter")
        await seat.until(lambda: status(project) == "rolled_back")
    assert await asyncio.to_thread(project.prompts) == {desk.V1}


async def test_a_run_with_no_replay_is_never_called_safe(project, console):
    await asyncio.to_thread(project.load, desk.fleet(6))
    await asyncio.to_thread(project.run, replay={"sample": "0%"})
    async with console() as seat:
        await seat.shows(r"NOT KNOWN +no replay has passed")


async def test_a_key_that_cannot_act_says_why(halfway, console):
    await asyncio.to_thread(halfway.ok, "rollback", "last")
    async with console() as seat:
        await seat.shows(r"› s-\d+ +rolled back")
        for keys, why in (
            (["R"], "r-0001 is rolled back already"),
            (["p"], "so there is nothing to pause"),
            (["e"], "No replay has failed in r-0001"),
            (["G", "d"], "This run has not replayed s-"),
            (["x", "R"], "Close this dialog first"),
            (["escape", "escape", "R"], "Open a run first"),
        ):
            await seat.press(*keys)
            await seat.shows(why)
    async with console(read_only=True) as seat:
        await seat.press("E")
        await seat.shows("This console is read-only")


@pytest.mark.parametrize(
    ("steps", "why"),
    [
        ([{"rehearse": 2}, "approve"], "only rehearses"),
        (["approve", {"migrate": "100%"}], "has ended with no"),
    ],
)
async def test_a_run_that_can_move_nothing_offers_no_rollback(project, console, steps, why):
    await asyncio.to_thread(project.load, desk.fleet(2))
    await asyncio.to_thread(project.run, steps, code=4)
    if steps[0] == "approve":
        await asyncio.to_thread(project.ok, "stop", "last")
    async with console() as seat:
        await seat.shows("Rules out")
        await seat.press("R")
        await seat.shows(why)
        assert "ROLL BACK RUN" not in seat.text
    assert not project.sql("SELECT * FROM events WHERE kind = 'rollback_due'")


async def test_the_rollback_key_stops_a_run_that_has_yet_to_move_anything(project, console):
    await asyncio.to_thread(project.load, desk.fleet(2))
    await asyncio.to_thread(project.run, ["approve", {"migrate": "100%"}], code=4)
    async with console() as seat:
        await seat.shows(r"(?s)The run needs a decision.*R STOP RUN")
        await seat.press("R")
        await seat.shows(r"(?s)Stop r-0001.*Stopping")
        await seat.press("enter")
        await seat.shows("no session was ever on v2")
        await seat.until(lambda: status(project) == "rolled_back")


async def test_the_first_page_of_a_small_plan_has_the_diff(project, console):
    await asyncio.to_thread(project.load, desk.fleet(2))
    project.runbook()
    async with console(None, size=SMALL) as seat:
        await seat.shows("› runbook")
        await seat.press("enter")
        await seat.shows(r"(?s)- You run.*Version 1.*\+ You run.*Version 2.*Steps")


@pytest.mark.sqlite
async def test_a_pane_that_cannot_be_read_says_so(halfway, console):
    async with console() as seat:
        await seat.shows(r"› s-\d+")
        halfway.store.parent.rename(halfway.folder / "away")
        await seat.shows("The store is unreachable")
        await seat.press("s")
        await seat.shows("It could not be read")
        await seat.press("R")
        await seat.shows("The rollback of r-0001 is not")
        (halfway.folder / "away").rename(halfway.store.parent)
        await seat.shows("Intent")
