"""Instructions are what an agent is told: a system prompt, tools and model settings."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from difflib import unified_diff
from functools import cached_property
from itertools import islice
from typing import Self
from unicodedata import normalize

from migrator.core.values import Frozen, JsonObject, digest_of

_SLOT = re.compile(r"\{\{([A-Za-z_][A-Za-z0-9_]*)\}\}")


def normalize_prompt(prompt: str) -> str:
    """Removes what editors change unasked: a byte order mark, the kind of line ending, and space at either end."""
    return prompt.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()


def tool_name(tool: JsonObject) -> str:
    """Returns the name in a tool definition, whether or not it is nested under `function`."""
    return str(tool.get("function", tool).get("name", ""))


@dataclass(frozen=True)
class Instructions:
    """A system prompt, tool definitions and model settings."""

    prompt: str
    tools: list[JsonObject] = field(default_factory=list)
    """Tool definitions in the OpenAI chat shape."""
    model: JsonObject = field(default_factory=dict)
    """The model's `name`, and request settings such as `temperature`."""

    @classmethod
    def from_data(cls, data: JsonObject) -> Self:
        return cls(data["prompt"], data["tools"], data["model"])

    def to_data(self) -> JsonObject:
        return {"prompt": self.prompt, "tools": self.tools, "model": self.model}

    @cached_property
    def digest(self) -> str:
        """Returns the hash that identifies these instructions. The prompt is normalized first."""
        return digest_of({**self.to_data(), "prompt": normalize("NFC", normalize_prompt(self.prompt))})

    @cached_property
    def slots(self) -> frozenset[str]:
        """Returns the names of the prompt's `{{slot}}` placeholders, which each turn fills from its context."""
        return frozenset(_SLOT.findall(self.prompt))

    @property
    def tool_names(self) -> set[str]:
        return set(map(tool_name, self.tools))

    def served(self, context: Mapping[str, object], handover: str = "") -> Self:
        """Returns the instructions for one turn, with the slots filled from `context` and the handover note added.

        Slots are filled in one pass, so a value is never read as a slot. A slot with no value stays as it is.
        """

        def fill(slot: re.Match[str]) -> str:
            value = context.get(slot[1], slot[0])
            if isinstance(value, str):
                return value
            return json.dumps(value, ensure_ascii=False)

        prompt = _SLOT.sub(fill, self.prompt)
        if handover:
            prompt = f"{prompt}\n\n{handover}"
        return replace(self, prompt=prompt)


def describe_change(old: Instructions, new: Instructions) -> Iterator[str]:
    """Yields a diff of the prompt, the tools and the model settings. Changed lines start with `-`, `+` or `~`."""
    yield from _diff_prompts(old.prompt, new.prompt)
    yield from _diff_tools(old.tools, new.tools)
    for key in sorted(old.model.keys() | new.model.keys()):
        if old.model.get(key) != new.model.get(key):
            yield f"~ model {key}: {old.model.get(key, 'unset')} -> {new.model.get(key, 'unset')}"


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
    """Returns the names of the tools that are `listed` or have the `readOnlyHint` annotation.

    Any other tool counts as state-changing. Where the versions disagree about a tool, the first one decides.
    """
    hints: dict[str, bool] = {}
    for version in versions:
        for tool in version.tools:
            hints.setdefault(tool_name(tool), _has_read_only_hint(tool))
    return frozenset(listed).union(name for name, read_only in hints.items() if read_only)


def _has_read_only_hint(tool: JsonObject) -> bool:
    annotations = tool.get("annotations") or tool.get("function", {}).get("annotations")
    return isinstance(annotations, dict) and annotations.get("readOnlyHint") is True


class PartialInstructions(Frozen):
    """The parts of instructions that one file gives. A part that is None is left as the session has it."""

    label: str
    """The name under which output shows these instructions."""
    prompt: str | None = None
    tools: list[JsonObject] | None = None
    model: JsonObject | None = None

    def applied_to(self, base: Instructions) -> Instructions:
        """Returns `base` with the parts that are given here replaced."""
        return Instructions(
            base.prompt if self.prompt is None else self.prompt,
            base.tools if self.tools is None else self.tools,
            base.model if self.model is None else self.model,
        )

    def matches(self, instructions: Instructions) -> bool:
        """Whether `instructions` already have every part that is given here."""
        return self.applied_to(instructions).digest == instructions.digest
