"""The spool: whatever goes wrong at a turn's end, the turn reaches its own store, and no other."""

import json
import shutil

import pytest

from migrator.store.sqlite.store import SqliteStore
from migrator.store.tables.turns import TurnTable
from tests.hooks.test_outages import QUICK, say
from tests.support import desk
from tests.support.project import Project, eventually

pytestmark = pytest.mark.sqlite


@pytest.fixture
def spool(project):
    """Returns a spool folder with one turn of s-000 in it."""
    project.load(desk.fleet(2))
    with project.locked(), project.hook(timeout=QUICK, spool=project.folder / "spool") as pins:
        say(pins, "s-000", "Spooled.")
    return project.folder / "spool"


def test_an_error_that_is_not_the_stores_raises_nothing_and_loses_nothing(project, caplog):
    project.load(desk.fleet(1))
    project.sql("CREATE TRIGGER broken BEFORE INSERT ON turns BEGIN SELECT RAISE(ABORT, 'a secret'); END")
    with project.hook() as pins:
        assert say(pins, "s-000", "Kept.") == desk.V1
    assert "IntegrityError" in caplog.text
    assert "secret" not in caplog.text
    project.sql("DROP TRIGGER broken")

    project.say("s-000")

    assert project.said("s-000")[2:] == ["Kept.", "Hello."]


def test_a_turn_that_the_store_rejects_delays_no_other(project, spool):
    with project.locked(), project.hook(timeout=QUICK, spool=spool) as pins:
        for number in range(9):
            say(pins, "s-001", str(number))
    project.sql(
        "CREATE TRIGGER no BEFORE INSERT ON chunks WHEN NEW.session_id = 's-000' BEGIN SELECT RAISE(ABORT, ''); END"
    )

    assert project.ok("store", "deliver", spool, code=4) == {"delivered": 9, "left": 1}

    assert project.said("s-001")[2:] == list("012345678")


@pytest.mark.parametrize("staging_is_a_copy", [False, True])
def test_a_turn_is_never_delivered_to_another_store(
    project, spool, tmp_path_factory, staging_is_a_copy, caplog
):
    staging = Project(tmp_path_factory.mktemp("staging"), project.agent)
    if staging_is_a_copy:
        shutil.copytree(project.store.parent, staging.store.parent)
    else:
        staging.load(desk.fleet(1))

    with staging.hook(spool=spool):
        pass
    assert "Spooled." not in staging.said("s-000")
    assert "for another store" in caplog.text

    with project.hook(spool=spool):
        assert "Spooled." in project.said("s-000")


def test_a_store_that_was_made_anew_at_the_same_address_takes_the_turns_only_when_told(project, spool):
    project.empty_the_store()
    project.load(desk.fleet(1))

    assert project.ok("store", "deliver", spool, code=4) == {"delivered": 0, "left": 1}
    assert project.ok("store", "deliver", spool, "--any-store") == {"delivered": 1, "left": 0}


def test_the_same_file_by_another_path_is_the_same_store(project, spool):
    (project.folder / "mounted").symlink_to(project.store.parent)
    project.url = f"sqlite:///{project.folder}/mounted/store.db"
    with project.hook(spool=spool):
        assert "Spooled." in project.said("s-000")


def test_keys_of_a_later_release_are_ignored_and_a_later_format_is_left_alone(project, spool):
    [file] = spool.iterdir()
    data = json.loads(file.read_text())
    (spool / "later.json").write_text(json.dumps({"format": 2}))
    data |= {"new": 1, "turn": data["turn"] | {"new": 1}, "store": data["store"] | {"new": 1}}
    file.write_text(json.dumps(data))

    with project.hook(spool=spool):
        assert "Spooled." in project.said("s-000")

    assert [path.name for path in spool.iterdir()] == ["later.json"]


def test_a_running_hook_outlasts_a_column_added_to_each_of_its_tables(project):
    project.load(desk.fleet(1))
    with project.hook(spool=project.folder / "own") as pins:
        for table in ("pins", "turns", "turn_contexts", "transcripts", "chunks", "turn_hooks"):
            project.sql(f"ALTER TABLE {table} ADD COLUMN later TEXT")
        with pins.turn("new", context={"a": 1}) as turn:
            turn.record([desk.user("Hello.")])
        assert project.said("new") == ["Hello."]


def test_once_an_outage_is_known_no_turn_asks_the_store_until_a_probe_finds_it_back(project, monkeypatch):
    project.load(desk.fleet(1))
    attempts = []
    submit = SqliteStore.submit
    monkeypatch.setattr(
        SqliteStore, "submit", lambda store, work: attempts.append(work) or submit(store, work)
    )
    monkeypatch.setattr("migrator.hooks.client._UPKEEP_SECONDS", 60)
    with project.hook(timeout=QUICK) as pins:
        with project.locked():
            for number in range(30):
                say(pins, "s-000", str(number))
            assert len(attempts) < 30, "only the first turn and the probes have tried"
        eventually(lambda: say(pins, "s-000", "Back.") and "Back." in project.said("s-000"))
    assert project.said("s-000")[2:32] == list(map(str, range(30)))


def test_doctor_names_the_hooks_that_it_has_seen(project):
    project.load(desk.fleet(1))
    project.say("s-000")
    assert "version 3 on" in project.cli("doctor").out
    project.sql("DELETE FROM turn_hooks")
    assert "version 1" in project.cli("doctor").out


def test_a_spool_folder_that_cannot_be_used_is_named_and_the_default_one_serves(project, caplog):
    project.load(desk.fleet(1))
    with project.locked(), project.hook(timeout=QUICK, spool=project.folder / "v1.md" / "spool") as pins:
        say(pins, "s-000", "Kept.")
    assert "v1.md/spool cannot be written to" in caplog.text
    assert project.ok("store", "deliver")["delivered"] == 1


def test_a_target_with_no_default_is_logged_though_there_is_a_fallback(project, caplog):
    project.load(desk.fleet(1))
    with project.hook(target="defualt", fallback="F") as pins:
        say(pins, "s")
    assert "'defualt' has no default" in caplog.text


def test_a_late_turn_between_those_of_a_snapshot_is_no_damage(project, spool):
    project.say("s-000")
    project.run()
    project.say("s-000")
    project.ok("store", "deliver", spool)
    assert [one["problem"] for one in project.ok("rollback", "last")["aftermath"]] == [""]


def test_a_turn_whose_lease_first_reaches_the_store_as_it_ends_is_kept(project, monkeypatch):
    end = TurnTable.end

    def end_just_before_a_renewal(turns, endings):
        ended = end(turns, endings)
        turns.open_or_renew([turn for turn, _ in endings], turns.sql.now())
        return ended

    project.load(desk.fleet(1))
    with project.hook() as pins, pins.turn("s-000") as turn:
        turn.record([desk.user("Kept.")])
        project.sql("DELETE FROM turns")  # as if it had begun in an outage
        monkeypatch.setattr(TurnTable, "end", end_just_before_a_renewal)

    assert project.said("s-000")[-1] == "Kept."
