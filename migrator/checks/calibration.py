"""Measures how well the checks' verdicts agree with labels, for `migrator calibrate`."""

import random
from collections.abc import Callable, Mapping, Sequence
from math import sqrt

from pydantic import ConfigDict, Field, computed_field

from migrator.core.reports import Report, Verdict
from migrator.core.values import Frozen

_Z = 1.96
"""The quantile of the normal distribution for a 95% interval."""
_THRESHOLDS = [tenths / 10 for tenths in range(1, 10)]


class Label(Frozen):
    """One line of labels.jsonl, which says whether a pair of recordings regressed. Other keys are ignored."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    id: str
    regressed: bool = Field(strict=True)
    kind: str | None = None


class Rate(Frozen):
    """A count out of a total, with its share and a confidence interval."""

    count: int
    of: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rate(self) -> float | None:
        if not self.of:
            return None
        return round(self.count / self.of, 4)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def interval(self) -> tuple[float, float] | None:
        """The 95% Wilson interval of the rate, which is reliable even for a few dozen pairs."""
        if not self.of:
            return None
        middle = self.count + _Z**2 / 2
        margin = _Z * sqrt(self.count * (self.of - self.count) / self.of + _Z**2 / 4)
        total = self.of + _Z**2
        return round(abs(middle - margin) / total, 4), round((middle + margin) / total, 4)


class Threshold(Frozen):
    """What would be caught, and wrongly flagged, if every score above this one were flagged."""

    above: float
    caught: Rate
    false_alarms: Rate


class Calibration(Frozen):
    """How the verdicts on a set of labelled pairs compare with the labels."""

    judge: str
    pairs: int
    caught: Rate = Field(description="Regressed pairs whose verdict is review or block.")
    false_alarms: Rate
    inconclusive: int = Field(description="Pairs with no verdict, which are neither caught nor false alarms.")
    kinds: dict[str, Rate] = Field(description="How many of each kind were flagged.")
    thresholds: list[Threshold] = Field(
        description="What each threshold would flag, going by the score alone."
    )
    missed: list[str]
    wrongly_flagged: list[str]
    spot_check: list[str] = Field(description="A random sample of the passes, for a person to read.")


def calibrate(
    reports: Sequence[Report], labels: Mapping[str, Label], spot_check: int, seed: int | None
) -> Calibration:
    """Compare each report's verdict with its label, and pick `spot_check` passes at random for a person to read."""
    regressed = [report for report in reports if labels[report.session_id].regressed]
    sound = [report for report in reports if not labels[report.session_id].regressed]
    kinds: dict[str, list[Report]] = {}
    for report in (*regressed, *sound):
        label = labels[report.session_id]
        default_kind = "regressed" if label.regressed else "sound"
        kinds.setdefault(label.kind or default_kind, []).append(report)
    passes = [report.session_id for report in reports if report.verdict is Verdict.PASS]
    return Calibration(
        judge=reports[0].judge,
        pairs=len(reports),
        caught=_rate(regressed, _is_flagged),
        false_alarms=_rate(sound, _is_flagged),
        inconclusive=sum(report.verdict is Verdict.INCONCLUSIVE for report in reports),
        kinds={kind: _rate(of_kind, _is_flagged) for kind, of_kind in kinds.items()},
        thresholds=[_threshold(above, regressed, sound) for above in _THRESHOLDS],
        missed=[report.session_id for report in regressed if not _is_flagged(report)],
        wrongly_flagged=[report.session_id for report in sound if _is_flagged(report)],
        spot_check=random.Random(seed).sample(passes, min(spot_check, len(passes))),
    )


def _is_flagged(report: Report) -> bool:
    return report.verdict in (Verdict.REVIEW, Verdict.BLOCK)


def _rate(reports: Sequence[Report], counts: Callable[[Report], bool]) -> Rate:
    return Rate(count=sum(map(counts, reports)), of=len(reports))


def _threshold(above: float, regressed: Sequence[Report], sound: Sequence[Report]) -> Threshold:
    def is_above(report: Report) -> bool:
        return report.overall_regression_score > above

    return Threshold(above=above, caught=_rate(regressed, is_above), false_alarms=_rate(sound, is_above))
