"""The requests and replies of OpenAI's Responses API."""

import re
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from migrator.core.messages import Message, ToolCall
from migrator.core.values import JsonObject
from migrator.formats.codecs import neutral, openai_responses
from migrator.formats.lenient_json import as_text, first_present, without_keys
from migrator.gateway.wire.quick_json import load_json
from migrator.gateway.wire.shapes import (
    FollowedReply,
    PromptPart,
    ReplyShape,
    RequestShape,
    objects_in,
    text_parts,
)
from migrator.gateway.wire.tool_names import RenamedTools
from migrator.hooks.usage import tokens_of

_RESULTS_OF_BUILT_IN_TOOLS = (
    "computer_call_output",
    "local_shell_call_output",
    "shell_call_output",
    "apply_patch_call_output",
    "mcp_approval_response",
)
_RESULTS = ("function_call_output", "custom_tool_call_output", *_RESULTS_OF_BUILT_IN_TOOLS)
_BUILT_IN_CALLS = (
    "computer_call",
    "local_shell_call",
    "shell_call",
    "apply_patch_call",
    "mcp_approval_request",
)
"""The calls of built-in tools that the app answers, unless the same response holds their output."""


class ResponsesRequestShape(RequestShape):
    """The prompt is `instructions`, and then the leading system and developer items."""

    history_key = "input"

    @property
    def items(self) -> list[Any]:
        match self.body.get("input"):
            case None:
                return []
            case str(text):
                return [{"role": "user", "content": text}]
        return super().items

    def prompt_parts(self) -> Iterator[PromptPart]:
        yield from text_parts(self.body, "instructions")
        yield from super().prompt_parts()

    def history_items(self) -> list[Any]:
        return list(map(_with_role_of_result, super().history_items()))

    def rename_history(self, names: RenamedTools) -> None:
        _rename_items(self.items, names)


class ResponsesReplyShape(ReplyShape):
    """The last event of a stream holds the whole response, so the deltas need no reading."""

    last_event = re.compile(rb"response\.(completed|incomplete|failed)")
    call_event = re.compile(rb"_call")

    def __init__(self, names: RenamedTools) -> None:
        super().__init__(names)
        self._response: JsonObject = {}
        self._items: list[JsonObject] = []
        self._served_names: dict[object, object] = {}

    def add(self, data: bytes) -> None:
        if data == b"[DONE]" or data.startswith(b'{"type":"response.output_text.delta"'):
            return
        match load_json(data):
            case {"type": "response.output_item.done", "item": dict(item)}:
                self._items.append(item)
            case {"type": "response.completed" | "response.incomplete", "response": dict(response)}:
                self._response = response
                self.ending = "whole"
            case {"type": "response.failed" | "error"} | {"error": dict()}:
                self.ending = "error"

    def assembled(self) -> JsonObject:
        # Some servers leave out of the last event the items that they have sent already.
        return {**self._response, "output": deepcopy(self._response.get("output") or self._items)}

    def read(self, body: JsonObject) -> FollowedReply:
        if body.get("status") in ("failed", "cancelled"):
            return FollowedReply("error")
        if body.get("status") in ("queued", "in_progress"):
            return FollowedReply("unread", response_id=str(body.get("id") or ""))
        reply = openai_responses.decode_reply(body)
        message = reply.message
        if reply.finish == "cut_off":
            message = Message.parse(message.raw | {"finish_reason": "length"})
        calls = (*message.calls, *_open_built_in_calls(objects_in(body["output"])))
        return FollowedReply("whole", (message,), tokens_of(body), str(body.get("id") or ""), calls)

    def rename_body(self, body: JsonObject) -> None:
        _rename_items(body.get("output"), self.names)

    def rename_event(self, event: JsonObject) -> None:
        place = event.get("output_index")
        match event:
            case {"response": dict(response)}:
                self.rename_body(response)
            case {"item": dict(item)}:
                if _is_apps_call(item):
                    self._served_names[place] = item.get("name")
                    self.renamers[place] = self.names.key_renamer(item.get("name"))
                _rename_items([item], self.names)
            case {"type": "response.function_call_arguments.delta", "delta": str(delta)} if (
                place in self.renamers
            ):
                event["delta"] = self.renamers[place].feed(delta)
            case {"type": "response.function_call_arguments.done", "arguments": str(text)} if (
                place in self.renamers
            ):
                event["arguments"] = self.names.key_renamer(self._served_names[place]).rename(text)
                self.names.rename_tool(event)


def _is_apps_call(item: JsonObject) -> bool:
    """A tool inside a namespace is not one of the request's own functions, even if it has the name of one."""
    return item.get("type") in ("function_call", "custom_tool_call") and not item.get("namespace")


def _rename_items(items: object, names: RenamedTools) -> None:
    for item in filter(_is_apps_call, objects_in(items)):
        names.rename_call(item)


def _with_role_of_result(item: object) -> object:
    """Makes what the app answered to a built-in tool a tool message. The codec reads it as a part of the reply."""
    if not isinstance(item, dict) or item.get("type") not in _RESULTS_OF_BUILT_IN_TOOLS:
        return item
    call_id = first_present(item, "call_id", "approval_request_id", "id")
    return neutral.tool_result(call_id, without_keys(item, ("id", "call_id", "approval_request_id")))


def _open_built_in_calls(output: list[JsonObject]) -> Iterator[ToolCall]:
    answered = [item.get("call_id") for item in output if item.get("type") in _RESULTS]
    for item in output:
        call_id = first_present(item, "call_id", "id")
        if item.get("type") in _BUILT_IN_CALLS and call_id not in answered:
            arguments = first_present(item, "action", "operation", "arguments")
            yield ToolCall(as_text(call_id), item["type"], as_text(arguments))
