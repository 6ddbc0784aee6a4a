"""When the store is locked, gone or replaced, users still get answers and no turn is lost."""

import shutil
from contextlib import ExitStack, contextmanager

import pytest

import migrator
from tests.support import desk
from tests.support.desk import V1, V2, user
from tests.support.project import eventually

pytestmark = pytest.mark.sqlite

QUICK = 1.0


@pytest.fixture(autouse=True)
def _loaded(project):
    project.load(desk.fleet(2))


@contextmanager
def gone(project):
    away = project.store.parent.rename(project.folder / "away")
    yield
    away.rename(project.store.parent)


def say(pins, session_id, text="Hello."):
    with pins.turn(session_id) as turn:
        turn.record([user(text)])
        return turn.instructions.prompt


def said(project, session_id):
    shown = project.cli("show", session_id, "--json")
    return [message["content"] for message in shown.json["messages"]] if shown.code == 0 else []


@pytest.mark.parametrize(
    "address", ["sqlite:///{folder}/nowhere/store.db", "sqlite:///{folder}/v1.md", "mysql://u:hunter2@db/x"]
)
def test_a_wrong_address_fails_at_connect_even_with_a_fallback(project, address):
    with (
        pytest.raises(migrator.MigratorError) as raised,
        migrator.connect_sync(address.format(folder=project.folder), fallback="F"),
    ):
        pass
    assert "hunter2" not in str(raised.value)
    assert not (project.folder / "nowhere").exists()


def test_a_locked_store_serves_the_committed_pin_and_never_the_cache(project):
    project.run()
    with project.hook(timeout=QUICK) as pins:
        assert say(pins, "s-000", "One.") == V2
        project.ok("rollback", "last")
        with project.locked():
            assert say(pins, "s-000", "Two.") == V1
        say(pins, "s-000", "Three.")
        eventually(lambda: said(project, "s-000")[6:] == ["One.", "Two.", "Three."])


def test_an_unreachable_store_serves_the_last_pin_or_the_fallback_and_logs_it(project, caplog):
    with project.hook(timeout=QUICK, fallback="Fallback.") as pins:
        say(pins, "s-000", "Before.")
        with gone(project):
            assert say(pins, "s-000", "A private matter.") == V1
            assert say(pins, "stranger") == "Fallback."
        eventually(lambda: said(project, "stranger"))

    assert said(project, "s-000")[6:] == ["Before.", "A private matter."]
    assert project.pinned()["stranger"] == V1
    assert "serving the last pin seen" in caplog.text
    assert "private" not in caplog.text


def test_with_no_fallback_an_unknown_session_gets_the_last_default_seen(project):
    with project.hook(timeout=QUICK) as pins, gone(project):
        assert say(pins, "stranger") == V1


def test_the_spool_outlives_the_app_and_is_delivered_once(project):
    spool = project.folder / "spool"
    with project.locked(), project.hook(timeout=QUICK, spool=spool) as pins:
        say(pins, "s-000", "Spooled.")
    [file] = spool.iterdir()
    assert file.stat().st_mode & 0o777 == 0o600
    kept = file.read_bytes()
    (spool / "torn.json").write_text("{")

    for _ in range(2):
        file.write_bytes(kept)
        with project.hook(spool=spool):
            pass

    assert said(project, "s-000")[6:] == ["Spooled."]
    assert [path.name for path in spool.iterdir()] == ["torn.unreadable"]


def test_a_session_that_began_in_the_spool_does_not_move_without_a_snapshot(project):
    with project.locked(), project.hook(timeout=QUICK, spool=project.folder / "own") as pins:
        assert say(pins, "born") == V1
    project.run()
    with project.hook(spool=project.folder / "own") as pins:
        assert say(pins, "born") == V1


def test_a_session_that_began_in_the_spool_is_rolled_back_with_its_default(project):
    project.run()
    with project.locked(), project.hook(timeout=QUICK) as pins:
        assert say(pins, "born") == V2
    project.ok("rollback", "last")
    assert project.say("born") == V1


def test_a_store_that_is_replaced_is_opened_again(project):
    backup = shutil.copytree(project.store.parent, project.folder / "backup")
    with project.hook(timeout=QUICK) as pins:
        shutil.rmtree(project.store.parent)
        backup.rename(project.store.parent)
        say(pins, "s-000", "After the restore.")
        assert eventually(lambda: said(project, "s-000")[6:] == ["After the restore."])


def test_a_first_turn_on_the_fallback_gets_the_default_of_its_day(project):
    with project.hook(fallback=V1, timeout=QUICK, spool=project.folder / "own") as pins:
        away = project.store.parent.rename(project.folder / "away")
        say(pins, "late")
    away.rename(project.store.parent)
    project.run()

    with project.hook(spool=project.folder / "own") as pins:
        assert (say(pins, "late"), say(pins, "newborn")) == (V1, V2)


def test_a_turn_from_after_the_backup_pins_nothing_that_the_store_lacks(project):
    project.sql("VACUUM INTO ?", str(project.folder / "backup.db"))
    project.run()
    with project.hook(timeout=QUICK) as pins:
        for file in project.store.parent.glob("store.db*"):
            file.unlink()
        assert say(pins, "newborn", "During the outage.") == V2
    shutil.copy(project.folder / "backup.db", project.store)

    assert project.say("newborn") == V1
    assert said(project, "newborn")[0] == "During the outage."


def end_in_the_spool(project, *messages):
    """The store is locked as the turn ends, and the app is gone before it comes free."""
    with ExitStack() as lock, project.hook(timeout=QUICK) as pins, pins.turn("s-000") as turn:
        turn.record(messages)
        lock.enter_context(project.locked())
    project.sql("UPDATE turns SET lease_until = 0")


def test_a_run_delivers_the_spool_before_it_takes_a_snapshot(project):
    end_in_the_spool(project, user("Spooled."))

    project.run()

    assert project.ok("snapshot", "show", "s-000")["exact"]["messages"][-1] == user("Spooled.")


def test_a_rollback_does_not_vouch_for_a_turn_that_is_still_in_another_machines_spool(project):
    project.run()
    booking = user("Book."), desk.calls("book_bike", "c9", bike=7), desk.result("booked", "c9")
    end_in_the_spool(project, *booking)
    spool = project.store.with_name("store.db.spool")
    away = spool.rename(project.folder / "elsewhere")

    assert "Not all calls are known for 1 session" in project.cli("rollback", "last").out
    away.rename(spool)
    assert "book_bike(bike=7)" in project.cli("rollback", "last").out


def test_the_list_of_standing_calls_takes_in_turns_that_were_wholly_in_a_spool(project):
    project.run()
    booking = user("Book."), desk.calls("book_bike", "c9", bike=7), desk.result("booked", "c9")
    with project.locked(), project.hook(timeout=QUICK, spool=project.folder / "elsewhere") as pins:
        for session_id in ("s-000", "born"):
            with pins.turn(session_id) as turn:
                turn.record(booking)
    assert "may grow" in project.cli("rollback", "last").out

    project.ok("store", "deliver", "elsewhere")

    project.ok("export", "last", "--out", "b")
    [exported] = project.folder.glob("b/sessions/*/aftermath.json")
    assert "book_bike" in exported.read_text()
    listed = project.ok("rollback", "last")["aftermath"]
    assert [(one["session_id"], len(one["calls"])) for one in listed] == [("born", 1), ("s-000", 1)]
