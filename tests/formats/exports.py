"""Writes sessions as the rows that a database, Langfuse and LangSmith export, with the columns that they document."""

import csv
import io
import json
from datetime import datetime, timedelta

from tests.formats.shapes import gist, langchain_serialised, written
from tests.support import desk

START = datetime(2026, 3, 4, 9, 0, 0)


def as_csv(rows, **dialect):
    """Write rows that are lists, or rows that are objects under a header of their keys."""
    if rows and isinstance(rows[0], dict):
        rows = [list(rows[0]), *(row.values() for row in rows)]
    text = io.StringIO()
    cells = ([json.dumps(cell) if isinstance(cell, dict | list) else cell for cell in row] for row in rows)
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(cells)
    return text.getvalue()


def message_rows(conversation):
    return [
        {
            "session_id": conversation["id"],
            "created_at": START + timedelta(seconds=number),
            "role": message["role"],
            "content": message["content"],
            "tool_calls": json.dumps(message["tool_calls"]) if "tool_calls" in message else None,
            "tool_call_id": message.get("tool_call_id"),
        }
        for number, message in enumerate(conversation["messages"])
    ]


def _turns(conversation):
    """Yield each turn's trace id and question, and its model calls as their time, input and reply."""
    messages = conversation["messages"]
    starts = [at for at, message in enumerate(messages) if message["role"] == "user"]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        replies = [at for at in range(start, end) if messages[at]["role"] == "assistant"]
        calls = [(START + timedelta(seconds=at), messages[:at], messages[at]) for at in replies]
        yield f"{conversation['id']}-t{start}", messages[start]["content"], calls


def langfuse_tables(conversations):
    """Return the rows of each folder of a blob export."""
    tables = {"traces": [], "observations": [], "observations_v2": [], "scores": []}
    tools = {
        tool["function"]["name"]: json.dumps({"parameters": '{"type": "object"}'}) for tool in desk.TOOLS
    }
    for conversation in conversations:
        context = {"session_id": conversation["id"], "user_id": "u", "tags": ["live"]}
        for trace_id, question, calls in _turns(conversation):
            began = calls[0][0]
            common = {
                "project_id": "p",
                "environment": "default",
                "metadata": {"tenant": "acme"},
                "updated_at": began,
            }
            trace = {"id": trace_id, "timestamp": began, "name": "chat", **common}
            tables["traces"].append(trace | context | {"input": question, "output": calls[-1][2]["content"]})
            tables["scores"].append(trace | {"trace_id": trace_id, "value": 1, "data_type": "NUMERIC"})
            for time, asked, reply in calls:
                observation = {
                    "id": f"{trace_id}-{len(asked)}",
                    "trace_id": trace_id,
                    "type": "GENERATION",
                    "parent_observation_id": "",
                    "start_time": time,
                    "name": "call",
                    "level": "DEFAULT",
                    "input": json.dumps(asked),
                    "output": json.dumps(reply),
                    "provided_model_name": "m-1",
                    "tool_calls": [json.dumps(call) for call in reply.get("tool_calls", [])],
                    "tool_definitions": tools,
                    **common,
                }
                tables["observations"].append(observation)
                tables["observations_v2"].append(observation | context | {"trace_name": "chat"})
    return tables


def langsmith_runs(conversations):
    for conversation in conversations:
        for trace_id, question, calls in _turns(conversation):
            root = {
                "id": trace_id,
                "tenant_id": "workspace",
                "session_id": "project",
                "trace_id": trace_id,
                "parent_run_id": None,
                "parent_run_ids": [],
                "name": "chat",
                "run_type": "chain",
                "start_time": calls[0][0],
                "inputs": json.dumps({"question": question}),
                "outputs": json.dumps({"output": calls[-1][2]["content"]}),
                "extra": json.dumps({"metadata": {"thread_id": conversation["id"]}}),
            }
            yield root
            for time, asked, reply in calls:
                yield root | {
                    "id": f"{trace_id}-{len(asked)}",
                    "parent_run_id": trace_id,
                    "parent_run_ids": [trace_id],
                    "run_type": "llm",
                    "start_time": time,
                    "inputs": json.dumps({"messages": [written(langchain_serialised, asked)]}),
                    "outputs": json.dumps({"generations": [[{"message": langchain_serialised(reply)[0]}]]}),
                }


def expected(conversations):
    """Return each session's prompt and messages, as `sessions_in` should."""
    return {one["id"]: (one["messages"][0]["content"], gist(one["messages"][1:])) for one in conversations}


def sessions_in(reader, *paths):
    return {
        trace.transcript.session_id: (
            trace.instructions.prompt,
            gist([message.raw for message in trace.transcript.history.messages]),
        )
        for trace in reader.traces(paths)
    }
