"""What the console says when there is nothing to show, or something is wrong."""

import asyncio
import os
import re
import signal

import pytest

from migrator.api.queries import Queries
from migrator.api.search import SessionSearch
from migrator.tui import polling, read_status
from tests.support import desk
from tests.support.terminal import LARGE, SMALL


@pytest.mark.sqlite
async def test_with_nothing_set_up_it_says_how_to_begin(project, console):
    (project.folder / "migrator.toml").unlink()
    async with console(None, size=SMALL) as seat:
        await seat.shows(r"(?s)migrator demo.*migrator init.*migrator import")
        assert not project.store.exists()
        await asyncio.to_thread(project.load, desk.fleet(2))
        await seat.shows("Live sessions · 2")


@pytest.mark.sqlite
async def test_a_lost_store_shows_its_age_and_comes_back(halfway, console):
    folder, away = halfway.store.parent, halfway.folder / "away"
    async with console() as seat:
        await seat.shows("3 of 6 moved")
        folder.rename(away)
        await seat.shows(r"The store is unreachable; reconnecting. What you see is \d+s old")
        assert "3 of 6 moved" in seat.text
        assert not folder.exists()

        away.rename(folder)
        await asyncio.to_thread(halfway.ok, "pause", "last")
        await seat.shows(r"PAUSED.*live")


@pytest.mark.sqlite
async def test_home_claims_nothing_about_a_store_that_it_cannot_read(project, console):
    project.store.parent.mkdir(exist_ok=True)
    project.store.write_bytes(b"not a database" * 100)
    async with console(None) as seat:
        await seat.shows(r"(?s)corrupt.*restore it.*(could not be read.*){3}")
        assert not re.search(r"Live sessions ·|No (runs|sessions) yet|live\b|reconnecting", seat.text)


async def test_a_silent_store_is_not_live_and_does_not_freeze_the_keys(halfway, console, monkeypatch):
    async def silence(*_):
        await asyncio.Event().wait()

    monkeypatch.setattr(polling, "_KEY_WAIT_SECONDS", 0.01)
    monkeypatch.setattr(read_status, "_SILENT_SECONDS", 0)
    monkeypatch.setattr(Queries, "run_header", silence)
    for read in ("rows", "first_ids"):
        monkeypatch.setattr(SessionSearch, read, silence)
    async with console(None) as seat:
        await seat.shows(r"(?s)loading….*No answer for \d+s.*› r-0001")
        assert "Live sessions ·" not in seat.text
        await seat.press("enter")
        await seat.shows("did not answer in time")


@pytest.mark.slow
async def test_a_dead_driver_is_taken_over(halfway, console):
    await asyncio.to_thread(halfway.ok, "resume", "last")
    [(pid,)] = halfway.sql("SELECT pid FROM leases")
    async with console() as seat:
        await seat.shows("Needs your approval")
        os.kill(pid, signal.SIGKILL)
        await seat.shows(r"has died.*take over")
        await seat.press("c")
        await seat.until(lambda: halfway.sql("SELECT pid FROM leases") not in ([], [(pid,)]))
        await seat.shows("Needs your approval")


@pytest.mark.slow
async def test_a_runbook_with_a_mistake_names_its_line(project, console):
    await asyncio.to_thread(project.load, desk.fleet(1))
    project.runbook(on_blok="pause")
    async with console(None) as seat:
        await seat.shows("has a mistake")
        await seat.press("enter")
        await seat.shows(r"(?s)runbook.yaml:7.*on_block")


async def test_the_cursor_stays_on_its_session(project, console):
    await asyncio.to_thread(project.load, desk.fleet(3))
    async with console(None) as seat:
        await seat.shows("s-002")
        await seat.press("tab", "tab", "j")
        await seat.shows("› s-001")
        await asyncio.to_thread(project.say, "a-newcomer")
        await seat.shows(r"(?s)a-newcomer.*› s-001")


@pytest.mark.parametrize(
    "size", [SMALL, *(pytest.param(size, marks=pytest.mark.slow) for size in (LARGE, (20, 6)))]
)
async def test_every_screen_takes_any_text(project, console, size):
    text = "[/][bold]{x} $primary \x1b[2J\x00\r\t\ud800 漢字👩‍👩‍👧 "
    said = [
        desk.user(text),
        desk.calls("book_bike", note=text),
        desk.result(text),
        desk.agent(text + "y" * 1_000_000),
    ]
    await asyncio.to_thread(project.load, [desk.conversation("[/]\x1b[2J", *said)])
    await asyncio.to_thread(
        project.cli, "run", project.runbook(on_block="pause", reason=text[:20]), "--yes", "--foreground"
    )
    assert project.sql("SELECT count(*) FROM reports") == [(1,)]

    async with console(size=size) as seat:
        await seat.until(lambda: seat.pilot.app.page.selected_id)
        visited = set()
        for key in ("d", "s", "v", "i", "o", "l", "enter", "u", "question_mark", "ctrl+p"):
            await seat.press(key)
            await seat.pilot.pause(0.3)
            visited.add(type(seat.pilot.app.screen))
            assert not {"\x1b", "\x00", "\r", "\ud800"} & set(seat.text)
            await seat.press("escape")
        assert len(visited) == 10


async def test_a_run_whose_runbook_cannot_be_read_is_shown_and_rolled_back(halfway, console):
    halfway.sql("UPDATE migrations SET body = 'damaged'")
    async with console(None) as seat:
        await seat.shows("r-0001")
    async with console() as seat:
        await seat.shows("r-0001")
        await seat.press("R", "enter")
        await seat.until(lambda: halfway.sql("SELECT status FROM runs") == [("rolled_back",)])
        await seat.shows("ROLLED BACK")
    assert halfway.sql("SELECT count(*) FROM pins WHERE run_id IS NOT NULL") == [(0,)]


@pytest.mark.parametrize("where", ["on_mount", "_read_runbooks"], ids=["handler", "worker"])
async def test_a_crash_prints_no_content(console, monkeypatch, capfd, where):
    said = "my card is 4417"

    async def crash(_):
        message = said
        raise KeyError(message)

    monkeypatch.setattr(f"migrator.tui.screens.home.HomeScreen.{where}", crash)
    with pytest.raises(Exception, match=said):
        async with console(None) as seat:
            await seat.until(lambda: seat.pilot.app.return_code)
    printed = capfd.readouterr().err
    assert "raise KeyError(message)" in printed
    assert said not in printed
