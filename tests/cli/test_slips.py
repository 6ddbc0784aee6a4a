"""The commands cope with an operator's mistakes."""

import os
import re
import subprocess
import sys

import pytest

from tests.support import desk


@pytest.mark.sqlite
@pytest.mark.parametrize("suffix", ["", "-wal"])
def test_no_output_is_written_over_the_store(project, suffix):
    project.load(desk.fleet(1))
    project.ok("snapshot", "take", "s-000")

    done = project.cli("restore", "s-000", "--out", f"{project.store}{suffix}")

    assert (done.code, "is part of a database" in done.err) == (2, True)
    assert len(project.ok("sessions")) == 1


def test_a_default_can_be_adopted_again_until_a_run_has_used_it(project):
    project.ok("adopt", "--instructions", "v3.md")
    project.ok("adopt", "--instructions", "v1.md")

    assert project.say("first") == desk.V1
    project.run([{"migrate": 1}])
    assert project.cli("adopt", "--instructions", "v2.md").code == 2
    assert "None" not in project.cli("log").out


def test_a_closed_pipe_is_no_bug(project):
    project.load(desk.fleet(1))
    reading, writing = os.pipe()
    os.close(reading)

    with os.fdopen(writing) as closed:
        command = [sys.executable, "-m", "migrator", "log"]
        done = subprocess.run(command, cwd=project.folder, stdout=closed, stderr=subprocess.PIPE)

    assert (done.returncode, done.stderr) == (141, b"")


def test_the_wrong_folder_is_named_as_a_cause(project):
    (project.folder / "migrator.toml").unlink()

    assert "There is no migrator.toml here" in project.cli("rollback", "last").err


@pytest.mark.parametrize("mistake", ['[console]\nthem = "dark"', '[targets.other]\nsourse = "adk"'])
def test_a_mistake_elsewhere_in_the_config_does_not_stop_a_rollback(project, mistake):
    project.load(desk.fleet(2))
    project.run()
    config = project.folder / "migrator.toml"
    good = config.read_text()
    config.write_text(f'store = "{project.url}"\n{_without_store(good)}\n{mistake}')

    assert project.cli("sessions").code == 2
    done = project.cli("rollback", "last")

    assert (done.code, "warning: " in done.err, "migrator.toml:" in done.err) == (0, True, True)
    config.write_text(good)
    assert project.prompts() == {desk.V1}


def test_a_rollback_does_not_guess_at_the_store(project):
    project.load(desk.fleet(2))
    project.run()
    config = project.folder / "migrator.toml"
    config.write_text(f'stor = "postgresql://127.0.0.1/another"\n{_without_store(config.read_text())}')
    assert project.cli("rollback", "last").code == 2


def test_with_the_store_named_outside_even_broken_toml_does_not_stop_a_rollback(project, monkeypatch):
    project.load(desk.fleet(2))
    project.run()
    project.write("migrator.toml", "[targets")
    monkeypatch.setenv("MIGRATOR_STORE", project.url)
    assert project.ok("rollback", "last")["counts"] == {"reverted": 2}


def test_rolling_back_a_rehearsal_names_the_run_that_is_in_force(project):
    project.load(desk.fleet(2))
    project.run()
    project.ok("run", project.runbook([{"rehearse": 2}], old="v2.md", new="v3.md"), "--yes")
    assert "migrator rollback r-0001" in project.cli("rollback", "last").err


def test_the_advice_to_cascade_quotes_a_session_id_for_the_shell(project):
    project.load([desk.conversation("two words", desk.user("Hello."), desk.agent("Noted."))])
    project.run()
    project.run(old="v2.md", new="v3.md")

    done = project.cli("rollback", "r-0001", "--session", "two words")

    assert "migrator rollback r-0001 --session 'two words' --cascade" in done.out


def _without_store(config):
    return re.sub(r"(?m)^store = .*", "", config)
