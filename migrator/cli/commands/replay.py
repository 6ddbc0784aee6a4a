"""`migrator replay` checks new instructions on recorded sessions, with no run."""

from functools import partial
from pathlib import Path
from typing import Any

import click

from migrator.api import TableOptions
from migrator.api.checks import Reproduction, is_bundle, replay_bundle
from migrator.cli.check_commands import (
    check_options,
    emit_checked,
    emit_reports,
    open_checks,
    report_options,
    saving_reports,
)
from migrator.cli.command import Invocation, command, tell
from migrator.cli.options import PATH
from migrator.core.errors import ExitCode, InputError
from migrator.text import plural


@command(
    "replay",
    examples=[
        "migrator replay traces.jsonl --to runbooks/prompts/v2.md",
        "migrator replay traces.jsonl --to runbooks/prompts/v2.md --report junit.xml",
    ],
)
@click.argument("trace", type=PATH)
@click.option(
    "--to", type=PATH, metavar="FILE", help="Replay under these new instructions. A bundle has its own."
)
@click.option(
    "--live", is_flag=True, help="Ask the model again for a bundle's replies. --to and --trials imply it."
)
@click.option(
    "--from",
    "old",
    type=PATH,
    metavar="FILE",
    help="Use these as the old instructions of traces that contain no prompt.",
)
@click.option(
    "--tools",
    type=PATH,
    metavar="FILE",
    help="Take renames, fixtures and live tools from the `tools` key of this file, which may be a runbook.",
)
@click.option(
    "--trials",
    type=click.IntRange(1, 50),
    metavar="N",
    help="Replay each session N times. Above 1, also replay it N times under the old instructions. Default: 1.",
)
@click.option(
    "--history",
    type=click.Choice(["replayed", "recorded"]),
    help="Give each turn the new replies before it, or the recorded ones, which isolates it. Default: replayed.",
)
@click.option(
    "--vary-prompt/--no-vary-prompt",
    default=None,
    help="When a flagged turn is tried again, end each prompt with a fresh line that means nothing. Default: on.",
)
@check_options
@report_options
async def replay(
    invocation: Invocation,
    trace: Path,
    to: Path | None,
    live: bool,
    old: Path | None,
    tools: Path | None,
    out: Path | None,
    report_paths: tuple[Path, ...],
    unredacted: bool,
    show_all: bool,
    **options: Any,
) -> ExitCode:
    """Replay recorded sessions under new instructions, and compare the replies.

    No real tool is run, unless --tools names it as live.

    A turn that is flagged is tried again in pairs, under the new instructions and the old. It counts only if
    those pairs confirm it.

    Exits 3 if a session is blocked, and 4 if one needs review or is inconclusive.

    TRACE may also be a bundle from `migrator export`. Its checks then run again with no model, and the command
    exits 3 if a verdict differs. With --live, its sessions are replayed like traces.
    """
    saving = partial(saving_reports, invocation, out, report_paths=report_paths, unredacted=unredacted)
    inputs = [path for path in (trace, to, old, tools) if path]
    if is_bundle(trace) and (live or to or options["trials"]):
        title = f"Live replay of {trace.name}" + (f" under {to.stem}" if to else "")
        with saving(title=title, inputs=inputs) as save, open_checks(invocation, **options) as checks:
            checked = await checks.replay_live(trace, to, old, tools)
            save(checked.reports)
        return emit_checked(invocation, checked, show_all=show_all)
    if is_bundle(trace):
        if old or tools or _changes_the_check(options):
            raise InputError(
                "A bundle is replayed as it was recorded, so it takes no instructions or thresholds.",
                hint="Add --live to ask a model.",
            )
        with saving(title=f"Replay of {trace.name}") as save:
            reproduction = await replay_bundle(trace)
            save(reproduction.reports)
        return _emit_reproduction(invocation, reproduction, show_all=show_all)
    if to is None:
        raise InputError("Name the new instructions with --to FILE.")
    with (
        saving(title=f"Replay of {trace.name} under {to.stem}", inputs=inputs) as save,
        open_checks(invocation, **options) as checks,
    ):
        checked = await checks.replay(trace, to, old, tools)
        save(checked.reports)
    return emit_checked(invocation, checked, show_all=show_all)


def _changes_the_check(options: dict[str, Any]) -> bool:
    """Returns whether any of these options was given, other than --concurrency."""
    unset = (None, (), TableOptions())
    return any(value not in unset for name, value in options.items() if name != "concurrency")


def _emit_reproduction(invocation: Invocation, reproduction: Reproduction, *, show_all: bool) -> ExitCode:
    """Prints a bundle's reports and how they differ from its run's, and returns the exit code."""
    emit_reports(invocation, reproduction.reports, show_all=show_all)
    if reproduction.differences:
        tell("\n".join(reproduction.differences))
    else:
        tell(f"Every verdict is as the run recorded it: {plural(len(reproduction.reports), 'check')}.")
    for error in reproduction.refused:
        tell(f"Not replayed. {error}")
    if reproduction.differences:
        return ExitCode.BLOCKED
    if reproduction.refused:
        return ExitCode.NEEDS_PERSON
    return ExitCode.OK
