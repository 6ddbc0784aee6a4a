"""A manifest lists what a run or a replay was made of, before and after the change.

Each item is called a fact: the prompt, the tools, the model, the app's commit and so on. Content such as a prompt
or a document appears only as a hash.
"""

from typing import Literal, Self

from pydantic import Field

from migrator.core.values import Frozen, JsonObject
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
FACTS = (
    "prompt",
    "injected",
    "inputs",
    "attachments",
    "sampling",
    "seed",
    "limits",
    "stop",
    "tools",
    *APP_FACTS,
)


class Manifest(Frozen):
    """The facts before and after a change, and which of them changed, stayed the same or are unknown."""

    format: Literal[1] = 1
    migrator: str = __version__
    goal: JsonObject = Field(
        default={}, description="The reason, the intended change and the acceptance criteria."
    )
    level: str | None = Field(
        default=None,
        description="How much of a check was live, tools included. Null in a run's own manifest.",
    )
    before: JsonObject
    after: JsonObject
    changed: list[str]
    stayed: list[str]
    unknown: list[str] = Field(description="Not known on one side or both, so it may have changed.")

    @classmethod
    def of(cls, before: JsonObject, after: JsonObject, goal: JsonObject) -> Self:
        """Compares two sets of facts. A fact that is missing or None on either side is unknown."""
        before = {name: before.get(name) for name in FACTS}
        after = {name: after.get(name) for name in FACTS}
        known = [name for name in FACTS if before[name] is not None and after[name] is not None]
        return cls(
            goal=goal,
            before=before,
            after=after,
            changed=[name for name in known if before[name] != after[name]],
            stayed=[name for name in known if before[name] == after[name]],
            unknown=[name for name in FACTS if name not in known],
        )

    @property
    def summary(self) -> dict[str, str]:
        """Lists the names of the facts under the labels Changed, Stayed and Unknown."""
        lists = {"Changed": self.changed, "Stayed": self.stayed, "Unknown": self.unknown}
        return {label: ", ".join(names).replace("_", " ") or "nothing" for label, names in lists.items()}
