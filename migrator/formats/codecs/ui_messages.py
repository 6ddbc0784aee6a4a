"""Decodes the UI messages of Vercel's AI SDK, in which one part has both a tool call and its result."""

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_list, as_object, first_present, without_keys

_CONTENT_KEYS = ("role", "content", "parts", "toolInvocations")
_MODEL_MESSAGE_PARTS = ("tool-call", "tool-result", "tool-error")
"""These are parts of the messages that the SDK sends to a model, unless they have a UI part's `state`."""


def recognises(raw: JsonObject) -> bool:
    if "role" not in raw or raw.get("tool_calls"):
        return False
    body = _body(raw)
    if body is not raw or as_list(body.get("toolInvocations")):
        return True
    return any(_is_tool_part(as_object(part)) for part in as_list(body.get("parts")))


def _body(raw: JsonObject) -> JsonObject:
    """Return the object that has a message's parts. Mastra stores them one level down."""
    content = raw.get("content")
    if isinstance(content, dict) and "format" in content and "parts" in content:
        return content
    return raw


def _is_tool_part(part: JsonObject) -> bool:
    kind = str(part.get("type"))
    if kind in _MODEL_MESSAGE_PARTS:
        return "state" in part
    return kind == "dynamic-tool" or (kind.startswith("tool-") and not kind.startswith("tool-approval-"))


def decode(raw: JsonObject) -> list[JsonObject]:
    """Convert one message, which has all the steps of a turn, to a reply and its results for each step."""
    vendor = without_keys(raw, _CONTENT_KEYS)
    messages: list[JsonObject] = []
    for step in _split_into_steps(_parts(_body(raw))):
        pieces = [piece for part in step for piece in _decode_part(part)]
        messages += neutral.build_messages(raw["role"], pieces, vendor)
    return messages


def _parts(body: JsonObject) -> list[JsonObject]:
    """Return a message's parts, with what older versions keep only in `toolInvocations` and `content`."""
    parts = list(map(as_object, as_list(body.get("parts"))))
    if not any(map(_is_tool_part, parts)):
        invocations = as_list(body.get("toolInvocations"))
        parts[:0] = [{"type": "tool-invocation", "toolInvocation": one} for one in invocations]
    if not any(part.get("type") == "text" for part in parts):
        parts += map(as_object, neutral.content_to_parts(body.get("content")))
    return parts


def _split_into_steps(parts: list[JsonObject]) -> list[list[JsonObject]]:
    """Group parts by the model call that made them. Where steps are not marked, text after a call begins one."""
    steps: list[list[JsonObject]] = [[]]
    for part in parts:
        if _begins_step(part, steps[-1]):
            steps.append([])
        if part.get("type") != "step-start":
            steps[-1].append(part)
    return [step for step in steps if step] or [[]]


def _begins_step(part: JsonObject, step: list[JsonObject]) -> bool:
    if part.get("type") == "step-start":
        return True
    calls = list(filter(_is_tool_part, step))
    if not calls:
        return False
    if _is_tool_part(part):
        return _invocation(part).get("step") != _invocation(calls[-1]).get("step")
    return part.get("type") in ("text", "reasoning")


def _invocation(part: JsonObject) -> JsonObject:
    return as_object(part.get("toolInvocation")) or part


def _decode_part(part: JsonObject) -> list[JsonObject]:
    """Return a part as it is, or a tool's part as its call and, if it has ended, its result."""
    if not _is_tool_part(part):
        return [part]
    use = _invocation(part)
    call_id = use.get("toolCallId")
    name = use.get("toolName") or part["type"].removeprefix("tool-")
    call = neutral.tool_call(call_id, name, first_present(use, "input", "args", "rawInput"))
    state = use.get("state")
    if state == "output-error":
        return [call, neutral.tool_result(call_id, use.get("errorText"), {"is_error": True})]
    if state == "output-denied":
        reason = as_object(use.get("approval")).get("reason") or "The call was denied."
        return [call, neutral.tool_result(call_id, reason, {"is_error": True})]
    if state in ("output-available", "result") or "output" in use or "result" in use:
        return [call, neutral.tool_result(call_id, use.get("output", use.get("result")))]
    return [call]
