"""Finding a customer's session in the console, reading its timeline, and rolling it back."""

import asyncio
import re

import pytest

from tests.support import desk
from tests.support.desk import agent, user
from tests.support.terminal import BOTH_SIZES


@pytest.fixture
def complaint(project):
    """Five sessions have moved, and one has asked about an order since."""
    project.load(desk.fleet(5))
    project.run(replay={"sample": "0%"})
    project.say("s-003", user("Where is order #W123-45?"), agent("No idea."), attributes={"tenant": "acme"})
    return project


def listed(seat):
    return re.findall(r"│[› ] (s-\d+) ", seat.text)


async def lists(seat, *session_ids):
    await seat.until(lambda: listed(seat) == list(session_ids))


@BOTH_SIZES
async def test_five_keys_lead_from_an_order_number_to_its_rollback(complaint, console, size):
    async with console(None, size=size) as seat:
        await seat.shows("Live sessions · 5")
        await seat.press("/", *"w123-45", "enter", "enter")
        await seat.shows(r"(?s)→ .*r-0001 +moved.* 3 +\d\d:\d\d:\d\d +v2 \w{6} +r-0001")
        await seat.shows(r"(?s)found in turn 3.*No idea")
        await seat.press("u")
        await seat.shows(r"(?s)Roll back one session.*s-003.*Target +default.*Run +r-0001")
        await seat.press("y")
        await seat.shows(r"← .* v1 \w{6} +r-0001 +rolled back by")
        await seat.press("u")
        await seat.shows("Its move in r-0001 is rolled")
        await seat.until(
            lambda: len(complaint.sql("SELECT id FROM snapshots WHERE session_id = 's-003'")) == 2
        )
        await seat.press("s")
        await seat.shows("Exact copy +6 messages")  # from before the move, as a restore would have it
    assert complaint.sql("SELECT session_id FROM moves WHERE state = 'reverted'") == [("s-003",)]


async def test_a_session_is_restored_from_its_snapshot(complaint, console):
    async with console(None) as seat:
        await seat.shows("Live sessions · 5")
        await seat.press("/", *"S-003", "enter", "enter")
        await seat.shows("b restore")
        await seat.press("ctrl+p", *"restore")
        await seat.shows(r"(?s)\A(?!.*Close the console).*b +Restore the open session")
        await seat.press("enter")
        await seat.shows("Restore from the snapshot")
        await seat.press("escape", "b")
        await seat.shows("Restore from the snapshot")
        await seat.press("y")
        await seat.shows("new session s-003-restored")
    assert complaint.sql("SELECT turns FROM transcripts WHERE session_id LIKE 's-003%' ORDER BY 1") == [
        (2,),
        (3,),
    ]


async def test_the_keys_say_why_they_cannot_act_on_a_session_that_never_moved(halfway, console):
    [(session_id,)] = halfway.sql("SELECT min(session_id) FROM moves WHERE state = 'pending'")
    async with console(None) as seat:
        await seat.shows("Live sessions · 6")
        await seat.press("/", *session_id, "enter", "enter")
        await seat.shows("Timeline · 2 turns")
        await seat.press("u")
        await seat.shows("No run has moved this session")
        await seat.press("b")
        await seat.shows("has no snapshot")


@pytest.mark.slow
async def test_a_read_only_console_searches_by_attribute_and_time(complaint, console):
    async with console(None, read_only=True) as seat:
        await seat.shows("Live sessions · 5")
        await seat.press("/", *"bike tenant=acme since:1")
        await seat.shows("'1' is not a time")
        await seat.press("h")
        await lists(seat, "s-003")
        await seat.press(*" [/]")
        await seat.shows("No session matches")
    assert complaint.sql("SELECT * FROM search_index") == []


async def test_the_home_screen_indexes_by_itself(complaint, console):
    async with console(None) as seat:
        await seat.until(lambda: complaint.sql("SELECT count(*) FROM search_index") == [(5,)])


async def test_sessions_sort_by_key_and_mouse_and_the_cursor_follows(complaint, console):
    async with console(None) as seat:
        await lists(seat, "s-000", "s-001", "s-002", "s-003", "s-004")
        await seat.press("<")
        await lists(seat, "s-004", "s-003", "s-002", "s-001", "s-000")
        await seat.shows("› s-000")
        for title in ("PINNED", "SERVED", "ACTIVITY", "TURNS", "ACTIVE"):
            await seat.press(">")
            await seat.shows(f"{title}▲")
        await seat.until(lambda: listed(seat)[0] == "s-003")

        [titles] = [line for line in seat.text.splitlines() if "TURNS" in line]
        await seat.pilot.click("#sessions", offset=(titles.index("TURNS"), 1))
        await lists(seat, "s-000", "s-001", "s-002", "s-004", "s-003")
        for _ in range(2):
            await seat.until(lambda: complaint.say("s-000"))
        await seat.shows(r"› s-000 .* idle +4 ")
        assert listed(seat)[0] == "s-000", "a refresh does not sort under the cursor"
        await seat.pilot.click("#sessions", offset=(titles.index("TURNS"), 1))
        await lists(seat, "s-000", "s-003", "s-001", "s-002", "s-004")


async def test_a_runs_sessions_sort_by_every_column(halfway, console):
    async with console() as seat:
        selected = (await seat.shows(r"› (s-\d+)"))[1]
        await seat.press(">", "<")
        await lists(seat, *(f"s-{number:03}" for number in reversed(range(6))))
        for title in ("STATE", "ON", "TURNS", "COMPLETE", "REGRESS", "NOTE"):
            await seat.press(">")
            await seat.shows(f"{title}▲")
            await seat.until(lambda title=title: seat.pilot.app.screen._listed_in.by == title.lower())
        await seat.shows(f"› {selected}")


async def test_a_restore_that_fails_says_so(complaint, console):
    async with console() as seat:
        session_id = (await seat.shows(r"› (s-\d+)"))[1]
        await seat.press("enter")
        await seat.shows("b restore")
        await seat.press("b")
        await seat.shows("Restore from the snapshot")
        await asyncio.to_thread(complaint.ok, "erase", session_id, "--yes")
        await seat.press("y")
        await seat.shows(r"The restore failed\. The content")
