"""Instructions are what an app's agents are told: for each, a system prompt, tools and model settings."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from difflib import unified_diff
from functools import cached_property
from itertools import islice
from operator import not_
from typing import Self
from unicodedata import normalize

from pydantic import Field

from migrator.core.labels import PromptOrigin
from migrator.core.templates import fill_slots, slot_names
from migrator.core.templates import normalize_prompt as normalize_prompt
from migrator.core.values import Frozen, JsonObject, digest_of, to_json


def tool_name(tool: JsonObject) -> str:
    """Returns the name in a tool definition, whether or not it is nested under `function`."""
    return str(tool.get("function", tool).get("name", ""))


def tool_annotations(tool: JsonObject) -> JsonObject:
    """Returns what a tool definition tells migrator and not the model, such as `readOnlyHint`."""
    annotations = tool.get("annotations") or tool.get("function", {}).get("annotations")
    if isinstance(annotations, dict):
        return annotations
    return {}


def is_handoff(tool: JsonObject) -> bool:
    """Whether a tool is marked as passing the conversation to another agent.

    `handoffTo` names that agent, and `handoffArgument` names the argument that does.
    """
    return not tool_annotations(tool).keys().isdisjoint(("handoffTo", "handoffArgument"))


@dataclass(frozen=True)
class ToolRename:
    """A new name for a tool or for its arguments. The tool still does what it did."""

    old: str
    new: str
    arguments: dict[str, str] = field(default_factory=dict)
    """The new name of each renamed argument, by its old name."""


@dataclass(frozen=True)
class Instructions:
    """The main agent's system prompt, tool definitions and model settings, and those of any other agents.

    A ready-made hook leaves an empty part as the app has it.
    """

    prompt: str
    tools: list[JsonObject] = field(default_factory=list)
    """Tool definitions in the OpenAI chat shape."""
    model: JsonObject = field(default_factory=dict)
    """The model's `name`, and request settings such as `temperature`."""
    agents: dict[str, "Instructions"] = field(default_factory=dict)
    """The other agents' prompts, tools and models, by name."""
    name: str = ""
    """The main agent's name in the app, if it is known."""
    no_tools: bool = False
    """Whether a run took every tool away. An empty `tools` alone does not say so."""
    removed_settings: JsonObject = field(default_factory=dict)
    """The model settings that a run took away, with their last values. A hook leaves them out of the app's requests."""
    slot_defaults: JsonObject = field(default_factory=dict)
    """The values of the slots that a turn does not fill, in any agent's prompt."""
    renames: tuple[ToolRename, ...] = ()
    """How runs have renamed tools, oldest first, so that an app which has only the old names can serve the new."""

    @classmethod
    def from_data(cls, data: JsonObject) -> Self:
        return cls(
            data["prompt"],
            data["tools"],
            data["model"],
            agents={name: cls.from_data(agent) for name, agent in data.get("agents", {}).items()},
            name=data.get("name", ""),
            no_tools=data.get("no_tools", False),
            removed_settings=data.get("removed_settings", {}),
            slot_defaults=data.get("slot_defaults", {}),
            renames=tuple(ToolRename(r["old"], r["new"], r["arguments"]) for r in data.get("renames", ())),
        )

    def to_data(self) -> JsonObject:
        """Returns the instructions as JSON. Unused optional parts are left out, so that they change no digest."""
        optional = {
            "agents": {name: agent.to_data() for name, agent in self.agents.items()},
            "name": self.name,
            "no_tools": self.no_tools,
            "removed_settings": self.removed_settings,
            "slot_defaults": self.slot_defaults,
            "renames": list(map(asdict, self.renames)),
        }
        used = {key: value for key, value in optional.items() if value}
        return {"prompt": self.prompt, "tools": self.tools, "model": self.model, **used}

    @cached_property
    def encoded(self) -> str:
        """Returns `to_data` as JSON text. Every snapshot of a run contains it, so it is worked out once."""
        return to_json(self.to_data())

    @cached_property
    def digest(self) -> str:
        """Returns the hash that identifies these instructions. Prompts are normalized first."""
        data = self.to_data()
        data["prompt"] = normalize("NFC", normalize_prompt(self.prompt))
        if self.agents:
            data["agents"] = {name: agent.digest for name, agent in self.agents.items()}
        return digest_of(data)

    @cached_property
    def slots(self) -> frozenset[str]:
        """Returns the names of the `{{slot}}` placeholders in any prompt, which each turn fills from its context."""
        return self.prompt_slots.union(*(agent.slots for agent in self.agents.values()))

    @cached_property
    def prompt_slots(self) -> frozenset[str]:
        """Returns the names of the placeholders in the main agent's prompt alone."""
        return slot_names(self.prompt)

    @property
    def required_slots(self) -> frozenset[str]:
        """Returns the slots that have no default."""
        return self.slots.difference(self.slot_defaults)

    @property
    def tool_names(self) -> set[str]:
        return set(map(tool_name, self.tools))

    @property
    def tools_of_all_agents(self) -> list[JsonObject]:
        return [tool for agent in (self, *self.agents.values()) for tool in agent.tools]

    def served(self, context: Mapping[str, object], handover: str = "") -> Self:
        """Returns the instructions for one turn, with the slots filled from `context` and the handover note added.

        Every agent gets the note, since any of them may be the next to answer. A slot with no value stays as it is.
        """
        values = {**self.slot_defaults, **context}
        prompt = fill_slots(self.prompt, values)
        if handover:
            prompt = f"{prompt}\n\n{handover}"
        agents = {
            name: agent.served(values, handover) if agent.prompt else agent
            for name, agent in self.agents.items()
        }
        return replace(self, prompt=prompt, agents=agents)


