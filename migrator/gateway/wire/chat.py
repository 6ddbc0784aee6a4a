"""The requests and replies of OpenAI's chat completions, and of the servers that are compatible with it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy

from migrator.core.messages import Message
from migrator.core.values import JsonObject
from migrator.formats.codecs import openai_chat
from migrator.gateway.wire.quick_json import load_json
from migrator.gateway.wire.shapes import FollowedReply, ReplyShape, RequestShape, objects_in
from migrator.gateway.wire.tool_names import RenamedTools
from migrator.hooks.usage import tokens_of

_STREAMED_TEXT = ("content", "refusal", "reasoning_content", "reasoning")
_ONLY_TEXT = re.compile(
    rb"""
    \{ [^{\[]*+ (?<="choices":)                           # no usage, which would be an object
    \[\{ "index":0, "delta":\{ "content":(?P<text> "(?:[^"\\]++|\\.)*+" ) \},
    (?:"logprobs":null,)? "finish_reason":null \}\]
    [^{\[]*+
    """,
    re.VERBOSE,
)
"""Nearly every chunk of a stream, as OpenAI spells it. Only its text need be parsed."""


class ChatRequestShape(RequestShape):
    """The prompt is the leading system and developer messages."""

    def rename_history(self, names: RenamedTools) -> None:
        for message in objects_in(self.items):
            if message.get("role") == "tool":
                names.rename_tool(message)
            for function in _functions(message):
                names.rename_call(function)

    def ask_usage(self) -> bool:
        options = self.body.get("stream_options") or {}
        if not self.body.get("stream") or options.get("include_usage"):
            return False
        self.body["stream_options"] = {**options, "include_usage": True}
        return True


class ChatReplyShape(ReplyShape):
    """A stream is whole once each choice has a finish reason and the stream has ended. Only the first is read."""

    last_event = re.compile(rb"\[DONE\]")
    call_event = re.compile(rb"tool_calls")

    def __init__(self, names: RenamedTools) -> None:
        super().__init__(names)
        self._body: JsonObject = {}
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._calls: list[JsonObject] = []
        self._calls_by_index: dict[object, JsonObject] = {}
        self._finish_reasons: dict[int, str | None] = {}

    def add(self, data: bytes) -> None:
        if "content" in self._texts and (plain := _ONLY_TEXT.fullmatch(data)) and data.find(b'"error"') < 0:
            self._texts["content"].append(load_json(plain["text"]))
            return
        if data == b"[DONE]":
            self.close()
            return
        chunk = load_json(data)
        if chunk.get("error"):
            self.ending = "error"
            return
        if response_id := chunk.get("id"):
            self._body["id"] = response_id
        if usage := chunk.get("usage"):
            self._body["usage"] = usage
        for choice in chunk.get("choices") or ():
            index = choice.get("index") or 0
            self._finish_reasons[index] = choice.get("finish_reason") or self._finish_reasons.get(index)
            if index == 0:
                self._add_delta(choice.get("delta") or {})

    def close(self) -> None:
        """Some servers send no `[DONE]`."""
        if self.ending != "error" and self._finish_reasons and all(self._finish_reasons.values()):
            self.ending = "whole"

    def _add_delta(self, delta: JsonObject) -> None:
        for key, value in delta.items():
            if not value:
                continue
            if key in _STREAMED_TEXT and isinstance(value, str):
                self._texts[key].append(value)
            elif key == "content":  # Mistral streams lists of parts
                self._texts[key] += [part["text"] for part in value if part["type"] == "text"]
            elif key == "tool_calls":
                for piece in value:
                    self._add_call(piece)
            elif key == "function_call":
                self._add_call({"index": 0, "function": value})

    def _add_call(self, piece: JsonObject) -> None:
        kind = "custom" if piece.get("custom") else "function"
        text_key = "input" if kind == "custom" else "arguments"
        given = piece.get(kind) or {}
        call = self._calls_by_index.get(piece.get("index"))
        if call is None or (given.get("name") and _starts_another_call(piece, call)):
            call = {"id": "", "type": kind, kind: {"name": "", text_key: ""}}
            self._calls.append(call)
            self._calls_by_index[piece.get("index")] = call
        call.update({key: value for key, value in piece.items() if value and key not in ("index", kind)})
        if given.get("name") and given["name"] != call[kind]["name"]:
            call[kind]["name"] += given["name"]
        call[kind][text_key] += given.get(text_key) or ""

    def assembled(self) -> JsonObject:
        message: JsonObject = {"role": "assistant", "content": None}
        message.update({key: "".join(pieces) for key, pieces in self._texts.items()})
        if self._calls:
            message["tool_calls"] = deepcopy(self._calls)
        return {**self._body, "choices": [{"message": message, "finish_reason": self._finish_reasons[0]}]}

    def read(self, body: JsonObject) -> FollowedReply:
        message = openai_chat.decode_reply(body).message
        finish_reason = body["choices"][0].get("finish_reason")
        if finish_reason == "error":
            return FollowedReply("error")
        if finish_reason == "length":
            message = Message.parse(message.raw | {"finish_reason": "length"})
        return FollowedReply("whole", (message,), tokens_of(body), str(body.get("id") or ""), message.calls)

    def rename_body(self, body: JsonObject) -> None:
        for choice in objects_in(body.get("choices")):
            for function in _functions(choice.get("message") or {}):
                self.names.rename_call(function)

    def rename_event(self, event: JsonObject) -> None:
        for choice in objects_in(event.get("choices")):
            for piece in objects_in((choice.get("delta") or {}).get("tool_calls")):
                self._rename_piece((choice.get("index"), piece.get("index")), piece)

    def _rename_piece(self, place: object, piece: JsonObject) -> None:
        function = piece.get("function") or {}
        if function.get("name") and (piece.get("id") is not None or place not in self.renamers):
            self.renamers[place] = self.names.key_renamer(function["name"])
        self.names.rename_tool(function)
        if isinstance(function.get("arguments"), str) and place in self.renamers:
            function["arguments"] = self.renamers[place].feed(function["arguments"])


def _starts_another_call(piece: JsonObject, call: JsonObject) -> bool:
    """Gemini gives its calls no index, or all the same one, and sends each of them whole."""
    return "index" not in piece or piece.get("id") == "" or piece.get("id") not in (None, call["id"])


def _functions(message: JsonObject) -> Iterator[JsonObject]:
    for call in objects_in(message.get("tool_calls")):
        yield from objects_in([call.get("function")])
