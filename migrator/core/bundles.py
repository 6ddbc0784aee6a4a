"""The sessions in a bundle, and what its run or its export says about replaying them."""

from dataclasses import dataclass, field

from migrator.core.instructions import Instructions
from migrator.core.migration import Migration
from migrator.core.sessions import Transcript
from migrator.core.values import Frozen, JsonObject


@dataclass(frozen=True, slots=True)
class BundledSession:
    """A session as it was before its run moved it or, with no run, when it was exported."""

    transcript: Transcript
    instructions: Instructions
    """The prompt is empty if the session had no pin."""
    handover: str
    moved_to: Instructions | None = None
    """The instructions that the run was to move it to."""
    attributes: dict[str, str] = field(default_factory=dict)


class BundleOrigin(Frozen):
    """The settings, where a bundle was made, that a replay of it depends on. It has no address and no key."""

    target: str = ""
    source: str = "builtin"
    read_only_tools: list[str] = []
    agent: JsonObject = {}
    """The provider, API version and model of the agent."""


@dataclass(frozen=True, slots=True)
class BundleContents:
    """What can be replayed or imported of a bundle."""

    digest: str
    redacted: bool
    origin: BundleOrigin
    sessions: list[BundledSession]
    migration: Migration | None = None
    """None in a session's own bundle. Its runbook has no live tools and no metrics, which name hosts and keys."""
    live_tools: list[str] = field(default_factory=list)
    """The names of the tools that the run ran live."""
    default: Instructions | None = None
    """What new sessions got before the run, if the bundle has it."""
    removed: dict[str, str] = field(default_factory=dict)
    """Says why a session's content is gone, by its id."""
    warnings: list[str] = field(default_factory=list)
