"""Defines what a run freezes when it starts: its runbook, and the instructions and config that go with it."""

from operator import not_

from pydantic import Field

from migrator.core.causes import BY_THE_RUNBOOK
from migrator.core.findings import Decider
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.labels import LabelChange, PromptOrigin
from migrator.core.plugins import PluginVersion, list_plugins
from migrator.core.runbook import Limits, Runbook
from migrator.core.staging import InheritedCause, StagingPass
from migrator.core.values import Frozen, JsonObject
from migrator.version import __version__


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
