"""Turns an async function into a command: its common options, its two output streams and its exit code.

This is the only module that exits the process.
"""

import asyncio
import functools
import json
import os
import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from migrator.api import Migrator
from migrator.api.json_logs import log_to_stderr, redact_in_log
from migrator.cli.help_text import CONFIG_HELP, TARGET_HELP, format_examples
from migrator.cli.options import PATH
from migrator.core.errors import ExitCode, MigratorError
from migrator.core.runs import Run, RunPurpose
from migrator.text import printable, well_formed

if TYPE_CHECKING:
    from migrator.api.sessions import Sessions
    from migrator.views.runs import RunView

CommandBody = Callable[..., Awaitable[ExitCode | None]]

_EXIT_INTERRUPTED = 130
_EXIT_PIPE_CLOSED = 141


class Invocation:
    """One use of a command: the common options that it was given, its `Migrator` and its output."""

    def __init__(self, config: Path | None, target: str | None, *, as_json: bool, urgent: bool) -> None:
        self.config = config
        self.target = target
        self.as_json = as_json
        self.error_note = "No session changed."
        """What to tell the operator about the sessions if the command fails. Update it as they change."""
        self._urgent = urgent
        self._stdout = sys.stdout
        self._closers = AsyncExitStack()

    @functools.cached_property
    def migrator(self) -> Migrator:
        """The facade. The config is read on first use, so a command that needs none works without one."""
        migrator = Migrator(self.config, urgent=self._urgent)
        self._closers.push_async_exit(migrator)
        if mistake := migrator.config.mistake:
            tell(f"warning: {mistake}\nGoing on, since this command needs only the store.")
        redact_in_log(migrator.redact_patterns)
        return migrator

    @property
    def sessions(self) -> "Sessions":
        """The operations on the sessions of the chosen target."""
        return self.migrator.sessions(self.target)

    @property
    def interactive(self) -> bool:
        """Whether a person is at a terminal, and can be asked a question."""
        return has_terminal() and not self.as_json

    async def find_run(self, run_name: str, purpose: RunPurpose = RunPurpose.READ) -> Run:
        """Returns the run that a RUN argument stands for."""
        return await self.migrator.runs.find(well_formed(run_name), self.target, purpose)

    async def view_run(self, run_name: str, purpose: RunPurpose = RunPurpose.READ) -> "RunView":
        """Returns the view of the run that a RUN argument stands for."""
        run = await self.find_run(run_name, purpose)
        return await self.migrator.runs.view(run.id)

    def emit(self, document: object, lines: Iterable[str] = ()) -> None:
        """Prints the command's result to stdout: `document` with --json, and otherwise `lines`."""
        if self.as_json:
            self.emit_raw(json.dumps(document, indent=2))
        else:
            self.emit_text(lines)

    def emit_text(self, lines: Iterable[str]) -> None:
        """Prints part of the result to stdout as soon as it is known. With --json it prints nothing."""
        if not self.as_json:
            for line in lines:
                click.echo(printable(line))

    def emit_at_once(self, lines: Iterable[str]) -> None:
        """Prints news that cannot wait for the whole result. With --json it goes to stderr."""
        for line in lines:
            click.echo(printable(line), err=self.as_json)

    def emit_raw(self, text: str) -> None:
        """Prints text that a program will read to stdout, just as it is."""
        click.echo(text, file=self._stdout)

    def reserve_stdout(self) -> None:
        """Keeps stdout for `emit_raw` until the command ends. Whatever else prints, such as a plug-in, goes to stderr."""
        self._closers.enter_context(redirect_stdout(sys.stderr))

    async def run_and_close(self, body: CommandBody, arguments: dict[str, Any]) -> ExitCode:
        """Runs a command's body, and then closes whatever it opened."""
        async with self._closers:
            if self.as_json:
                self.reserve_stdout()
            return await body(self, **arguments) or ExitCode.OK


def has_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def tell(text: str) -> None:
    """Prints progress or advice to stderr."""
    click.echo(printable(text), err=True)


def command(
    name: str,
    *,
    examples: Sequence[str] = (),
    has_json: bool = True,
    urgent: bool = False,
    group: click.Group | None = None,
) -> Callable[[CommandBody], click.Command]:
    """Makes a command of `async def body(invocation, ...)`, which returns its exit code or None for success.

    `examples` end the command's help. An `urgent` command goes ahead despite a mistake in the config, as long as
    the store's address is certain.
    """

    def decorate(body: CommandBody) -> click.Command:
        @functools.wraps(body)
        def invoke(
            config: Path | None = None, target: str | None = None, as_json: bool = False, **arguments: Any
        ) -> None:
            # --config and --target may also come before the command's name.
            root_options = click.get_current_context().find_root().params
            invocation = Invocation(
                config or root_options["config"],
                target or root_options["target"],
                as_json=as_json,
                urgent=urgent,
            )
            sys.exit(_run_to_exit_code(invocation, body, arguments))

        made = click.command(name, epilog=format_examples(examples))(invoke)
        if has_json:
            made.params.append(
                click.Option(["--json", "as_json"], is_flag=True, help="Print the result as JSON.")
            )
        made.params.append(click.Option(["--target"], metavar="NAME", help=TARGET_HELP))
        made.params.append(click.Option(["--config"], type=PATH, help=CONFIG_HELP))
        if group:
            group.add_command(made)
        return made

    return decorate


def _run_to_exit_code(invocation: Invocation, body: CommandBody, arguments: dict[str, Any]) -> int:
    """Runs a command, reports any failure that is not a bug, and returns the exit code."""
    if os.environ.get("MIGRATOR_LOG"):
        log_to_stderr()
    try:
        return asyncio.run(invocation.run_and_close(body, arguments))
    except MigratorError as error:
        lines = [f"error: {error}", invocation.error_note, error.hint]
        tell("\n".join(line for line in lines if line))
        return error.exit_code
    except KeyboardInterrupt:
        tell(f"\nInterrupted. {invocation.error_note}")
        return _EXIT_INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as after `| head`. Flushing the rest at exit would raise this again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _EXIT_PIPE_CLOSED
