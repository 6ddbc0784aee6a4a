"""Tests the hook while the store is working."""

import asyncio
import subprocess
import sys
import time

import pytest
from pydantic import BaseModel

import migrator
from tests.support import desk
from tests.support.desk import V1, agent, calls, result, user
from tests.support.project import eventually


@pytest.fixture
def adopted(project):
    project.ok("adopt", "--instructions", "v1.md")
    return project


def activity(project):
    return {session["id"]: session["activity"] for session in project.ok("sessions")}


async def test_a_new_session_is_pinned_to_the_default_and_its_turn_stored(project):
    await asyncio.to_thread(project.load, desk.fleet(1))
    async with migrator.connect(project.url, target="default") as pins, pins.turn("session-42") as turn:
        assert (turn.instructions.prompt, turn.instructions.tools) == (V1, desk.TOOLS)
        turn.record([user("Hello."), agent("Hi.")])

    shown = await asyncio.to_thread(project.ok, "show", "session-42")
    assert (shown["instructions"]["prompt"], shown["messages"]) == (V1, [user("Hello."), agent("Hi.")])


def test_activity_is_exact(adopted):
    adopted.say("ends-on-user", user("Hello?"))
    adopted.say("ends-on-result", user("Book."), calls("book_bike"), result("booked"))
    adopted.say("waits", user("Book."), calls("book_bike"))
    adopted.say("talked-past", user("Book."), calls("book_bike"), user("Never mind."))
    with adopted.hook() as pins, pins.turn("open"):
        assert activity(adopted) == {
            "ends-on-user": "idle",
            "ends-on-result": "idle",
            "waits": "waiting",
            "talked-past": "idle",
            "open": "busy",
        }
    adopted.say("waits", result("booked"))
    assert set(activity(adopted).values()) == {"idle"}


def test_pinned_is_told_from_served(project):
    project.load(desk.fleet(1))
    project.say("s-000")
    project.run()
    [session] = project.ok("sessions")
    assert session["served"] not in (None, session["instructions"])

    project.say("s-000")

    assert project.ok("sessions")[0]["served"] == session["instructions"]


def test_slots_are_filled_in_one_pass_and_nothing_else_is_touched(project):
    project.ok(
        "adopt", "--instructions", project.write("p.md", "{{a}} {{b}} {{n}} {a} [a] {{ a }} {{missing}}")
    )
    served = project.say("s", context={"a": "{{b}}", "b": r"\1", "n": 3})
    assert served == r"{{b}} \1 3 {a} [a] {{ a }} {{missing}}"


def test_a_turn_that_raises_keeps_what_it_recorded(adopted):
    def fail():
        with adopted.hook() as pins, pins.turn("s") as turn:
            turn.record([user("Hello.")])
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail()
    assert (adopted.ok("show", "s")["messages"], activity(adopted)) == ([user("Hello.")], {"s": "idle"})


@pytest.mark.parametrize("ticks", [1, 10_000])
async def test_a_cancelled_turn_is_not_left_open(project, ticks):
    await asyncio.to_thread(project.load, desk.fleet(1))
    inside = asyncio.Event()

    async def talk(pins):
        async with pins.turn("s"):
            inside.set()
            await asyncio.Event().wait()

    async with migrator.connect(project.url) as pins:
        task = asyncio.create_task(talk(pins))
        await (inside.wait() if ticks > 1 else asyncio.sleep(0))
        task.cancel()
        await asyncio.wait([task])
        await asyncio.to_thread(
            eventually, lambda: project.sql("SELECT 1 FROM turns WHERE ended_at IS NOT NULL")
        )


async def test_many_turns_at_once_are_all_stored(project):
    await asyncio.to_thread(project.load, desk.fleet(1))

    async def talk(pins, number):
        async with pins.turn(f"s-{number % 10}") as turn:
            turn.record([user(str(number))])

    async with migrator.connect(project.url) as pins:
        await asyncio.gather(*(talk(pins, number) for number in range(200)))

    assert project.sql("SELECT sum(turns) FROM transcripts WHERE session_id <> 's-000'") == [(200,)]


