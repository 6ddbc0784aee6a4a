"""What a later release has stored, with fields that this one does not know, can still be read."""

import hashlib
import json

import pytest

from tests.support import desk
from tests.support.stored_snapshots import store_whole

LATER = {"added_later": {"by": "a newer migrator"}}
# The keys of these objects are data, and not field names.
FREE_FORM = {"tools", "model", "messages", "message", "provenance", "agent", "record", "context", "manifest"}


def widened(value):
    if isinstance(value, list):
        return list(map(widened, value))
    if not isinstance(value, dict):
        return value
    return {key: item if key in FREE_FORM else widened(item) for key, item in value.items()} | LATER


def sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def widen(project, table, column):
    """Returns the new text of each record, by its old text."""
    rows = project.sql(f"SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL")
    assert rows, f"the test stores nothing in {table}"
    changed = {old: json.dumps(widened(json.loads(old))) for (old,) in rows}
    for old, new in changed.items():
        project.sql(f"UPDATE {table} SET {column} = ? WHERE {column} = ?", new, old)
    return changed


@pytest.fixture
def waiting(project):
    project.load(desk.fleet(3))
    for session_id in ("s-000", "s-001", "s-002"):
        project.say(session_id)
    project.run(
        [{"migrate": 2}, "approve", {"migrate": "100%"}], code=4, probes=[{"ask": "Hi.", "includes": "Noted"}]
    )
    return project


def test_every_kind_of_stored_record_is_read(waiting):
    [(moved,), _] = waiting.sql("SELECT session_id FROM moves WHERE applied_at IS NOT NULL")
    waiting.say(moved, desk.user("Book."), desk.calls("book_bike", "c9"), desk.result("booked", "c9"))
    waiting.ok("rollback", "last", "--session", moved)
    for table in ("migrations", "instructions", "reports", "model_replies", "operations", "aftermaths"):
        widen(waiting, table, "body")
    widen(waiting, "snapshots", "validation")
    store_whole(waiting)
    widen(waiting, "snapshot_contents", "summary")
    for old, new in widen(waiting, "snapshot_contents", "exact").items():
        waiting.sql("UPDATE snapshots SET hash = ? WHERE hash = ?", sha256(new), sha256(old))

    waiting.ok("approve", "last")
    assert waiting.resume(code=4)["status"] == "completed"
    waiting.ok("diff", "last", moved)
    waiting.ok("snapshot", "show", moved)
    waiting.ok("restore", moved)
    waiting.ok("export", "last", "--out", "bundle", "--unredacted")
    assert waiting.cli("replay", "bundle").code == 0
    assert len(waiting.ok("rollback", "last")["aftermath"][0]["calls"]) == 1
    assert waiting.prompts() == {desk.V1}


def test_a_bundle_with_later_fields_replays(waiting):
    waiting.ok("export", "last", "--out", "bundle", "--unredacted")
    bundle = waiting.folder / "bundle"
    index = (bundle / "bundle.json").read_text()
    for path in (bundle / "runbook.json", bundle / "events.jsonl", *bundle.glob("sessions/*/*.json")):
        old = path.read_text()
        records = old.splitlines() if path.suffix == ".jsonl" else [old]
        new = "".join(json.dumps(widened(json.loads(record))) + "\n" for record in records)
        path.write_text(new)
        index = index.replace(sha256(old), sha256(new))
    (bundle / "bundle.json").write_text(index)

    done = waiting.cli("replay", "bundle")

    assert done.code == 0, done.err


def test_a_runbook_that_a_person_wrote_stays_strict(project):
    project.load(desk.fleet(2))
    done = project.cli("plan", project.runbook(replay=LATER))
    assert (done.code, "added_later" in done.err) == (2, True)
