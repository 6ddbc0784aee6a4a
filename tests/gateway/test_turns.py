"""Tests how the gateway turns requests into turns, and what it stores of them."""

import threading

import pytest

from migrator.core.history import History
from migrator.core.messages import Message
from migrator.core.sessions import Transcript
from tests.support import desk, streams
from tests.support.gateway import (
    ChatApp,
    Later,
    Raw,
    booking,
    chat_body,
    error,
    post,
    session,
    stream,
    transcript,
    turns,
)
from tests.support.project import eventually
from tests.support.streams import Answer

HELLO = [desk.user("Hello.")]


def imported(server):
    """The app of a session that the project has imported."""
    return ChatApp(server, "s-000", desk.hire(0)["messages"][1:])


@pytest.mark.parametrize("streamed", [False, True])
def test_each_api_follows_a_migration_and_a_rollback(project, upstream, gateway, streamed):
    histories = {api: [] for api in streams.APIS}

    def talk(text):
        for api, history in histories.items():
            history.append(desk.user(text))
            body = {
                "chat": chat_body(history, tools=None),
                "responses": {"model": "m", "instructions": desk.V1, "input": history},
                "anthropic": {"model": "m", "system": desk.V1, "messages": history, "max_tokens": 9},
            }[api]
            upstream.will("Noted.")
            assert post(gateway, body | {"stream": streamed}, api, api=api).is_success
            history.append(desk.agent("Noted."))
        return set(upstream.prompts[-3:])

    assert talk("One.") == {desk.V1}
    project.run()
    assert talk("Two.") == {desk.V2}
    project.ok("rollback", "last")
    assert talk("Three.") == {desk.V1}
    for api in streams.APIS:
        assert project.said(api) == ["One.", "Two.", "Three."]
        assert turns(project, api) == ["served"] * 3
    assert set(project.sql("SELECT value FROM signals WHERE name = 'tokens'")) == {(streams.TOKENS,)}
    project.ok("verify")


def test_a_turn_keeps_its_pin_on_another_replica_through_a_rollback(project, upstream, gateway, start):
    project.run()
    app = imported(gateway)
    upstream.will(booking("c2"))
    app.say("Book another.")
    assert session(project, "s-000")["activity"] == "busy"

    project.ok("rollback", "last")
    app.give_result(start())
    app.say("Thanks.")
    assert upstream.prompts == [desk.V2, desk.V2, desk.V1]
    assert (transcript(project, "s-000"), turns(project, "s-000")) == (app.said, ["served"] * 2)
    assert project.sql("SELECT max(value) FROM signals WHERE name = 'tokens'") == [(2 * streams.TOKENS,)]


def test_no_run_moves_a_session_whose_request_awaits_the_model(project, upstream, gateway, meanwhile):
    slow = upstream.will(Later())
    asking = meanwhile(imported(gateway).say, "Hello.")
    slow.asked.wait()
    assert session(project, "s-000")["activity"] == "busy"
    slow.go.set()
    asking.result()
    assert session(project, "s-000")["activity"] == "idle"


def test_a_long_request_renews_its_lease(project, upstream, gateway, meanwhile, monkeypatch):
    monkeypatch.setattr("migrator.gateway.sessions._RENEWAL_SECONDS", 0.1)
    app = ChatApp(gateway)
    app.say("One.")
    slow = upstream.will(Later())
    asking = meanwhile(app.say, "Two.")
    slow.asked.wait()
    first = project.sql("SELECT busy_until FROM gateway_sessions")
    eventually(lambda: project.sql("SELECT busy_until FROM gateway_sessions") > first)
    slow.go.set()
    asking.result()


