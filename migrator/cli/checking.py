"""Options and steps that `replay`, `compare` and `calibrate` share."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click
from pydantic import ValidationError

from migrator.api.checks import Checked, Checks
from migrator.cli.command import FILE, Invocation, format_option, tell, unredacted_option
from migrator.cli.progress import bars
from migrator.cli.render import reports
from migrator.config.settings import TargetConfig
from migrator.core.errors import Exit, InputError
from migrator.core.reports import Report, Verdict
from migrator.core.runbook import ReplayPolicy
from migrator.core.values import to_json
from migrator.formats.output_file import output_file
from migrator.formats.traces.reader import TraceReader

F = TypeVar("F", bound=Callable[..., object])


_SCORE = click.FloatRange(0, 1)


all_option = click.option(
    "--all", "whole", is_flag=True, help="Show every session and every turn that differs."
)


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


def check_options(body: F) -> F:
    for option in reversed(_OPTIONS):
        body = option(body)
    return body


def report_options(body: F) -> F:
    help_ = "A redacted report, ending in .md, .xml (JUnit) or .html. Repeatable."
    return click.option("--report", "files", type=FILE, metavar="FILE", multiple=True, help=help_)(
        unredacted_option(body)
    )


@contextmanager
def open_checks(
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
def saving_reports(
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


def show_reports(call: Invocation, checked: Checked, whole: bool) -> Exit:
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
