"""The requests and replies of Anthropic's Messages API."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from migrator.core.instructions import tool_name
from migrator.core.messages import SIGNED_PARTS, Message
from migrator.core.values import JsonObject
from migrator.formats.codecs import anthropic
from migrator.formats.lenient_json import parse_json
from migrator.gateway.wire.quick_json import load_json
from migrator.gateway.wire.shapes import (
    FollowedReply,
    PromptPart,
    ReplyShape,
    RequestShape,
    objects_in,
    remove_block,
    text_parts,
)
from migrator.gateway.wire.tool_names import RenamedTools
from migrator.hooks.usage import tokens_of

_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_STREAMED_TEXT = ("text", "thinking", "signature", "partial_json", "content")


class AnthropicRequestShape(RequestShape):
    """The prompt is `system`, as text or as blocks."""

    schema_key = "input_schema"

    def count_prompt_items(self) -> int:
        return 0

    def prompt_parts(self) -> Iterator[PromptPart]:
        return text_parts(self.body, "system")

    def remove_part(self, part: PromptPart) -> None:
        remove_block(self.body["system"], part.holder)

    def rename_history(self, names: RenamedTools) -> None:
        for block in self._blocks():
            if block.get("type") == "tool_use":
                names.rename_call(block, "input")
            for reference in _tool_references(block):
                reference["tool_name"] = names.tools.get(reference["tool_name"], reference["tool_name"])

    def fit_to_tools(self, removed: list[JsonObject]) -> None:
        """Also keeps defined what the history needs, without offering it to the model."""
        gone = set(map(tool_name, removed)).difference(map(tool_name, self.body["tools"]))
        for block in self._blocks():
            _forget_references(block, gone)
        used = {block.get("name") for block in self._blocks() if block.get("type") == "tool_use"}
        if used and not self.body["tools"]:
            # A history with calls is refused if the request defines no tools at all.
            self.body["tools"] = [tool for tool in removed if tool_name(tool) in used] or removed[:1]
            self.body["tool_choice"] = {"type": "none"}
        super().fit_to_tools(removed)

    def release_thinking(self) -> str:
        if not any(block.get("type") in SIGNED_PARTS for block in self._blocks()):
            return ""
        match self.body.get("thinking"):
            case {"type": "enabled" | "adaptive"}:
                binding = self.body["thinking"].setdefault("block_binding", {})
                binding["prefix_mismatch_behavior"] = "drop_block"
                return _BINDING_BETA
        # That remedy is a field of `thinking`, and adding one would turn thinking on.
        self._remove_earlier_thinking()
        return ""

    def _remove_earlier_thinking(self) -> None:
        """Removes the thinking of earlier turns. That of this turn was signed under this turn's instructions."""
        messages = objects_in(self.items)
        turn_start = max((index for index, one in enumerate(messages) if _starts_turn(one)), default=0)
        for message in messages[:turn_start]:
            blocks = objects_in(message.get("content"))
            kept = [block for block in blocks if block.get("type") not in SIGNED_PARTS]
            if blocks and not kept:
                remove_block(self.items, message)
            elif blocks:
                message["content"] = kept

    def _blocks(self) -> Iterator[JsonObject]:
        for message in objects_in(self.items):
            yield from objects_in(message.get("content"))


class AnthropicReplyShape(ReplyShape):
    """A stream is whole once it has given `message_stop`."""

    last_event = re.compile(rb"message_stop")
    call_event = re.compile(rb"tool_use|partial_json")

    def __init__(self, names: RenamedTools) -> None:
        super().__init__(names)
        self._message: JsonObject = {}
        self._usage: JsonObject = {}
        self._blocks: dict[int, JsonObject] = {}
        self._texts: defaultdict[int, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def add(self, data: bytes) -> None:
        event = load_json(data)
        match event.get("type"):
            case "content_block_delta":
                self._add_delta(event["index"], event["delta"])
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "message_start":
                self._message = event["message"]
                self._usage = self._message.get("usage") or {}
                self._blocks = dict(enumerate(self._message.get("content") or ()))
            case "message_delta":
                self._message |= event["delta"]
                self._usage |= {key: count for key, count in (event.get("usage") or {}).items() if count}
            case "message_stop":
                self.ending = "whole"
            case _ if event.get("error"):
                self.ending = "error"

    def _add_delta(self, index: int, delta: JsonObject) -> None:
        for key, value in delta.items():
            if key in _STREAMED_TEXT and value:
                self._texts[index][key].append(value)
            elif key == "citation":
                block = self._blocks[index]
                block["citations"] = [*(block.get("citations") or ()), value]

    def assembled(self) -> JsonObject:
        content = [self._assembled_block(index) for index in sorted(self._blocks)]
        return {**self._message, "content": content, "usage": self._usage}

    def _assembled_block(self, index: int) -> JsonObject:
        block = dict(self._blocks[index])
        for key, pieces in self._texts[index].items():
            block[key] = (block.get(key) or "") + "".join(pieces)
        if "partial_json" in block:
            block["input"] = block.pop("partial_json")
            with suppress(ValueError):  # the token limit can fall inside a call
                block["input"] = parse_json(block["input"])
        return block

    def read(self, body: JsonObject) -> FollowedReply:
        reply = anthropic.decode_reply(body)
        message = reply.message
        paused = body.get("stop_reason") == "pause_turn"
        if reply.finish == "cut_off" and not paused:
            message = Message.parse(message.raw | {"finish_reason": "length"})
        response_id = str(body.get("id") or "")
        return FollowedReply("whole", (message,), tokens_of(body), response_id, message.calls, paused)

    def rename_body(self, body: JsonObject) -> None:
        for block in objects_in(body.get("content")):
            if block.get("type") == "tool_use":
                self.names.rename_call(block, "input")

    def rename_event(self, event: JsonObject) -> None:
        match event:
            case {"message": dict(message)}:
                self.rename_body(message)
            case {"index": int(index), "content_block": {"type": "tool_use"} as block}:
                self.renamers[index] = self.names.key_renamer(block.get("name"))
                self.names.rename_call(block, "input")
            case {"index": int(index), "delta": {"partial_json": str(text)} as delta} if (
                index in self.renamers
            ):
                delta["partial_json"] = self.renamers[index].feed(text)


def _starts_turn(message: JsonObject) -> bool:
    has_results = any(block.get("type") == "tool_result" for block in objects_in(message.get("content")))
    return message.get("role") == "user" and not has_results


def _tool_references(block: JsonObject) -> list[JsonObject]:
    """Returns the tools that a tool search found. The API refuses a reference to a tool that is not defined."""
    content = block.get("content")
    if isinstance(content, dict):
        content = content.get("tool_references")
    return [one for one in objects_in(content) if one.get("type") == "tool_reference"]


def _forget_references(block: JsonObject, gone: set[str]) -> None:
    for reference in _tool_references(block):
        if reference["tool_name"] in gone:
            content = block["content"]
            remove_block(content["tool_references"] if isinstance(content, dict) else content, reference)
