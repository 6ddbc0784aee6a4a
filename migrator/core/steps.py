"""Defines the kinds of step that a runbook can list."""

from typing import Annotated, Literal

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
)

from migrator.core.quantities import Amount, Percent
from migrator.core.values import Frozen
from migrator.core.watch_policy import TaggedWatchLength, WatchLength
from migrator.text import format_duration, plural


class Rehearse(Frozen):
    """A step that replays some sessions under the new instructions, without moving any."""

    rehearse: Amount = Field(description="Replay this many sessions. Changes nothing.")

    def __str__(self) -> str:
        return f"rehearse {self.rehearse}"


class Approve(Frozen):
    """A step that waits for a person's approval."""

    approve: str | None = Field(description="Wait for a person, and show them this text.")

    def __str__(self) -> str:
        return "approve"


class Migrate(Frozen):
    """A step that moves one wave of sessions and checks them."""

    migrate: Amount = Field(description="A wave: this many more sessions, or up to this share of the cohort.")

    def __str__(self) -> str:
        return f"migrate {self.migrate}"


class Watch(Frozen):
    """A step that waits while it compares signals, and then checks the real turns that were served meanwhile."""

    watch: TaggedWatchLength = Field(
        description="Wait and compare signals, then check the real turns that the new instructions served."
    )

    @property
    def duration(self) -> float:
        """Returns the seconds that it waits at least."""
        if isinstance(self.watch, WatchLength):
            return self.watch.duration
        return self.watch

    @property
    def sessions(self) -> int | None:
        """Returns how many sessions must have had a turn on the change before it ends, if it says."""
        if isinstance(self.watch, WatchLength):
            return self.watch.sessions
        return None

    def __str__(self) -> str:
        if not self.sessions:
            return f"watch {format_duration(self.duration)}"
        if not self.duration:
            return f"watch {plural(self.sessions, 'session')}"
        return f"watch {format_duration(self.duration)} and {plural(self.sessions, 'session')}"


class NewSessions(Frozen):
    """A step that starts a share of the cohort's new sessions on the new instructions."""

    new_sessions: Percent = Field(
        description="From now on, this share of the cohort's new sessions start on the new instructions."
    )

    def __str__(self) -> str:
        return f"new sessions {self.new_sessions}"


class SwitchDefault(Frozen):
    """A step that makes the new instructions the target's default."""

    switch_default: None = Field(
        description="Give new sessions the new instructions, then move those that began during the run."
    )

    def __str__(self) -> str:
        return "switch default"


class LabelOptions(Frozen):
    """Which label a `move_label` step moves, and in which runs."""

    label: str | None = Field(
        default=None, min_length=1, description="A reference to the label. Default: the one in `from`."
    )
    targets: list[str] = Field(
        default=[], description="The targets whose runs move it. By default, a run on staging does not."
    )
    accept_config: bool = Field(
        default=False, description="Move it even if the two versions are stored with different model configs."
    )


def _expand_label(options: object) -> object:
    """Reads `move_label` with no value, or with only a reference, as its options."""
    if options is None or isinstance(options, str):
        return {"label": options}
    return options


class MoveLabel(Frozen):
    """A step that moves a prompt source's label to the version of `to`."""

    move_label: Annotated[
        LabelOptions, BeforeValidator(_expand_label, json_schema_input_type=LabelOptions | str | None)
    ] = Field(description="Move the label in `from` to the version of `to`. It must be the last step.")

    def __str__(self) -> str:
        return "move label"


Step = Rehearse | Approve | Migrate | NewSessions | Watch | SwitchDefault | MoveLabel


STEP_NAMES = ("rehearse", "approve", "migrate", "new_sessions", "watch", "switch_default", "move_label")


def _step_tag(step: object) -> str | None:
    """Returns the tag by which pydantic picks a step's class, from raw data or from a parsed step."""
    keys = step if isinstance(step, dict) else getattr(step, "__dict__", ())
    for name in STEP_NAMES:
        if name in keys:
            return f"<{name}>"
    return None


def _expand_bare_step(step: object) -> object:
    """Reads a step that is only a name, such as `approve`, as that key with no value."""
    if isinstance(step, str):
        return {step: None}
    return step


TaggedStep = Annotated[
    Annotated[Rehearse, Tag("<rehearse>")]
    | Annotated[Approve, Tag("<approve>")]
    | Annotated[Migrate, Tag("<migrate>")]
    | Annotated[NewSessions, Tag("<new_sessions>")]
    | Annotated[Watch, Tag("<watch>")]
    | Annotated[SwitchDefault, Tag("<switch_default>")]
    | Annotated[MoveLabel, Tag("<move_label>")],
    Discriminator(
        _step_tag,
        custom_error_type="unknown_name",
        custom_error_message="unknown step",
        custom_error_context={"known": ", ".join(STEP_NAMES)},
    ),
    BeforeValidator(
        _expand_bare_step,
        json_schema_input_type=Step | Literal["approve", "switch_default", "move_label"],
    ),
]
