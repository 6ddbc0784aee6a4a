"""A runbook, and the migration that it becomes once its files are read."""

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

from migrator.core.assurance import ENOUGH_CLEAN
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.manifests import OF_THE_APP
from migrator.core.quantities import Amount, Duration, Percent, Sample, Share
from migrator.core.reports import Decider
from migrator.core.values import Frozen, JsonObject
from migrator.text import span
from migrator.version import __version__

Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
CauseId = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, to_lower=True)]
Score = Annotated[float, Field(ge=0, le=1, strict=True)]
Count = Annotated[int, Field(ge=1, strict=True)]


class Rehearse(Frozen):
    rehearse: Amount = Field(description="Replay this many sessions. Changes nothing.")

    def __str__(self) -> str:
        return f"rehearse {self.rehearse}"


class Approve(Frozen):
    approve: str | None = Field(description="Wait for a person, and show them this text.")

    def __str__(self) -> str:
        return "approve"


class Migrate(Frozen):
    migrate: Amount = Field(description="A wave: this many more sessions, or up to this share of the cohort.")

    def __str__(self) -> str:
        return f"migrate {self.migrate}"


class Watch(Frozen):
    watch: Duration = Field(description="Wait, then check the real turns that the new instructions served.")

    def __str__(self) -> str:
        return f"watch {span(self.watch)}"


class SwitchDefault(Frozen):
    switch_default: None = Field(description="Give new sessions the new instructions, then sweep up.")

    def __str__(self) -> str:
        return "switch default"


Step = Rehearse | Approve | Migrate | Watch | SwitchDefault
STEP_NAMES = ("rehearse", "approve", "migrate", "watch", "switch_default")


def _step_name(step: object) -> str | None:
    keys = step if isinstance(step, dict) else getattr(step, "__dict__", ())
    return next((f"<{name}>" for name in STEP_NAMES if name in keys), None)


_TaggedStep = Annotated[
    Annotated[Rehearse, Tag("<rehearse>")]
    | Annotated[Approve, Tag("<approve>")]
    | Annotated[Migrate, Tag("<migrate>")]
    | Annotated[Watch, Tag("<watch>")]
    | Annotated[SwitchDefault, Tag("<switch_default>")],
    Discriminator(
        _step_name,
        custom_error_type="unknown_name",
        custom_error_message="unknown step",
        custom_error_context={"known": ", ".join(STEP_NAMES)},
    ),
    BeforeValidator(
        lambda step: {step: None} if isinstance(step, str) else step,
        json_schema_input_type=Step | Literal["approve", "switch_default"],
    ),
]


class SnapshotPolicy(Frozen):
    review_below: Score = 0.8
    halt_below: Score = 0.6

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.halt_below > self.review_below:
            raise ValueError("halt_below must not be above review_below")
        return self


class ReplayPolicy(Frozen):
    sample: Sample = Field(
        default=Share("100"), description="The share of moved sessions to replay, or `auto`."
    )
    trials: Count = Field(default=1, le=50)
    review_above: Score = 0.3
    block_above: Score = 0.6
    inconclusive_above: Percent = Field(default=Share("20"), description="More of a wave holds the run.")
    judge: Decider | None = Field(default=None, description="By default the analyst, if there is one.")
    history: Literal["replayed", "recorded"] = "replayed"
    vary_prompt: bool = Field(
        default=True,
        description="End the prompt of each confirming draw with a fresh line that means nothing.",
    )

    @property
    def samples_any(self) -> bool:
        return not isinstance(self.sample, Share) or bool(self.sample.fraction)

    def sample_of(self, total: int) -> int:
        """Returns how many of `total` sessions to replay, where all are to hand at once."""
        return self.sample.of(total) if isinstance(self.sample, Share) else min(total, ENOUGH_CLEAN)

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.review_above > self.block_above:
            raise ValueError("review_above must not be above block_above")
        return self


class Limits(Frozen):
    concurrency: Count = Field(default=16, le=1024)
    model_calls: Count | None = None
    cost: Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)] | None = None


class SessionFilter(Frozen):
    active_within: Duration | None = None


class Window(Frozen):
    opens: AwareDatetime | None = Field(default=None, alias="from")
    until: AwareDatetime | None = None

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.opens and self.until and self.opens >= self.until:
            raise ValueError("`from` must be before `until`")
        return self


_TaggedWindow = Annotated[
    Annotated[Duration, Tag("<length>")] | Annotated[Window, Tag("<times>")],
    Discriminator(lambda window: "<times>" if isinstance(window, dict | Window) else "<length>"),
]


def as_texts(value: object) -> object:
    """Lets one item stand for a list of one, and a bare number for its digits."""
    items = value if isinstance(value, list) else [value]
    return [str(item) if type(item) is int else item for item in items]


