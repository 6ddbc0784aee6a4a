"""A runbook is the YAML file that says which instructions to change, in which steps, and how to check the result.

`Runbook` is the file's content, and `Migration` adds the instructions that it names.
"""

from operator import not_
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BeforeValidator,
    Discriminator,
    Field,
    StringConstraints,
    Tag,
    field_validator,
    model_validator,
)

from migrator.core.assurance import ENOUGH_CLEAN_SESSIONS
from migrator.core.causes import BY_THE_RUNBOOK
from migrator.core.findings import Decider
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.labels import LabelChange, PromptOrigin
from migrator.core.manifests import APP_FACTS
from migrator.core.metrics import Metric
from migrator.core.plugins import PluginVersion, list_plugins
from migrator.core.quantities import Duration, Percent, Sample, Share
from migrator.core.session_filter import SessionFilter as SessionFilter
from migrator.core.staging import InheritedCause, Requirement, StagingPass
from migrator.core.steps import (
    Approve,
    Rehearse,
    TaggedStep,
)
from migrator.core.tool_policy import ToolPolicy
from migrator.core.values import Frozen, JsonObject
from migrator.core.watch_policy import SignalLimits
from migrator.version import __version__

NonBlankText = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
CauseId = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, to_lower=True)]
Score = Annotated[float, Field(ge=0, le=1, strict=True)]
Count = Annotated[int, Field(ge=1, strict=True)]


class SnapshotPolicy(Frozen):
    """The completeness scores below which an analyst's summary goes to review, or halts the run."""

    review_below: Score = 0.8
    halt_below: Score = 0.6

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.halt_below > self.review_below:
            raise ValueError(
                f"`halt_below` ({self.halt_below:g}) must be at most `review_below` ({self.review_below:g})"
            )
        return self


class ReplayPolicy(Frozen):
    """How sessions are replayed, and the regression scores above which they go to review or are blocked."""

    sample: Sample = Field(
        default=Share("100"), description="The share of moved sessions to replay, or `auto`."
    )
    trials: Count = Field(default=1, le=50)
    review_above: Score = 0.3
    block_above: Score = 0.6
    inconclusive_above: Percent = Field(
        default=Share("20"), description="The run holds if more of a step's checks are inconclusive."
    )
    judge: Decider | None = Field(default=None, description="By default the analyst, if there is one.")
    history: Literal["replayed", "recorded"] = "replayed"
    vary_prompt: bool = Field(
        default=True,
        description="When confirming a suspect, end each prompt with a random line, so that replies vary.",
    )

    @property
    def samples_any(self) -> bool:
        """Whether any moved session is replayed, which is so unless `sample` is 0%."""
        return not isinstance(self.sample, Share) or bool(self.sample.fraction)

    def sample_of(self, total: int) -> int:
        """Returns how many of `total` sessions to replay, when all of them are known in advance."""
        if isinstance(self.sample, Share):
            return self.sample.of(total)
        return min(total, ENOUGH_CLEAN_SESSIONS)

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.review_above > self.block_above:
            raise ValueError(
                f"`review_above` ({self.review_above:g}) must be at most `block_above` ({self.block_above:g})"
            )
        return self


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


def as_text_list(value: object) -> object:
    """Wraps a single item in a list, and turns whole numbers into text, since YAML reads `30` as a number."""
    items = value if isinstance(value, list) else [value]
    return [str(item) if type(item) is int else item for item in items]


class Probe(Frozen):
    """A question to ask in a replay, with text that the reply must or must not contain."""

    ask: NonBlankText
    includes: list[NonBlankText] = []
    excludes: list[NonBlankText] = []
    agent: NonBlankText | None = Field(
        default=None,
        exclude_if=lambda agent: agent is None,
        description="The agent to ask. By default, the one that would get the session's next turn.",
    )

    _texts = field_validator("includes", "excludes", mode="before")(as_text_list)

    @model_validator(mode="after")
    def _check_can_fail(self) -> Self:
        if not self.includes and not self.excludes:
            raise ValueError("a probe needs `includes` or `excludes`, or it could never fail")
        return self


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


