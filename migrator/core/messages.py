"""Defines a session's messages and the tool calls in them.

Every message is kept in the OpenAI chat shape, whichever API it came from. It is stored verbatim, with any vendor
fields and unknown content parts. The typed fields are only a view of it.
"""

import json
from dataclasses import dataclass
from typing import Literal, Self

from migrator.core.values import JsonObject, to_json
from migrator.text import well_formed

Role = Literal["system", "user", "assistant", "tool"]

_ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
TEXT_PARTS = ("text", "input_text", "output_text")
_HOSTED_ACTION_PARTS = (
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "computer_call",
    "mcp_call",
    "mcp_tool_use",
)
_ACTION_KEYS = ("type", "name", "arguments", "input", "action", "operation")
SIGNED_PARTS = ("thinking", "redacted_thinking")


@dataclass(frozen=True, slots=True)
class ToolCall:
    """A model's request to run a tool. `arguments` is the text that the model wrote, which is usually JSON."""

    id: str
    name: str
    arguments: str

    @property
    def parsed(self) -> object:
        """Returns the arguments parsed as JSON, or the text itself if it is not JSON."""
        try:
            return json.loads(self.arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return self.arguments

    def same_as(self, other: "ToolCall") -> bool:
        """Whether both call the same tool with the same arguments, ignoring ids, spacing and key order."""
        return self.name == other.name and self.parsed == other.parsed

    def __str__(self) -> str:
        parsed = self.parsed
        if not isinstance(parsed, dict):
            return f"{self.name}({self.arguments})"
        pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in parsed.items())
        return well_formed(f"{self.name}({', '.join(pairs)})")


@dataclass(frozen=True, slots=True)
class Message:
    """One message of a session. `raw` is the message as it is stored, and the other fields are read from it."""

    role: Role
    text: str
    calls: tuple[ToolCall, ...]
    call_id: str
    """The id of the call that a tool result answers. It may be empty or reused, so it is not a key."""
    refusal: str
    """The text of the API's own refusal field, if the model used that."""
    raw: JsonObject

    @classmethod
    def parse(cls, raw: object) -> Self:
        """Reads a message in the OpenAI chat shape.

        Raises ValueError if it is malformed. The error names the field, and never quotes content.
        """
        if not isinstance(raw, dict):
            raise ValueError("a message must be an object with `role` and `content`")
        role = _ROLES.get(str(raw.get("role")).lower())
        if role is None:
            raise ValueError("`role` must be system, developer, user, assistant or tool")
        content = raw.get("content")
        if len(raw) == 2 and isinstance(content, str):  # most messages are only a role and a text
            return cls(role, well_formed(content), (), "", "", raw)
        return cls(
            role=role,
            text=_parse_text(content, role),
            calls=_parse_calls(raw) if role == "assistant" else (),
            call_id=str(raw.get("tool_call_id") or ""),
            refusal=well_formed(str(raw.get("refusal") or _join_parts(content, ("refusal",), "refusal"))),
            raw=raw,
        )

    @classmethod
    def of(cls, role: Role, text: str, **fields: object) -> Self:
        return cls.parse({"role": role, "content": text, **fields})

    @property
    def hosted_actions(self) -> list[JsonObject]:
        """Lists its uses of a vendor's built-in tools that can change state, such as a shell. `calls` omits these."""
        content = self.raw.get("content")
        if not isinstance(content, list):
            return []
        actions = (part for part in content if _part_type(part) in _HOSTED_ACTION_PARTS)
        return [{key: action.get(key) for key in _ACTION_KEYS} for action in actions]

    @property
    def agent(self) -> str:
        """Returns the name of the agent that gave this reply, or "" if that was not recorded."""
        return str(self.raw.get("agent") or "")

    @property
    def cut_off(self) -> bool:
        """Whether the trace says that the model reached its token limit before it finished this message."""
        return self.raw.get("finish_reason") == "length"

    @property
    def regenerated(self) -> bool:
        """Whether it takes the place of the reply just before it, because the app asked again."""
        return self.raw.get("regenerated") is True

    @property
    def signed(self) -> bool:
        """Whether it contains signed thinking, which the vendor's API may reject under other instructions."""
        content = self.raw.get("content")
        return isinstance(content, list) and any(_part_type(part) in SIGNED_PARTS for part in content)


def _part_type(part: object) -> object:
    if isinstance(part, dict):
        return part.get("type")
    return None


def _join_parts(content: object, kinds: tuple[str, ...], field: str) -> str:
    """Joins `field` of each content part whose type is one of `kinds`."""
    if not isinstance(content, list):
        return ""
    return "\n".join(str(part.get(field) or "") for part in content if _part_type(part) in kinds)


def _parse_text(content: object, role: Role) -> str:
    if content is None or isinstance(content, str):
        return well_formed(content or "")
    if isinstance(content, list) and content and all(isinstance(_part_type(part), str) for part in content):
        text = _join_parts(content, TEXT_PARTS, "text")
        if text or role != "tool":
            return well_formed(text)
    if role == "tool":  # apps often store a result as the JSON value that it is
        return well_formed(json.dumps(content, ensure_ascii=False))
    if content == []:
        return ""
    raise ValueError("`content` must be text, null or a list of parts that each have a `type`")


def _parse_calls(raw: JsonObject) -> tuple[ToolCall, ...]:
    """Reads a message's `tool_calls`, or else the older `function_call`."""
    if calls := raw.get("tool_calls"):
        if not isinstance(calls, list):
            raise ValueError("`tool_calls` must be a list")
        return tuple(map(_parse_call, calls))
    if function := raw.get("function_call"):
        return (_parse_call({"function": function}),)
    return ()


def _parse_call(raw: object) -> ToolCall:
    match raw:
        case {"function": {"name": str(name), **function}, **rest} if name:
            arguments = function.get("arguments") or ""
            if not isinstance(arguments, str):
                arguments = to_json(arguments)
            return ToolCall(str(rest.get("id") or ""), well_formed(name), well_formed(arguments))
        case {"custom": {"name": str(name), **custom}, **rest} if name:
            return _parse_call(
                {**rest, "function": {"name": name, "arguments": {"input": custom.get("input")}}}
            )
    raise ValueError("each of `tool_calls` needs `function.name`")
