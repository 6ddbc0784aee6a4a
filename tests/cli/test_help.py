"""Every command's help explains its options, and gives examples that work."""

import shlex
import shutil
from pathlib import Path

import click
import pytest

from migrator.cli.root import root
from tests.support import desk

REPO = Path(__file__).parents[2]


def commands_under(group, path=()):
    """Yields each command that the help lists, with the words that name it."""
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands_under(command, (*path, name))


COMMANDS = {(): root, **dict(commands_under(root))}
every_command = pytest.mark.parametrize("path", COMMANDS, ids=lambda path: " ".join(path) or "migrator")


def examples_of(project, path):
    """Returns the arguments of each example in a command's help, as the help prints them."""
    _, _, examples = project.cli(*path, "--help").out.partition("\n  Example")
    lines = [shlex.split(line) for line in examples.splitlines()[1:]]
    assert all(words[0] == "migrator" for words in lines)
    return [words[1:] for words in lines]


@every_command
def test_every_help_has_examples_that_parse(project, path):
    examples = examples_of(project, path)

    assert examples
    for arguments in examples:
        assert tuple(arguments[: len(path)]) == path
        command = root
        while isinstance(command, click.Group):
            command = command.get_command(None, arguments.pop(0))
        command.make_context(command.name, arguments)


@every_command
def test_every_option_is_explained_in_a_sentence_with_its_default(path):
    for option in COMMANDS[path].params:
        if isinstance(option, click.Option) and not option.hidden:
            assert option.help[0].isupper(), option.name
            assert option.help.endswith("."), option.name
            default = option.to_info_dict()["default"]
            if default and not option.is_flag:
                assert f"Default: {default}." in option.help


def test_the_examples_take_a_new_project_through_a_run_and_back(project):
    project.write("runbooks/prompts/v1.md", desk.V1)
    project.write("runbooks/prompts/v2.md", desk.V2)
    shutil.copytree(REPO / "runbooks" / "scenario", project.folder / "runbooks" / "scenario")
    turn = [desk.user("Hello."), desk.agent("Noted.")]
    conversations = [desk.conversation(f"chat-{number}", *turn) for number in (41, 42)]
    for name in ("traces", "original", "candidate"):
        project.traces(conversations, f"{name}.jsonl")

    def follow(*names, only=slice(None), code=0):
        for name in names:
            for arguments in examples_of(project, name.split())[only]:
                done = project.cli(*arguments)
                assert done.code == code, f"{arguments}: {done.out}{done.err}"

    follow("init", "store create", "import")
    follow("adopt", only=slice(1, None))  # the first needs a hook in shadow mode
    follow("sessions", only=slice(1))  # the second needs attributes
    follow("observed", "doctor", "show", "validate", "plan")
    follow("replay", "compare", "record", "scenario")
    follow("run", only=slice(1, None), code=4)  # it waits at the starter runbook's `approve` step
    follow("review", only=slice(1))
    follow("approve", "pause", "resume", "status", "runs", "log", "diff", "report", "export", "verify")
    follow("snapshot take", "snapshot list", "snapshot show", "snapshot validate", "restore")
    follow("rollback", "notify", "prune", "erase")


def test_each_module_in_commands_is_one_command():
    modules = (REPO / "migrator" / "cli" / "commands").glob("[a-z]*.py")
    names = {module.stem.rstrip("_").replace("_", "-") for module in modules}

    assert names == {*root.list_commands(None), "drive", "finish-rollback"}
    assert all(root.get_command(None, name).name == name for name in names)
