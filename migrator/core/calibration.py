"""How often the checks are right on pairs whose answer is known."""

from math import sqrt

from pydantic import ConfigDict, Field, computed_field

from migrator.core.values import Frozen

_Z = 1.96


class Label(Frozen):
    """One line of labels.jsonl. Other keys are the labeller's own."""

    model_config = ConfigDict(extra="ignore", coerce_numbers_to_str=True)

    id: str
    regressed: bool = Field(strict=True)
    kind: str | None = None


class Rate(Frozen):
    count: int
    of: int

    @computed_field  # type: ignore[prop-decorator]
    @property
    def rate(self) -> float | None:
        return round(self.count / self.of, 4) if self.of else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's, at 95%: it stays honest on the few dozen pairs that people have."""
        if not self.of:
            return None
        middle = self.count + _Z**2 / 2
        margin = _Z * sqrt(self.count * (self.of - self.count) / self.of + _Z**2 / 4)
        low, high = (round(abs(edge) / (self.of + _Z**2), 4) for edge in (middle - margin, middle + margin))
        return low, high


class Threshold(Frozen):
    above: float
    caught: Rate
    false_alarms: Rate


class Calibration(Frozen):
    judge: str
    pairs: int
    caught: Rate = Field(description="Regressed pairs whose verdict is review or block.")
    false_alarms: Rate
    inconclusive: int = Field(description="These are neither caught nor false alarms.")
    kinds: dict[str, Rate] = Field(description="How many of each kind were flagged.")
    thresholds: list[Threshold] = Field(description="By the score alone.")
    missed: list[str]
    wrongly_flagged: list[str]
    spot_check: list[str] = Field(description="A random sample of the passes, for a person to read.")
