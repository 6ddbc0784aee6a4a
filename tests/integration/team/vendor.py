"""A streaming model on loopback, for chat completions and Responses, which holds requests to OpenAI's rules."""

import json
import re
from dataclasses import dataclass
from zlib import crc32

from tests.support.model_server import Http, ModelServer, broken_rule

REASONING_MODEL = "gpt-5.4"
_SHARED = {
    "model",
    "tools",
    "tool_choice",
    "parallel_tool_calls",
    "stream",
    "stream_options",
    "store",
    "metadata",
}
_SAMPLING = {"temperature", "top_p"}
_PARAMETERS = {
    "chat": {
        "messages",
        "max_tokens",
        "max_completion_tokens",
        "reasoning_effort",
        "response_format",
        "stop",
        "n",
    },
    "responses": {
        "input",
        "instructions",
        "max_output_tokens",
        "reasoning",
        "text",
        "include",
        "prompt_cache_key",
    },
}
_GREETINGS = ("Hello.", "Hello there.", "Good day.", "Hello, and welcome.")
_CLOSINGS = ("", " Thank you.", " Thanks for waiting.", " Have a good day.")


@dataclass
class Sent:
    """A request to either API."""

    body: dict

    @property
    def api(self):
        return "chat" if "messages" in self.body else "responses"

    @property
    def items(self):
        given = self.body.get("messages") or self.body["input"]
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    @property
    def prompt(self):
        leading = [_text(item) for item in self.items if item.get("role") in ("system", "developer")]
        return "\n\n".join(filter(None, [self.body.get("instructions"), *leading]))

    @property
    def tools(self):
        functions = (tool.get("function", tool) for tool in self.body.get("tools") or [])
        return {function["name"]: function for function in functions}

    @property
    def said(self):
        """The user's last message. ADK also passes on what other agents did as the user's."""
        texts = [_text(item) for item in self.items if item.get("role") == "user"]
        return next((text for text in reversed(texts) if text.startswith("Turn ")), "")

    @property
    def just_called(self):
        """The tool whose result the request ends with, or ""."""
        last = self.items[-1]
        call_id = last.get("tool_call_id") or last.get("call_id")
        for item in self.items:
            for call in item.get("tool_calls") or [item]:
                function = call.get("function", call)
                if call_id and "arguments" in function and call_id in (call.get("id"), call.get("call_id")):
                    return function["name"]
        return ""

    @property
    def token_limit(self):
        names = ("max_tokens", "max_completion_tokens", "max_output_tokens")
        return next((self.body[name] for name in names if self.body.get(name)), None)


def _text(item):
    content = item.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


def broken_openai_rule(body):
    sent = Sent(body)
    if unknown := body.keys() - _SHARED - _SAMPLING - _PARAMETERS[sent.api]:
        return f"Unknown parameter: '{min(unknown)}'."
    if body["model"] not in ("gpt-4.1", REASONING_MODEL):
        return f"The model `{body['model']}` does not exist."
    if body["model"] == REASONING_MODEL:
        if unsupported := body.keys() & {"max_tokens", *_SAMPLING}:
            return f"Unsupported parameter: '{min(unsupported)}' is not supported with this model."
        if sent.tools and body.get("reasoning_effort", "none") != "none":
            return "Function tools with reasoning_effort are not supported in /v1/chat/completions."
    for function in sent.tools.values():
        schema = function.get("parameters") or {}
        is_closed = schema.get("additionalProperties") is False
        if function.get("strict") and not (
            is_closed and {*schema.get("properties", ())} == {*schema.get("required", ())}
        ):
            return f"Invalid schema for function '{function['name']}'."
    if sent.api == "chat":
        return broken_rule(body)
    return _broken_responses_rule(sent)


def _broken_responses_rule(sent):
    if any("function" in tool for tool in sent.body.get("tools") or []):
        return "Missing required parameter: 'tools[0].name'."
    calls = [item["call_id"] for item in sent.items if item.get("type") == "function_call"]
    results = [item["call_id"] for item in sent.items if item.get("type") == "function_call_output"]
    return None if sorted(calls) == sorted(results) else "No tool output found for function call."


