"""What an agent is told: a system prompt, tools and model settings."""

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
    return prompt.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n").strip()


def tool_name(tool: JsonObject) -> str:
    return str(tool.get("function", tool).get("name", ""))


@dataclass(frozen=True)
class Instructions:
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
        return digest_of({**self.to_data(), "prompt": normalize("NFC", normalize_prompt(self.prompt))})

    @cached_property
    def slots(self) -> frozenset[str]:
        return frozenset(_SLOT.findall(self.prompt))

    @property
    def tool_names(self) -> set[str]:
        return set(map(tool_name, self.tools))

    def served(self, context: Mapping[str, object], handover: str = "") -> Self:
        """As one turn gets them. Slots are filled in one pass, so a value is never read as a slot."""

        def fill(slot: re.Match[str]) -> str:
            value = context.get(slot[1], slot[0])
            return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

        prompt = _SLOT.sub(fill, self.prompt)
        return replace(self, prompt=f"{prompt}\n\n{handover}" if handover else prompt)


def describe_change(old: Instructions, new: Instructions) -> Iterator[str]:
    """A diff of the prompt, then of the tools and settings. Changed lines start with `-`, `+` or `~`."""
    before, after = (normalize_prompt(side.prompt).splitlines() for side in (old, new))
    for line in islice(unified_diff(before, after, n=1, lineterm=""), 3, None):
        yield "  ..." if line.startswith("@@") else f"{line[0]} {line[1:]}"
    was, now = ({tool_name(tool): tool for tool in side.tools} for side in (old, new))
    for name in sorted(was.keys() | now.keys()):
        if was.get(name) != now.get(name):
            yield f"{'+' if name not in was else '-' if name not in now else '~'} tool {name}"
    for key in sorted(old.model.keys() | new.model.keys()):
        if old.model.get(key) != new.model.get(key):
            yield f"~ model {key}: {old.model.get(key, 'unset')} -> {new.model.get(key, 'unset')}"


def read_only_tools(*versions: Instructions, listed: Iterable[str] = ()) -> frozenset[str]:
    """Any other tool counts as state-changing. Where versions disagree, the first decides."""
    hints: dict[str, bool] = {}
    for tool in (tool for version in versions for tool in version.tools):
        annotations = tool.get("annotations") or tool.get("function", {}).get("annotations")
        hints.setdefault(
            tool_name(tool), isinstance(annotations, dict) and annotations.get("readOnlyHint") is True
        )
    return frozenset(listed).union(name for name, read_only in hints.items() if read_only)


class PartialInstructions(Frozen):
    """The parts of instructions that a file gives. A part that it leaves out is left as it is."""

    label: str
    prompt: str | None = None
    tools: list[JsonObject] | None = None
    model: JsonObject | None = None

    def over(self, base: Instructions) -> Instructions:
        return Instructions(
            base.prompt if self.prompt is None else self.prompt,
            base.tools if self.tools is None else self.tools,
            base.model if self.model is None else self.model,
        )

    def matches(self, instructions: Instructions) -> bool:
        return self.over(instructions).digest == instructions.digest
