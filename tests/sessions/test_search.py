"""A search finds every session that has the text, whether or not it is indexed, and forgets what was removed."""

import asyncio
import json
import random
import time
from contextlib import chdir

import pytest

from migrator.api import Migrator
from migrator.core.errors import InputError
from migrator.core.messages import Message
from migrator.core.search.phrases import Phrase
from migrator.core.search.query import SessionQuery, parse_query, parse_time
from migrator.core.search.signatures import SignatureTest, sign
from migrator.store import open_store
from tests.support import desk
from tests.support.desk import agent, calls, conversation, result, user

SESSIONS = [
    conversation("asked", user("Where is order #W123-45?"), agent("On its way.")),
    conversation("replied", user("Hi"), agent("That is order 4417. It’s in Straße\n 5, ref AB‑77.")),
    conversation(
        "called", user("Hi"), calls("refund", order="W123-45", to="Zoë"), result("ok"), agent("Done.")
    ),
    conversation(
        "returned",
        user("Hi"),
        calls("find"),
        result(json.dumps({"to": "Ann.Lee+x@Example.com", "in": "東京都"})),
    ),
    conversation("greek", user("ΟΔΟΣ İstanbul ÉCOLE ９９８１"), agent("我的订单在哪里")),
    conversation(
        "syntax", user('100% a_b "x" OR y* NEAR(z) \'; DROP TABLE chunks;-- C:\\new ?'), agent("Eh.")
    ),
]
FINDS = {
    "#W123-45": ["asked", "called"],
    "w123-45": ["asked", "called"],
    "4417": ["replied"],
    " Order  4417. ": ["replied"],
    "it's in STRASSE 5": ["replied"],
    "ab-77": ["replied"],
    "ZOË": ["called"],
    "refund": ["called"],
    "ann.lee+x@example.com": ["returned"],
    "東京": ["returned"],
    "订单": ["greek"],
    "单": ["greek"],
    "οδος istanbul e\u0301cole": ["greek"],
    "9981": ["greek"],
    "%": ["syntax"],
    "_": ["syntax"],
    '"x" OR y*': ["syntax"],
    "'; DROP TABLE": ["syntax"],
    "c:\\new ?": ["syntax"],
    "4418": [],
    "order%4417": [],
    "assistant": [],
    "Hi Done": [],
}


def found(project, *arguments):
    return [row["id"] for row in project.ok("sessions", *arguments)]


def found_read_only(project, *texts):
    async def search():
        async with Migrator(read_only=True) as migrator:
            results = [await migrator.sessions().search(SessionQuery(Phrase.of(text))) for text in texts]
            await migrator.sessions().update_search_index(60)
        return [[row.id for row in rows] for rows, _ in results]

    with chdir(project.folder):
        return asyncio.run(search())


def indexed(project):
    return sorted(id_ for (id_,) in project.sql("SELECT session_id FROM search_index"))


def test_text_is_found_as_people_type_it_with_and_without_the_index(project):
    project.load(SESSIONS)
    assert dict(zip(FINDS, found_read_only(project, *FINDS), strict=True)) == FINDS
    assert indexed(project) == []

    assert found(project, "--search", "4417") == ["replied"]
    assert len(indexed(project)) == len(SESSIONS)
    assert dict(zip(FINDS, found_read_only(project, *FINDS), strict=True)) == FINDS


def test_a_turn_after_the_indexing_is_found(project):
    project.load(desk.fleet(3))
    assert found(project, "--search", "ZX-900") == []
    project.say("s-001", user("And ZX-900?"), agent("Yes."))
    project.say("new", user("zx-900"), agent("Yes."))

    assert found_read_only(project, "ZX-900") == [["new", "s-001"]]
    assert found(project, "--search", "ZX-900") == found(project, "--search", "ZX-900") == ["new", "s-001"]


def test_a_signature_never_rules_out_a_match_and_rules_out_most_else():
    rng = random.Random(7)
    admitted_wrongly = 0
    for _ in range(300):
        text = "".join(rng.choices("abcXYZ0123456789  -_.#ßİΣé東京ｱ\n", k=rng.randint(12, 300)))
        messages = [Message.of("user", text)]
        start = rng.randrange(len(text))
        phrase = Phrase.of(text[start : start + rng.randint(1, 12)].strip() or "a")
        assert SignatureTest(phrase).admits(sign(messages)) or not phrase.is_in(messages)
        admitted_wrongly += SignatureTest(Phrase.of("order 44170")).admits(sign(messages))
    assert admitted_wrongly < 3


