"""Tests exporting a bundle, verifying it, and replaying it somewhere else."""

import hashlib
import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

from migrator.exports import bundle_write
from tests.support import desk
from tests.support.model_server import Http
from tests.support.planted import SECRETS, assert_no_secret
from tests.support.project import Project, eventually


@pytest.fixture
def elsewhere(tmp_path_factory, project):
    """Returns a project in an empty folder, with no config, store or model."""
    with closing(Project(tmp_path_factory.mktemp("elsewhere"), project.agent)) as other:
        for path in other.folder.iterdir():
            path.unlink()
        yield other


@pytest.fixture
def bundle(finished, elsewhere):
    finished.ok("export", "last", "--out", elsewhere.folder / "b", "--unredacted")
    return elsewhere.folder / "b"


def files_of(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def reseal(bundle, more=()):
    """Updates the hashes in the index to match the files, as someone would who covers their tracks."""
    index = json.loads((bundle / "bundle.json").read_text())
    parts = [path for path in files_of(bundle) if path.name != "bundle.json"]
    index["files"] = {
        str(path.relative_to(bundle)): hashlib.sha256(path.read_bytes()).hexdigest() for path in parts
    }
    index["files"].update(more)
    (bundle / "bundle.json").write_text(json.dumps(index))


def test_it_replays_with_no_model_and_gives_the_same_verdicts(finished, bundle, elsewhere):
    calls = len(finished.agent.requests)
    reports = elsewhere.ok("replay", "b")

    stored = finished.sql("SELECT session_id, verdict, score FROM checks")
    assert sorted((r["session_id"], r["verdict"], r["overall_regression_score"]) for r in reports) == sorted(
        stored
    )
    assert {verdict for _, verdict, _ in stored} == {"pass", "review"}
    assert len(finished.agent.requests) == calls
    assert [path.name for path in elsewhere.folder.iterdir()] == ["b"]
    assert bundle.stat().st_mode & 0o077 == 0


def test_watched_turns_a_judge_and_a_rejected_request_replay_too(project, serve, elsewhere):
    def model(asked):
        if desk.bike(asked) == 2:
            return Http(400, {"error": {"message": "Too long."}})
        return "Duly noted." if asked.said[-1] == "Hello." else desk.desk(asked)

    project.agent.behaviour = model
    project.configure(
        analyst=serve(lambda asked: desk.summary(asked) if "recovery_notes" in str(asked.body) else "garbage")
    )
    project.load(desk.fleet(6))
    project.run([{"migrate": "100%"}, "approve", {"watch": "1s"}], code=4)
    project.say("s-000")
    project.ok("approve", "last")
    project.resume(code=4)
    project.ok("export", "last", "--out", elsewhere.folder / "b", "--unredacted")

    assert (
        sorted(report["verdict"] for report in elsewhere.ok("replay", "b"))
        == ["inconclusive"] * 2 + ["pass"] * 5
    )


def test_with_any_one_part_removed_it_fails_and_names_the_part(bundle, elsewhere):
    for path in files_of(bundle):
        name, content = str(path.relative_to(bundle)), path.read_bytes()
        path.unlink()
        replayed, verified = elsewhere.cli("replay", "b"), elsewhere.cli("verify", "b")
        assert (replayed.code, verified.code) == (2, 3), name
        assert f"{name} is missing" in replayed.err
        assert f"{name} is missing" in verified.out
        path.write_bytes(content)
    assert elsewhere.ok("verify", "b")["intact"]


def test_nothing_stands_in_for_a_part_that_the_index_omits_too(bundle, elsewhere):
    for part in ("prompt.txt", "model.json", "tools.json", "replies.json", "snapshot.json"):
        path = next(bundle.rglob(part))
        content = path.read_bytes()
        path.unlink()
        reseal(bundle)
        assert f"{part} is missing" in elsewhere.cli("replay", "b").err
        path.write_bytes(content)


def test_a_missing_reply_fails_and_a_changed_one_shows(bundle, elsewhere):
    path = next(path for path in bundle.rglob("replies.json") if "costs" in path.read_text())
    path.write_text(path.read_text().replace('"content": "Noted."', '"content": "No."'))
    reseal(bundle)
    done = elsewhere.cli("replay", "b")
    assert (done.code, "pass (0.0) then" in done.err) == (3, True)

    path.write_text("{}")
    reseal(bundle)
    assert "replies.json has no reply" in elsewhere.cli("replay", "b").err


@pytest.mark.parametrize(
    "tamper",
    [
        lambda lines: lines.insert(3, lines.pop(4)),
        lambda lines: lines.pop(3),
        lambda lines: lines.insert(1, lines.pop(1).replace("ops1", "ops2")),
    ],
    ids=["reordered", "removed", "altered"],
)
def test_the_chain_in_a_bundle_shows_tampering_that_the_index_hides(bundle, elsewhere, tamper):
    digest = elsewhere.ok("verify", "b")["digest"]
    tamper(lines := (bundle / "events.jsonl").read_text().splitlines())
    (bundle / "events.jsonl").write_text("\n".join(lines))
    assert "events.jsonl was altered" in elsewhere.ok("verify", "b", code=3)["problems"][0]
    reseal(bundle)
    chain, whole = elsewhere.ok("verify", "b", "--digest", digest, code=3)["problems"]
    assert ("the chain breaks" in chain, "not the expected one" in whole) == (True, True)


def test_no_path_in_a_bundle_leads_out_of_it(bundle, elsewhere):
    outside = elsewhere.folder / elsewhere.write("outside.txt", "x")
    names = ["../outside.txt", str(outside), "link/outside.txt"]
    reseal(bundle, dict.fromkeys(names, hashlib.sha256(b"x").hexdigest()))
    (bundle / "link").symlink_to(elsewhere.folder)
    assert elsewhere.ok("verify", "b", code=3)["problems"] == [
        *(f"b: {name} leads outside the bundle" for name in names),
        "b: link was added",
    ]
    assert elsewhere.cli("replay", "b").code == 2


def test_a_part_of_the_wrong_shape_is_named(bundle, elsewhere):
    for name in ("runbook.json", "sessions/000001/move.json", "sessions/000001/snapshot.json"):
        content = (bundle / name).read_bytes()
        for junk in ("[]", "{}", '{"checks": [{}]}', "not JSON"):
            (bundle / name).write_text(junk)
            reseal(bundle)
            assert "is malformed" in elsewhere.cli("replay", "b").err, (name, junk)
        (bundle / name).write_bytes(content)


@pytest.mark.parametrize(
    "subject", [["last"], ["last", "--session", SECRETS["email"]], ["--session", SECRETS["email"]]]
)
def test_by_default_it_is_redacted_and_says_so(finished, subject):
    digest = finished.ok("export", *subject, "--out", "b")["digest"]
    text = "".join(path.read_text() for path in files_of(finished.folder / "b"))

    assert_no_secret(text)
    assert ("[EMAIL-1]" in text, "[EMAIL-2]" in text, "s-001" in text) == (True, False, subject == ["last"])
    assert finished.ok("verify", "b", "--digest", digest)["intact"]
    assert "exact replay is impossible" in finished.cli("replay", "b").err
    assert digest in finished.ok("log")[-1]["detail"]


def test_each_model_call_and_decision_is_an_operation(finished, bundle):
    operations = list(map(json.loads, (bundle / "operations.jsonl").read_text().splitlines()))
    of_one = [one for one in operations if one["attributes"].get("gen_ai.conversation.id") == "s-001"]

    assert sum(one["name"] == "chat m" for one in operations) == len(finished.agent.requests)
    assert {one["name"] for one in of_one} >= {"chat m", "snapshot", "applied", "checked"}
    assert (len({one["trace_id"] for one in of_one}), len({one["id"] for one in operations})) == (
        1,
        len(operations),
    )
    assert ["book_bike"] in [one["attributes"].get("migrator.proposed_tools") for one in of_one]


def test_an_export_that_fails_leaves_nothing(finished, monkeypatch):
    before = set(finished.folder.iterdir())
    assert "is not overwritten" in finished.cli("export", "last", "--out", ".").err

    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(bundle_write.BundleWriter, "write_json_lines", full)
    assert "No space left" in finished.cli("export", "last", "--out", "b").err
    assert set(finished.folder.iterdir()) == before


def test_expired_content_is_refused_with_that_reason(finished):
    eventually(lambda: finished.ok("prune")["snapshots"])
    finished.ok("export", "last", "--out", "b", "--unredacted")
    for command in (
        ["replay", "b"],
        ["diff", "last", "s-001"],
        ["snapshot", "show", "s-001"],
        ["restore", "s-001"],
    ):
        done = finished.cli(*command)
        assert (done.code, "has expired" in done.err) == (2, True)


@pytest.fixture
def earlier_bundle(elsewhere):
    """Returns a bundle in format 1, from commit 8490b00: a rehearsal, wave and watch, with a judge, probes and stubs."""
    return Path(shutil.copytree(Path(__file__).with_name("format-1"), elsewhere.folder / "b"))


def test_a_bundle_from_before_suspects_were_confirmed_replays_on_its_recorded_replies(
    earlier_bundle, elsewhere
):
    reports = elsewhere.ok("replay", "b")
    assert {report["verdict"] for report in reports} == {"pass", "review", "block", "inconclusive"}
    assert all("earlier migrator" in report["warnings"][-1] for report in reports)


def test_a_changed_reply_shows_in_such_a_bundle_too(earlier_bundle, elsewhere):
    for path in earlier_bundle.rglob("replies.json"):
        path.write_text(path.read_text().replace("It is booked.", "It is not booked."))
    reseal(earlier_bundle)
    done = elsewhere.cli("replay", "b")
    assert (done.code, "do not give the turns" in done.err) == (3, True)