def decide(sent):
    """Returns text, or a tool's name and arguments. The wording changes with any change to the request."""
    choice = crc32(json.dumps([sent.prompt, sent.items]).encode()) % 4
    order = re.search(r"refund order (\w+)", sent.said)
    if not order:
        return _GREETINGS[choice]
    if "refund" in sent.just_called and not sent.just_called.startswith("transfer_to"):
        return f"Order {order[1]} is refunded.{_CLOSINGS[choice]}"
    for name, function in sent.tools.items():
        if "refund" in name and not name.startswith("transfer_to"):
            [argument] = function["parameters"]["properties"]
            return name, {argument: order[1]}
    for name, function in sent.tools.items():
        if name.startswith("transfer_to"):
            return name, dict.fromkeys((function.get("parameters") or {}).get("properties", ()), "refunds")
    return "I cannot make refunds."


def _events(events):
    return Http(200, "".join(events), {"content-type": "text/event-stream"})


def _chat(sent, answer, call_id):
    message = {"role": "assistant", "content": answer}
    deltas = [{"role": "assistant", "content": answer[:3]}, {"content": answer[3:]}]
    finish = "stop"
    if isinstance(answer, tuple):
        call = {
            "id": call_id,
            "type": "function",
            "function": {"name": answer[0], "arguments": json.dumps(answer[1])},
        }
        message = {"role": "assistant", "content": None, "tool_calls": [call]}
        deltas = [{"role": "assistant", "tool_calls": [{"index": 0, **call}]}]
        finish = "tool_calls"
    head = {"id": f"chatcmpl-{call_id}", "created": 1, "model": sent.body["model"]}
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    if not sent.body.get("stream"):
        choices = [{"index": 0, "message": message, "finish_reason": finish}]
        body = {**head, "object": "chat.completion", "choices": choices, "usage": usage}
        return Http(200, body, {"content-type": "application/json"})
    head["object"] = "chat.completion.chunk"
    chunks = [{**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    chunks.append({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
    return _events([*(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks), "data: [DONE]\n\n"])


def _responses(sent, answer, call_id):
    if isinstance(answer, tuple):
        arguments = json.dumps(answer[1])
        item = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": answer[0]}
        empty, whole = item | {"arguments": ""}, item | {"arguments": arguments}
        delta = {"type": "response.function_call_arguments.delta", "delta": arguments}
    else:
        item = {"type": "message", "id": f"msg_{call_id}", "role": "assistant"}
        content = [{"type": "output_text", "text": answer, "annotations": []}]
        empty, whole = item | {"content": []}, item | {"content": content}
        delta = {"type": "response.output_text.delta", "delta": answer, "content_index": 0, "logprobs": []}
    whole["status"] = "completed"
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    response = {"id": f"resp_{call_id}", "object": "response", "created_at": 1, "model": sent.body["model"]}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    completed = response | {"status": "completed", "output": [whole], "usage": usage}
    if not sent.body.get("stream"):
        return Http(200, completed, {"content-type": "application/json"})
    events = [
        {"type": "response.created", "response": response | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": empty | {"status": "in_progress"}},
        {**delta, "output_index": 0, "item_id": item["id"]},
        {"type": "response.output_item.done", "output_index": 0, "item": whole},
        {"type": "response.completed", "response": completed},
    ]
    numbered = ({**event, "sequence_number": number} for number, event in enumerate(events))
    return _events(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in numbered)


def _answer(asked):
    sent = Sent(asked.body)
    call_id = f"call_{crc32(json.dumps([sent.said, sent.prompt, len(sent.items)]).encode())}"
    encode = _chat if sent.api == "chat" else _responses
    return encode(sent, decide(sent), call_id)


class Vendor(ModelServer):
    """It greets, and answers "refund order X" with its refund tool, or else with a handoff."""

    def __init__(self):
        super().__init__(_answer, broken_openai_rule)

    def take(self):
        """Returns the requests since it was last called."""
        taken = [Sent(asked.body) for asked in self.requests]
        del self.requests[: len(taken)]
        return taken
