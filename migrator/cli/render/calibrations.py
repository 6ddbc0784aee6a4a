"""A calibration."""

from collections.abc import Iterator, Sequence

from migrator.checks.calibration import Calibration, Rate
from migrator.cli.render import reports
from migrator.cli.render.layout import labelled, table
from migrator.core.reports import Report
from migrator.text import plural

_MOST_IDS = 10
_WIDTH = 16


def calibration(measured: Calibration, made: Sequence[Report]) -> Iterator[str]:
    drawn = (report for report in made if report.session_id in measured.spot_check)
    for report in drawn:
        yield from reports.sample_of(report)
        yield ""
    if measured.spot_check:
        yield from ("Those passes were drawn at random. Read them: is the new reply as good as the old?", "")
    by = "rules and the analyst" if measured.judge == "analyst" else "rules alone"
    yield f"{plural(measured.pairs, 'pair')}, judged by {by}."
    yield from labelled("Caught", _with_interval(measured.caught), _WIDTH)
    yield from labelled("False alarms", _with_interval(measured.false_alarms), _WIDTH)
    if measured.inconclusive:
        yield from labelled("Inconclusive", f"{measured.inconclusive:,}, counted as not flagged", _WIDTH)
    for label, ids in (("Missed", measured.missed), ("Wrongly flagged", measured.wrongly_flagged)):
        if ids:
            more = f", and {len(ids) - _MOST_IDS:,} more" if len(ids) > _MOST_IDS else ""
            yield from labelled(label, ", ".join(ids[:_MOST_IDS]) + more, _WIDTH)
    yield ""
    yield from table([("KIND", "FLAGGED"), *((kind, _rate(rate)) for kind, rate in measured.kinds.items())])
    yield ""
    rows = ((f"{row.above:.1f}", _rate(row.caught), _rate(row.false_alarms)) for row in measured.thresholds)
    yield from table([("SCORE ABOVE", "CAUGHT", "FALSE ALARMS"), *rows])


def _rate(rate: Rate) -> str:
    return "no such pair" if rate.rate is None else f"{rate.rate:6.1%}  {rate.count:,} of {rate.of:,}"


def _with_interval(rate: Rate) -> str:
    return _rate(rate) + (
        "; {:.0%} to {:.0%} at 95% confidence".format(*rate.interval) if rate.interval else ""
    )
