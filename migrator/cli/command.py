"""What every command shares: its options, its two streams, and how it ends. Only this module exits."""

import asyncio
import functools
import json
import logging
import os
import sys
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from migrator.api import Migrator
from migrator.cli.json_logs import JsonFormatter
from migrator.config.load_settings import load_config
from migrator.core.errors import Exit, MigratorError
from migrator.formats.traces.detection import FORMATS
from migrator.text import printable, well_formed

if TYPE_CHECKING:
    from migrator.api.sessions import Sessions
    from migrator.core.runs import Run

Body = Callable[..., Awaitable[Exit | None]]

FILE = click.Path(path_type=Path)
reason_option = click.option("--reason", default="", metavar="TEXT", help="Why, for the audit log.")
format_option = click.option(
    "--format",
    "named",
    type=click.Choice(list(FORMATS), case_sensitive=False),
    help="Instead of telling it from the content.",
)
unredacted_option = click.option("--unredacted", is_flag=True, help="Leave keys, emails and numbers in.")
run_argument = click.argument("name", metavar="RUN")

_INTERRUPTED, _PIPE_CLOSED = 130, 141


class Invocation:
    """One use of a command."""

    def __init__(
        self, config: Path | None, target: str | None, as_json: bool, urgent: bool, closers: AsyncExitStack
    ) -> None:
        self.config = config
        self.target = target
        self.as_json = as_json
        self.changed = "No session changed."
        """What an error from here on says about the sessions."""
        self._urgent = urgent
        self._closers = closers

    @functools.cached_property
    def migrator(self) -> Migrator:
        config = load_config(self.config, urgent=self._urgent)
        if config.mistake:
            tell(f"warning: {config.mistake}\nGoing on, since this needs only the store.")
        migrator = Migrator(config)
        self._closers.push_async_exit(migrator)
        for handler in logging.getLogger("migrator").handlers:
            handler.setFormatter(JsonFormatter(migrator.config.config.redact))
        return migrator

    @property
    def fleet(self) -> "Sessions":
        return self.migrator.sessions(self.target)

    @property
    def interactive(self) -> bool:
        return sys.stdin.isatty() and sys.stdout.isatty() and not self.as_json

    async def run(self, name: str) -> "Run":
        return await self.migrator.runs.find(well_formed(name), self.target)

    def emit(self, document: object, lines: Iterable[str]) -> None:
        """Data, to stdout: `document` with --json, and otherwise `lines`."""
        if self.as_json:
            click.echo(json.dumps(document, indent=2))
        else:
            for line in lines:
                click.echo(printable(line))


def tell(text: str) -> None:
    """Progress and advice, to stderr."""
    click.echo(printable(text), err=True)


def command(
    name: str, *, data: bool = True, urgent: bool = False, group: click.Group | None = None
) -> Callable[[Body], click.Command]:
    """Makes a command of `async def body(call, ...)`, which returns its exit code or None for success."""

    def decorate(body: Body) -> click.Command:
        @functools.wraps(body)
        def invoke(
            config: Path | None = None, target: str | None = None, as_json: bool = False, **given: Any
        ) -> None:
            before = click.get_current_context().find_root().params
            closers = AsyncExitStack()
            call = Invocation(
                config or before["config"], target or before["target"], as_json, urgent, closers
            )
            sys.exit(_carry_out(call, closers, functools.partial(body, call, **given)))

        made = (group.command if group else click.command)(name)(invoke)
        if data:
            made.params.append(click.Option(["--json", "as_json"], is_flag=True, help="Print JSON."))
        made.params.append(
            click.Option(
                ["--target"],
                metavar="NAME",
                help="Instead of `default`. Without it, `last` is the newest run of any target.",
            )
        )
        made.params.append(click.Option(["--config"], type=FILE, help="Instead of ./migrator.toml."))
        return made

    return decorate


def _carry_out(call: Invocation, closers: AsyncExitStack, body: Callable[[], Awaitable[Exit | None]]) -> int:
    async def closing() -> Exit | None:
        async with closers:
            return await body()

    if os.environ.get("MIGRATOR_LOG"):
        log_to_stderr()
    try:
        return asyncio.run(closing()) or Exit.OK
    except MigratorError as error:
        tell("\n".join(filter(None, (f"error: {error}", call.changed, error.hint))))
        return error.exit_code
    except KeyboardInterrupt:
        tell(f"\nInterrupted. {call.changed}")
        return _INTERRUPTED
    except BrokenPipeError:  # as after `| head`; what is still buffered would raise it again at the exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED


def log_to_stderr() -> None:
    """Our own logger only: those of libraries print addresses and values."""
    logger = logging.getLogger("migrator")
    if not logger.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(JsonFormatter())
        logger.addHandler(handler)
        logger.setLevel(logging.INFO)
