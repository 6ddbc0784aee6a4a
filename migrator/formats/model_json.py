"""Builds requests that ask a model for JSON of a known schema, and validates the answers."""

import json
import re
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.text import well_formed

if TYPE_CHECKING:
    from jsonschema import Draft202012Validator

M = TypeVar("M", bound=BaseModel)

_FENCED = re.compile(r"\A```[a-zA-Z]*(.*)```\Z", re.DOTALL)
_THINKING_TAGS = "think|thinking|thought|reasoning"
_OPENS_THINKING = re.compile(rf"\s*(<({_THINKING_TAGS})>|\[think\])", re.IGNORECASE)
# Some servers put the opening tag in the prompt, so only the closing one is sure to be there.
_CLOSES_THINKING = re.compile(rf"</({_THINKING_TAGS})>|\[/think\]", re.IGNORECASE)
_MAX_CLOSING_TAGS = 20
# Vendors' strict modes refuse these schema keywords, so they are not sent. Answers are still validated against them.
_NOT_IN_STRICT_MODE = ("default", "pattern", "minimum", "maximum", "minItems", "minLength")


class ModelAnswer(BaseModel):
    """The base class of a model's JSON answer. A field that was not asked for is dropped, so it can decide nothing."""

    model_config = ConfigDict(frozen=True, extra="ignore", defer_build=True)


class MalformedAnswerError(ValueError):
    """A model's answer does not fit its schema. `fields` has the paths of the invalid fields."""

    def __init__(self, fields: list[str]) -> None:
        super().__init__(", ".join(fields))
        self.fields = fields


class AnswerSchema(Generic[M]):
    """The JSON schema of one kind of answer, with the means to parse and validate such an answer."""

    def __init__(self, model: type[M]) -> None:
        self._model = model

    @cached_property
    def _validator(self) -> "Draft202012Validator":
        from jsonschema import Draft202012Validator  # slow to import, and only an analyst's answers need it

        return Draft202012Validator(self._model.model_json_schema())

    @cached_property
    def strict_schema(self) -> JsonObject:
        """The schema in the form that vendors' strict structured-output modes accept."""
        schema: JsonObject = _to_strict_schema(self._model.model_json_schema())
        return schema

    def invalid_fields(self, data: object) -> list[str]:
        """List the paths of the fields that break the schema. The validator's messages are left out: they quote content."""
        fields = set()
        for error in self._validator.iter_errors(data):
            path = list(map(str, error.absolute_path))
            if error.validator == "required":
                required: Any = error.validator_value
                present: Any = error.instance
                fields |= {".".join([*path, name]) for name in required if name not in present}
            else:
                fields.add(".".join(path) or "(not an object)")
        return sorted(fields)

    def parse(self, text: str) -> M:
        """Read a model's answer, which may follow its thinking. Raises MalformedError."""
        data = _extract_json(text)
        if fields := self.invalid_fields(data):
            raise MalformedAnswerError(fields)
        cleaned = well_formed(json.dumps(data, ensure_ascii=False))
        try:
            return self._model.model_validate_json(cleaned)
        except ValidationError as error:
            fields = [".".join(map(str, fault["loc"])) for fault in error.errors()]
            raise MalformedAnswerError(fields) from None


def strip_thinking(text: str) -> str:
    """Return the text that follows a model's thinking, or an empty string if the thinking never ends."""
    answer = _CLOSES_THINKING.split(text)[-1]
    return "" if _OPENS_THINKING.match(answer) else answer


def _extract_json(text: str) -> object:
    """Parse the JSON that ends a reply. The thinking and the JSON may both quote a closing tag, so each is tried."""
    tags = islice(_CLOSES_THINKING.finditer(text), _MAX_CLOSING_TAGS)
    for start in (0, *(tag.end() for tag in tags)):
        answer = text[start:].strip()
        if fenced := _FENCED.match(answer):
            answer = fenced[1]
        with suppress(ValueError, RecursionError):
            return json.loads(answer)
    raise MalformedAnswerError(["(not JSON)"])


def _to_strict_schema(schema: Any) -> Any:
    """Rewrite a schema for strict mode: every property is required, no other is allowed, and some keywords go."""
    if isinstance(schema, list):
        return list(map(_to_strict_schema, schema))
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return {"$ref": schema["$ref"]}
    strict = {
        key: _to_strict_schema(value) for key, value in schema.items() if key not in _NOT_IN_STRICT_MODE
    }
    if schema.get("type") == "object":
        strict |= {"required": list(schema["properties"]), "additionalProperties": False}
    return strict


def json_user_message(value: object) -> Message:
    """Build a user message that contains `value` as JSON.

    Conversation text cannot break out of a JSON string, so it stays data.
    """
    return Message.of("user", well_formed(json.dumps(value, ensure_ascii=False, indent=1)))


def simplify_message(message: Message) -> JsonObject:
    """Reduce a message to what the analyst needs to see: its role, its text and its tool calls."""
    plain: JsonObject = {"role": message.role, "text": message.text or message.refusal}
    if message.calls:
        plain["tool_calls"] = [{"name": call.name, "arguments": call.parsed} for call in message.calls]
    return plain