@pytest.mark.parametrize("session_id", ["s", "s-000"], ids=["new session", "known session"])
@pytest.mark.parametrize("text", ["Booked?", None], ids=["next turn", "tool result"])
def test_the_next_request_may_come_before_the_reply_has_ended(
    project, adopted, upstream, start, monkeypatch, text, session_id
):
    monkeypatch.setattr("migrator.gateway.recording._OPENING_DELAY_IF_BUSY", 600)
    project.run()
    answer = Answer(text) if text else booking("c2")
    *most, finish, usage, done = streams.events("chat", answer)
    go = threading.Event()
    upstream.will(Raw([*most, go, finish, usage, done]))
    app = imported(start()) if session_id == "s-000" else ChatApp(start())
    app.history += HELLO

    with stream(start(), app.body(), session_id) as response:
        eventually(lambda: (session(project, session_id) or {}).get("activity") == "busy")
        project.ok("rollback", "last")
        app.history.append(streams.whole_body("chat", answer)["choices"][0]["message"])
        app.say("Thanks.") if text else app.give_result()
        go.set()
        response.read()
    assert upstream.prompts == [desk.V2, desk.V1 if text else desk.V2]
    assert transcript(project, session_id) == app.said
    assert turns(project, session_id) == ["served"] * (2 if text else 1)


def test_a_client_that_leaves_at_the_finish_reason_has_the_whole_reply(project, upstream, gateway):
    *most, _, done = streams.events("chat", Answer("All of it."))
    go = threading.Event()
    upstream.will(Raw([*most, go, done]))
    with stream(gateway, chat_body(HELLO)) as response:
        next(line for line in response.iter_lines() if '"finish_reason":"stop"' in line)
    eventually(lambda: turns(project) == ["served"])
    go.set()
    assert transcript(project) == ["Hello.", "All of it."]


def test_a_turn_that_stops_at_a_call_is_recorded_and_can_go_on_later(project, upstream, adopted, start):
    first = start(lease=0.1)
    app = ChatApp(first)
    upstream.will(booking())
    app.say("Book it.")
    first.close()

    second = start()
    eventually(lambda: turns(project) == ["served"])
    assert (transcript(project), session(project)["activity"]) == (["Book it.", "book_bike"], "waiting")

    app.give_result(second)
    app.say("Thanks.", second)
    assert (transcript(project), turns(project)) == (app.said, ["served"] * 2)
    assert (session(project)["activity"], session(project)["unhooked_turns"]) == ("idle", 0)


def test_a_new_message_ends_a_turn_that_waits_for_a_tool(project, upstream, gateway):
    app = ChatApp(gateway)
    upstream.will(booking())
    app.say("Book it.", keep=False)
    app.say("Never mind.")
    assert transcript(project) == ["Book it.", "book_bike", "Never mind.", "Reply 2."]
    assert turns(project) == ["served"] * 2


def test_two_turns_at_once_are_both_stored_whole(project, upstream, gateway):
    first, *rest = streams.events("chat", Answer("Slow."))
    go = threading.Event()
    upstream.will(Raw([first, go, *rest]))
    with stream(gateway, chat_body(HELLO)) as response:
        eventually(lambda: turns(project) == ["open"])
        ChatApp(gateway).say("Anyone there?")
        go.set()
        response.read()
    assert transcript(project) == ["Anyone there?", "Reply 2.", "Hello.", "Slow."]


def test_a_result_for_a_turn_that_a_later_one_has_ended_adds_no_user_message(project, upstream, gateway):
    apps = [ChatApp(gateway), ChatApp(gateway)]
    upstream.will(booking("a"), booking("b"))
    for app, text in zip(apps, ("One.", "Two."), strict=True):
        app.say(text)
    for app in apps:
        app.give_result()
    assert (project.said("s"), len(transcript(project))) == (["One.", "Two."], 8)


def test_call_ids_may_be_used_again(project, upstream, gateway):
    app = ChatApp(gateway)
    for _ in range(2):
        upstream.will(booking(), booking(), "Done.")
        app.say("Book it.")
        app.give_result()
        app.give_result()
    assert (transcript(project), turns(project)) == (app.said, ["served"] * 2)


# Retries


@pytest.mark.parametrize("marked", [{}, {"x-stainless-retry-count": "1"}])
def test_a_retry_after_an_error_is_the_same_turn(project, upstream, gateway, start, marked):
    app = ChatApp(gateway)
    upstream.will(error(500), booking(), error(429))
    assert app.say("Book it.").status_code == 500
    app.ask(start(), headers=marked)
    assert app.give_result().status_code == 429
    app.ask(headers=marked)
    assert (transcript(project), turns(project)) == (app.said, ["served"])


