"""A blocked prompt is edited, and rehearsed again on the sessions that failed."""

import asyncio
import shlex

import pytest

from tests.support import desk
from tests.support.terminal import BOTH_SIZES, SMALL


@pytest.fixture
def blocked(project, monkeypatch):
    """The first wave, of four sessions, was rolled back for refusing. No editor is set."""
    monkeypatch.delenv("VISUAL", raising=False)
    monkeypatch.delenv("EDITOR", raising=False)
    project.load(desk.fleet(8))
    project.run([{"migrate": "50%"}, {"migrate": "100%"}], new="refusing.md", code=3)
    return project


@BOTH_SIZES
async def test_a_blocked_prompt_is_edited_and_rehearsed_again(blocked, console, monkeypatch, size):
    monkeypatch.setenv("VISUAL", shlex.join(["cp", str(blocked.folder / "v2.md")]))
    monkeypatch.setenv("EDITOR", "false")
    async with console(size=size) as seat:
        await seat.shows(r"(?s)NOT SAFE.*The agent refuses")
        await seat.press("e")
        await seat.shows(r"(?s)4 that failed in r-0001.*\+ … .*Version 2")
        await seat.press("y")
        await seat.shows(r"(?s)Since r-0001: \d causes? gone.*gone +The agent refuses")
        await seat.press("c")
        await seat.shows(r"(?s)Nothing has changed yet.*Cohort +8 sessions")
    assert blocked.sql("SELECT status FROM runs ORDER BY id") == [("rolled_back",), ("completed",)]
    assert blocked.sql("SELECT count(*) FROM checks WHERE run_id = 'r-0002'") == [(4,)]
    assert blocked.sql("SELECT count(*) FROM pins WHERE run_id IS NOT NULL") == [(0,)]


def test_the_editor_gets_the_terminal_and_gives_it_back(blocked, terminal):
    script = blocked.write("editor.sh", 'echo "New prompt?"; read -r prompt; echo "$prompt" > "$1"')
    screen = terminal("attach", "last", size=SMALL, VISUAL=f"sh {script}")
    screen.shows("NOT SAFE")
    screen.press("e", then=r"New prompt\?")
    screen.paste("Be kind.\n", marked=False)
    screen.shows(r"(?s)Rehearse change again.*\+ Be kind")


async def test_an_edit_that_cannot_be_made_says_why_and_starts_nothing(blocked, console, monkeypatch):
    async with console() as seat:
        await seat.shows("NOT SAFE")
        for editor, why in (
            ("", "There is no editor"),
            ("no-such-editor", "The prompt could not be edited"),
            ("false", "The editor exited with code 1"),
            ("true", "refusing.md is unchanged"),
            ("cp /dev/null", "the prompt is empty"),
        ):
            monkeypatch.setenv("EDITOR", editor)
            await seat.press("e")
            await seat.shows(why)
        blocked.runbook(new="git:main:v2.md")
        await seat.press("e")
        await seat.shows(r"\(git:main:v2.md\) is not a local")
        (blocked.folder / "runbook.yaml").unlink()
        await seat.press("e")
        await seat.shows("no longer at")
    assert blocked.sql("SELECT count(*) FROM runs") == [(1,)]


@pytest.mark.slow
async def test_a_blocked_rehearsal_leads_on_to_a_new_run_wherever_its_runbook_is(
    project, console, monkeypatch
):
    project.runbook([{"rehearse": 2}, {"migrate": "100%"}], old="../v1.md", new="../refusing.md")
    project.write("ops/change.yaml", (project.folder / "runbook.yaml").read_text())
    (project.folder / "runbook.yaml").unlink()
    await asyncio.to_thread(project.load, desk.fleet(2))
    await asyncio.to_thread(project.ok, "run", "ops/change.yaml", "--yes", "--foreground", code=4)
    monkeypatch.setenv("VISUAL", shlex.join(["cp", str(project.folder / "v2.md")]))
    async with console(size=SMALL) as seat:
        await seat.shows("NOT SAFE")
        for key, then in (
            ("a", "Decide cause"),
            ("escape", "Sessions · "),
            ("e", r"Rehearse change again"),
            ("y", "The plan offers to stop it"),
            ("c", r"cannot start while run r-0001 is waiting.* S +stop it"),
            ("S", r"Stop r-0001\?"),
            ("y", "Nothing has changed yet"),
        ):
            await seat.press(key)
            await seat.shows(then)
    assert project.sql("SELECT status FROM runs ORDER BY id") == [("stopped",), ("completed",)]
