"""The rules that each vendor's API holds a request to, for a ModelServer. Each returns the one that is broken."""

import hashlib
import json
import re

from tests.support.model_server import Http, broken_rule


def signature(body, upto):
    """What Anthropic binds a thinking block to: the prompt, the tools and all earlier messages."""
    above = json.dumps([body.get("system"), body.get("tools"), body["messages"][:upto]])
    return hashlib.sha256(above.replace(', "cache_control": {"type": "ephemeral"}', "").encode()).hexdigest()


def anthropic(body):
    if "max_tokens" not in body or json.dumps(body).count("cache_control") > 4:
        return "max_tokens is required, and at most 4 blocks may be cached"
    if any(set(tool) - {"name", "description", "input_schema"} for tool in body.get("tools", [])):
        return "tools: extra inputs are not permitted"
    awaited, seen = [], set()
    for number, message in enumerate(body["messages"]):
        blocks = message["content"]
        if message["role"] != ("user", "assistant")[number % 2] or not blocks:
            return "roles must be user and assistant in turn, and not empty"
        if [block.get("tool_use_id") for block in blocks[: len(awaited)]] != awaited:
            return "tool_use ids were found without tool_result blocks immediately after"
        if sum(block["type"] == "tool_result" for block in blocks) != len(awaited):
            return "unexpected tool_use_id"
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if seen & set(awaited) or not all(re.fullmatch(r"[a-zA-Z0-9_-]+", id_) for id_ in awaited):
            return "tool_use ids must be unique and plain"
        seen |= set(awaited)
        if any(block["type"] == "text" and not block["text"].strip() for block in blocks):
            return "text blocks must not be blank"
        if any(b["type"] == "thinking" and b["signature"] != signature(body, number) for b in blocks):
            return "the thinking block is bound to a different conversation"
    return None if body["messages"][-1]["role"] == "user" else "the conversation must end with a user message"


def claude_says(*blocks, stop="end_turn", **usage):
    content = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    usage = {"input_tokens": 10, "output_tokens": 5, **usage}
    return Http(
        200, {"type": "message", "role": "assistant", "content": content, "stop_reason": stop, "usage": usage}
    )


def strict_template(body):
    """Qwen's and Gemma's, as vLLM applies them."""
    roles = [message["role"] for message in body["messages"]]
    if "system" in roles[1:]:
        return "System message must be at the beginning."
    return "Conversation roles must alternate" if "user user" in " ".join(roles) else broken_rule(body)


def gemini(body):
    calls = [call for message in body["messages"] for call in message.get("tool_calls", [])]
    signed = all("extra_content" in call for call in calls)
    return (
        broken_rule(body) if signed else "Function call is missing a thought_signature in functionCall parts."
    )


def reasoning_model(body):
    if "max_tokens" in body:
        return "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens'."
    return broken_rule(body)


def responses(body):
    """The Responses API's, when nothing is stored."""
    chat_only = {
        "messages",
        "max_tokens",
        "max_completion_tokens",
        "reasoning_effort",
        "response_format",
        "stop",
    }
    if unknown := sorted(body.keys() & {*chat_only, "verbosity"}):
        return f"Unknown parameter: '{unknown[0]}'."
    if any(
        set(tool) - {"type", "name", "description", "parameters", "strict"} for tool in body.get("tools", [])
    ):
        return "Unknown parameter in 'tools'."
    items = body["input"]
    for item, following in zip(items, [*items[1:], {}], strict=True):
        if item.get("type") == "reasoning" and not item.get("encrypted_content"):
            return f"Item with id '{item['id']}' not found. Items are not persisted when `store` is false."
        if item.get("type") == "reasoning" and "id" not in following:
            return "An item of type 'reasoning' was provided without its required following item."
    called = [item["call_id"] for item in items if item.get("type") == "function_call"]
    answered = [item["call_id"] for item in items if item.get("type") == "function_call_output"]
    return None if sorted(called) == sorted(answered) else "No tool output found for a function call."


def response_of(*output, status="completed", **fields):
    """A reply of the Responses API. Each of `output` is an item, or the text of a message."""
    items = [
        {
            "type": "message",
            "id": "msg_1",
            "role": "assistant",
            "content": [{"type": "output_text", "text": item}],
        }
        if isinstance(item, str)
        else item
        for item in output
    ]
    return Http(200, {"object": "response", "status": status, "error": None, "output": items, **fields})
