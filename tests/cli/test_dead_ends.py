"""Where a newcomer cannot go on, the message has a command that leads on when it is pasted."""

import asyncio
import re
import shlex
import sqlite3
from contextlib import chdir, closing

import pytest
from click.testing import CliRunner

import migrator
from migrator.api import Migrator
from migrator.cli.root import root
from migrator.core.errors import StoreMissingError
from migrator.tui.render.plans import plan_rows
from tests.support import desk

TOOLS = [{"type": "function", "function": {"name": "find_bike"}}]
GREETING = [desk.user("Hello."), desk.agent("Noted.")]


def paste(project, text, start, *flags):
    """Runs the command in `text` that starts with these words."""
    command = re.search(rf"migrator {start}[^`\n]*", text)
    assert command, text
    done = project.cli(*shlex.split(command[0])[1:], *flags)
    assert done.code == 0, done.out + done.err
    return done.out + done.err


def observe(project, tools=(), messages=GREETING):
    project.ok("store", "create")
    for name in ("ann", "bob"):
        with (
            project.hook(fallback=migrator.Instructions(desk.V1, list(tools))) as pins,
            pins.turn(name) as turn,
        ):
            turn.record(messages)


def plan(project, **keys):
    printed = project.cli("plan", project.runbook(**keys)).out
    assert not ("nothing found" in printed and re.search("(?m)^(Warning|Cannot run)", printed))
    in_console = str(asyncio.run(console_plan(project, project.runbook(**keys))))
    assert ("Nothing found." in in_console) == ("nothing found" in printed)
    return printed


async def console_plan(project, runbook):
    async with Migrator(project.folder / "migrator.toml") as opened:
        return list(plan_rows(await opened.runs.plan(opened.load(project.folder / runbook))))


@pytest.mark.sqlite
def test_with_no_config(project):
    (project.folder / "migrator.toml").unlink()

    assert "wrote migrator.toml" in paste(project, project.cli("sessions").err, "init")


def test_with_an_app_that_has_no_database_yet(project):
    project.configure(target='source = "openai-agents"\nurl = "sqlite:///sessions.db"')

    missing = project.cli("adopt", "--instructions", "v1.md")
    with closing(sqlite3.connect(project.folder / "sessions.db")) as database:
        database.execute("CREATE TABLE other (x)")
    empty = project.cli("adopt", "--instructions", "v1.md")

    for done in (missing, empty):
        assert "let it have one, and then run `migrator sessions`" in done.err


def test_with_no_model(project):
    project.load([desk.conversation(name, *GREETING) for name in ("ann", "bob")])
    project.write("migrator.toml", f'store = "{project.url}"')
    project.write("app.py", f'import openai\nopenai.OpenAI(base_url="{project.agent.url}").ask(model="m")')

    paste(project, paste(project, plan(project), "init"), "init --model")

    assert "Cannot run" not in plan(project)


def test_with_no_model_and_no_session_a_plan_warns_and_a_run_is_refused(project):
    project.ok("adopt", "--instructions", "v1.md")
    project.write("migrator.toml", f'store = "{project.url}"')

    assert "Warning     No agent model is set up." in plan(project)
    assert project.cli("run", "runbook.yaml", "--yes").code == 2
    assert project.ok("runs") == []


def test_with_nothing_adopted_in_another_target_and_folder(project):
    project.configure(top='[targets."the shop"]')
    project.ok("store", "create")
    project.write("my runbooks/v1.md", desk.V1)
    runbook = (project.folder / project.runbook(new="../v2.md", target="the shop")).read_text()
    runbook = project.write("my runbooks/first.yaml", runbook)

    paste(project, project.cli("plan", runbook).out, "adopt")

    assert project.ok("plan", runbook)["obstacles"] == []


def test_with_nothing_adopted_after_traffic(project):
    observe(project)
    assert "`migrator init --observed`" in project.cli("doctor").out

    paste(project, plan(project), "adopt")

    assert "Cohort      2 sessions" in plan(project)


def test_with_tools_left_out(project):
    call = {"role": "assistant", **desk.calls("find_bike", "c1", bike=1)}
    result = {"role": "tool", "tool_call_id": "c1", "content": "free"}
    observe(project, TOOLS, [desk.user("Is it free?"), call, result, desk.agent("Yes.")])
    assert "leave out the app's tools: find_bike" in project.cli("adopt", "--instructions", "v1.md").err

    paste(project, plan(project), "observed")
    project.write("with-tools.prompt.md", desk.V2)

    assert "define no tools" not in plan(project, new="with-tools.yaml")


def test_with_tools_that_the_hook_was_never_given(project):
    call = {"role": "assistant", **desk.calls("find_bike", "c1", bike=1)}
    result = {"role": "tool", "tool_call_id": "c1", "content": "free"}
    observe(project, [], [desk.user("Is it free?"), call, result, desk.agent("Yes.")])
    project.ok("adopt", "--observed")

    said = plan(project)

    assert "Make `to` a YAML file with `prompt_file` and `tools`" in said
    assert "observed --save" not in said  # that would save no tools


