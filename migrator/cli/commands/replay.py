"""replay, compare and calibrate."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click
from pydantic import ValidationError

from migrator.api.checks import Checked, Checks
from migrator.cli.command import FILE, Invocation, command, format_option, tell, unredacted_option
from migrator.cli.progress import bars
from migrator.cli.render import calibrations, reports
from migrator.config.settings import TargetConfig
from migrator.core.errors import Exit, InputError
from migrator.core.quantities import Share, parse_share
from migrator.core.reports import Report, Verdict
from migrator.core.runbook import ReplayPolicy
from migrator.core.values import to_json
from migrator.exports.bundle_read import Bundle, is_bundle
from migrator.exports.bundle_replay import Reproduction, reproduce
from migrator.formats.output_file import output_file
from migrator.formats.traces.reader import TraceReader
from migrator.text import plural

F = TypeVar("F", bound=Callable[..., object])

_SCORE = click.FloatRange(0, 1)
_SHARE = click.types.FuncParamType(parse_share)
_ALL = click.option("--all", "whole", is_flag=True, help="Show every session and every turn that differs.")
_OPTIONS = (
    click.option(
        "--judge", type=click.Choice(["analyst", "rules"]), help="By default the analyst, if there is one."
    ),
    click.option("--expect", metavar="TEXT", help="The intended change, told to the judge."),
    click.option(
        "--accept", metavar="CAUSE", multiple=True, help="Let the cause with this id stand. Repeatable."
    ),
    click.option("--review-above", type=_SCORE, metavar="SCORE", help="Instead of 0.3."),
    click.option("--block-above", type=_SCORE, metavar="SCORE", help="Instead of 0.6."),
    click.option(
        "--concurrency",
        type=click.IntRange(1, 1024),
        default=16,
        metavar="N",
        help="Sessions at once; 16 by default.",
    ),
    format_option,
    click.option("--out", type=FILE, metavar="FILE", help="Write the reports here, one a line."),
)


def _check_options(body: F) -> F:
    for option in reversed(_OPTIONS):
        body = option(body)
    return body


def _report_options(body: F) -> F:
    help_ = "A redacted report, ending in .md, .xml (JUnit) or .html. Repeatable."
    return click.option("--report", "files", type=FILE, metavar="FILE", multiple=True, help=help_)(
        unredacted_option(body)
    )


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
@_check_options
@_report_options
@_ALL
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
        with _saving(call, f"Replay of {trace.name}", out, files, unredacted) as save:
            done = await reproduce(Bundle(trace))
            save(done.reports)
        return _show_reproduction(call, done, whole)
    if to is None:
        raise InputError("Name the new instructions with --to FILE.")
    title = f"Replay of {trace.name} under {to.stem}"
    with (
        _saving(call, title, out, files, unredacted, trace, to, old or to) as save,
        _checks(call, **options) as checks,
    ):
        checked = await checks.replay(trace, to, old)
        save(checked.reports)
    return _show(call, checked, whole)


@command("compare")
@click.argument("original", type=FILE)
@click.argument("candidate", type=FILE)
@_check_options
@_report_options
@_ALL
async def compare(
    call: Invocation,
    original: Path,
    candidate: Path,
    out: Path | None,
    files: tuple[Path, ...],
    unredacted: bool,
    whole: bool,
    **options: Any,
) -> Exit:
    """Compare two recordings of the same sessions, turn by turn.

    Exits 3 if a session is blocked, and 4 if one needs review or is inconclusive.
    """
    title = f"{candidate.name} against {original.name}"
    with (
        _saving(call, title, out, files, unredacted, original, candidate) as save,
        _checks(call, **options) as checks,
    ):
        checked = await checks.compare(original, candidate)
        save(checked.reports)
    return _show(call, checked, whole)


@command("calibrate")
@click.argument("folder", metavar="DIR", type=FILE)
@_check_options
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
    with _saving(call, "", out, (), False, *inputs) as save, _checks(call, **options) as checks:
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


@contextmanager
def _checks(
    call: Invocation,
    expect: str | None,
    accept: tuple[str, ...],
    concurrency: int,
    named: str | None,
    **policy: Any,
) -> Iterator[Checks]:
    try:
        rules = ReplayPolicy(**{key: value for key, value in policy.items() if value is not None})
    except ValidationError:
        raise InputError("--review-above must be a score that is not above --block-above.") from None
    config = call.migrator.config
    target = config.target(call.target) if call.target else config.targets.get("default", TargetConfig())
    if expect and (rules.judge == "rules" or not call.migrator.models.has_analyst):
        tell(
            "warning: rules cannot read --expect, so a fact that changes on purpose is flagged like any other."
        )
    with bars() as progress:
        bar = progress.add_task("sessions", total=None)
        yield Checks(
            call.migrator.models,
            target,
            rules,
            expect,
            concurrency,
            lambda done, total: progress.update(bar, completed=done, total=total),
            TraceReader(named),
            frozenset(cause_id.strip().lower() for cause_id in accept),
        )


@contextmanager
def _saving(
    call: Invocation, title: str, out: Path | None, files: tuple[Path, ...], unredacted: bool, *inputs: Path
) -> Iterator[Callable[[list[Report]], None]]:
    with ExitStack() as stack:
        write = stack.enter_context(output_file(out, *inputs))
        if files:  # late, since they bring in the store, and a replay in CI should start quickly
            from migrator.api.report_files import report_files
            from migrator.exports import report_data

            write_reports = stack.enter_context(report_files(files, *inputs))

        def save(made: list[Report]) -> None:
            write(to_json(report.model_dump(mode="json")) for report in made)
            if files:
                redact = call.migrator.exports.redaction(unredacted=unredacted)
                write_reports(report_data.of_reports(title, made, redact))

        yield save


def _show_reproduction(call: Invocation, done: Reproduction, whole: bool) -> Exit:
    _show(call, Checked(done.reports, None), whole)
    tell(
        "\n".join(done.differences)
        or f"Every verdict is as the run recorded it: {plural(len(done.reports), 'check')}."
    )
    for error in done.refused:
        tell(f"Not replayed. {error}")
    return Exit.BLOCKED if done.differences else Exit.NEEDS_PERSON if done.refused else Exit.OK


def _show(call: Invocation, checked: Checked, whole: bool) -> Exit:
    documents = [report.model_dump(mode="json") for report in checked.reports] if call.as_json else None
    call.emit(documents, reports.many(checked.reports, whole=whole))
    verdicts = {report.verdict for report in checked.reports}
    if checked.outage:
        tell(f"error: {checked.outage} {checked.outage.hint}".strip())
    if Verdict.BLOCK in verdicts:
        return Exit.BLOCKED
    return (
        Exit.UNREACHABLE if checked.outage else Exit.OK if verdicts == {Verdict.PASS} else Exit.NEEDS_PERSON
    )
