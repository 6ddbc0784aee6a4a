"""The `migrator` command. A subcommand's module loads only when it runs, so that help is instant."""

from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

import click

from migrator.version import __version__

# Section, then each command's module and summary.
_SECTIONS = {
    "Set up": {
        "demo": ("demo", "Try it on a staging fleet. No key, no network."),
        "init": ("init", "Write starter files."),
        "import": ("init", "Load conversations from trace files."),
        "adopt": ("init", "Set a target's first default, and pin its sessions."),
        "doctor": ("init", "Check the store, the source, the hook and the models."),
    },
    "Migrate": {
        "validate": ("run", "Check a runbook and the files it names."),
        "plan": ("run", "Show what a runbook would do. Changes nothing."),
        "run": ("run", "Start a runbook."),
        "approve": ("review", "Release a run that waits for approval."),
        "review": ("review", "List a run's holds and tickets, or decide them."),
        "pause": ("rollback", "Stop forward work until `resume`."),
        "resume": ("run", "Carry on after a pause, a hold or a crash."),
        "stop": ("rollback", "End a run, leaving moved sessions moved."),
    },
    "Undo": {
        "rollback": ("rollback", "Return a run's sessions to their old instructions."),
        "restore": ("snapshot", "Build a new session from a snapshot."),
    },
    "Check, with no run": {
        "replay": ("replay", "Replay traces under new instructions."),
        "compare": ("replay", "Compare two recordings of the same sessions."),
        "calibrate": ("replay", "Measure the checks on labelled pairs."),
        "record": ("record", "Export a session as a recording."),
        "scenario": ("record", "Run turns with assertions."),
    },
    "Look": {
        "sessions": ("status", "List a target's sessions."),
        "show": ("status", "Print a session's instructions and messages."),
        "snapshot": ("snapshot", "Take, list, show or validate a session's snapshots."),
        "runs": ("status", "List runs, newest first."),
        "status": ("status", "Show where a run stands."),
        "attach": ("attach", "Open the console on a run."),
        "log": ("status", "Print a run's events."),
        "diff": ("status", "Show a session's replay in a run, turn by turn."),
    },
    "Show and keep evidence": {
        "report": ("export", "Report on a run as Markdown, JUnit or HTML."),
        "export": ("export", "Write a run or a session as a bundle."),
        "verify": ("export", "Check a bundle, or the store's audit chain."),
        "prune": ("export", "Remove content that has expired."),
        "erase": ("export", "Remove one session's content."),
        "notify": ("export", "Send waiting notifications now."),
    },
    "Run in production": {
        "serve": ("serve", "Serve the hook over HTTP, for apps in any language."),
        "worker": ("serve", "Carry out jobs from Temporal."),
        "store": ("store", "Grant an app's role, copy a store, or deliver a spool."),
    },
}
_MODULES = {name: module for section in _SECTIONS.values() for name, (module, _) in section.items()}
_DETACHED = {"drive": "drive", "finish-rollback": "drive"}


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if (module := (_MODULES | _DETACHED).get(cmd_name)) is None:
            nearest = get_close_matches(cmd_name, _MODULES, 1)
            ctx.fail(f"No such command {cmd_name!r}." + (f" Did you mean {nearest[0]!r}?" if nearest else ""))
        found = vars(import_module(f"migrator.cli.commands.{module}")).values()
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
        from migrator.cli.commands.attach import home

        ctx.invoke(home)