def test_every_character_and_vendor_field_survives(adopted):
    odd = {
        "role": "user",
        "content": "\x00\x1b[2J '\"; DROP TABLE pins; \ud83d 梯子",
        "vendor": {"x": [1.5, None]},
    }
    adopted.say("s'; --\n", odd)
    assert adopted.ok("show", "s'; --\n")["messages"] == [odd]


def test_record_copies_its_messages_and_takes_an_sdks_objects(adopted):
    class SdkMessage(BaseModel):
        role: str
        content: str
        audio: None = None

    message = user("As said.")
    with adopted.hook() as pins, pins.turn("s") as turn:
        turn.record(
            [
                {"role": "system", "content": turn.instructions.prompt},
                message,
                SdkMessage(role="assistant", content="Hi."),
            ]
        )
        message["content"] = "Changed later."
    assert adopted.ok("show", "s")["messages"] == [user("As said."), agent("Hi.")]


def test_record_takes_objects_whose_class_gives_their_role_as_langchains_do(adopted):
    class HumanMessage(BaseModel):
        content: str
        type: str = "human"

    with adopted.hook() as pins, pins.turn("s") as turn:
        turn.record([HumanMessage(content="Hello.")])
    assert adopted.ok("show", "s")["messages"] == [user("Hello.")]


def test_an_apps_mistakes_are_named(adopted):
    with adopted.hook() as pins:
        with pins.turn("s") as turn, pytest.raises(migrator.InputError, match="message 2: `role`"):
            turn.record([user("Hello."), {"content": "No role."}])
        with pytest.raises(migrator.InputError, match="has ended"):
            turn.record([user("Too late.")])
        with pytest.raises(migrator.InputError, match="session id"), pins.turn(""):
            pass
    with (
        adopted.hook(target="other") as pins,
        pytest.raises(migrator.InputError, match="no default"),
        pins.turn("s"),
    ):
        pass


def test_a_long_turn_renews_its_lease(adopted):
    with adopted.hook() as pins, pins.turn("s"):
        [(first,)] = adopted.sql("SELECT lease_until FROM turns")
        assert eventually(lambda: adopted.sql("SELECT 1 FROM turns WHERE lease_until > ?", first))


def test_a_dead_app_does_not_keep_its_session_busy_for_ever(adopted):
    app = f"""
import migrator, os
with migrator.connect_sync({adopted.url!r}) as pins, pins.turn("s"):
    os.kill(os.getpid(), 9)
"""
    subprocess.run([sys.executable, "-c", app], check=False)
    assert adopted.sql("SELECT ended_at, lease_until - started_at < 60 FROM turns") == [(None, 1)]

    adopted.sql("UPDATE turns SET lease_until = ?", time.time())

    assert activity(adopted) == {"s": "idle"}


def test_the_hook_imports_neither_the_console_nor_the_engine():
    script = "import sys, migrator; migrator.connect; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "migrator.hooks.api" in loaded
    assert not {"textual", "rich", "httpx", "migrator.rollout", "migrator.api"} & set(loaded)


def test_a_turn_takes_anthropics_shapes_and_offers_its_settings(project):
    project.ok("adopt", "--instructions", "v1.md")
    use = {"type": "tool_use", "id": "t", "name": "find_bike", "input": {}}
    with project.hook() as pins, pins.turn("s") as turn:
        options = turn.anthropic_options({"type": "enabled", "budget_tokens": 1024})
        turn.record(
            [desk.user("Look."), desk.agent([use]), desk.user([{"type": "tool_result", "tool_use_id": "t"}])]
        )

    assert [(row["turns"], row["activity"]) for row in project.ok("sessions")] == [(1, "idle")]
    assert options["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert (options["thinking"]["budget_tokens"], list(options["extra_headers"])) == (
        1024,
        ["anthropic-beta"],
    )


def test_a_forked_child_can_leave_the_connection(project):
    project.ok("adopt", "--instructions", "v1.md")
    script = f"""if True:
        import os, migrator
        with migrator.connect_sync({project.url!r}):
            child = os.fork()
        print(os.waitpid(child, 0)[1]) if child else os._exit(0)"""

    assert (
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60).stdout
        == "0\n"
    )