class Migration(Frozen):
    """A runbook together with its instructions and the config that it depends on.

    A run stores this when it starts, so editing a file later does not change the run.
    """

    runbook: Runbook
    old: PartialInstructions
    other_old: list[PartialInstructions] = Field(
        default=[], exclude_if=lambda others: not others, description="The files of `from` after the first."
    )
    new: PartialInstructions
    read_only_tools: list[str] = []
    production: bool = False
    source: str = "builtin"
    agent: JsonObject = Field(default={}, description="The provider, API version and model of its replays.")
    currency: str = Field(default="", exclude_if=not_, description="What its models' prices are in.")
    version: str = Field(default=__version__, description="The version of migrator that started the run.")
    analyst: bool = Field(default=False, description="Whether an analyst writes the summaries.")
    checks: list[PluginVersion] = Field(
        default=[], exclude_if=not_, description="The runbook's `checks`, as they were installed."
    )
    staging: StagingPass | None = Field(
        default=None, exclude_if=not_, description="The run that met the runbook's `requires`."
    )
    label_change: LabelChange | None = Field(
        default=None, exclude_if=not_, description="What the runbook's `move_label` step is to do."
    )
    repeats: str | None = Field(
        default=None, exclude_if=not_, description="The run whose failed sessions this one rehearses again."
    )
    states_concurrency: bool = Field(
        default=False, exclude_if=not_, description="Whether the runbook's file sets `limits.concurrency`."
    )
    runbook_file: str = Field(
        default="", exclude_if=not_, description="The runbook's path from the folder of migrator.toml."
    )

    @property
    def stated_concurrency(self) -> int | None:
        """Returns the runbook's `limits.concurrency`, or None if it left that to the default."""
        concurrency = self.runbook.limits.concurrency
        # A run that an earlier release started has only the number.
        if self.states_concurrency or concurrency != Limits().concurrency:
            return concurrency
        return None

    @property
    def prompt_origins(self) -> list[PromptOrigin]:
        """Returns what each reference in `from` and `to` named when the run started."""
        origins = [origin for side in (*self.all_old, self.new) for origin in side.origins]
        return list({str(origin): origin for origin in origins}.values())

    @property
    def config_warnings(self) -> list[str]:
        """Returns a warning for each prompt that is stored with a model config, which a run does not apply."""
        return [origin.config_warning for origin in self.prompt_origins if origin.config_warning]

    @property
    def inherited_causes(self) -> list[InheritedCause]:
        """Returns the causes that were accepted on the required target."""
        return self.staging.causes if self.staging else []

    @property
    def accepted_beforehand(self) -> dict[str, str]:
        """Returns who accepted each cause that needs no decision in the run, by the cause's id."""
        inherited = {cause.id: cause.decided_by for cause in self.inherited_causes}
        return inherited | dict.fromkeys(self.runbook.accept, BY_THE_RUNBOOK)

    @property
    def judge(self) -> Decider:
        """Returns the runbook's choice of judge, or else the analyst if there is one."""
        if self.runbook.replay.judge:
            return self.runbook.replay.judge
        if self.analyst:
            return "analyst"
        return "rules"

    @property
    def method(self) -> str:
        """Says how the run's sessions are summarized and judged."""
        summaries = "written by the analyst" if self.analyst else "extracted by code"
        turns = "compared by rules, not for meaning"
        if self.judge == "analyst":
            turns = "judged by rules and the analyst"
        method = f"Summaries are {summaries}. Turns are {turns}."
        if self.checks:
            method += f" They are also checked by {list_plugins(self.checks)}."
        return method

    @property
    def all_old(self) -> list[PartialInstructions]:
        """Returns the instructions of each file in `from`."""
        return [self.old, *self.other_old]

    @property
    def old_label(self) -> str:
        """Returns the name under which output shows the whole of `from`."""
        return " or ".join(old.label for old in self.all_old)

    def old_matching(self, current: Instructions) -> PartialInstructions | None:
        """Returns the first file in `from` that a session on `current` is on, if there is one."""
        return next((old for old in self.all_old if old.matches(current)), None)

    def destination(self, current: Instructions) -> Instructions | None:
        """Returns the instructions that a session on `current` moves to, or None if it stays where it is."""
        if self.old_matching(current) and not self.new.matches(current):
            return self.new.applied_to(current)
        return None
