"""A measurement beside its baseline."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    name: str
    measured: float
    baseline: float
    unit: str
    most: float | None = None
    """The target, as a multiple of the baseline."""

    @property
    def ratio(self):
        return self.measured / self.baseline

    @property
    def met(self):
        return self.most is None or self.ratio <= self.most

    def __str__(self):
        target = "" if self.most is None else f"  target {self.most:g}: {'met' if self.met else 'MISSED'}"
        values = f"{self.measured:9.2f} against {self.baseline:8.2f} {self.unit:<3}"
        return f"  {self.name:<58}{values} = {self.ratio:6.2f}{target}"
