"""A runbook is the YAML file that says which instructions to change, in which steps, and how to check the result."""

from operator import not_
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Discriminator,
    Field,
    Tag,
    field_validator,
    model_validator,
)

from migrator.core.check_policy import Probe, ReplayPolicy, SnapshotPolicy
from migrator.core.manifests import APP_FACTS
from migrator.core.metrics import Metric
from migrator.core.quantities import Duration
from migrator.core.runbook_fields import CauseId, Count, NonBlankText, as_text_list
from migrator.core.session_filter import SessionFilter
from migrator.core.staging import Requirement
from migrator.core.steps import (
    Approve,
    Rehearse,
    TaggedStep,
)
from migrator.core.tool_policy import ToolPolicy
from migrator.core.values import Frozen, JsonObject
from migrator.core.watch_policy import SignalLimits


class Limits(Frozen):
    """How many sessions a run works on at once, and how much it may spend before it holds."""

    concurrency: Count = Field(default=16, le=1024)
    model_calls: Count | None = None
    cost: Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)] | None = None


class Window(Frozen):
    """The times between which a run may move sessions."""

    opens: AwareDatetime | None = Field(default=None, alias="from")
    until: AwareDatetime | None = None

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.opens and self.until and self.opens >= self.until:
            raise ValueError("`from` must be before `until`")
        return self


def _window_tag(window: object) -> str:
    if isinstance(window, dict | Window):
        return "<times>"
    return "<length>"


_TaggedWindow = Annotated[
    Annotated[Duration, Tag("<length>")] | Annotated[Window, Tag("<times>")],
    Discriminator(_window_tag),
]


def _files_tag(files: object) -> str:
    if isinstance(files, list):
        return "<several>"
    return "<one>"


_OneOrMoreFiles = Annotated[
    Annotated[NonBlankText, Tag("<one>")]
    | Annotated[list[NonBlankText], Field(min_length=1), Tag("<several>")],
    Discriminator(_files_tag),
]


def _check_fact_names(facts: JsonObject) -> JsonObject:
    for name in facts:
        if name not in APP_FACTS:
            raise ValueError(f"`{name}` is not a provenance key; use one of {', '.join(APP_FACTS)}")
    return facts


class Provenance(Frozen):
    """Facts for the manifest that only the operator knows, such as the app's commit before and after the change."""

    old: Annotated[JsonObject, AfterValidator(_check_fact_names)] = Field(default={}, alias="from")
    new: Annotated[JsonObject, AfterValidator(_check_fact_names)] = Field(default={}, alias="to")


class Runbook(Frozen):
    """One change of instructions, and the steps by which to roll it out."""

    version: Annotated[Literal[1], BeforeValidator(lambda given: 1 if given == "1" else given)]
    name: NonBlankText
    reason: NonBlankText
    old: _OneOrMoreFiles = Field(
        alias="from",
        description="One file or reference, or several. Sessions on other instructions are left alone.",
    )
    new: NonBlankText = Field(
        alias="to",
        description="A text file or a reference to a prompt source changes the prompt; a YAML file may give more.",
    )
    steps: list[TaggedStep] = Field(min_length=1)
    target: NonBlankText = "default"
    requires: Requirement | None = Field(
        default=None,
        exclude_if=not_,
        description="Refuse to run until the same change has passed on another target.",
    )
    risk: Literal["normal", "high"] = "normal"
    snapshot: SnapshotPolicy = SnapshotPolicy()
    replay: ReplayPolicy = ReplayPolicy()
    on_block: Literal["rollback", "pause"] = "rollback"
    keep: Duration = 30 * 86400
    patience: Duration = Field(default=120, description="How long a wave waits for a busy session.")
    limits: Limits = Limits()
    sessions: SessionFilter = SessionFilter()
    window: _TaggedWindow | None = None
    expect: NonBlankText | None = None
    handover: NonBlankText | None = Field(
        default=None, description="A note added to the prompt of moved sessions."
    )
    earlier_handovers: Literal["keep", "drop"] = Field(
        default="keep",
        description="What becomes of the notes that earlier runs gave to a session that moves.",
    )
    rollback_handover: NonBlankText | None = Field(
        default=None, description="A note for rolled-back sessions that had a turn on the new instructions."
    )
    slots: JsonObject = Field(
        default={},
        exclude_if=not_,
        description="Default values for the slots of `to`, for turns that do not fill them.",
    )
    tools: ToolPolicy = ToolPolicy()
    probes: list[Probe] = []
    checks: list[NonBlankText] = Field(
        default=[], exclude_if=not_, description="The checks from plug-ins that judge each replayed turn too."
    )
    signals: SignalLimits = Field(
        default={},
        exclude_if=lambda signals: not signals,
        description="The signals that gate the run besides `failed`, from its first watch on.",
    )
    metrics: list[Metric] = Field(
        default=[], description="Outside metrics that gate the run from its first watch on."
    )
    accept: list[CauseId] = Field(default=[], description="The ids of causes that need no decision.")
    provenance: Provenance = Provenance()

    _one_or_more = field_validator("accept", "checks", mode="before")(as_text_list)

    @property
    def old_files(self) -> list[str]:
        """Returns the name of each file in `from`."""
        if isinstance(self.old, str):
            return [self.old]
        return self.old

    @property
    def is_rehearsal(self) -> bool:
        """Whether its steps only rehearse or wait for approval, so that it changes nobody's instructions."""
        return bool(self.steps) and all(isinstance(step, Rehearse | Approve) for step in self.steps)

    @property
    def required_target(self) -> str | None:
        """Returns the target on which the change must pass first. On that target itself, nothing is required."""
        if self.requires and self.requires.target != self.target:
            return self.requires.target
        return None

    @property
    def goal(self) -> JsonObject:
        """Returns the reason for the change and its acceptance criteria, for the manifest."""
        criteria = {"snapshot", "replay", "probes", "accept", "on_block", "risk", "limits", "signals"}
        if self.metrics:
            criteria.add("metrics")
        if self.checks:
            criteria.add("checks")
        return self.model_dump(mode="json", include={"name", "reason", "expect", *criteria}) | self.tools.goal

    @property
    def calls_the_agent(self) -> bool:
        """Whether any step calls the agent's model, for a replay or a probe."""
        if self.replay.samples_any or self.probes:
            return any(not isinstance(step, Approve) for step in self.steps)
        return any(isinstance(step, Rehearse) for step in self.steps)

    def handovers_kept(self, earlier: str) -> str:
        """Returns the part of a session's earlier handover notes that it keeps when it moves."""
        if self.earlier_handovers == "drop":
            return ""
        kept = earlier
        # The runbook's own note would appear twice, and the note for its rollback is no longer true.
        for note in filter(None, (self.handover, self.rollback_handover)):
            kept = f"\n\n{kept}\n\n".replace(f"\n\n{note}\n\n", "\n\n").strip()
        return kept

    def handover_after(self, earlier: str) -> str:
        """Returns all the notes that a session has once it is moved, oldest first."""
        return "\n\n".join(filter(None, (self.handovers_kept(earlier), self.handover)))

    def window_at(self, start: float) -> tuple[float | None, float | None]:
        """Returns when a run that starts at `start` may begin, and must stop, moving sessions. None is no limit."""
        window = self.window
        if window is None:
            return None, None
        if not isinstance(window, Window):
            return None, start + window
        opens = window.opens.timestamp() if window.opens else None
        closes = window.until.timestamp() if window.until else None
        return opens, closes
