"""The names, schemas, exit codes and output that scripts and programs rely on stay as they are."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

import migrator
from migrator import plugins
from migrator.api.schemas import schemas
from migrator.cli.root import root
from migrator.plugins.loader import PluginKind
from tests.support import desk

REPO = Path(__file__).parents[2]
EXAMPLES = sorted((REPO / "runbooks").glob("*.yaml"))


def test_the_public_names():
    assert migrator.__all__ == [
        "InputError", "Instructions", "MigratorError", "Pins", "StoreError", "SyncPins", "Turn", "connect", "connect_sync",
    ]  # fmt: skip
    assert all(getattr(migrator, name).__name__ == name for name in migrator.__all__)


def test_the_names_for_plugins():
    assert plugins.__all__ == [
        "CheckFinding", "CheckedCall", "CheckedTurn", "InputError", "PromptSourceSettings", "PromptVersion", "TurnSide",
        "UnreadableError",
    ]  # fmt: skip
    page = (REPO / "docs" / "plugins.md").read_text("utf-8")
    assert all(f"`{getattr(plugins, name).__name__}`" in page for name in plugins.__all__)
    assert [kind.value for kind in PluginKind] == [
        "migrator.checks",
        "migrator.sources",
        "migrator.prompt_sources",
    ]


def test_schemas_are_not_stale():
    assert {path.name: path.read_text() for path in (REPO / "schemas").iterdir()} == schemas(), (
        "run `make schemas`"
    )


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_the_example_runbooks_are_valid(project, path):
    assert project.ok("validate", path, "--config", REPO / "runbooks" / "migrator.toml")["valid"]
    Draft202012Validator(json.loads(schemas()["runbook.schema.json"])).validate(YAML().load(path))


def test_init_gives_a_project_that_plans_and_overwrites_nothing(project):
    (project.folder / "migrator.toml").unlink()
    assert "migrator.toml" in project.ok("init")["written"]
    project.ok("adopt", "--instructions", "runbooks/prompts/v1.md")
    assert project.ok("plan", "runbooks/first.yaml")["obstacles"] == []

    project.write("runbooks/prompts/v1.md", "Mine.")
    assert project.ok("init")["written"] == []
    assert (project.folder / "runbooks/prompts/v1.md").read_text() == "Mine."


@pytest.mark.parametrize("name", root.list_commands(None))
def test_every_command_has_help(project, name):
    done = project.cli(name, "--help")
    assert (done.code, done.out.startswith("Usage:")) == (0, True)


def test_help_loads_none_of_the_heavy_packages():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "migrator", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "rollback" in done.stdout
    assert not any(name in done.stderr for name in ("pydantic", "textual", "httpx", "rich"))


def test_a_replay_loads_no_store(project):
    traces = project.traces(desk.fleet(1))
    command = [sys.executable, "-X", "importtime", "-m", "migrator", "replay", traces, "--to", "v2.md"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True)
    assert not any(name in done.stderr for name in ("migrator.store", "migrator.rollout", "textual"))


def test_a_rollback_loads_none_of_the_code_that_replays(project):
    project.load(desk.fleet(1))
    project.run()
    command = [sys.executable, "-X", "importtime", "-m", "migrator", "rollback", "last"]
    done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True, check=True)
    assert not any(name in done.stderr for name in ("migrator.checks.rules", "aiohttp", "textual"))


@pytest.mark.parametrize("package", ["cli", "tui"])
def test_nothing_reaches_past_the_facade(package):
    """The import contracts cannot see an attribute, so this looks for the two that lead to the lower layers."""
    for path in (REPO / "migrator" / package).rglob("*.py"):
        assert not re.search(r"migrator\.(resources|models)\b", path.read_text()), path


@pytest.mark.parametrize(
    "arguments",
    [
        ["status", "last"],
        ["status", "r-9"],
        ["show", "nobody"],
        ["snapshot", "show", "s-000"],
        ["sessions", "--target", "x"],
        ["rolback"],
    ],
    ids=" ".join,
)
def test_what_does_not_exist_is_exit_2(project, arguments):
    project.load(desk.fleet(1))
    done = project.cli(*arguments)
    assert (done.code, done.out) == (2, "")


def test_every_view_keeps_conversation_text_inert(project):
    hostile = "\x1b]52;c;aGk=\x07\x1b[2J\x9b31m\u202e[bold]x[/b]\r"
    session = f"id{hostile}"
    project.load([desk.conversation(session, desk.user(hostile), desk.agent("It costs $5."))])
    project.agent.behaviour = lambda asked: (
        "It costs $5." if asked.prompt == desk.V1 else f"It costs $7. {hostile}"
    )
    views = [
        ["plan", project.runbook(on_block="pause")],
        ["run", "runbook.yaml", "--yes"],
        *(["sessions"], ["runs"], ["status", "last"], ["log", "last"], ["review", "last", "1"]),
        *(
            ["show", session],
            ["snapshot", "show", session],
            ["snapshot", "list", session],
            ["diff", "last", session],
        ),
        ["sessions", "--search", hostile],
        ["log", "last", "--session", session],
        ["rollback", "last", "--session", session],
    ]
    printed = "".join(done.out + done.err for done in (project.cli(*view) for view in views))
    assert "error:" not in printed
    assert "\\x1b[2J\\x9b31m\\u202e[bold]x[/b]" in printed
    assert not set("\x1b\x07\x9b\u202e\r") & set(printed)
