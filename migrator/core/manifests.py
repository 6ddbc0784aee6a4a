"""What a run or a replay was made of, on each side of the change: ids and hashes, and never content."""

from typing import Any, Literal, Self

from pydantic import Field

from migrator.core.instructions import Instructions, normalize_prompt, read_only_tools, tool_name
from migrator.core.messages import TEXT_PARTS
from migrator.core.sessions import Transcript
from migrator.core.values import Frozen, JsonObject, digest_of
from migrator.version import __version__

PROVENANCE = "provenance"
"""The key, in a turn's context or a trace, under which an app says what only it knows."""
OF_THE_APP = (
    *(
        "provider",
        "api_version",
        "model",
        "returned_model",
        "permissions",
        "approval_mode",
        "roles",
        "mcp_servers",
    ),
    *("documents", "branch", "commit", "flags", "data_snapshot", "clock", "locale", "network"),
)
_OF_THE_DEPLOYMENT = ("commit", "flags", "mcp_servers", "approval_mode", "data_snapshot", "network")
FACTS = (
    "prompt",
    "injected",
    "inputs",
    "attachments",
    "sampling",
    "seed",
    "limits",
    "stop",
    "tools",
    *OF_THE_APP,
)
_SETTINGS = {
    "seed": ("seed",),
    "limits": ("max_tokens", "max_completion_tokens"),
    "stop": ("stop", "stop_sequences"),
}


class Manifest(Frozen):
    format: Literal[1] = 1
    migrator: str = __version__
    goal: JsonObject = Field(
        default={}, description="The reason, the intended change and the acceptance criteria."
    )
    before: JsonObject
    after: JsonObject
    changed: list[str]
    stayed: list[str]
    unknown: list[str] = Field(description="Not known on one side or both, so it may have changed.")

    @classmethod
    def of(cls, before: JsonObject, after: JsonObject, goal: JsonObject) -> Self:
        before, after = ({name: side.get(name) for name in FACTS} for side in (before, after))
        known = [name for name in FACTS if before[name] is not None and after[name] is not None]
        return cls(
            goal=goal,
            before=before,
            after=after,
            changed=[name for name in known if before[name] != after[name]],
            stayed=[name for name in known if before[name] == after[name]],
            unknown=[name for name in FACTS if name not in known],
        )

    @property
    def summary(self) -> dict[str, str]:
        lists = {"Changed": self.changed, "Stayed": self.stayed, "Unknown": self.unknown}
        return {label: ", ".join(names).replace("_", " ") or "nothing" for label, names in lists.items()}


def _hash(value: object) -> str:
    return f"sha256:{digest_of(value)[:16]}"


def facts_of(instructions: Instructions, handover: str, given: JsonObject) -> JsonObject:
    """`given` is what the app or the operator has said."""
    settings, facts = dict(instructions.model), {name: given.get(name) for name in OF_THE_APP}
    prompts = (normalize_prompt(instructions.prompt), handover)
    facts |= {
        "prompt": [_hash(text) for text in prompts if text] or None,
        "model": settings.pop("name", facts["model"]),
        "tools": {tool_name(tool): _hash(_schema(tool)) for tool in instructions.tools},
        "documents": _documents(facts["documents"]),
    }
    for fact, keys in _SETTINGS.items():
        facts[fact] = {key: settings.pop(key) for key in keys if key in settings}
    if instructions.tools or facts["permissions"] is not None:
        facts["permissions"] = {
            "read_only_tools": sorted(read_only_tools(instructions)),
            "app": facts["permissions"],
        }
    return facts | {"sampling": settings}


def _schema(tool: JsonObject) -> JsonObject:
    """Annotations are permissions."""
    return {key: value for key, value in tool.get("function", tool).items() if key != "annotations"}


def _documents(retrieved: Any) -> list[JsonObject] | None:
    if retrieved is None:
        return None
    ranked = enumerate(retrieved if isinstance(retrieved, list) else [retrieved], 1)
    return [
        {"rank": rank, "id": one.get("id") if isinstance(one, dict) else None, "hash": _hash(one)}
        for rank, one in ranked
    ]


def facts_of_history(transcript: Transcript) -> JsonObject:
    messages = transcript.history.messages
    contents = (message.raw.get("content") for message in messages if message.role == "user")
    parts = (part for content in contents if isinstance(content, list) for part in content)
    return {
        "inputs": _hash([turn.user_text.replace("\r\n", "\n").strip() for turn in transcript.history.turns]),
        "injected": [_hash(message.text) for message in messages if message.role == "system"],
        "attachments": [_hash(part) for part in parts if part["type"] not in TEXT_PARTS],
    }


def provenance_of(transcript: Transcript) -> JsonObject:
    """The latest word on each fact, and the documents of every turn."""
    record, given = transcript.record, {"model": transcript.record.get("model")}
    if isinstance(response := record.get("response"), dict):
        given["returned_model"] = response.get("model")
    documents: list[object] | None = None
    for holder in (record.get("metadata"), record, *(serving.context for serving in transcript.servings)):
        if isinstance(holder, dict) and isinstance(said := holder.get(PROVENANCE), dict):
            given |= said
            if (found := said.get("documents")) is not None:
                documents = [*(documents or ()), *(found if isinstance(found, list) else [found])]
    return given | {"documents": documents}


def of_the_deployment(context: JsonObject) -> JsonObject:
    """What one turn's context says of the whole app. The other facts may differ in the next session."""
    said = context.get(PROVENANCE)
    return {name: said[name] for name in _OF_THE_DEPLOYMENT if name in said} if isinstance(said, dict) else {}
