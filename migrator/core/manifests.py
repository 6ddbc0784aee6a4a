"""A manifest lists what a run or a replay was made of, before and after the change.

Each item is called a fact: the prompt, the tools, the model, the app's commit and so on. Content such as a prompt
or a document appears only as a hash.
"""

from collections.abc import Collection
from operator import not_
from typing import Literal, Self

from pydantic import Field

from migrator.core.model_settings import canonical_settings
from migrator.core.values import Frozen, JsonObject, to_json
from migrator.version import __version__

PROVENANCE = "provenance"
"""The key, in a turn's context or in a trace, under which an app reports its facts."""
APP_FACTS = (
    "provider",
    "api_version",
    "model",
    "returned_model",
    "permissions",
    "approval_mode",
    "roles",
    "mcp_servers",
    "documents",
    "branch",
    "commit",
    "flags",
    "data_snapshot",
    "clock",
    "locale",
    "network",
)
"""The facts that the app or the operator may report."""
CONFIG_FACTS = ("provider", "api_version")
"""The facts that a run takes from `[models.agent]`, unless the app or the operator reports them."""
SETTING_FACTS = ("sampling", "seed", "limits", "stop")
"""The facts that the settings of a request are divided into."""
FACTS = ("prompt", "injected", "inputs", "attachments", *SETTING_FACTS, "tools", *APP_FACTS)


class Manifest(Frozen):
    """The facts before and after a change, and which of them changed, stayed the same or are unknown."""

    format: Literal[1] = 1
    migrator: str = __version__
    goal: JsonObject = Field(
        default={}, description="The reason, the intended change and the acceptance criteria."
    )
    level: str | None = Field(
        default=None,
        description="How much was live. Null in the manifest of a run that has replayed nothing.",
    )
    before: JsonObject
    after: JsonObject
    changed: list[str]
    stayed: list[str]
    unknown: list[str] = Field(description="Not known on one side or both, so it may have changed.")
    possibly_changed: list[str] = Field(
        default=[],
        exclude_if=not_,
        description="Those of `unknown` that the new instructions set differently.",
    )
    assumed: list[str] = Field(
        default=[],
        exclude_if=not_,
        description="Those of `stayed` that only migrator's config gives for the app. They were not seen.",
    )

    @classmethod
    def of(
        cls, before: JsonObject, after: JsonObject, goal: JsonObject, edited: Collection[str] = ()
    ) -> Self:
        """Compares two sets of facts. A fact that is missing or None on either side is unknown.

        `edited` names the facts in which the instructions differ.
        """
        before = {name: before.get(name) for name in FACTS}
        after = {name: after.get(name) for name in FACTS}
        unknown = [name for name in FACTS if before[name] is None or after[name] is None]
        known = [name for name in FACTS if name not in unknown]
        stayed = [name for name in known if _comparable(name, before) == _comparable(name, after)]
        return cls(
            goal=goal,
            before=before,
            after=after,
            changed=[name for name in known if name not in stayed],
            stayed=stayed,
            unknown=unknown,
            possibly_changed=[name for name in unknown if name in edited],
        )

    def assuming(self, names: Collection[str]) -> Self:
        """Returns the manifest with these facts marked as assumed, where they count as having stayed."""
        return self.model_copy(update={"assumed": [name for name in self.stayed if name in names]})

    @property
    def summary(self) -> dict[str, str]:
        """Lists the names of the facts under the labels Changed, Stayed and Unknown, and Assumed if any is."""
        changed = [*self.changed, *(f"possibly {name}" for name in self.possibly_changed)]
        seen_to_stay = [name for name in self.stayed if name not in self.assumed]
        summary = {
            "Changed": _listed(changed) or "no known fact",
            "Stayed": _listed(seen_to_stay) or "no known fact",
            "Unknown": _listed(self.unknown) or "nothing",
        }
        if self.assumed:
            summary["Assumed"] = f"{_listed(self.assumed)}: taken from the config, and not seen in the app"
        return summary

    @property
    def differences(self) -> list[tuple[str, str, str]]:
        """Returns the name of each fact that changed or possibly did, and its value before and after."""
        names = (*self.changed, *self.possibly_changed)
        return [(name, _shown(self.before[name]), _shown(self.after[name])) for name in names]


def _listed(names: list[str]) -> str:
    return ", ".join(names).replace("_", " ")


def _shown(value: object) -> str:
    return "unknown" if value is None else to_json(value)


def _comparable(name: str, facts: JsonObject) -> object:
    """Returns a fact so that another API's spelling of a setting is no change. A setting may be `AGENT/NAME`."""
    if name not in SETTING_FACTS:
        return facts[name]
    by_agent: dict[str, JsonObject] = {}
    for key, value in facts[name].items():
        agent, _, setting = key.rpartition("/")
        by_agent.setdefault(agent, {})[setting] = value
    return {agent: canonical_settings(settings) for agent, settings in by_agent.items()}
