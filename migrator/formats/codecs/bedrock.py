"""The messages of Amazon Bedrock's Converse API, whose blocks are named by their one key."""

from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral
from migrator.formats.lenient_json import as_text
from migrator.formats.lenient_json import fields
from migrator.formats.lenient_json import items
from migrator.formats.lenient_json import without_keys


def recognises(raw: JsonObject) -> bool:
    blocks = content if isinstance(content := raw.get("content"), list) else []
    named = [key for block in map(fields, blocks) if len(block) == 1 for key in block]
    return len(named) == len(blocks) and any(
        key in ("toolUse", "toolResult") or (key == "text" and raw.get("role") != "tool") for key in named
    )


def decode(raw: JsonObject) -> list[JsonObject]:
    pieces = (_piece(fields(block)) for block in raw["content"])
    return neutral.assemble(raw.get("role"), pieces, without_keys(raw, ("role", "content")))


def _piece(block: JsonObject) -> JsonObject:
    match block:
        case {"toolUse": dict(use)}:
            return neutral.call(use.get("toolUseId"), use.get("name"), use.get("input"))
        case {"toolResult": dict(result)}:
            said = (
                as_text(value) for part in items(result.get("content")) for value in fields(part).values()
            )
            vendor = without_keys(result, ("toolUseId", "content"))
            return neutral.result(result.get("toolUseId"), "\n".join(said), vendor)
    return {**block, "type": next(iter(block))}