@pytest.mark.parametrize("earlier", [0, 2])
def test_a_retry_of_a_reply_that_never_arrived_is_the_same_turn(project, upstream, gateway, start, earlier):
    app = ChatApp(gateway)
    for number in range(earlier):
        app.say(f"Question {number}.")
    upstream.will(booking("lost"), booking(), "Done.", "Done.")
    app.say("Book it.", keep=False)
    app.ask(start())
    app.give_result(keep=False)
    app.ask()
    assert (transcript(project), turns(project)) == (app.said, ["served"] * (earlier + 1))
    assert project.sql("SELECT count(*) FROM turns") == [(earlier + 1,)]


def test_a_reply_that_is_written_again_is_added_to_its_turn(project, gateway):
    app = ChatApp(gateway)
    app.say("Hello.", keep=False)
    app.ask()
    app.say("Thanks.")
    assert transcript(project) == ["Hello.", "Reply 1.", "Reply 2.", "Thanks.", "Reply 3."]
    assert (turns(project), session(project)["unhooked_turns"]) == (["served"] * 2, 0)


def stored_history(project):
    return History.of(map(Message.parse, project.ok("show", "s")["messages"]))


def test_only_the_last_of_a_turns_regenerated_replies_counts(project, gateway):
    app = ChatApp(gateway)
    app.say("Hello.", keep=False)
    app.ask(keep=False)
    app.ask()
    app.say("Thanks.")
    history = stored_history(project)
    assert [turn.reply_text for turn in history.turns] == ["Reply 3.", "Reply 4."]
    assert [message.text for message in Transcript("s", history).as_seen(history.messages)] == app.said


def test_a_turn_may_be_taken_up_again_from_an_earlier_result(project, upstream, gateway):
    app = ChatApp(gateway)
    upstream.will(booking("a"), booking("b"), "Both done.", "One done.")
    app.say("Book it.")
    app.give_result()
    app.give_result()
    del app.history[3:]
    app.ask()
    app.say("Thanks.")
    history = stored_history(project)
    assert (history.orphan_results, history.turns[0].reply_text) == ((), "One done.")
    assert (turns(project), session(project)["unhooked_turns"]) == (["served"] * 2, 0)


def test_regenerating_an_earlier_turns_last_reply_leaves_no_result_without_its_call(
    project, upstream, gateway
):
    app = ChatApp(gateway)
    upstream.will(booking())
    app.say("Book it.")
    app.give_result()
    app.say("Thanks.")
    first_branch = app.said
    del app.history[3:]
    app.ask()
    app.say("Good.")
    assert (transcript(project), stored_history(project).orphan_results) == (first_branch + app.said, ())
    assert (turns(project), session(project)["unhooked_turns"]) == (["served"] * 4, 0)


@pytest.mark.parametrize("keeps", [None, 1, 3, 4])
def test_a_user_who_says_the_same_again_has_another_turn(project, upstream, gateway, keeps):
    app = ChatApp(gateway, keeps=keeps)
    upstream.will(*["Noted."] * 6)
    for text in ["Hello.", *["Yes."] * 5]:
        app.say(text)
    assert (transcript(project), turns(project)) == (app.said, ["served"] * 6)


def test_a_greeting_does_not_make_a_repeated_turn_look_like_a_missed_one(project, upstream, gateway):
    app = ChatApp(gateway, history=[desk.agent("Welcome.")])
    upstream.will(*["Noted."] * 7)
    for _ in range(7):
        app.say("Yes.")
    assert (transcript(project), turns(project)) == (app.said, ["served"] * 7)


def test_a_turn_that_is_not_retried_has_failed(project, upstream, adopted, start):
    app = ChatApp(start(lease=0.1))
    upstream.will(error(400), error(503))
    app.say("One.")
    assert turns(project) == ["failed"]
    app.say("Two.")
    eventually(lambda: turns(project) == ["failed"] * 2)

    app.ask()
    app.say("Three.")
    assert (transcript(project), turns(project)) == (app.said, ["failed", "failed", "served"])


# Histories


