"""Writes one history as each vendor and each tracer would, as input for the codecs under test."""

import json


def _calls(message):
    return [
        (c["id"], c["function"]["name"], json.loads(c["function"]["arguments"]))
        for c in message.get("tool_calls", [])
    ]


def _parts(message, text, call, result):
    if message["role"] == "tool":
        return [result(message["tool_call_id"], message["content"])]
    parts = [call(*one) for one in _calls(message)]
    if message["content"]:
        parts.insert(0, text(message["content"]))
    return parts


def _role(message, **renamed):
    return renamed.get(message["role"], message["role"])


def anthropic(message):
    blocks = _parts(
        message,
        lambda text: {"type": "text", "text": text},
        lambda id_, name, given: {"type": "tool_use", "id": id_, "name": name, "input": given},
        lambda id_, text: {"type": "tool_result", "tool_use_id": id_, "content": text},
    )
    return [{"role": _role(message, tool="user"), "content": blocks}]


def responses(message):
    kind = "output_text" if message["role"] == "assistant" else "input_text"
    return _parts(
        message,
        lambda text: {"type": "message", "role": message["role"], "content": [{"type": kind, "text": text}]},
        lambda id_, name, given: {
            "type": "function_call",
            "id": "fc",
            "call_id": id_,
            "name": name,
            "arguments": json.dumps(given),
        },
        lambda id_, text: {"type": "function_call_output", "call_id": id_, "output": text},
    )


def gemini(message):
    parts = _parts(
        message,
        lambda text: {"text": text},
        lambda id_, name, given: {"functionCall": {"id": id_, "name": name, "args": given}},
        lambda id_, text: {"functionResponse": {"id": id_, "response": text}},
    )
    return [{"role": _role(message, tool="user", assistant="model"), "parts": parts}]


def bedrock(message):
    blocks = _parts(
        message,
        lambda text: {"text": text},
        lambda id_, name, given: {"toolUse": {"toolUseId": id_, "name": name, "input": given}},
        lambda id_, text: {"toolResult": {"toolUseId": id_, "content": [{"text": text}]}},
    )
    return [{"role": _role(message, tool="user"), "content": blocks}]


def genai(message):
    parts = _parts(
        message,
        lambda text: {"type": "text", "content": text},
        lambda id_, name, given: {"type": "tool_call", "id": id_, "name": name, "arguments": given},
        lambda id_, text: {"type": "tool_call_response", "id": id_, "response": text},
    )
    return [{"role": message["role"], "parts": parts}]


def langchain(message):
    made = [{"id": id_, "name": name, "args": given} for id_, name, given in _calls(message)]
    kind = _role(message, user="human", assistant="ai")
    return [
        {
            "type": kind,
            "content": message["content"] or "",
            "tool_calls": made,
            "tool_call_id": message.get("tool_call_id"),
        }
    ]


def langchain_stored(message):
    return [{"type": one["type"], "data": one} for one in langchain(message)]


def langchain_serialised(message):
    return [
        {"lc": 1, "id": ["langchain", f"{one.pop('type').title()}Message"], "kwargs": one}
        for one in langchain(message)
    ]


SHAPES = (anthropic, responses, gemini, bedrock, genai, langchain, langchain_stored, langchain_serialised)


def written(shape, messages):
    return [item for message in messages for item in shape(message)]


def gist(messages):
    """Reduce messages, as `show` prints them, to their roles, texts and calls."""

    def text(content):
        return (
            "".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""
        )

    return [(m["role"], text(m.get("content")), [call[1:] for call in _calls(m)]) for m in messages]


# Each tracer writes one span, given its trace, id, parent, kind, start, session, input and output.


def otel_span(trace, id_, parent, kind, start, session, asked, answered):
    attributes = {
        "gen_ai.operation.name": {"model": "chat", "tool": "execute_tool", "agent": "invoke_agent"}[kind],
        "gen_ai.conversation.id": session,
        "gen_ai.input.messages": asked and json.dumps(written(genai, asked)),
        "gen_ai.output.messages": answered and json.dumps(written(genai, answered)),
    }
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items() if value]
    span = {
        "traceId": trace,
        "spanId": id_,
        "parentSpanId": parent,
        "startTimeUnixNano": f"17{start:017}"[:10] + f"{start:03}000000",
    }
    return {"resourceSpans": [{"scopeSpans": [{"spans": [span | {"attributes": listed}]}]}]}


def openinference_span(trace, id_, parent, kind, start, session, asked, answered):
    attributes = {"openinference.span.kind": {"model": "LLM"}.get(kind, kind.upper()), "session.id": session}
    for side, messages in (("input", asked), ("output", answered)):
        for number, message in enumerate(messages):
            at = f"llm.{side}_messages.{number}.message"
            attributes |= {
                f"{at}.{key}": message[key] for key in ("role", "content", "tool_call_id") if message.get(key)
            }
            for index, (call_id, name, given) in enumerate(_calls(message)):
                call = f"{at}.tool_calls.{index}.tool_call"
                attributes |= {
                    f"{call}.id": call_id,
                    f"{call}.function.name": name,
                    f"{call}.function.arguments": json.dumps(given),
                }
    ordered = dict(sorted(attributes.items()))
    return {
        "context": {"trace_id": trace, "span_id": id_},
        "parent_id": parent,
        "start_time": start,
        "attributes": ordered,
    }


def langfuse_span(trace, id_, parent, kind, start, session, asked, answered):
    return {
        "traceId": trace,
        "id": id_,
        "parentObservationId": parent,
        "type": {"model": "GENERATION"}.get(kind, kind.upper()),
        "startTime": f"2026-01-01T00:00:00.{start:03}Z",
        "sessionId": session,
        "input": json.dumps(asked) if asked else None,
        "output": json.dumps(answered[0]) if answered else None,
    }


def langsmith_span(trace, id_, parent, kind, start, session, asked, answered):
    return {
        "trace_id": trace,
        "id": id_,
        "parent_run_id": parent,
        "run_type": {"model": "llm", "agent": "chain"}.get(kind, kind),
        "start_time": f"2026-01-01T00:00:00.{start:03}",
        "session_id": "the-project",
        "extra": {"metadata": {"thread_id": session}},
        "inputs": {"messages": [written(langchain_serialised, asked)]},
        "outputs": {"generations": [[{"message": one} for one in written(langchain_serialised, answered)]]}
        if answered
        else None,
    }


TRACERS = (otel_span, openinference_span, langfuse_span, langsmith_span)
