"""Decodes the messages of Amazon Bedrock's Converse API, in which a block's only key gives its type."""

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_list, as_object, without_keys

_ATTACHMENTS = ("image", "document", "video")


def recognises(raw: JsonObject) -> bool:
    content = raw.get("content")
    if not isinstance(content, list):
        return False
    blocks = list(map(as_object, content))
    if any(len(block) != 1 for block in blocks):
        return False
    kinds = {key for block in blocks for key in block}
    return "toolUse" in kinds or "toolResult" in kinds or ("text" in kinds and raw.get("role") != "tool")


def decode(raw: JsonObject) -> list[JsonObject]:
    pieces = (_decode_block(as_object(block)) for block in raw["content"])
    return neutral.build_messages(raw.get("role"), pieces, without_keys(raw, ("role", "content")))


def _decode_block(block: JsonObject) -> JsonObject:
    match block:
        case {"toolUse": dict(use)}:
            return neutral.tool_call(use.get("toolUseId"), use.get("name"), use.get("input"))
        case {"toolResult": dict(result)}:
            vendor = without_keys(result, ("toolUseId", "content"))
            return neutral.tool_result(result.get("toolUseId"), _decode_output(result), vendor)
    return {**block, "type": next(iter(block))}


def _decode_output(result: JsonObject) -> object:
    """Return a tool's output as text, or as parts if it has attachments."""
    parts = []
    for block in map(as_object, as_list(result.get("content"))):
        for kind, value in block.items():
            parts.append({"type": kind, kind: value} if kind in _ATTACHMENTS else neutral.text_part(value))
    if any(part["type"] != "text" for part in parts):
        return parts
    return "\n".join(part["text"] for part in parts)