@pytest.mark.parametrize("keeps", [2, 3, 5])
def test_an_app_may_trim_its_history(project, upstream, gateway, keeps):
    app = ChatApp(gateway, keeps=keeps)
    for number in range(4):
        upstream.will(booking(f"a{number}"), booking(f"b{number}"))
        app.say(f"Book {number}.")
        app.give_result()
        app.give_result()
    assert (transcript(project), turns(project)) == (app.said, ["served"] * 4)


def test_an_app_may_tidy_its_history(project, upstream, gateway):
    app = ChatApp(gateway)
    upstream.will(booking())
    app.say("Retrieved text. Book it.")
    app.give_result()
    said = app.said
    app.history = [desk.user("Book it."), app.history[-1]]
    app.say("Thanks.")
    assert (transcript(project), turns(project)) == ([*said, "Thanks.", "Reply 3."], ["served"] * 2)


def test_an_edited_message_is_a_new_turn_and_nothing_is_stored_twice(project, gateway):
    app = ChatApp(gateway)
    for text in ("One.", "Two.", "Three."):
        app.say(text)
    ChatApp(gateway, history=app.history[:2]).say("Two, I mean.")
    app.say("Four.")
    assert project.said("s") == ["One.", "Two.", "Three.", "Two, I mean.", "Four."]
    assert session(project)["unhooked_turns"] == 0


def test_a_session_from_before_the_gateway_gets_its_whole_transcript_and_can_move(project, upstream, gateway):
    app = ChatApp(gateway, history=[desk.agent("Welcome."), *desk.hire(5)["messages"][1:]])
    app.say("Hello.")
    assert (transcript(project), session(project)["unhooked_turns"]) == (app.said, 0)
    project.run()
    app.say("Thanks.")
    assert upstream.prompts == [desk.V1, desk.V2]
    project.ok("verify")


def test_a_session_from_before_the_gateway_is_not_moved_by_a_new_default(project, upstream, gateway):
    project.run()
    ChatApp(gateway, "old", desk.hire(5)["messages"][1:]).say("Hello.")
    ChatApp(gateway, "new", [desk.agent("Welcome.")]).say("Hello.")
    assert upstream.prompts == [project.pinned()["old"], project.pinned()["new"]] == [desk.V1, desk.V2]
    assert transcript(project, "new") == ["Welcome.", "Hello.", "Reply 2."]


@pytest.mark.parametrize("imported_messages", [2, 3], ids=["up to the call", "up to its result"])
def test_a_turn_that_was_imported_in_part_is_stored_once(project, upstream, start, imported_messages):
    history = [desk.user("Book it."), desk.calls("book_bike")]
    history.append(desk.result("booked", history[-1]["tool_calls"][0]["id"]))
    project.load([desk.conversation("s", *history[:imported_messages]), desk.hire(1)])
    app = ChatApp(start(), history=history)
    upstream.will(booking("b"), booking("c"))
    app.ask()
    app.give_result()
    app.give_result()
    app.say("Thanks.")
    assert (transcript(project), session(project)["unhooked_turns"]) == (app.said, 0)


def test_a_turn_imported_up_to_its_result_is_stored_once_though_the_app_trims(project, start):
    history = [desk.user("Hello."), desk.agent("Noted."), desk.user("Book it."), desk.calls("book_bike")]
    history.append(desk.result("booked", history[-1]["tool_calls"][0]["id"]))
    project.load([desk.conversation("s", *history), desk.hire(1)])
    app = ChatApp(start(), history=history, keeps=3)
    app.ask()
    app.say("Thanks.")
    assert transcript(project) == app.said


@pytest.mark.parametrize("says_more", [False, True])
def test_an_imported_message_that_had_no_reply_is_stored_once(project, start, says_more):
    history = [desk.user("Hello."), desk.agent("Noted."), desk.user("Is the shop open?")]
    project.load([desk.conversation("s", *history), desk.hire(1)])
    app = ChatApp(start(), history=history)
    if says_more:
        app.say("Anyone there?")
    else:
        app.ask()
    app.say("Thanks.")
    assert (transcript(project), session(project)["unhooked_turns"]) == (app.said, 0)