@pytest.mark.parametrize(
    "removal", [("erase", "asked", "--yes"), ("prune", "--transcripts", "1ms")], ids=["erase", "prune"]
)
def test_what_was_removed_is_forgotten(project, removal):
    project.load(SESSIONS[:2])
    assert found(project, "--search", "where is order") == ["asked"]
    [(signature,)] = project.sql("SELECT signature FROM search_index WHERE session_id = 'asked'")

    project.ok(*removal)

    assert "asked" not in indexed(project)
    assert not any(signature.encode() in file.read_bytes() for file in project.store.parent.glob("store.db*"))
    assert found(project, "--search", "where is order") == []
    project.ok("verify")


def test_a_signature_is_not_stored_for_a_session_that_was_erased_meanwhile(project):
    project.load(SESSIONS[:2])

    async def index_across_an_erasure():
        store = await open_store(project.url)
        signed = await store.read(lambda tx: tx.search.sign_next("default", "", 10))
        await asyncio.to_thread(project.ok, "erase", "asked", "--yes")
        await store.write(lambda tx: tx.search.save("default", signed))
        await store.close()

    asyncio.run(index_across_an_erasure())
    assert indexed(project) == ["replied"]


def test_a_search_is_audited_without_its_text(project):
    project.load(SESSIONS)
    found(project, "--search", "ann.lee")
    events = project.ok("log")
    assert [event["detail"] for event in events if event["kind"] == "read"] == [
        "the transcripts on default, in a search"
    ]
    assert "ann.lee" not in json.dumps(events).lower()


def test_text_attributes_and_times_must_all_hold(project):
    project.load(desk.fleet(2))
    project.say("s-000", attributes={"tenant": "acme"})
    project.say("s-001", attributes={"tenant": "globex"})
    for table, column in (("transcripts", "active_at"), ("chunks", "at"), ("turns", "started_at")):
        project.sql(f"UPDATE {table} SET {column} = {column} - 7200 WHERE session_id = 's-000'")

    assert found(project, "--search", "bike", "--where", "tenant=acme") == ["s-000"]
    assert found(project, "--search", "bike 1", "--where", "tenant=acme") == []
    assert found(project, "--since", "1h") == ["s-001"]
    project.say("s-000")
    assert found(project, "--since", "3h", "--until", "1h") == ["s-000"]
    assert found(project, "--until", "3h") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--search", " "], "is blank"),
        (["--search", "x" * 1001], "at most 1,000"),
        (["--since", "tuesday"], "'tuesday' is not a time"),
        (["--until", "2026-02-30"], "is not a time"),
        (["--since", "1h", "--until", "2h"], "later than"),
    ],
)
def test_a_mistake_is_named(project, arguments, message):
    done = project.cli("sessions", *arguments)
    assert done.code == 2
    assert message in done.err


def test_times_as_they_are_typed():
    now = time.mktime((2026, 3, 10, 3, 0, 0, 0, 0, -1))

    def local(text, **options):
        return time.strftime("%d %H:%M", time.localtime(parse_time(text, now, **options)))

    assert [local("90m"), local("2:15"), local("23:50")] == ["10 01:30", "10 02:15", "09 23:50"]
    assert [local("2026-03-01"), local("2026-03-01", is_end=True)] == ["01 00:00", "01 23:59"]
    assert parse_time("1970-01-02T01:00+01:00", now) == 86400


def test_one_line_has_text_attributes_and_times():
    query = parse_query('order_id=7 tenant=acme late tenant="big co" since:1h', ["tenant"], 7200)
    assert query == SessionQuery(
        Phrase("order_id=7 late"), {"tenant": ["acme", "big co"]}, 3600, None, "order_id=7 late"
    )
    assert parse_query('"tenant=acme since:x"', ["tenant"], 0).phrase == Phrase("tenant=acme since:x")
    with pytest.raises(InputError, match="not a time"):
        parse_query("until:soon", [], 0)
