"""Pydantic AI's stored messages, read without the framework."""

import json
import sqlite3
from contextlib import closing

import pytest

from migrator.core.history import History
from migrator.formats.codecs import decode_messages
from migrator.formats.codecs.attachments import read_input


def part(kind, content=None, **fields):
    return {"part_kind": kind, "content": content, **fields}


def request(*parts, **fields):
    return {"kind": "request", "parts": list(parts), **fields}


def response(*parts, **fields):
    return {"kind": "response", "parts": list(parts), **fields}


ASKED = request(part("user-prompt", "Is bike 7 free?"))
CALLED = response(part("tool-call", tool_name="find", args={"bike": 7}, tool_call_id="c1"))
FOUND = part("tool-return", {"free": True}, tool_name="find", tool_call_id="c1")
TURN = [ASKED, CALLED, request(FOUND), response(part("text", "It is."))]


def test_a_turn_has_its_calls_results_and_reply_and_no_copy_of_the_instructions():
    messages = decode_messages([ASKED | {"instructions": "Be brief."}, *TURN[1:]])

    [turn] = History.of(messages).turns
    [use] = turn.uses
    assert (str(use.call), use.result.text, turn.reply_text) == ("find(bike=7)", '{"free": true}', "It is.")
    assert "Be brief" not in json.dumps([message.raw for message in messages])


@pytest.mark.parametrize(
    "failure",
    [
        FOUND | {"part_kind": "retry-prompt", "content": [{"msg": "not a number"}]},
        FOUND | {"outcome": "retried"},
        FOUND | {"outcome": "denied"},
    ],
)
def test_a_retry_or_a_denial_is_its_calls_failed_result(failure):
    [use] = History.of(decode_messages([ASKED, CALLED, request(failure)])).uses

    assert use.result.raw["is_error"]


@pytest.mark.parametrize("kind", ["retry-prompt", "retry-feedback"])
def test_a_retry_of_a_reply_begins_no_turn(kind):
    messages = decode_messages([*TURN, request(part(kind, "Answer in JSON.")), response(part("text", "{}"))])

    assert len(History.of(messages).turns) == 1
    assert (messages[-2].role, messages[-2].text) == ("system", "Answer in JSON.")


@pytest.mark.parametrize(("run_id", "turns"), [("r1", 1), ("r2", 2)])
def test_text_after_a_result_is_the_users_only_in_a_new_run(run_id, turns):
    mixed = request(FOUND, part("user-prompt", "And bike 8?"), run_id=run_id)

    messages = decode_messages([ASKED, CALLED | {"run_id": "r1"}, mixed])

    assert len(History.of(messages).turns) == turns
    assert messages[-1].text.endswith("And bike 8?")


def test_media_in_a_prompt_or_a_result_can_be_sent_again():
    photo = {"kind": "binary", "media_type": "image/png", "data": "-_8="}
    link = {"kind": "document-url", "url": "https://example.com/bill.pdf", "media_type": "application/pdf"}
    asked = request(part("user-prompt", ["This one.", {"kind": "cache-point"}, photo, link]))

    user, _, result = decode_messages([asked, CALLED, request(FOUND | {"content": photo})])

    text, image, document = read_input(user)
    assert (text, image.address, document.address) == ("This one.", "data:image/png;base64,+/8=", link["url"])
    assert [piece.address for piece in read_input(result)] == [image.address]


def test_thinking_and_built_in_tools_are_kept_but_are_neither_text_nor_calls():
    [reply] = decode_messages(
        [
            response(
                part("thinking", "Hm.", signature="sig", provider_name="anthropic"),
                part("thinking", "Well.", provider_name="openai"),
                part("builtin-tool-call", tool_name="web_search", args={"query": "bikes"}),
                part("builtin-tool-return", "Three hits.", tool_name="web_search"),
                part("builtin-tool-call", tool_name="mcp_server:till", args={"action": "call_tool"}),
                part("text", "Done."),
            )
        ]
    )

    assert (reply.text, reply.calls, reply.signed, len(reply.raw["content"])) == ("Done.", (), True, 6)
    assert [action["name"] for action in reply.hosted_actions] == ["mcp_server:till"]


def test_unknown_parts_are_kept():
    asked = request(
        part("hunch", "rain"), *ASKED["parts"], part("model-settings-delta", settings={"seed": 1})
    )

    user, note, reply = decode_messages([asked, response(part("sketch", "wheel"))])

    assert (user.role, note.role, note.text) == ("user", "system", "rain")
    assert user.raw["bookkeeping"][0]["settings"] == {"seed": 1}
    assert reply.raw["content"] == [{"type": "sketch", "content": "wheel"}]


@pytest.mark.parametrize(
    ("broken", "error"),
    [
        (request({"content": "Hello."}), "part_kind"),
        (request() | {"parts": "Hello."}, "must be a list"),
        (request(part("user-prompt", 7)), "must be text or a list"),
        (request(part("user-prompt", [7])), "object with a `kind`"),
        (response(part("tool-call")), "function.name"),
    ],
)
def test_a_broken_message_is_named(broken, error):
    with pytest.raises(ValueError, match=f"message 2: .*{error}"):
        decode_messages([ASKED, broken])


@pytest.mark.parametrize(
    "write",
    [
        lambda messages: json.dumps(messages, indent=1),
        lambda messages: json.dumps([messages]),
        lambda messages: json.dumps({"messages": messages}),
        lambda messages: "\n".join(json.dumps(one | {"conversation_id": "s-1"}) for one in messages),
    ],
)
def test_an_import_takes_the_conversations_id_and_its_latest_instructions(project, write):
    later = [ASKED | {"instructions": "Be warm.", "conversation_id": "s-1"}, *TURN[1:]]
    messages = [ASKED | {"instructions": "Be brief."}, *TURN[1:], *later]

    project.ok("import", project.write("messages.json", write(messages)))

    assert project.said("s-1") == ["Is bike 7 free?"] * 2
    assert project.pinned() == {"s-1": "Be warm."}


def test_the_sql_source_reads_a_row_of_bytes_for_each_run(project):
    with closing(sqlite3.connect(project.folder / "app.db")) as database, database:
        database.execute("CREATE TABLE runs (session_id, messages)")
        database.executemany("INSERT INTO runs VALUES ('s-1', ?)", [(json.dumps(TURN).encode(),)] * 2)
    project.configure(
        target="""source = "sql"
url = "sqlite:///app.db"
sessions_query = "SELECT DISTINCT session_id FROM runs"
messages_query = "SELECT messages FROM runs WHERE session_id = :session_id ORDER BY rowid"
"""
    )
    project.ok("adopt", "--instructions", "v1.md")

    assert project.said("s-1") == ["Is bike 7 free?"] * 2