def test_an_imported_session_that_waits_for_a_tool_goes_on(project, start):
    history = [desk.user("Book it."), desk.calls("book_bike")]
    project.load([desk.conversation("s", *history), desk.hire(1)])
    app = ChatApp(start(), history=history)
    app.give_result()
    app.say("Thanks.")
    assert (transcript(project), session(project)["unhooked_turns"]) == (app.said, 0)


@pytest.mark.parametrize("seen_first", [False, True])
def test_turns_that_went_round_are_kept_and_show_as_unhooked(project, upstream, gateway, seen_first):
    app = imported(gateway)
    if seen_first:
        app.say("Through.")
    app.say("Round.", upstream)
    app.say("Round.", upstream)
    app.say("Through again.")
    app.say("And again.")
    assert (transcript(project, "s-000"), session(project, "s-000")["unhooked_turns"]) == (app.said, 2)
    assert project.cli("doctor").out.count("went round the gateway") == 1


@pytest.mark.parametrize("first_goes_round", [False, True])
def test_a_turn_that_went_round_in_part_is_unhooked(project, upstream, gateway, first_goes_round):
    app = ChatApp(gateway)
    app.say("Hello.")
    upstream.will(booking())
    app.say("Book it.", upstream if first_goes_round else gateway)
    app.give_result(gateway if first_goes_round else upstream)
    app.say("Thanks.")
    assert (transcript(project), turns(project)) == (app.said, ["served", "unserved", "served"])
    assert session(project)["unhooked_turns"] == 1


# Responses that the upstream chains


def chained(server, previous, *items):
    body = {"model": "m", "instructions": desk.V1, "input": list(items), "previous_response_id": previous}
    return post(server, body, api="responses").json()["id"]


def test_chained_responses_are_turns(project, upstream, gateway, start):
    upstream.will(booking(), "Done.", "Noted.", "Noted.", "Noted.")
    latest = chained(gateway, None, desk.user("Book it."))
    latest = chained(start(), latest, {"type": "function_call_output", "call_id": "c1", "output": "booked"})
    chained(gateway, latest, desk.user("Yes."))
    retried = chained(gateway, latest, desk.user("Yes."))
    chained(gateway, retried, desk.user("Yes."))
    assert (project.said("s"), turns(project)) == (["Book it.", "Yes.", "Yes."], ["served"] * 3)
    assert len(transcript(project)) == 8


def test_a_chain_that_began_elsewhere_has_no_valid_snapshot(project, gateway):
    chained(gateway, "resp_unseen", desk.user("Hello."))
    assert session(project)["unhooked_turns"] == 0
    assert "lacks 1 turn" in project.cli("plan", project.runbook()).out


def test_a_gap_in_a_chain_is_unhooked(project, upstream, gateway):
    latest = chained(gateway, None, desk.user("One."))
    latest = chained(upstream, latest, desk.user("Two."))
    chained(gateway, latest, desk.user("Three."))
    assert session(project)["unhooked_turns"] == 1


# Erasing


def test_erase_takes_what_the_gateway_holds_and_a_history_does_not_bring_it_back(project, upstream, gateway):
    app = ChatApp(gateway)
    app.say("Hello.")
    upstream.will(booking())
    app.say("My secret.")
    assert project.cli("erase", "s", "--yes").code == 6
    project.sql("UPDATE turns SET lease_until = 0")
    project.ok("erase", "s", "--yes")
    assert project.sql("SELECT * FROM gateway_sessions") == []

    app.history.pop()
    app.history.append(desk.agent("Sorry."))
    app.say("Again.")
    assert project.said("s") == ["Again."]


def test_an_erased_session_can_begin_with_the_same_words(project, gateway):
    ChatApp(gateway).say("Hello.")
    project.ok("erase", "s", "--yes")
    ChatApp(gateway).say("Hello.")
    assert transcript(project) == ["Hello.", "Reply 2."]


def test_prune_takes_what_an_open_turn_holds(project, upstream, gateway):
    upstream.will(booking())
    ChatApp(gateway).say("My secret.")
    assert "My secret." in str(project.sql("SELECT state FROM gateway_sessions"))
    project.sql("UPDATE transcripts SET active_at = 1")
    project.ok("prune", "--transcripts", "1d")
    assert project.sql("SELECT * FROM gateway_sessions") == []
