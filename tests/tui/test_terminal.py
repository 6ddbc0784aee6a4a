"""The console in a real terminal."""

import pytest

from tests.support import desk
from tests.support.project import eventually
from tests.support.promises import assert_promises_kept
from tests.support.terminal import BOTH_SIZES, SMALL
from tests.tui import stories


def status(project):
    return project.sql("SELECT status, rollback_due IS NOT NULL FROM runs")[0]


@pytest.mark.slow
@BOTH_SIZES
@pytest.mark.sqlite
def test_both_stories_of_the_demo_play_from_the_keyboard(terminal, size):
    screen = terminal("demo", size=size)
    stories.good_story(screen)
    stories.roll_back(screen)
    screen.press("Escape", then="Sessions ·")
    screen.press("Escape")
    stories.bad_story(screen)
    screen.press("q", then=r"(?s)The staging fleet is gone.*exit 0")


def test_one_key_rolls_back_though_the_terminal_dies(halfway, terminal):
    screen = terminal("attach", "last", size=SMALL)
    screen.shows("3 of 6 moved")
    screen.press("R")
    eventually(lambda: status(halfway) != ("waiting", False))
    screen.close()

    eventually(lambda: status(halfway) == ("rolled_back", False))  # by SQL, as any command would finish it
    assert halfway.prompts() == {desk.V1}
    assert_promises_kept(halfway)


@pytest.mark.parametrize("marked", [True, False], ids=["bracketed", "as keys"])
@pytest.mark.parametrize("filtering", [True, False], ids=["in the filter", "on the list"])
def test_pasted_text_rolls_nothing_back(halfway, terminal, marked, filtering):
    screen = terminal("attach", "last")
    screen.shows("3 of 6 moved")
    if filtering:
        screen.press("/", then="filter by")
    screen.paste("zRzz", marked=marked)
    if filtering:
        screen.shows("zRzz")
        screen.press("Escape")
    elif not marked:
        screen.shows(r"looked like pasted text")
    screen.press("q", then="To come back: migrator attach r-0001")

    assert not halfway.sql("SELECT * FROM events WHERE kind = 'rollback_due'")


def test_pasted_text_approves_nothing(halfway, terminal):
    screen = terminal("attach", "last")
    screen.shows("3 of 6 moved")
    screen.paste("any day", marked=False)
    screen.shows("looked like pasted text")
    screen.press("a", then="confirm")
    screen.paste("yes yes", marked=False)
    screen.press("Enter", then="Enter does not confirm")

    assert not halfway.sql("SELECT * FROM events WHERE kind = 'decided'")


def test_a_conversation_cannot_command_the_terminal(project, terminal):
    hostile = "\x1b]2;owned\x07\x1b[2J\x9b31m[bold red]not markup[/] 漢字 \u202e done"
    project.load([desk.conversation("s[/]\x1b]2;owned\x07", desk.user(hostile), desk.agent("x" * 1_000_000))])
    screen = terminal()
    screen.shows("Live sessions · 1")
    screen.press("Tab")
    screen.press("Tab")
    screen.press("Enter", then="─ Conversation ─")
    screen.press("g", then=r"\[bold red\]not markup\[/\] 漢字")
    screen.press("Y", then=r"Copied s\[/\]")

    assert "owned" not in screen.title
    screen.press("q", then="exit 0")


@pytest.mark.parametrize("setting", [{"NO_COLOR": "1"}, {"COLORTERM": "", "TERM": "xterm"}])
def test_state_is_a_word_without_our_colours(halfway, terminal, setting):
    screen = terminal("attach", "last", size=SMALL, **setting)
    screen.shows(r"(?s)WAITING.*› s-\d+ +verified.*R ROLL BACK RUN")
    assert "38;2;" not in screen.text(colours=True)
