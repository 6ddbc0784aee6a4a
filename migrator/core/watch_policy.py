"""The parts of a runbook that say how long a watch lasts, and which signals gate the run."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from migrator.core.quantities import Duration, parse_duration
from migrator.core.values import Frozen


class WatchLength(Frozen):
    """A watch that waits for a number of sessions as well as a time."""

    duration: Duration = Field(default=0, alias="for", description="Wait at least this long.")
    sessions: Annotated[int, Field(ge=1, strict=True)] | None = Field(
        default=None, description="Wait until this many sessions have had a turn on the change."
    )

    @model_validator(mode="after")
    def _check_waits(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("a watch needs `for` or `sessions`")
        return self


def _length_tag(length: object) -> str:
    if isinstance(length, dict | WatchLength):
        return "<keys>"
    return "<duration>"


TaggedWatchLength = Annotated[
    Annotated[Duration, Tag("<duration>")] | Annotated[WatchLength, Tag("<keys>")],
    Discriminator(_length_tag),
]

_Number = Annotated[float, Field(strict=True, allow_inf_nan=False)]


def _seconds_if_text(limit: object) -> object:
    if not isinstance(limit, str):
        return limit
    if limit.strip().endswith("%"):
        raise ValueError(
            "a limit is on one turn's value, and is no share; the watch compares shares with a control"
        )
    try:
        return parse_duration(limit)
    except ValueError:
        raise ValueError("expected a number or, for `latency`, a duration such as 500ms or 10s") from None


_NumberOrDuration = Annotated[
    _Number, BeforeValidator(_seconds_if_text, json_schema_input_type=float | Duration)
]


class SignalLimit(Frozen):
    """Says which values of a signal are bad. With no limit, true or any number but zero is."""

    above: _NumberOrDuration | None = Field(
        default=None, description="A number or, for `latency`, a duration."
    )
    below: _Number | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.above is not None and self.below is not None and self.below > self.above:
            raise ValueError("`below` must be at most `above`, or every value would be bad")
        return self

    @property
    def is_flag(self) -> bool:
        """Whether it has no limit, so that the signal marks a turn and does not measure it."""
        return self.above is None and self.below is None

    def is_bad(self, value: float) -> bool:
        if self.is_flag:
            return value != 0
        too_high = self.above is not None and value > self.above
        too_low = self.below is not None and value < self.below
        return too_high or too_low

    def describe(self, unit: str) -> str:
        """Returns the limits in words, such as `above 10s`, or "" if there are none."""
        limits = {"below": self.below, "above": self.above}
        return " or ".join(f"{word} {at:,.10g}{unit}" for word, at in limits.items() if at is not None)


def _empty_if_bare(limit: object) -> object:
    """Reads `thumbs_down:` with no value as `thumbs_down: {}`."""
    return {} if limit is None else limit


SignalLimits = dict[
    str, Annotated[SignalLimit, BeforeValidator(_empty_if_bare, json_schema_input_type=SignalLimit | None)]
]
