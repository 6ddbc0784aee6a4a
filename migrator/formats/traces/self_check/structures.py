"""Detects a message whose text is really a structure that a reader failed to decode.

An agent with structured output answers in JSON, so JSON counts only if it has the keys of a model's API.
"""

import re

from migrator.core.messages import Message
from migrator.formats.lenient_json import as_object, as_text
from migrator.formats.traces.self_check.payloads import said_in

_OPENS_AS_JSON = re.compile(r'"?[\[\s]*\{\s*"')
_API_JSON = re.compile(
    r"""
    "role":\s*"(?:user|assistant|system|tool|model|human|ai)"
    | "type":\s*"(?:input_|output_)?text",\s*"(?:text|content)":
    | "(?:text|content)":\s*"[^"]*",\s*"type":\s*"(?:(?:input_|output_)?text|ai|human)"
    | "type":\s*"(?:tool[-_](?:use|call|result)|function_call|text[-_]delta|message_start|response\.\w+)
    | "(?:tool_?[cC]alls|tool_?[cC]all_?[iI]d|toolUse|function_?[cC]all|part_kind|additional_kwargs|kwargs)":
    | "(?:finish_?[rR]eason|stop_?[rR]eason|(?:prompt|completion|input|output|total)_?[tT]okens)":
    | "(?:messages|generations)":\s*\[[\s\[]*\{
    | "(?:parts|content)":\s*\[\s*\{\s*"text":
    | "function":\s*\{ | "call_id":
    | "delta":\s*[{"]
    | "name":\s*"[^"]*",\s*"(?:arguments|args)":
    | ^\[\s*\{\s*"text":\s*"[^"]*"\s*\}
    """,
    re.VERBOSE,
)
_OTHER_STRUCTURES = {
    "a printed Python object": re.compile(
        r"""[\[('"]{0,3}(?:[A-Z][\w.]*(?:\[[\w.]+\])?\(\s*\w+=|\{'\w+': |\w+=(?:['\[]|None\b)(?s:.*?) \w+=)"""
        r"|\[?<[\w. <>]+ at 0x[0-9a-f]+>"
    ),
    "a printed protocol buffer": re.compile(r'\[?(?:role: "\w+"\s+)?(?:parts|candidates|content) \{\n'),
    "a printed JavaScript object": re.compile(r"\[object \w+\]"),
    "a stream of events": re.compile(r"(?:event: ?[\w.-]+\s+)?data: ?[{\[]|\{.*\}\r?\n\{.*\}\r?\n\{"),
    "several messages in one text": re.compile(
        r"(?i:system|user|human): (?s:.*)\n(?i:user|human|assistant|ai): "
    ),
}
_TRACERS_MARK = re.compile(
    r"(?:[\[<(][^\[<(]{0,20}truncated[^\]>)]{0,60}[\]>)]|__REDACTED__)\W{0,5}$", re.IGNORECASE
)
_MARK_LENGTH = 100
_TOOL_PART = re.compile(
    r"(?:tool|function)[-_]?(?:call|use|result|response|invocation|call_response)?", re.IGNORECASE
)
_HOSTED_PART = re.compile(r"tool|_call|mcp|compaction|file|document|image|audio|video")


def describe_unread(message: Message) -> str:
    """Say what is unread in a user's message or a reply, such as "is a stream of events". Returns "" if nothing is."""
    text = message.text.strip()
    if structure := _name_structure(text):
        return f"looks like {structure}, and is kept as text"
    if _TRACERS_MARK.search(text[-_MARK_LENGTH:]):
        return "is marked as cut short or redacted"
    content = message.raw.get("content")
    kinds = [as_text(as_object(part).get("type")) for part in content] if isinstance(content, list) else []
    if any(map(_TOOL_PART.fullmatch, kinds)):
        return "has a tool call or result in a form that was not read"
    is_blank = not (text or message.calls or message.refusal or any(map(_HOSTED_PART.search, kinds)))
    if is_blank and said_in({**message.raw, "role": message.role}):
        return "has its words in a form that was not read"
    return ""


def _name_structure(text: str) -> str:
    unescaped = text.replace("\\", "")
    if _OPENS_AS_JSON.match(unescaped) and _API_JSON.search(unescaped):
        return "the JSON of a message, a call or a response"
    opening = text[:2000]  # bounds the patterns' work on a huge message
    return next((name for name, pattern in _OTHER_STRUCTURES.items() if pattern.match(opening)), "")
