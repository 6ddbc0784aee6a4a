"""Tests what every source must do."""

import asyncio
from collections import Counter

import pytest

from migrator.api import Migrator
from tests.formats.shapes import gist
from tests.sources import homes
from tests.support import desk
from tests.support.desk import agent, calls, result, user
from tests.support.promises import assert_promises_kept

HELLO = [user("Hello."), agent("Noted.")]
BOOKING = [
    user("Book bike 1."),
    calls("book_bike", bike=1),
    result('{"booked": true}'),
    agent("It is booked."),
]
ODD = [
    "o'; DROP TABLE x; --",
    "a/b%2F",
    "../..",
    ":id %s ?",
    "梯子 🪜",
    "UPPER",
    "upper",
    "007",
    "7",
    "x" * 100,
]
HEAVY = pytest.mark.integration


@pytest.fixture(
    params=[
        pytest.param((homes.Builtin, False), id="builtin"),
        pytest.param((homes.MessageStore, False), id="sql-sqlite"),
        pytest.param((homes.MessageStore, True), id="sql-postgres", marks=HEAVY),
        pytest.param((homes.Agents, False), id="agents-sqlite", marks=HEAVY),
        pytest.param((homes.Agents, True), id="agents-postgres", marks=HEAVY),
        pytest.param((homes.AdkSqlite, False), id="adk-sqlite", marks=HEAVY),
        pytest.param((homes.Adk, False), id="adk-sqlalchemy", marks=HEAVY),
        pytest.param((homes.Adk, True), id="adk-postgres", marks=HEAVY),
        pytest.param((homes.Checkpointer, False), id="checkpointer-sqlite", marks=HEAVY),
        pytest.param((homes.Checkpointer, True), id="checkpointer-postgres", marks=HEAVY),
        pytest.param((homes.LangGraph, False), id="langgraph", marks=HEAVY),
    ]
)
def unopened(request, project):
    kind, on_postgres = request.param
    if kind is homes.Builtin:
        project.ok("adopt", "--instructions", "v1.md")
    return kind(project, request.getfixturevalue("postgres").new_database() if on_postgres else None)


@pytest.fixture
async def home(unopened, project):
    async with unopened.opened():
        project.configure(target=unopened.target)
        yield unopened


@pytest.fixture
def ok(project):
    return lambda *arguments, **options: asyncio.to_thread(project.ok, *arguments, **options)


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_a_thousand_sessions_are_each_listed_once_while_others_write(home, project, ok):
    names = [f"s-{number}" for number in range(1050)]
    for name in names:
        await home.add(name, HELLO[:1])
    await ok("adopt", "--instructions", "v1.md")
    name_of = {home.id_of(name): name for name in names}

    listed, pages = [], 0
    async with Migrator(project.folder / "migrator.toml") as migrator:
        async for page in migrator.sessions().pages():
            listed, pages = listed + [row.id for row in page], pages + 1
            for name in names[pages::150]:
                await home.add(name, HELLO[1:]) if home.id_of(name) not in listed else None
            await home.add(f"born-{pages}", HELLO)
            for row in page[:30] if home.delete else ():  # more than a page's overlap, where there is one
                await home.delete(name_of[row.id]) if row.id in name_of else None

    assert pages > 2
    assert set(Counter(listed).values()) == {1}
    assert set(listed) >= name_of.keys()


async def test_a_fleet_with_odd_ids_is_read_migrated_rolled_back_and_restored(home, project, ok):
    for name in ODD:
        await home.add(name, HELLO)
    await home.add("booked", BOOKING)
    await home.add("waiting", BOOKING[:2])
    booked, waiting = home.id_of("booked"), home.id_of("waiting")
    activity = {row["id"]: (row["activity"], row["turns"]) for row in await ok("sessions")}
    assert activity == {home.id_of(name): ("idle", 1) for name in (*ODD, "booked")} | {
        waiting: ("waiting", 1)
    }
    assert gist((await ok("show", booked))["messages"]) == gist(BOOKING)
    for absent in (home.id_of("nobody"), "nobody", "a/b/c"):
        assert (await asyncio.to_thread(project.cli, "show", absent)).code == 2

    await ok("adopt", "--instructions", "v1.md")
    run = await ok("run", project.runbook(patience="1s"), "--yes", "--foreground", code=4)
    assert run["counts"] == {"verified": len(ODD) + 1, "skipped": 1}
    assert (await ok("rollback", "last"))["counts"] == {"reverted": len(ODD) + 1, "skipped": 1}
    assert_promises_kept(project)

    await home.add("booked", HELLO)
    restored = await ok("restore", booked)
    assert gist((await ok("show", booked))["messages"]) == gist(BOOKING + HELLO)
    if home.restores:
        copy = await ok("show", restored["id"])
        assert (gist(copy["messages"]), copy["instructions"]["prompt"]) == (gist(BOOKING), desk.V1)
        assert isinstance(home, homes.Builtin) or await home.size(restored["id"]) == len(BOOKING)
        assert (await asyncio.to_thread(project.cli, "restore", booked, "--as", waiting)).code == 2
    else:
        assert "It is booked." in (project.folder / restored["file"]).read_text()
        assert (restored["id"], bool(restored["why"])) == (None, True)


async def test_a_revision_follows_writes_and_a_bad_session_stops_no_other(home, project, ok):
    for name in ("sound", "spoiled", "vanishing"):
        await home.add(name, HELLO)
    await ok("adopt", "--instructions", "v1.md")
    async with Migrator(project.folder / "migrator.toml") as migrator:
        source, sound = (await migrator.resources.context("default")).source, home.id_of("sound")
        before = (await source.read(sound)).revision
        assert await source.revisions([sound, home.id_of("absent")]) == {sound: before}
        await home.add("sound", HELLO)
        assert (await source.revisions([sound]))[sound] != before
    if not home.spoil:
        return

    await home.spoil("spoiled")
    runbook = project.runbook(["approve", {"migrate": "100%"}])
    plan = await ok("plan", runbook)
    assert [c["session"] for c in plan["preflight"] if c["kind"] == "unreadable"] == [home.id_of("spoiled")]
    await ok("run", runbook, "--yes", "--foreground", code=4)
    await home.delete("vanishing")
    await asyncio.to_thread(project.cli, "approve", "last")
    await ok("resume", "last", "--foreground", code=4)

    reasons = dict(project.sql("SELECT session_id, state || ' ' || reason FROM moves"))
    assert reasons[sound] == "verified "
    assert reasons[home.id_of("vanishing")] == "skipped it is gone from the source"
    assert reasons[home.id_of("spoiled")].startswith("skipped it cannot be read")
    assert "secret" not in str(reasons) + str(await ok("sessions"))
