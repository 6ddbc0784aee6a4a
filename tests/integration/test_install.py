"""The package works once installed, away from its checkout and without the development extras."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import tutorial

CHECKOUT = Path(__file__).parents[2]


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel(source):
    """Built from the source distribution, as a release would be."""
    run(sys.executable, "-m", "build", cwd=source)
    [built] = source.glob("dist/*.whl")
    return built


def git_url(source):
    run("git", "init", cwd=source)
    run("git", "add", ".", cwd=source)
    settings = ("-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false")
    run("git", *settings, "commit", "--message", "The working tree", cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.timeout(900)
@pytest.mark.parametrize("package", [wheel, git_url])
def test_the_demo_and_the_tutorial_run_from_an_installed_copy(package, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    source, home = tmp_path / "source", tmp_path / "home"
    shutil.copytree(CHECKOUT, source, ignore=shutil.ignore_patterns(".*", "__pycache__", "dist"))
    shutil.copy(CHECKOUT / ".gitignore", source)  # both the build and git leave out what it names
    run(sys.executable, "-m", "venv", "venv", cwd=tmp_path)
    run(tmp_path / "venv/bin/pip", "install", package(source), cwd=tmp_path)
    shutil.rmtree(source)
    home.mkdir()

    told = json.loads(run(tmp_path / "venv/bin/migrator", "demo", "--headless", "--json", cwd=home))

    assert (told["good"]["status"], told["bad"]["status"]) == ("completed", "rolled_back")
    assert not any(home.iterdir())

    printed = tutorial.follow(home / "bike_shop", tmp_path / "venv/bin")

    assert tutorial.as_text(printed) == tutorial.as_text(tutorial.shown())

    gateway = [tmp_path / "venv/bin/migrator", "gateway", "--upstream", "http://127.0.0.1:9"]
    refused = subprocess.run(gateway, cwd=home / "bike_shop", capture_output=True, text=True, timeout=120)

    assert "pip install 'session-migrator[gateway] @ " in refused.stderr
