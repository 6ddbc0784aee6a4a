"""Turns the objects that an app keeps its messages in, such as an SDK's, into JSON values."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python


def json_messages(recorded: Iterable[object]) -> list[object]:
    """Returns each message as JSON values. A vendor's whole response, recorded for its usage, gives its reply."""
    return [message for one in json_copy(list(recorded)) for message in messages_of(one)]


def json_copy(value: object) -> Any:
    """Returns a copy made of JSON values, so that what the app later does to its own objects changes nothing here."""

    def convert(other: object) -> object:
        if isinstance(other, BaseModel):
            # A LangChain message says whose it is only by `type`, which is a default and so counts as unset.
            kind = other.model_dump(mode="json", include={"type"})
            return kind | other.model_dump(mode="json", exclude_unset=True)
        if is_dataclass(other):  # as Pydantic AI's messages are
            return to_jsonable_python(other, bytes_mode="base64", fallback=str)
        if isinstance(other, Mapping):
            return dict(other)
        return str(other)

    return json.loads(json.dumps(value, default=convert))


def messages_of(recorded: object) -> list[object]:
    """Returns the reply in a whole response, or its first choice if it has several. A message is returned as it is."""
    match recorded:
        case {"role": _}:
            return [recorded]
        case {"choices": [{"message": message}, *_]}:  # chat completions
            return [message]
        case {"object": "response", "output": [*items]}:  # the Responses API
            return items
        case {"candidates": [{"content": message}, *_]}:  # Gemini
            return [message]
        case {"output": {"message": message}}:  # Bedrock's Converse
            return [message]
    return [recorded]
