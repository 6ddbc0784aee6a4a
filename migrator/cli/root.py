"""Defines the `migrator` command. A subcommand's module is imported only when it runs, so `--help` is fast."""

from difflib import get_close_matches
from importlib import import_module
from keyword import iskeyword
from pathlib import Path

import click

from migrator.cli.help_text import CONFIG_HELP, TARGET_HELP, format_examples
from migrator.version import __version__

# The sections of `migrator --help`, each with its commands and their summaries.
_SECTIONS = {
    "Set up": {
        "demo": "Try it on a simulated fleet, with no key or network.",
        "init": "Write starter files.",
        "import": "Load conversations from trace files.",
        "copy": "Copy a sample of sessions into a staging target.",
        "observed": "Show what hooks in shadow mode saw the app send.",
        "adopt": "Set a target's first default, and pin its sessions.",
        "doctor": "Check the store, the source, the hook and the models.",
    },
    "Migrate": {
        "validate": "Check a runbook and the files it names.",
        "plan": "Show what a runbook would do, and change nothing.",
        "run": "Start a run of a runbook.",
        "approve": "Release a run that waits for approval.",
        "review": "List a run's causes and holds, or decide them.",
        "pause": "Move no more sessions until `resume`.",
        "resume": "Carry on after a pause, a hold or a crash.",
        "stop": "End a run, leaving moved sessions moved.",
    },
    "Undo": {
        "rollback": "Return a run's sessions to their old instructions.",
        "restore": "Build a new session from a snapshot.",
    },
    "Check, with no run": {
        "replay": "Replay traces under new instructions.",
        "compare": "Compare two recordings of the same sessions.",
        "calibrate": "Measure the checks on labelled pairs.",
        "record": "Export a session as a recording.",
        "scenario": "Run scripted turns, and check their assertions.",
    },
    "Look": {
        "sessions": "List a target's sessions.",
        "show": "Print a session's instructions and messages.",
        "snapshot": "Take, list, show or validate a session's snapshots.",
        "runs": "List runs, newest first.",
        "status": "Show where a run stands.",
        "attach": "Open the console on a run.",
        "log": "Print a run's events.",
        "diff": "Show a session's replay in a run, turn by turn.",
    },
    "Show and keep evidence": {
        "report": "Report on a run as Markdown, JUnit or HTML.",
        "export": "Write a run or a session as a bundle.",
        "verify": "Verify a bundle, or the store against its audit log.",
        "prune": "Remove content that has expired.",
        "erase": "Remove one session's content.",
        "notify": "Send waiting notifications now.",
    },
    "Run in production": {
        "serve": "Serve the hook over HTTP, for apps in any language.",
        "gateway": "Serve pins from between an app and its model.",
        "worker": "Carry out jobs from Temporal.",
        "store": "Create or copy a store, grant a role, or deliver a spool.",
    },
}
_LISTED = [name for section in _SECTIONS.values() for name in section]
_INTERNAL = ("drive", "finish-rollback")
"""Commands that migrator starts for itself, in the background. The help leaves them out."""


def _load_command(name: str) -> click.Command:
    """Imports a command from the module that is named after it."""
    module_name = name.replace("-", "_")
    if iskeyword(module_name):
        module_name += "_"
    members = vars(import_module(f"migrator.cli.commands.{module_name}")).values()
    return next(member for member in members if isinstance(member, click.Command) and member.name == name)


class _LazyGroup(click.Group):
    """A group that imports a command only when it is run."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_LISTED)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _LISTED and cmd_name not in _INTERNAL:
            message = f"No such command {cmd_name!r}."
            if nearest := get_close_matches(cmd_name, _LISTED, 1):
                message += f" Did you mean {nearest[0]!r}?"
            ctx.fail(message)
        return _load_command(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(9), summary) for name, summary in section.items()])


@click.group(
    cls=_LazyGroup,
    invoke_without_command=True,
    epilog=format_examples(["migrator demo", "migrator plan runbooks/first.yaml", "migrator rollback last"]),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.option("--config", type=click.Path(path_type=Path), help=CONFIG_HELP)
@click.option("--target", metavar="NAME", help=TARGET_HELP)
@click.version_option(__version__, prog_name="migrator")
@click.pass_context
def root(ctx: click.Context, config: Path | None, target: str | None) -> None:
    """Move live agent conversations to new instructions, and back. With no command, open the console.

    Where a command takes RUN, give a run's id, or `last` for the newest run.
    """
    if ctx.invoked_subcommand is None:
        from migrator.cli.console import home

        ctx.invoke(home)
