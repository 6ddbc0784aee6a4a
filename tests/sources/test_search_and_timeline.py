"""Search and the timeline, for an app with tables of its own."""

from tests.sessions.test_timeline import fail_a_turn
from tests.sources.test_external import app  # noqa: F401 - a fixture
from tests.support.desk import agent, user


def found(project, *arguments):
    return [row["id"] for row in project.ok("sessions", *arguments)]


def test_a_search_reads_the_source_and_names_what_it_could_not_read(project, app):  # noqa: F811
    app.add("b", [user("Order #W123-45, für Zoë"), agent("Yes.")])
    app.sql("INSERT INTO message_store VALUES (NULL, 'broken', '{')")

    done = project.cli("sessions", "--search", "FÜR zoë", "--json")
    assert [row["id"] for row in done.json] == ["b"]
    assert "did not cover 1 unreadable session: broken" in done.err
    assert project.sql("SELECT * FROM search_index") == []

    app.say("a", "And W123-45?")
    assert found(project, "--search", "#w123-45") == ["a", "b"]
    assert found(project, "--search", "#w123-45", "--since", "1h") == ["a"]


def test_sessions_are_searched_and_shown_before_there_is_a_store(project, app):  # noqa: F811
    app.add("b", [user("Order 4417."), agent("Yes.")])
    project.empty_the_store()
    assert found(project, "--search", "4417") == ["b"]
    assert [turn["at"] for turn in project.ok("show", "b")["timeline"]] == [None, None]


def turns(project):
    return [(turn["turn"], turn["run"], turn["failed"]) for turn in project.ok("show", "a")["timeline"]]


def test_a_failed_turn_that_stored_nothing_is_not_taken_for_another(project, app):  # noqa: F811
    project.run()
    app.say("a", "One.")
    fail_a_turn(project, "a")
    app.say("a", "Two.")
    assert turns(project) == [
        (1, None, None),
        (2, "r-0001", False),
        (None, "r-0001", True),
        (3, "r-0001", False),
    ]


def test_it_does_not_guess_which_turn_missed_the_hook(project, app):  # noqa: F811
    project.run()
    app.say("a", "One.")
    app.add("a", [user("Past the hook."), agent("Yes.")])
    assert turns(project) == [(1, None, None), (2, None, None), (3, None, None), (None, "r-0001", False)]
