"""The `calibrate` command."""

from pathlib import Path
from typing import Any

import click

from migrator.cli.checking import check_options, open_checks, saving_reports
from migrator.cli.command import FILE, Invocation, command, tell
from migrator.cli.render import calibrations
from migrator.core.errors import Exit
from migrator.core.quantities import Share, parse_share

_SHARE = click.types.FuncParamType(parse_share)


@command("calibrate")
@click.argument("folder", metavar="DIR", type=FILE)
@check_options
@click.option(
    "--spot-check", type=click.IntRange(0), default=5, metavar="N", help="Passes to draw; 5 by default."
)
@click.option("--seed", type=int, help="Makes that draw repeatable.")
@click.option("--min-caught", type=_SHARE, metavar="N%", help="Exit 3 below this.")
@click.option("--max-false-alarms", type=_SHARE, metavar="N%", help="Exit 3 above this.")
async def calibrate(
    call: Invocation,
    folder: Path,
    out: Path | None,
    spot_check: int,
    seed: int | None,
    min_caught: Share | None,
    max_false_alarms: Share | None,
    **options: Any,
) -> Exit:
    """Measure catch and false-alarm rates on pairs whose answer you know.

    DIR holds original.jsonl, candidate.jsonl, and labels.jsonl with an `id` and `regressed` for each pair.
    """
    inputs = (folder / f"{name}.jsonl" for name in ("original", "candidate", "labels"))
    with saving_reports(call, "", out, (), False, *inputs) as save, open_checks(call, **options) as checks:
        measured, checked = await checks.calibrate(folder, spot_check, seed)
        save(checked.reports)
    call.emit(measured.model_dump(mode="json"), calibrations.calibration(measured, checked.reports))
    if checked.outage:
        raise checked.outage
    caught, alarms = measured.caught, measured.false_alarms
    if min_caught and not (caught.of and caught.count >= min_caught.fraction * caught.of):
        tell(f"Fewer than {min_caught} of the regressed pairs were caught.")
        return Exit.BLOCKED
    if max_false_alarms and not (alarms.of and alarms.count <= max_false_alarms.fraction * alarms.of):
        tell(f"False alarms are not shown to be at most {max_false_alarms}.")
        return Exit.BLOCKED
    return Exit.NEEDS_PERSON if measured.inconclusive == measured.pairs else Exit.OK
