"""`migrator calibrate` measures the checks against labelled pairs."""

from pathlib import Path
from typing import Any

import click

from migrator.api.checks import Rate
from migrator.cli.check_commands import check_options, open_checks, saving_reports
from migrator.cli.command import Invocation, command, tell
from migrator.cli.options import PATH
from migrator.cli.render.calibrations import render_calibration
from migrator.core.errors import ExitCode
from migrator.core.quantities import Share, parse_share

_SHARE = click.types.FuncParamType(parse_share)


@command("calibrate", examples=["migrator calibrate labelled-pairs --min-caught 80% --max-false-alarms 4%"])
@click.argument("folder", metavar="DIR", type=PATH)
@check_options
@click.option(
    "--spot-check",
    type=click.IntRange(0),
    default=5,
    metavar="N",
    help="Show this many passed pairs, drawn at random, for you to read. Default: 5.",
)
@click.option("--seed", type=int, help="Seed the draw of --spot-check, to make it repeatable.")
@click.option(
    "--min-caught",
    type=_SHARE,
    metavar="N%",
    help="Exit 3 if less than this share of the regressed pairs is caught.",
)
@click.option(
    "--max-false-alarms",
    type=_SHARE,
    metavar="N%",
    help="Exit 3 if more than this share of the good pairs is flagged.",
)
async def calibrate(
    invocation: Invocation,
    folder: Path,
    out: Path | None,
    spot_check: int,
    seed: int | None,
    min_caught: Share | None,
    max_false_alarms: Share | None,
    **options: Any,
) -> ExitCode:
    """Measure the checks' catch and false-alarm rates, on pairs of recordings that you have labelled.

    DIR contains original.jsonl, candidate.jsonl, and labels.jsonl with an `id` and `regressed` for each pair.
    """
    inputs = [folder / f"{name}.jsonl" for name in ("original", "candidate", "labels")]
    with saving_reports(invocation, out, inputs=inputs) as save, open_checks(invocation, **options) as checks:
        calibration, checked = await checks.calibrate(folder, spot_check, seed)
        save(checked.reports)
    invocation.emit(calibration.model_dump(mode="json"), render_calibration(calibration, checked.reports))
    if checked.outage:
        raise checked.outage
    if min_caught and not _is_at_least(calibration.caught, min_caught):
        tell(f"Fewer than {min_caught} of the regressed pairs were caught.")
        return ExitCode.BLOCKED
    if max_false_alarms and not _is_at_most(calibration.false_alarms, max_false_alarms):
        tell(f"False alarms are not shown to be at most {max_false_alarms}.")
        return ExitCode.BLOCKED
    if calibration.inconclusive == calibration.pairs:
        return ExitCode.NEEDS_PERSON
    return ExitCode.OK


# A rate that was measured on no pairs meets neither kind of limit.


def _is_at_least(rate: Rate, limit: Share) -> bool:
    return rate.of > 0 and rate.count >= limit.fraction * rate.of


def _is_at_most(rate: Rate, limit: Share) -> bool:
    return rate.of > 0 and rate.count <= limit.fraction * rate.of