@pytest.mark.parametrize("command", ["init --observed", "init", "rollback last", "plan runbook.yaml"])
def test_in_a_folder_below_the_project(project, command):
    below = project.folder / "src" / "bot"
    below.mkdir(parents=True)

    with chdir(below):
        done = CliRunner().invoke(root, command.split(), env={"MIGRATOR_STORE": None})

    assert f"To work there: cd {shlex.quote(str(project.folder))}" in done.stderr


def test_with_a_runbook_that_is_not_there(project):
    assert "To write a first runbook: migrator init" in project.cli("plan", "first.yaml").err

    project.ok("init")

    assert "The project has runbooks/first.yaml." in project.cli("plan", "first.yaml").err


@pytest.mark.sqlite
def test_adopting_what_was_observed_with_no_store(project):
    done = project.cli("init", "--observed")

    assert done.code == 5
    assert "No app was recognised in this folder." in paste(project, done.err, "init")


def test_an_app_started_in_another_folder(tmp_path):
    with (
        chdir(tmp_path),
        pytest.raises(StoreMissingError, match="start the app in the folder that has migrator"),
        migrator.connect_sync("sqlite:///.migrator/store.db"),
    ):
        pass


def test_an_unedited_prompt_is_named_from_the_working_directory(project):
    project.ok("init")
    for name in ("v1.md", "v2.md"):
        project.write(f"runbooks/prompts/{name}", desk.V1)

    assert "Make your change in runbooks/prompts/v2.md," in project.cli("plan", "runbooks/first.yaml").err


def test_with_a_prompt_that_matches_no_session(project):
    project.load([desk.conversation(name, *GREETING) for name in ("it's me", "it's you")])

    assert desk.V1 in paste(project, plan(project, old="v3.md"), "show")


def test_with_a_prompt_that_was_not_edited(project):
    project.write("v2.md", desk.V1)

    assert (
        "Make your change in v2.md, and then: migrator plan runbook.yaml"
        in project.cli("plan", project.runbook()).err
    )


def test_with_every_session_moved_already(project):
    project.load([desk.conversation(name, *GREETING) for name in ("ann", "bob")])
    project.run()

    assert "r-0001" in paste(project, plan(project), "runs")


def test_with_a_default_that_is_not_from_and_no_session(project):
    project.ok("adopt", "--instructions", "v3.md")

    paste(project, plan(project), "adopt")

    assert "Cannot run" not in plan(project)


def test_with_a_session_that_stayed_busy(project):
    project.load([desk.conversation(name, *GREETING) for name in ("ann", "bob")])
    with project.hook() as pins, pins.turn("ann") as turn:
        done = project.cli("run", project.runbook(patience="1s"), "--yes", "--foreground")
        turn.record(GREETING)

    paste(project, done.err, "run ", "--yes")

    assert project.prompts() == {desk.V2}


@pytest.mark.sqlite
@pytest.mark.parametrize(("app", "answers"), [('import openai\nask(model="llama")', ""), ("", "llama\n")])
def test_with_a_model_whose_address_is_not_known(project, monkeypatch, app, answers):
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.delenv(name, raising=False)
    config = project.folder / "migrator.toml"
    config.unlink()
    project.write("app.py", app)
    project.ok("init", "--framework", "python")
    observe(project)
    [step] = [step for step in project.ok("init", "--observed")["next"] if step.startswith("Say where")]
    command = shlex.split(step.splitlines()[-1])[1:]
    monkeypatch.setattr("migrator.cli.command.has_terminal", lambda: True)

    with chdir(project.folder):
        done = CliRunner().invoke(root, command, input=f"{answers}http://127.0.0.1:9/v1\n\n")

    assert done.exit_code == 0, done.output
    assert 'base_url = "http://127.0.0.1:9/v1"\nmodel = "llama"' in config.read_text()


@pytest.mark.sqlite
def test_init_names_the_tools_that_count_as_state_changing(project):
    unmarked = {"type": "function", "function": {"name": "find_order"}}
    marked = {"type": "function", "function": {"name": "stock"}, "annotations": {"readOnlyHint": True}}
    (project.folder / "migrator.toml").unlink()
    project.ok("init", "--framework", "python")
    observe(project, [unmarked, marked])

    assert "count as state-changing: find_order." in project.cli("init", "--observed").err


def test_show_does_not_deny_turns_that_got_the_apps_own_prompt(project):
    observe(project)
    project.ok("adopt", "--observed")

    shown = project.cli("show", "ann").out

    assert "got the app's own prompt" in shown
    assert "no instructions from migrator yet" in shown
