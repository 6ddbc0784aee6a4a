"""The console shows a run's signals, on the smallest terminal too."""

import asyncio

import pytest

from tests.rollout.test_canary import LONG, REST, failing, go_on, start, talk


async def test_signals_go_from_not_compared_to_harm(project, console):
    await asyncio.to_thread(start, project, LONG, *REST)
    async with console() as seat:
        await seat.shows(r"Not compared yet\. That begins at step 3")

    await asyncio.to_thread(talk, project, new=failing)
    await asyncio.to_thread(go_on, project, 3)
    async with console(size=(80, 24)) as seat:
        await seat.shows(r"(?s)UNMOVED.*failed +10 of 10 +0 of 30 +HARM.*s-0\d\d")
        await seat.press("o")
        await seat.shows(r"(?s)Outcome.*compared with unmoved sessions.*failed +10 of 10 +0 of 30 +HARM")


@pytest.mark.slow
async def test_a_watch_says_what_it_waits_for_and_what_does_not_fit(project, console):
    limits = {"latency": {"above": "1m"}, "tokens": {"above": 9}, "refusal": {}, "tool_error": {}}
    watch = {"watch": {"for": "0.01s", "sessions": 12}}
    await asyncio.to_thread(start, project, watch, signals=limits)
    await asyncio.to_thread(talk, project)
    await asyncio.to_thread(project.ok, "approve", "last")
    project.spawn("resume", "last", "--foreground")
    async with console(size=(80, 24)) as seat:
        await seat.shows(
            r"(?s)tokens above 9 +no data +no data +not judged.*And 3 more.*waiting for 2 more sessions"
        )
