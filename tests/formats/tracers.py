"""Writes an agent's whole run, with its tools' spans and its root's answer, as each tracer would."""

import json
from dataclasses import dataclass, field, replace

from tests.formats import shapes
from tests.formats.shapes import written
from tests.support import desk

PROMPT = {"role": "system", "content": desk.V1}


@dataclass(frozen=True)
class Step:
    """One span. A model's `input` and `output` are lists of messages, and any other's are text."""

    id: str
    parent: str | None
    kind: str
    input: object = None
    output: object = None
    name: str = "step"
    call_id: str = ""
    trace: str = "t"
    start: int = field(default=0, compare=False)


def in_order(steps):
    return [replace(step, start=start) for start, step in enumerate(steps, 1)]


def steps_of(messages):
    """List the spans of a conversation: a trace for each turn, whose root has the question and the answer."""
    steps = []
    for at, message in enumerate(messages):
        if message["role"] == "user":
            root = f"root{at}"
            answer = next(m for m in messages[at:] if m["role"] == "assistant" and "tool_calls" not in m)
            step = Step(root, None, "agent", message["content"], answer["content"], "desk")
        elif message["role"] == "assistant":
            step = Step(f"model{at}", root, "model", [PROMPT, *messages[:at]], [message], "chat")
        else:
            call = next(
                c for m in messages for c in m.get("tool_calls", []) if c["id"] == message["tool_call_id"]
            )
            name, arguments = call["function"].values()
            step = Step(f"tool{at}", root, "tool", arguments, message["content"], name, call["id"])
        steps.append(replace(step, trace=f"t-{root}"))
    return in_order(steps)


def _otel(step, attributes, **more):
    common = {"session.id": "s"}
    if step.kind != "model":
        common |= {"input.value": step.input, "output.value": step.output}
    if step.kind == "tool":
        common |= {"gen_ai.tool.name": step.name, "gen_ai.tool.call.id": step.call_id}
    ids = {"trace_id": step.trace, "span_id": step.id, "parent_span_id": step.parent}
    return {**ids, "name": step.name, "start_time": step.start, "attributes": common | attributes, **more}


def _operation(step):
    names = {"model": "chat", "tool": "execute_tool", "agent": "invoke_agent", "other": "chain"}
    return {"gen_ai.operation.name": names[step.kind]}


def _sides(step):
    return zip(("input", "output"), (step.input, step.output), strict=True) if step.kind == "model" else ()


def genai(step):
    sides = {
        f"gen_ai.{side}.messages": json.dumps(written(shapes.genai, said)) for side, said in _sides(step)
    }
    return [_otel(step, _operation(step) | sides)]


def _events(step):
    for side, said in _sides(step):
        for message in said:
            body = {key: message[key] for key in ("content", "tool_calls") if message.get(key)}
            if side == "output":
                yield "gen_ai.choice", {"index": 0, "message": body}
            else:
                yield f"gen_ai.{message['role']}.message", body | {"id": message.get("tool_call_id")}


def genai_events(step):
    events = [
        {"name": name, "attributes": {"gen_ai.event.content": json.dumps(body)}}
        for name, body in _events(step)
    ]
    return [_otel(step, _operation(step), events=events)]


def genai_logs(step):
    ids = {"trace_id": step.trace, "span_id": step.id}
    logs = [
        {**ids, "event_name": name, "body": body, "timestamp": step.start + number / 1000}
        for number, (name, body) in enumerate(_events(step))
    ]
    return [_otel(step, _operation(step)), *logs]


def adot(step):
    def logged(message):
        [converse] = shapes.bedrock(message)
        return {"role": message["role"], "content": {"content": json.dumps(converse["content"])}}

    body = {side: {"messages": list(map(logged, said))} for side, said in _sides(step)}
    record = {
        "traceId": step.trace,
        "spanId": step.id,
        "body": body,
        "attributes": {"event.name": "a.tracer"},
    }
    return [_otel(step, _operation(step)), *([record] if body else [])]


def openllmetry(step):
    attributes = {} if step.kind == "model" else {"traceloop.span.kind": step.kind}
    for side, said in _sides(step):
        for number, message in enumerate(said):
            at = f"gen_ai.{'prompt' if side == 'input' else 'completion'}.{number}"
            attributes |= {
                f"{at}.{key}": message[key] for key in ("role", "content", "tool_call_id") if message.get(key)
            }
            for index, call in enumerate(message.get("tool_calls", [])):
                fields = {"id": call["id"], **call["function"]}
                attributes |= {f"{at}.tool_calls.{index}.{key}": value for key, value in fields.items()}
    return [_otel(step, attributes)]


def _shape(tracer, step):
    said = [side for _, side in _sides(step)] or [[], []]
    return tracer(step.trace, step.id, step.parent, step.kind, step.start, "s", *said)


def openinference(step):
    return [_otel(step, _shape(shapes.openinference_span, step)["attributes"])]


def langfuse(step):
    span = _shape(shapes.langfuse_span, step) | {"name": step.name}
    return [span if step.kind == "model" else span | {"input": step.input, "output": step.output}]


def langsmith(step):
    run = _shape(shapes.langsmith_span, step) | {"name": step.name}
    if step.kind == "model":
        return [run]
    return [run | {"inputs": {"input": step.input or ""}, "outputs": step.output and {"output": step.output}}]


def braintrust(step):
    output = step.output
    if step.kind == "model":
        output = [{"index": 0, "message": message} for message in output]
    kind = {"model": "llm", "tool": "tool"}.get(step.kind, "task")
    ids = {
        "root_span_id": step.trace,
        "span_id": step.id,
        "span_parents": [step.parent] if step.parent else [],
    }
    described = {"span_attributes": {"type": kind, "name": step.name}, "metadata": {"session_id": "s"}}
    return [{**ids, **described, "metrics": {"start": step.start}, "input": step.input, "output": output}]


def without_history(step):
    """Langfuse, as the tracers of the Claude Agent SDK write it: only a turn's first call has an input."""
    [span] = langfuse(step)
    if step.kind == "model":
        is_first = step.input[-1]["role"] == "user"
        span["input"] = json.dumps([step.input[0], step.input[-1]] if is_first else {"content": "role"})
    return [span]


DIALECTS = (
    genai,
    genai_events,
    genai_logs,
    adot,
    openllmetry,
    openinference,
    langfuse,
    langsmith,
    braintrust,
    without_history,
)


def export(dialect, steps):
    return [record for step in steps for record in dialect(step)]
