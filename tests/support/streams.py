"""Builds the replies of chat completions, Responses and Anthropic Messages, whole or as their APIs stream them."""

import json
from dataclasses import dataclass, field

APIS = ("chat", "responses", "anthropic")
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "anthropic": "/v1/messages"}
TOKENS = 110


@dataclass
class Answer:
    """What a model says. Each call is an id, a name and the arguments."""

    text: str = ""
    calls: list = field(default_factory=list)
    id: str = "r1"
    piece: int = 3
    """How many characters a delta holds."""
    signature: str = ""
    """If it is set, an Anthropic reply starts with thinking that has this signature."""

    def pieces(self, text):
        return [text[start : start + self.piece] for start in range(0, len(text), self.piece)]


def dumps(value):
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def whole_body(api, answer):
    return {"chat": _chat_body, "responses": _responses_body, "anthropic": _anthropic_body}[api](answer)


def events(api, answer, usage=True):
    """Returns the bytes of each event. Only a chat stream can be without `usage`."""
    if api == "chat":
        chunks = _chat_chunks(answer)[: None if usage else -1]
        return [*(f"data: {dumps(chunk)}\n\n".encode() for chunk in chunks), b"data: [DONE]\n\n"]
    named = _responses_events(answer) if api == "responses" else _anthropic_events(answer)
    return [f"event: {event['type']}\ndata: {dumps(event)}\n\n".encode() for event in named]


def _chat_body(answer):
    message = {"role": "assistant", "content": answer.text or None}
    if answer.calls:
        message["tool_calls"] = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": dumps(arguments)}}
            for call_id, name, arguments in answer.calls
        ]
    return {
        "id": answer.id,
        "object": "chat.completion",
        "created": 1,
        "model": "test",
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if answer.calls else "stop"}
        ],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": TOKENS},
    }


def _chat_chunks(answer):
    body = _chat_body(answer)
    [choice] = body["choices"]
    deltas = [{"role": "assistant", "content": ""}, *({"content": one} for one in answer.pieces(answer.text))]
    for index, call in enumerate(choice["message"].get("tool_calls", ())):
        function = call["function"]
        deltas.append({"tool_calls": [{**call, "index": index, "function": function | {"arguments": ""}}]})
        for piece in answer.pieces(function["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]})
    head = body | {"object": "chat.completion.chunk"}
    return [*(head | {"choices": [one], "usage": None} for one in choices), head | {"choices": []}]


def _responses_body(answer):
    output = []
    if answer.text:
        content = [{"type": "output_text", "text": answer.text, "annotations": []}]
        output.append({"type": "message", "id": f"msg_{answer.id}", "role": "assistant", "content": content})
    for call_id, name, arguments in answer.calls:
        item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": name}
        output.append(item | {"arguments": dumps(arguments)})
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": TOKENS}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    return {
        "id": answer.id,
        "object": "response",
        "created_at": 1,
        "model": "test",
        "status": "completed",
        "output": [item | {"status": "completed"} for item in output],
        "usage": usage,
    }


def _responses_events(answer):
    body = _responses_body(answer)
    begun = body | {"status": "in_progress", "output": [], "usage": None}
    made = [{"type": "response.created", "response": begun}]
    for index, item in enumerate(body["output"]):
        place = {"output_index": index, "item_id": item["id"]}
        empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
        made.append({"type": "response.output_item.added", "output_index": index, "item": item | empty})
        if item["type"] == "message":
            place["content_index"] = 0
            part = item["content"][0] | {"text": ""}
            made.append({"type": "response.content_part.added", **place, "part": part})
            for piece in answer.pieces(answer.text):
                made.append({"type": "response.output_text.delta", **place, "delta": piece})
        else:
            for piece in answer.pieces(item["arguments"]):
                made.append({"type": "response.function_call_arguments.delta", **place, "delta": piece})
            done = {"name": item["name"], "arguments": item["arguments"]}
            made.append({"type": "response.function_call_arguments.done", **place, **done})
        made.append({"type": "response.output_item.done", "output_index": index, "item": item})
    made.append({"type": "response.completed", "response": body})
    return [event | {"sequence_number": number} for number, event in enumerate(made)]


def _anthropic_body(answer):
    content = [{"type": "text", "text": answer.text}] if answer.text else []
    if answer.signature:
        content.insert(0, {"type": "thinking", "thinking": "Let me see.", "signature": answer.signature})
    for call_id, name, arguments in answer.calls:
        content.append({"type": "tool_use", "id": call_id, "name": name, "input": arguments})
    return {
        "id": answer.id,
        "type": "message",
        "role": "assistant",
        "model": "test",
        "content": content,
        "stop_reason": "tool_use" if answer.calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 10},
    }


def _anthropic_events(answer):
    body = _anthropic_body(answer)
    begun = body | {"content": [], "stop_reason": None, "usage": body["usage"] | {"output_tokens": 1}}
    made = [{"type": "message_start", "message": begun}, {"type": "ping"}]
    for index, block in enumerate(body["content"]):
        if block["type"] == "text":
            empty = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in answer.pieces(block["text"])]
        elif block["type"] == "thinking":
            empty = block | {"thinking": "", "signature": ""}
            deltas = [{"type": f"{key}_delta", key: block[key]} for key in ("thinking", "signature")]
        else:
            empty = block | {"input": {}}
            pieces = answer.pieces(dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        made.append({"type": "content_block_start", "index": index, "content_block": empty})
        made += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        made.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": body["stop_reason"], "stop_sequence": None}
    made.append({"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}})
    return [*made, {"type": "message_stop"}]
