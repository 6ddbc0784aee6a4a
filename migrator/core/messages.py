"""One message of a session.

The neutral form is the OpenAI chat shape. It is stored verbatim, vendor fields and unknown
content parts included; the typed fields are a view of it.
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
_HOSTED_WRITES = (
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
    "computer_call",
    "mcp_call",
    "mcp_tool_use",
)
_OF_AN_ACTION = ("type", "name", "arguments", "input", "action", "operation")
SIGNED_PARTS = ("thinking", "redacted_thinking")


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str

    @property
    def parsed(self) -> object:
        """The arguments as JSON, or as they are if a model wrote something else."""
        try:
            return json.loads(self.arguments.strip() or "{}")
        except (ValueError, RecursionError):
            return self.arguments

    def same_as(self, other: "ToolCall") -> bool:
        """Ids, spacing and key order do not count."""
        return self.name == other.name and self.parsed == other.parsed

    def __str__(self) -> str:
        if not isinstance(parsed := self.parsed, dict):
            return f"{self.name}({self.arguments})"
        pairs = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in parsed.items())
        return well_formed(f"{self.name}({', '.join(pairs)})")


@dataclass(frozen=True, slots=True)
class Message:
    role: Role
    text: str
    calls: tuple[ToolCall, ...]
    call_id: str
    """Of the call that a tool result answers. It may be empty or reused, so it is not a key."""
    refusal: str
    raw: JsonObject

    @classmethod
    def parse(cls, raw: object) -> Self:
        """Raises ValueError, naming the field and never quoting content."""
        if not isinstance(raw, dict):
            raise ValueError("a message must be an object with `role` and `content`")
        role = _ROLES.get(str(raw.get("role")).lower())
        if role is None:
            raise ValueError("`role` must be system, developer, user, assistant or tool")
        content = raw.get("content")
        return cls(
            role=role,
            text=_text(content, role),
            calls=_calls(raw) if role == "assistant" else (),
            call_id=str(raw.get("tool_call_id") or ""),
            refusal=well_formed(str(raw.get("refusal") or _joined(content, ("refusal",), "refusal"))),
            raw=raw,
        )

    @classmethod
    def of(cls, role: Role, text: str, **fields: object) -> Self:
        return cls.parse({"role": role, "content": text, **fields})

    @property
    def hosted_actions(self) -> list[JsonObject]:
        """What it did with a vendor's own tools that can change state. They are not among `calls`."""
        parts = content if isinstance(content := self.raw.get("content"), list) else []
        return [
            {key: part.get(key) for key in _OF_AN_ACTION} for part in parts if _kind(part) in _HOSTED_WRITES
        ]

    @property
    def cut_off(self) -> bool:
        """Whether a log says that the model did not finish it."""
        return self.raw.get("finish_reason") == "length"

    @property
    def signed(self) -> bool:
        """Whether it holds thinking that a vendor has bound to the instructions above it."""
        content = self.raw.get("content")
        return isinstance(content, list) and any(_kind(part) in SIGNED_PARTS for part in content)


def _kind(part: object) -> object:
    return part.get("type") if isinstance(part, dict) else None


def _joined(content: object, kinds: tuple[str, ...], field: str) -> str:
    if not isinstance(content, list):
        return ""
    return "\n".join(str(part.get(field) or "") for part in content if _kind(part) in kinds)


def _text(content: object, role: Role) -> str:
    if content is None or isinstance(content, str):
        return well_formed(content or "")
    if isinstance(content, list) and content and all(isinstance(_kind(part), str) for part in content):
        text = _joined(content, TEXT_PARTS, "text")
        if text or role != "tool":
            return well_formed(text)
    if role == "tool":  # apps often store a result as the JSON value that it is
        return well_formed(json.dumps(content, ensure_ascii=False))
    if content == []:
        return ""
    raise ValueError("`content` must be text, null or a list of parts that each have a `type`")


def _calls(raw: JsonObject) -> tuple[ToolCall, ...]:
    listed = raw.get("tool_calls") or (
        [{"function": raw["function_call"]}] if raw.get("function_call") else []
    )
    if not isinstance(listed, list):
        raise ValueError("`tool_calls` must be a list")
    return tuple(map(_call, listed))


def _call(raw: object) -> ToolCall:
    match raw:
        case {"function": {"name": str(name), **function}, **rest} if name:
            arguments = function.get("arguments") or ""
            text = arguments if isinstance(arguments, str) else to_json(arguments)
            return ToolCall(str(rest.get("id") or ""), well_formed(name), well_formed(text))
        case {"custom": {"name": str(name), **custom}, **rest} if name:
            return _call({**rest, "function": {"name": name, "arguments": {"input": custom.get("input")}}})
    raise ValueError("each of `tool_calls` needs `function.name`")