def describe_change(old: Instructions, new: Instructions) -> Iterator[str]:
    """Yields a diff of each agent's prompt, tools and model settings. Changed lines start with `-`, `+` or `~`."""
    yield from _diff_agent(old, new)
    if old.name and old.name != new.name:
        yield f"~ name of the main agent: {old.name} -> {new.name}"
    yield from _diff_values("default for slot", old.slot_defaults, new.slot_defaults)
    nothing = Instructions("")
    for name in sorted(old.agents.keys() | new.agents.keys()):
        if lines := list(_diff_agent(old.agents.get(name, nothing), new.agents.get(name, nothing))):
            yield f"~ agent {name}"
            yield from lines


def _diff_agent(old: Instructions, new: Instructions) -> Iterator[str]:
    yield from _diff_prompts(old.prompt, new.prompt)
    yield from _diff_tools(old.tools, new.tools)
    if new.no_tools and not old.no_tools and not old.tools:
        yield "- every tool"
    yield from _diff_values("model", old.model, new.model)


def _diff_values(kind: str, old: JsonObject, new: JsonObject) -> Iterator[str]:
    for key in sorted(old.keys() | new.keys()):
        if old.get(key) != new.get(key):
            yield f"~ {kind} {key}: {old.get(key, 'unset')} -> {new.get(key, 'unset')}"


def _diff_prompts(old: str, new: str) -> Iterator[str]:
    old_lines = normalize_prompt(old).splitlines()
    new_lines = normalize_prompt(new).splitlines()
    diff = unified_diff(old_lines, new_lines, n=1, lineterm="")
    for line in islice(diff, 3, None):  # skips the two file names and the first hunk's header
        if line.startswith("@@"):
            yield "  ..."
        else:
            yield f"{line[0]} {line[1:]}"


def _diff_tools(old: list[JsonObject], new: list[JsonObject]) -> Iterator[str]:
    old_tools = {tool_name(tool): tool for tool in old}
    new_tools = {tool_name(tool): tool for tool in new}
    for name in sorted(old_tools.keys() | new_tools.keys()):
        if name not in old_tools:
            yield f"+ tool {name}"
        elif name not in new_tools:
            yield f"- tool {name}"
        elif old_tools[name] != new_tools[name]:
            yield f"~ tool {name}"


def read_only_tools(*versions: Instructions, listed: Iterable[str] = ()) -> frozenset[str]:
    """Returns the names of the tools that are `listed`, have the `readOnlyHint` annotation, or are handoffs.

    Any other tool counts as state-changing. Where the versions disagree about a tool, the first one decides.
    """
    hints: dict[str, bool] = {}
    for version in versions:
        for tool in version.tools_of_all_agents:
            changes_nothing = tool_annotations(tool).get("readOnlyHint") is True or is_handoff(tool)
            hints.setdefault(tool_name(tool), changes_nothing)
    return frozenset(listed).union(name for name, read_only in hints.items() if read_only)


class PartialInstructions(Frozen):
    """The parts of instructions that one file gives. A part that is None is left as the session has it."""

    label: str
    """The name under which output shows these instructions."""
    prompt: str | None = None
    tools: list[JsonObject] | None = None
    model: JsonObject | None = None
    agents: dict[str, "PartialInstructions"] = Field(default={}, exclude_if=not_)
    """An agent that is not named here is left as the session has it."""
    name: str | None = None
    no_tools: bool = False
    removes_settings: bool = False
    """Whether a setting that `model` leaves out is taken away from the app too, as it is by a runbook's `to`."""
    slot_defaults: JsonObject = Field(default={}, exclude_if=not_)
    renames: list[ToolRename] = []
    origin: PromptOrigin | None = Field(default=None, exclude_if=not_)
    """Where they, or their prompt, were read, if that was a prompt source."""

    @property
    def origins(self) -> list[PromptOrigin]:
        """Returns the origin of each agent that has one."""
        return [agent.origin for agent in (self, *self.agents.values()) if agent.origin]

    @property
    def anonymous(self) -> Self:
        """Returns the same content, without its name and without where it was read."""
        agents = {name: agent.anonymous for name, agent in self.agents.items()}
        return self.model_copy(update={"label": "", "origin": None, "agents": agents})

    def applied_to(self, base: Instructions) -> Instructions:
        """Returns `base` with the parts that are given here replaced."""
        agents = {
            name: agent.applied_to(base.agents.get(name, Instructions("")))
            for name, agent in self.agents.items()
        }
        return Instructions(
            base.prompt if self.prompt is None else self.prompt,
            base.tools if self.tools is None else self.tools,
            base.model if self.model is None else self.model,
            agents=base.agents | agents,
            name=self.name or base.name,
            no_tools=self.no_tools or (base.no_tools and not self.tools),
            removed_settings=self._removed_settings(base),
            slot_defaults=base.slot_defaults | self.slot_defaults,
            renames=(*(rename for rename in base.renames if rename not in self.renames), *self.renames),
        )

    def _removed_settings(self, base: Instructions) -> JsonObject:
        if self.model is None:
            return base.removed_settings
        earlier = base.removed_settings
        if self.removes_settings:
            earlier = earlier | base.model
        return {key: value for key, value in earlier.items() if key not in (*self.model, "name")}

    def matches(self, instructions: Instructions) -> bool:
        """Whether `instructions` already have every part that is given here."""
        return self.applied_to(instructions).digest == instructions.digest
