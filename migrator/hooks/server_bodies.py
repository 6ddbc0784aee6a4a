"""Defines the bodies of the requests and answers of `migrator serve`."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from migrator.core.instructions import Instructions
from migrator.core.values import JsonObject


class _RequestBody(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Begin(_RequestBody):
    """A request to begin a turn."""

    session_id: str
    context: JsonObject = Field(default={}, description="Fills the prompt's `{{name}}` slots.")
    attributes: Any = Field(
        default=None,
        description="An object of short facts about the session, such as its tenant. A bad one is dropped.",
    )
    user_text: str | None = Field(
        default=None,
        description="The user's message, by which this turn is found in a transcript kept elsewhere.",
    )
    lease: float = Field(
        default=300,
        ge=1,
        le=3600,
        description="Seconds for which the session stays busy if the turn is never ended.",
    )


class PinnedInstructions(BaseModel):
    """The instructions that a turn is to use, with the prompt's slots filled in."""

    prompt: str
    tools: list[JsonObject]
    model: JsonObject
    agents: dict[str, "PinnedInstructions"] = Field(
        default={}, description="The other agents' instructions, by name. It is left out if there are none."
    )


def for_client(instructions: Instructions) -> JsonObject:
    """Returns the fields of `PinnedInstructions`."""
    data: JsonObject = {
        "prompt": instructions.prompt,
        "tools": instructions.tools,
        "model": instructions.model,
    }
    if instructions.agents:
        data["agents"] = {name: for_client(agent) for name, agent in instructions.agents.items()}
    return data


class Begun(BaseModel):
    """A turn that has begun, and its instructions."""

    turn: str = Field(
        description="Send this back to end the turn, to this server or another with the same token."
    )
    instructions: PinnedInstructions
    version: str = Field(
        description="A short name for the instructions, to label the app's own metrics with."
    )


class End(_RequestBody):
    """A request to end a turn."""

    turn: str
    messages: list[JsonObject] = Field(
        default=[],
        description="This turn's messages, without the prompt. Only the built-in source needs them.",
    )
    failed: bool = Field(default=False, description="Whether the turn ended in an error, or was cancelled.")
    signals: Any = Field(
        default=None, description="An object of numbers and booleans, by name. A bad one is dropped."
    )
    tokens: Any = Field(
        default=None, description="How many tokens the turn used. Default: the usage that `messages` report."
    )


class LaterSignal(_RequestBody):
    """A signal about a session's latest turn."""

    session_id: str
    name: str
    value: Any = Field(description="A number or a boolean.")


class Health(BaseModel):
    """Whether the server can reach the store."""

    store: Literal["ok", "unreachable"]


class Problem(BaseModel):
    """Why a request failed."""

    error: str
