"""Formats the result of `migrator calibrate`."""

from collections.abc import Iterator, Sequence

from migrator.api.checks import Calibration, Rate
from migrator.cli.render.layout import labelled, table
from migrator.cli.render.reports import render_spot_check
from migrator.core.reports import Report
from migrator.text import plural

_MOST_IDS = 10
_WIDTH = 16


def render_calibration(calibration: Calibration, reports: Sequence[Report]) -> Iterator[str]:
    """Yields the passes to spot-check, the overall rates, and then the rates by kind and by threshold."""
    for report in reports:
        if report.session_id in calibration.spot_check:
            yield from render_spot_check(report)
            yield ""
    if calibration.spot_check:
        yield "Those passes were drawn at random. Read them: is the new reply as good as the old?"
        yield ""
    yield from _overall_rates(calibration)
    yield ""
    by_kind = [(kind, _describe_rate(rate)) for kind, rate in calibration.kinds.items()]
    yield from table([("KIND", "FLAGGED"), *by_kind])
    yield ""
    by_threshold = [
        (f"{row.above:.1f}", _describe_rate(row.caught), _describe_rate(row.false_alarms))
        for row in calibration.thresholds
    ]
    yield from table([("SCORE ABOVE", "CAUGHT", "FALSE ALARMS"), *by_threshold])


def _overall_rates(calibration: Calibration) -> Iterator[str]:
    judge = "rules and the analyst" if calibration.judge == "analyst" else "rules alone"
    yield f"{plural(calibration.pairs, 'pair')}, judged by {judge}."
    yield from labelled("Caught", _describe_with_interval(calibration.caught), _WIDTH)
    yield from labelled("False alarms", _describe_with_interval(calibration.false_alarms), _WIDTH)
    if calibration.inconclusive:
        yield from labelled("Inconclusive", f"{calibration.inconclusive:,}, counted as not flagged", _WIDTH)
    if calibration.missed:
        yield from labelled("Missed", _first_ids(calibration.missed), _WIDTH)
    if calibration.wrongly_flagged:
        yield from labelled("Wrongly flagged", _first_ids(calibration.wrongly_flagged), _WIDTH)


def _first_ids(ids: Sequence[str]) -> str:
    text = ", ".join(ids[:_MOST_IDS])
    if len(ids) > _MOST_IDS:
        text += f", and {len(ids) - _MOST_IDS:,} more"
    return text


def _describe_rate(rate: Rate) -> str:
    if rate.rate is None:
        return "no such pair"
    return f"{rate.rate:6.1%}  {rate.count:,} of {rate.of:,}"


def _describe_with_interval(rate: Rate) -> str:
    if not rate.interval:
        return _describe_rate(rate)
    low, high = rate.interval
    return f"{_describe_rate(rate)}; {low:.0%} to {high:.0%} at 95% confidence"
