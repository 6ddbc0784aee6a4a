"""The options and steps that `replay`, `compare` and `calibrate` share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click
from pydantic import ValidationError

from migrator.api import TableOptions, output_file
from migrator.api.checks import CheckedFiles, CheckOptions, FileChecks
from migrator.cli.command import Invocation, tell
from migrator.cli.options import PATH, format_option, unredacted_option
from migrator.cli.progress import progress_bars
from migrator.cli.render.reports import render_reports
from migrator.cli.table_options import table_options
from migrator.core.check_policy import ReplayPolicy
from migrator.core.errors import ExitCode, InputError
from migrator.core.reports import Report, Verdict
from migrator.core.values import to_json

F = TypeVar("F", bound=Callable[..., object])

_SCORE = click.FloatRange(0, 1)
_CHECK_OPTIONS = (
    click.option(
        "--judge",
        type=click.Choice(["analyst", "rules"]),
        help="Choose what judges the turns. Default: the analyst if one is set up, and otherwise rules.",
    ),
    click.option(
        "--check",
        "check_names",
        metavar="NAME",
        multiple=True,
        help="Also judge each turn by this check from a plug-in. May be repeated.",
    ),
    click.option("--expect", metavar="TEXT", help="Tell the judge which change is intended."),
    click.option(
        "--accept",
        metavar="CAUSE",
        multiple=True,
        help="Accept the cause with this id, so that it fails no session. May be repeated.",
    ),
    click.option(
        "--review-above",
        type=_SCORE,
        metavar="SCORE",
        help="Send a session to review above this score. Default: 0.3.",
    ),
    click.option(
        "--block-above", type=_SCORE, metavar="SCORE", help="Block a session above this score. Default: 0.6."
    ),
    click.option(
        "--concurrency",
        type=click.IntRange(1, 1024),
        default=16,
        metavar="N",
        help="Have at most this many model calls under way at once. Default: 16.",
    ),
    format_option,
    table_options,
    click.option(
        "--out",
        type=PATH,
        metavar="FILE",
        help="Write the sessions' reports to this file, unredacted, as one JSON object a line.",
    ),
)
_REPORT_OPTIONS = (
    click.option(
        "--report",
        "report_paths",
        type=PATH,
        metavar="FILE",
        multiple=True,
        help="Write a redacted report to this file, which ends in .md, .xml (JUnit) or .html. May be repeated.",
    ),
    unredacted_option,
    click.option("--all", "show_all", is_flag=True, help="Show every session, and every turn that differs."),
)


def check_options(body: F) -> F:
    """Adds --out, and the options that `open_checks` takes, to a command."""
    for option in reversed(_CHECK_OPTIONS):
        body = option(body)
    return body


def report_options(body: F) -> F:
    """Adds --report, --unredacted and --all to a command."""
    for option in reversed(_REPORT_OPTIONS):
        body = option(body)
    return body


@contextmanager
def open_checks(
    invocation: Invocation,
    expect: str | None,
    accept: tuple[str, ...],
    check_names: tuple[str, ...],
    concurrency: int,
    trace_format: str | None,
    tables: TableOptions,
    **policy_options: Any,
) -> Iterator[FileChecks]:
    """Yields the checks that the options describe, shows a progress bar while they run, and then any warnings."""
    given = {name: value for name, value in policy_options.items() if value is not None}
    try:
        policy = ReplayPolicy(**given)
    except ValidationError:
        raise InputError("--review-above must be a score that is not above --block-above.") from None
    accepted = frozenset(cause_id.strip().lower() for cause_id in accept)
    options = CheckOptions(policy, expect, accepted, concurrency, trace_format, check_names, tables)
    bars = progress_bars()
    bar = bars.add_task("sessions", total=None)

    def show_progress(done: int, total: int) -> None:
        bars.update(bar, completed=done, total=total)

    checks = invocation.migrator.file_checks(invocation.target, options, show_progress)
    if expect and (policy.judge == "rules" or not invocation.migrator.has_analyst):
        tell(
            "warning: rules cannot read --expect, so a fact that changes on purpose is flagged like any other."
        )
    try:
        with bars:
            yield checks
    finally:  # what was passed over may be the cause of an error, such as a session with no counterpart
        for warning in checks.warnings:
            tell(f"warning: {warning}")


@contextmanager
def saving_reports(
    invocation: Invocation,
    out: Path | None,
    *,
    inputs: Sequence[Path] = (),
    report_paths: Sequence[Path] = (),
    title: str = "",
    unredacted: bool = False,
) -> Iterator[Callable[[list[Report]], None]]:
    """Yields a function that writes the files of --out and --report.

    A file that cannot be written, or that is one of `inputs`, is refused before any model call is paid for.
    """
    with ExitStack() as stack:
        write_out = stack.enter_context(output_file(out, *inputs))
        if report_paths:
            # Imported here, since it brings in the store, and a replay in CI should start quickly.
            from migrator.api.report_files import report_files

            write_report = stack.enter_context(report_files(report_paths, *inputs))

        def save(reports: list[Report]) -> None:
            write_out(to_json(report.model_dump(mode="json")) for report in reports)
            if report_paths:
                exports = invocation.migrator.exports
                write_report(exports.report_on_checks(title, reports, unredacted=unredacted))

        yield save


def emit_reports(invocation: Invocation, reports: list[Report], *, show_all: bool) -> None:
    if invocation.as_json:
        invocation.emit([report.model_dump(mode="json") for report in reports])
    else:
        invocation.emit_text(render_reports(reports, show_all=show_all))


def emit_checked(invocation: Invocation, checked: CheckedFiles, *, show_all: bool) -> ExitCode:
    """Prints the reports and any outage, and returns the exit code."""
    emit_reports(invocation, checked.reports, show_all=show_all)
    if checked.outage:
        tell(f"error: {checked.outage} {checked.outage.hint}".strip())
    for why in checked.left_out:
        tell(f"Not replayed. {why}")
    verdicts = {report.verdict for report in checked.reports}
    if Verdict.BLOCK in verdicts:
        return ExitCode.BLOCKED
    if checked.outage:
        return ExitCode.UNREACHABLE
    if verdicts == {Verdict.PASS} and not checked.left_out:
        return ExitCode.OK
    return ExitCode.NEEDS_PERSON
