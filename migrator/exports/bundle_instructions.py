"""Reads the instructions in a bundle, and refuses those that could steer a request elsewhere."""

from functools import cache

from pydantic import TypeAdapter

from migrator.core.instructions import Instructions
from migrator.core.model_settings import canonical_settings
from migrator.exports.bundle_read import OPTIONAL_PARTS, Bundle
from migrator.text import clip

_SETTINGS_WITH_TEXT = (
    *("name", "stop", "tool_choice", "tool_config", "modalities", "truncation", "include", "safety_settings"),
    *("response_format", "response_mime_type", "response_schema", "verbosity"),
    *("reasoning", "reasoning_effort", "thinking", "thinking_config"),
    *("service_tier", "user", "safety_identifier", "prompt_cache_key", "prompt_cache_retention"),
)
"""Any other setting may contain only numbers and flags, which cannot name a host or a key."""


def instructions_folder(digest: str) -> str:
    return f"instructions/{digest[:16]}"


def read_instructions(bundle: Bundle, digest: str) -> Instructions:
    """Returns the instructions with this digest or, in a redacted bundle, what redaction left of them."""
    folder = instructions_folder(digest)
    data = {
        "prompt": bundle.read_text(f"{folder}/prompt.txt"),
        "tools": bundle.read_json(f"{folder}/tools.json"),
        "model": bundle.read_json(f"{folder}/model.json"),
    }
    with bundle.parsing(folder):
        if f"{folder}/{OPTIONAL_PARTS}" in bundle.files:
            data |= bundle.read_json(f"{folder}/{OPTIONAL_PARTS}")
        instructions = _adapter().validate_python(data)
    if instructions.digest != digest and not bundle.is_redacted:
        raise bundle.error(f"{folder} does not contain the instructions that the run used")
    return instructions


def read_sendable_instructions(bundle: Bundle, digest: str) -> Instructions:
    """Reads instructions that a live model will be sent.

    Their settings go into the body of each request, and a gateway may obey one such as `api_base` or `api_key`.
    """
    instructions = read_instructions(bundle, digest)
    folder = instructions_folder(digest)
    for agent in (instructions, *instructions.agents.values()):
        with bundle.parsing(folder):
            names = [agent.model.get("name", ""), *(tool["function"]["name"] for tool in agent.tools)]
            if not all(isinstance(name, str) for name in names):
                raise ValueError("a name is not text")
            settings = canonical_settings(agent.model)
        for name, value in settings.items():
            if name not in _SETTINGS_WITH_TEXT and _contains_text(value):
                problem = f"{folder} has the setting `{clip(name, 60)}`, which could choose a host or a key"
                raise bundle.error(
                    problem, hint="A bundle that has one is only replayed on its recorded replies."
                )
    return instructions


def _contains_text(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_contains_text, value.values()))
    if isinstance(value, list):
        return any(map(_contains_text, value))
    return isinstance(value, str)


@cache
def _adapter() -> TypeAdapter[Instructions]:
    return TypeAdapter(Instructions)
