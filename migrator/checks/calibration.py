"""Holds reports against labels."""

import random
from collections.abc import Callable, Mapping, Sequence

from migrator.core.calibration import Calibration, Label, Rate, Threshold
from migrator.core.reports import Report, Verdict

_THRESHOLDS = [tenths / 10 for tenths in range(1, 10)]


def calibrate(
    reports: Sequence[Report], labels: Mapping[str, Label], spot_check: int, seed: int | None
) -> Calibration:
    bad = [report for report in reports if labels[report.session_id].regressed]
    good = [report for report in reports if not labels[report.session_id].regressed]
    kinds: dict[str, list[Report]] = {}
    for report in (*bad, *good):
        label = labels[report.session_id]
        kinds.setdefault(label.kind or ("regressed" if label.regressed else "sound"), []).append(report)
    passes = [report.session_id for report in reports if report.verdict is Verdict.PASS]
    return Calibration(
        judge=reports[0].judge,
        pairs=len(reports),
        caught=_rate(bad, _flagged),
        false_alarms=_rate(good, _flagged),
        inconclusive=sum(report.verdict is Verdict.INCONCLUSIVE for report in reports),
        kinds={kind: _rate(of_kind, _flagged) for kind, of_kind in kinds.items()},
        thresholds=[_threshold(above, bad, good) for above in _THRESHOLDS],
        missed=[report.session_id for report in bad if not _flagged(report)],
        wrongly_flagged=[report.session_id for report in good if _flagged(report)],
        spot_check=random.Random(seed).sample(passes, min(spot_check, len(passes))),
    )


def _flagged(report: Report) -> bool:
    return report.verdict in (Verdict.REVIEW, Verdict.BLOCK)


def _rate(reports: Sequence[Report], counts: Callable[[Report], bool]) -> Rate:
    return Rate(count=sum(map(counts, reports)), of=len(reports))


def _threshold(above: float, bad: Sequence[Report], good: Sequence[Report]) -> Threshold:
    def over(report: Report) -> bool:
        return report.overall_regression_score > above

    return Threshold(above=above, caught=_rate(bad, over), false_alarms=_rate(good, over))
