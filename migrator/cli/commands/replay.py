"""The `replay` command."""

from pathlib import Path
from typing import Any

import click

from migrator.api.checks import Checked
from migrator.cli.checking import (
    all_option,
    check_options,
    open_checks,
    report_options,
    saving_reports,
    show_reports,
)
from migrator.cli.command import FILE, Invocation, command, tell
from migrator.core.errors import Exit, InputError
from migrator.exports.bundle_read import Bundle, is_bundle
from migrator.exports.bundle_replay import Reproduction, reproduce
from migrator.text import plural


@command("replay")
@click.argument("trace", type=FILE)
@click.option("--to", type=FILE, metavar="FILE", help="The new instructions. A bundle has its own.")
@click.option(
    "--from", "old", type=FILE, metavar="FILE", help="The old ones, for traces that hold no prompt."
)
@click.option("--trials", type=click.IntRange(1, 50), metavar="N", help="Replay N times, against N controls.")
@click.option(
    "--history",
    type=click.Choice(["replayed", "recorded"]),
    help="Carry the new replies forward (the default), or isolate each turn.",
)
@click.option(
    "--vary-prompt/--no-vary-prompt",
    default=None,
    help="End the prompt of each confirming draw with a line that means nothing. On by default.",
)
@check_options
@report_options
@all_option
async def replay(
    call: Invocation,
    trace: Path,
    to: Path | None,
    old: Path | None,
    out: Path | None,
    files: tuple[Path, ...],
    unredacted: bool,
    whole: bool,
    **options: Any,
) -> Exit:
    """Replay recorded sessions under new instructions, and compare. No real tool is run.

    A turn that is flagged is drawn again in pairs, under the new instructions and the old, and counts only if
    that confirms it.

    Exits 3 if a session is blocked, and 4 if one needs review or is inconclusive.

    TRACE may be a bundle. Its checks then run again with no model, and it exits 3 if a verdict differs.
    """
    if is_bundle(trace):
        if (
            to
            or old
            or any(value not in (None, ()) for name, value in options.items() if name != "concurrency")
        ):
            raise InputError(
                "A bundle is replayed as it was recorded, so it takes no instructions or thresholds."
            )
        with saving_reports(call, f"Replay of {trace.name}", out, files, unredacted) as save:
            done = await reproduce(Bundle(trace))
            save(done.reports)
        return _show_reproduction(call, done, whole)
    if to is None:
        raise InputError("Name the new instructions with --to FILE.")
    title = f"Replay of {trace.name} under {to.stem}"
    with (
        saving_reports(call, title, out, files, unredacted, trace, to, old or to) as save,
        open_checks(call, **options) as checks,
    ):
        checked = await checks.replay(trace, to, old)
        save(checked.reports)
    return show_reports(call, checked, whole)


def _show_reproduction(call: Invocation, done: Reproduction, whole: bool) -> Exit:
    show_reports(call, Checked(done.reports, None), whole)
    tell(
        "\n".join(done.differences)
        or f"Every verdict is as the run recorded it: {plural(len(done.reports), 'check')}."
    )
    for error in done.refused:
        tell(f"Not replayed. {error}")
    return Exit.BLOCKED if done.differences else Exit.NEEDS_PERSON if done.refused else Exit.OK
