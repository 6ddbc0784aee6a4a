"""What is on screen can be read, and stays where it belongs, in every theme and size."""

import asyncio

import pytest
from textual.color import Color

from tests.support import desk
from tests.support.terminal import LARGE, SMALL


def contrast(seat, text):
    """Returns the difference in brightness, from 0 to 1, between this text and its background."""
    strips = seat.pilot.app.screen._compositor.render_strips()
    style = next(segment.style for strip in strips for segment in strip if text in segment.text)
    assert not style.color.is_default, "the terminal's own colour may be that of the theme's background"
    return abs(
        Color.from_rich_color(style.color).brightness - Color.from_rich_color(style.bgcolor).brightness
    )


@pytest.mark.parametrize("theme", ["dark", "light"])
async def test_a_text_field_and_its_hint_can_be_read(halfway, console, theme):
    async with console(size=SMALL) as seat:
        seat.pilot.app.theme = theme
        await seat.shows("3 of 6 moved")
        await seat.press("a")
        await seat.shows("Reason, for the audit log")
        assert contrast(seat, "for the audit log") > 0.3
        await seat.press("tab", "z", "z")
        await seat.shows("zz")
        assert contrast(seat, "zz") > 0.3


async def test_a_narrow_screen_keeps_one_pane_through_every_theme(halfway, console):
    async with console(size=SMALL) as seat:
        await seat.shows("3 of 6 moved")
        await seat.press("question_mark")
        for _ in range(3):
            await seat.shows("─ Keys ─")
            await seat.press("T")
            await seat.pilot.pause()
            assert "─ Words ─" not in seat.text


async def test_a_short_conversation_starts_at_the_top_of_its_pane(halfway, console):
    async with console(size=LARGE) as seat:
        await seat.shows(r"› s-\d+")
        await seat.press("enter")
        await seat.shows("Turn 1 ─")
        await seat.pilot.pause()
        await seat.shows(r"─ Conversation ─.*\n.*Turn 1 ─")


async def test_what_has_room_is_not_cut(project, console):
    await asyncio.to_thread(project.load, desk.fleet(1))
    (project.folder / "a-runbook-with-a-long-name.yaml").write_text("steps: []\n")
    async with console(None, size=SMALL) as seat:
        await seat.shows("a-runbook-with-a-long-name")
        await seat.press("slash", *"since:never", "enter")
        await seat.shows(r"(?s)'never' is not a time.*2026-03-01T14:30")


async def test_tab_is_offered_only_where_it_leads_to_the_runs(halfway, console):
    async with console(None, size=SMALL) as seat:
        await seat.shows("enter +open it")
        await seat.press("tab")
        await seat.shows(r"is waiting\. *\n")
        await seat.press("tab")
        await seat.shows("tab +to Runs")
        await seat.press("tab")
        await seat.shows("enter +open it")


@pytest.mark.sqlite
async def test_the_welcome_raises_no_alarm_about_a_store_that_is_yet_to_be_made(console):
    async with console(None, size=SMALL) as seat:
        await seat.shows("migrator demo")
        assert "updated" not in seat.text
