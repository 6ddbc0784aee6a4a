"""The `migrator` command. A subcommand's module loads only when it runs, so that help is instant."""

from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

import click

from migrator.core.version import __version__

# Section, then each command's module and summary.
_SECTIONS = {
    "Set up": {
        "demo": ("demo", "Try it on a staging fleet. No key, no network."),
        "init": ("setup", "Write starter files."),
        "import": ("setup", "Load conversations from trace files."),
        "adopt": ("setup", "Set a target's first default, and pin its sessions."),
        "doctor": ("setup", "Check the store, the source, the hook and the models."),
    },
    "Migrate": {
        "validate": ("starting", "Check a runbook and the files it names."),
        "plan": ("starting", "Show what a runbook would do. Changes nothing."),
        "run": ("starting", "Start a runbook."),
        "approve": ("deciding", "Release a run that waits for approval."),
        "review": ("deciding", "List a run's holds and tickets, or decide them."),
        "pause": ("steering", "Stop forward work until `resume`."),
        "resume": ("starting", "Carry on after a pause, a hold or a crash."),
        "stop": ("steering", "End a run, leaving moved sessions moved."),
    },
    "Undo": {
        "rollback": ("steering", "Return a run's sessions to their old instructions."),
        "restore": ("snapshots", "Build a new session from a snapshot."),
    },
    "Check, with no run": {
        "replay": ("checking", "Replay traces under new instructions."),
        "compare": ("checking", "Compare two recordings of the same sessions."),
        "calibrate": ("checking", "Measure the checks on labelled pairs."),
        "record": ("recordings", "Export a session as a recording."),
        "scenario": ("recordings", "Run turns with assertions."),
    },
    "Look": {
        "sessions": ("looking", "List a target's sessions."),
        "show": ("looking", "Print a session's instructions and messages."),
        "snapshot": ("snapshots", "Take, list, show or validate a session's snapshots."),
        "runs": ("looking", "List runs, newest first."),
        "status": ("looking", "Show where a run stands."),
        "attach": ("console", "Open the console on a run."),
        "log": ("looking", "Print a run's events."),
        "diff": ("looking", "Show a session's replay in a run, turn by turn."),
    },
    "Show and keep evidence": {
        "report": ("evidence", "Report on a run as Markdown, JUnit or HTML."),
        "export": ("evidence", "Write a run or a session as a bundle."),
        "verify": ("evidence", "Check a bundle, or the store's audit chain."),
        "prune": ("evidence", "Remove content that has expired."),
        "erase": ("evidence", "Remove one session's content."),
        "notify": ("evidence", "Send waiting notifications now."),
    },
    "Run in production": {
        "serve": ("services", "Serve the hook over HTTP, for apps in any language."),
        "worker": ("services", "Carry out jobs from Temporal."),
        "store": ("stores", "Grant an app's role, copy a store, or deliver a spool."),
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, (module, _) in section.items()}
_DETACHED = {"drive": "detached", "finish-rollback": "detached"}


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (module := (_MODULES | _DETACHED).get(cmd_name)) is None:
            nearest = get_close_matches(cmd_name, _MODULES, 1)
            ctx.fail(f"No such command {cmd_name!r}." + (f" Did you mean {nearest[0]!r}?" if nearest else ""))
        found = vars(import_module(f"migrator.cli.{module}")).values()
        return next(item for item in found if isinstance(item, click.Command) and item.name == cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(9), summary) for name, (_, summary) in section.items()])


@click.group(cls=_Root, invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--config", type=click.Path(path_type=Path), help="Instead of ./migrator.toml.")
@click.option("--target", metavar="NAME", help="Instead of `default`.")
@click.version_option(__version__, prog_name="migrator")
@click.pass_context
def root(ctx: click.Context, config: Path | None, target: str | None) -> None:
    """Move live agent conversations to new instructions, and back. With no command, open the console.

    RUN is a run's id, or `last`.
    """
    if ctx.invoked_subcommand is None:
        from migrator.cli.console import home

        ctx.invoke(home)