class Probe(Frozen):
    ask: Words
    includes: list[Words] = []
    excludes: list[Words] = []

    _texts = field_validator("includes", "excludes", mode="before")(as_texts)

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not self.includes and not self.excludes:
            raise ValueError("a probe needs `includes` or `excludes`, or it could never fail")
        return self


def _known_facts(given: JsonObject) -> JsonObject:
    for name in given.keys() - OF_THE_APP:
        raise ValueError(f"`{name}` is not one of {', '.join(OF_THE_APP)}")
    return given


class Provenance(Frozen):
    """What only the operator knows of each side, such as the app's commit, for the manifest."""

    old: Annotated[JsonObject, AfterValidator(_known_facts)] = Field(default={}, alias="from")
    new: Annotated[JsonObject, AfterValidator(_known_facts)] = Field(default={}, alias="to")


class Runbook(Frozen):
    version: Annotated[Literal[1], BeforeValidator(lambda given: 1 if given == "1" else given)]
    name: Words
    reason: Words
    old: Words = Field(alias="from", description="Sessions on other instructions are left alone.")
    new: Words = Field(alias="to", description="A text file changes the prompt; a YAML file may give more.")
    steps: list[_TaggedStep] = Field(min_length=1)
    target: Words = "default"
    risk: Literal["normal", "high"] = "normal"
    snapshot: SnapshotPolicy = SnapshotPolicy()
    replay: ReplayPolicy = ReplayPolicy()
    on_block: Literal["rollback", "pause"] = "rollback"
    keep: Duration = 30 * 86400
    patience: Duration = Field(default=120, description="How long a wave waits for a busy session.")
    limits: Limits = Limits()
    sessions: SessionFilter = SessionFilter()
    window: _TaggedWindow | None = None
    expect: Words | None = None
    handover: Words | None = Field(default=None, description="A note added to the prompt of moved sessions.")
    earlier_handovers: Literal["keep", "drop"] = Field(
        default="keep",
        description="What becomes of the notes that earlier runs gave to a session that moves.",
    )
    rollback_handover: Words | None = Field(
        default=None, description="A note for rolled-back sessions that had a turn on the new instructions."
    )
    probes: list[Probe] = []
    accept: list[CauseId] = Field(default=[], description="The ids of causes that need no decision.")
    provenance: Provenance = Provenance()

    _one_or_more = field_validator("accept", mode="before")(as_texts)

    @property
    def goal(self) -> JsonObject:
        criteria = {"snapshot", "replay", "probes", "accept", "on_block", "risk", "limits"}
        return self.model_dump(mode="json", include={"name", "reason", "expect", *criteria})

    @property
    def calls_the_agent(self) -> bool:
        checks_moves = self.replay.samples_any or bool(self.probes)
        return any(
            isinstance(s, Rehearse) or (checks_moves and not isinstance(s, Approve)) for s in self.steps
        )

    def handovers_kept(self, earlier: str) -> str:
        """Returns what a session that is moved keeps of the notes that it had."""
        kept = earlier if self.earlier_handovers == "keep" else ""
        # The runbook's own note would be said twice, and the note for its rollback is no longer true.
        for note in filter(None, (self.handover, self.rollback_handover)):
            kept = f"\n\n{kept}\n\n".replace(f"\n\n{note}\n\n", "\n\n").strip()
        return kept

    def handover_after(self, earlier: str) -> str:
        """Returns all the notes that a session has once it is moved, oldest first."""
        return "\n\n".join(filter(None, (self.handovers_kept(earlier), self.handover)))

    def window_at(self, start: float) -> tuple[float | None, float | None]:
        """When a run that starts at `start` may begin, and must stop, moving sessions."""
        if isinstance(window := self.window, Window):
            opens, until = (time.timestamp() if time else None for time in (window.opens, window.until))
            return opens, until
        return None, None if window is None else start + window


class Migration(Frozen):
    """All that a run freezes when it starts, so that editing a file later changes nothing."""

    runbook: Runbook
    old: PartialInstructions
    new: PartialInstructions
    read_only_tools: list[str] = []
    production: bool = False
    source: str = "builtin"
    agent: JsonObject = Field(default={}, description="The provider, API version and model of its replays.")
    version: str = Field(default=__version__, description="Of the migrator that started it.")
    analyst: bool = Field(default=False, description="Whether an analyst writes the summaries.")

    @property
    def judge(self) -> Decider:
        return self.runbook.replay.judge or ("analyst" if self.analyst else "rules")

    @property
    def method(self) -> str:
        """How its sessions are summarized and judged, for every output to say."""
        summaries = "written by the analyst" if self.analyst else "extracted by code"
        turns = (
            "judged by rules and the analyst"
            if self.judge == "analyst"
            else "compared by rules, not for meaning"
        )
        return f"Summaries are {summaries}. Turns are {turns}."

    def destination(self, current: Instructions) -> Instructions | None:
        """Where this migration takes a session that is on `current`, if anywhere."""
        moves = self.old.matches(current) and not self.new.matches(current)
        return self.new.over(current) if moves else None
