"""Extracts a manifest's facts from instructions, from transcripts and from what an app reports."""

from typing import Any

from migrator.core.instructions import Instructions, normalize_prompt, read_only_tools, tool_name
from migrator.core.manifests import APP_FACTS, PROVENANCE
from migrator.core.messages import TEXT_PARTS
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject, digest_of

_DEPLOYMENT_FACTS = ("commit", "flags", "mcp_servers", "approval_mode", "data_snapshot", "network")


_SETTINGS_BY_FACT = {
    "seed": ("seed",),
    "limits": ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"),
    "stop": ("stop", "stop_sequences", "stopSequences"),
}
"""The model settings that make up facts of their own. All other settings count as `sampling`."""


def _short_hash(value: object) -> str:
    return f"sha256:{digest_of(value)[:16]}"


def facts_from_instructions(instructions: Instructions, handover: str, given: JsonObject) -> JsonObject:
    """Returns the facts of one side of a change, from its instructions and the `given` facts of the app or operator."""
    facts: JsonObject = {name: given.get(name) for name in APP_FACTS}
    facts |= {
        "prompt": _hash_prompts(instructions, handover) or None,
        "model": _model_names(instructions, facts["model"]),
        "documents": _hash_documents(facts["documents"]),
    }
    if instructions.tools_of_all_agents or facts["permissions"] is not None:
        facts["permissions"] = {
            "read_only_tools": sorted(read_only_tools(instructions)),
            "app": facts["permissions"],
        }
    facts |= _tools_and_settings(instructions)
    for name, agent in instructions.agents.items():
        for fact, values in _tools_and_settings(agent).items():
            facts[fact] |= {f"{name}/{key}": value for key, value in values.items()}
    return facts


def _hash_prompts(instructions: Instructions, handover: str) -> list[str]:
    hashes = [_short_hash(text) for text in (normalize_prompt(instructions.prompt), handover) if text]
    for name, agent in sorted(instructions.agents.items()):
        if agent.prompt:
            hashes.append(f"{name}/{_short_hash(normalize_prompt(agent.prompt))}")
    if instructions.slot_defaults:
        hashes.append(f"slots/{_short_hash(instructions.slot_defaults)}")
    return hashes


def _model_names(instructions: Instructions, given: object) -> object:
    """Returns the main agent's model, in a list with those of the other agents if any names one."""
    main = instructions.model.get("name", given)
    agents = sorted(instructions.agents.items())
    others = [f"{name}/{agent.model['name']}" for name, agent in agents if "name" in agent.model]
    return [main, *others] if others else main


def _tools_and_settings(agent: Instructions) -> dict[str, JsonObject]:
    """Returns the facts that come from one agent's tools and model settings."""
    facts: dict[str, JsonObject] = {"tools": {tool_name(tool): _hash_tool(tool) for tool in agent.tools}}
    if agent.no_tools:
        facts["tools"] = {"*": "removed"}
    settings = {key: value for key, value in agent.model.items() if key != "name"}
    for fact, keys in _SETTINGS_BY_FACT.items():
        facts[fact] = {key: settings.pop(key) for key in keys if key in settings}
    return facts | {"sampling": settings}


def _hash_tool(tool: JsonObject) -> str:
    """Hashes a tool's definition without its annotations, which count under `permissions`."""
    definition = tool.get("function", tool)
    return _short_hash({key: value for key, value in definition.items() if key != "annotations"})


def _hash_documents(retrieved: Any) -> list[JsonObject] | None:
    """Returns the rank, id and hash of each document that the app retrieved."""
    if retrieved is None:
        return None
    hashed = []
    for rank, document in enumerate(_as_list(retrieved), 1):
        document_id = document.get("id") if isinstance(document, dict) else None
        hashed.append({"rank": rank, "id": document_id, "hash": _short_hash(document)})
    return hashed


def _as_list(value: object) -> list[object]:
    if isinstance(value, list):
        return value
    return [value]


def facts_from_transcript(transcript: Transcript) -> JsonObject:
    """Returns the hashes of what went into a session: the user's text, injected system messages and attachments."""
    history = transcript.history
    attachments: list[JsonObject] = []
    for message in history.messages:
        content = message.raw.get("content")
        if message.role == "user" and isinstance(content, list):
            attachments += (part for part in content if part["type"] not in TEXT_PARTS)
    inputs = [turn.user_text.replace("\r\n", "\n").strip() for turn in history.turns]
    return {
        "inputs": _short_hash(inputs),
        "injected": [_short_hash(message.text) for message in history.messages if message.role == "system"],
        "attachments": [_short_hash(part) for part in attachments],
    }


def collect_provenance(transcript: Transcript) -> JsonObject:
    """Collects the facts that the app reported for a session: the latest value of each, and every turn's documents."""
    record = transcript.record
    facts: JsonObject = {}
    response = record.get("response")
    if isinstance(response, dict):
        facts["returned_model"] = response.get("model")
    documents: list[object] | None = None
    contexts = [turn.context for turn in transcript.served_turns]
    for place in (record.get("metadata"), record, *contexts):
        if not isinstance(place, dict):
            continue
        reported = place.get(PROVENANCE)
        if not isinstance(reported, dict):
            continue
        facts |= reported
        if reported.get("documents") is not None:
            documents = (documents or []) + _as_list(reported["documents"])
    return facts | {"documents": documents}


def deployment_facts(context: JsonObject) -> JsonObject:
    """Returns the facts in one turn's context that are true of the whole app. The others may differ by session."""
    reported = context.get(PROVENANCE)
    if not isinstance(reported, dict):
        return {}
    return {name: reported[name] for name in _DEPLOYMENT_FACTS if name in reported}
