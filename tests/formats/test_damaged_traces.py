"""Drops and mangles the spans of whole traces. The result is the clean one, or there is a warning or an error."""

import copy
import json
import os
import random
from dataclasses import replace
from itertools import chain

import pytest

from migrator.core.errors import InputError
from migrator.formats.lenient_json import as_list, as_object, parse_if_json
from tests.formats import tracers
from tests.formats.reading import read
from tests.formats.shapes import gist
from tests.support.desk import agent, calls, result, user

SEEDS = int(os.environ.get("MIGRATOR_TEST_SEEDS", "15"))
PAYLOAD_KEYS = ("input", "output", "inputs", "outputs", "body", "request", "response")
PAYLOAD_ENDINGS = (".messages", ".value", "event.content", "call.result")
REAL_FILES = [
    "formats/langfuse/langgraph-python-2025-08-22.trace.json",
    "formats/langfuse/openai-agents-2025-09-30.trace.json",
    "formats/langsmith/sql-agent.runs.jsonl",
    "formats/openinference/nested-agents.spans.json",
    "formats/otel-genai/pydantic-ai.spans.json",
    "formats/otel-genai/tempo-legacy.otlp.json",
    "more-formats/autogen-2025-06-06.trace.json",
    "more-formats/claude-agent-2025-12-22.trace.json",
    "more-formats/langgraph-js-2025-10-30.trace.json",
    "more-formats/openai_agents_genai_adot_spans.json",
    "more-formats/smolagents_live_spans.json",
    "more-formats/vercel-aisdk-2025-11-17.trace.json",
]


def conversation(rng):
    messages = []
    for turn in range(rng.randint(1, 3)):
        messages.append(user(f"What would trip {turn} cost me?"))
        for step in range(rng.randint(0, 2)):
            ids = [f"c{turn}{step}{number}" for number in range(rng.randint(1, 2))]
            made = [
                calls(rng.choice(["find_bike", "book_bike"]), id_, bike=id_)["tool_calls"][0] for id_ in ids
            ]
            messages.append({"role": "assistant", "content": None, "tool_calls": made})
            messages += [result(json.dumps({"found": id_}), id_) for id_ in ids]
        messages.append(agent(f"Trip {turn} costs you ${rng.randint(10, 99)} in all."))
    return messages


def payloads(node):
    """Yield each logged input and output under `node`, as the object that has it and its key."""
    if isinstance(node, list):
        for item in node:
            yield from payloads(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            if value and (key in PAYLOAD_KEYS or key.endswith(PAYLOAD_ENDINGS)):
                yield node, key
            else:
                yield from payloads(value)


def as_json(value):
    return value if isinstance(value, str) else json.dumps(value)


def cut_off(value, rng):
    text = as_json(value)
    return text[: rng.randrange(min(4, len(text) - 1), len(text))]


def printed(value, _rng):
    return repr(parse_if_json(value))


def streamed(value, _rng):
    return f"data: {json.dumps({'delta': {'text': as_json(value)}})}\n\ndata: [DONE]\n"


def wrapped(value, _rng):
    return {"payload": parse_if_json(value)}


def removed(_value, _rng):
    return None


def mangle(records, rng):
    """Damage one JSON payload, or remove any one. Plain text that is cut or changed is still text."""
    found = list(payloads(records))
    if not found:
        return "nothing"
    holder, key = rng.choice(found)
    is_json = bool(as_object(holder[key]) or as_list(holder[key]))
    damages = [removed]
    if is_json:
        damages.append(cut_off)
    is_tools = "TOOL" in (holder.get("type"), holder.get("openinference.span.kind")) or "call.result" in key
    if is_json and not is_tools:  # a tool may give anything
        damages += [printed, streamed, wrapped]
    damage = rng.choice(damages)
    holder[key] = damage(holder[key], rng)
    return f"{damage.__name__} {key}"


def is_same(damaged, clean):
    """Where a framework and its client both log a call, the other's copy of a result may be wrapped in JSON."""

    def is_copy(message, original):
        role, text, _ = message
        return message == original or (role == original[0] == "tool" and json.dumps(original[1]) in text)

    return list(map(len, damaged)) == list(map(len, clean)) and all(
        map(is_copy, chain(*damaged), chain(*clean))
    )


def is_noticed(folder, records, clean):
    try:
        damaged = read(folder, records)
    except InputError:
        return True
    return is_same(damaged.sessions, clean.sessions) or bool(set(damaged.warnings) - set(clean.warnings))


@pytest.mark.parametrize("dialect", tracers.DIALECTS)
@pytest.mark.parametrize("seeds", [range(6), pytest.param(range(6, SEEDS), marks=pytest.mark.slow)], ids=str)
def test_damage_to_a_generated_trace_is_noticed(tmp_path, dialect, seeds):
    unnoticed = []
    for seed in seeds:
        rng = random.Random(seed)
        messages = conversation(rng)
        steps = tracers.steps_of(messages)
        if seed % 2:  # the roots do not log the answer
            steps = [step if step.parent else replace(step, input=None, output=None) for step in steps]
        clean = read(tmp_path, tracers.export(dialect, steps))
        assert (clean.sessions, clean.warnings) == ([gist(messages)], []), seed

        # A trace that is gone altogether leaves no sign, so each keeps one span.
        spared = {rng.choice([step for step in steps if step.trace == one.trace]).id for one in steps[::-1]}
        others = [step.id for step in steps if step.id not in spared]
        dropped = rng.sample(others, min(len(others), rng.randint(1, 2)))
        if not is_noticed(
            tmp_path, tracers.export(dialect, [s for s in steps if s.id not in dropped]), clean
        ):
            unnoticed.append((seed, dropped))

        records = copy.deepcopy(tracers.export(dialect, steps))
        damage = mangle(records, rng)
        if not is_noticed(tmp_path, records, clean):
            unnoticed.append((seed, damage))

        records = tracers.export(dialect, steps)
        lost = records.pop(rng.randrange(len(records)))
        if not is_noticed(tmp_path, records, clean):
            unnoticed.append((seed, lost))
    assert unnoticed == []


def test_damage_to_a_log_of_requests_is_noticed(tmp_path):
    for seed in range(SEEDS * 2):
        rng = random.Random(seed)
        messages = conversation(rng)
        log = [
            {
                "session_id": "s",
                "request": {"messages": step.input},
                "response": {"choices": [{"message": step.output[0]}]},
            }
            for step in tracers.steps_of(messages)
            if step.kind == "model"
        ]
        clean = read(tmp_path, log)
        assert (clean.sessions, clean.warnings) == ([gist(messages)], []), seed
        kept = [exchange for exchange in log[:-1] if rng.random() < 0.6] + log[-1:]
        assert is_noticed(tmp_path, kept, clean), seed
        mangle(log, rng)
        assert log[-1]["response"] is None or is_noticed(tmp_path, log, clean), (
            seed
        )  # as if the last call failed


def span_lists(node):
    """Yield each list of spans in a real file."""
    if isinstance(node, dict):
        for key, value in node.items():
            if key in ("spans", "observations") and value:
                yield value
            elif key not in (*PAYLOAD_KEYS, "attributes"):
                yield from span_lists(value)
    elif isinstance(node, list):
        for item in node:
            yield from span_lists(item)


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_FILES)
def test_damage_to_a_real_trace_is_noticed(tmp_path, data, name):
    text = (data / name).read_text()
    whole = list(map(json.loads, text.splitlines())) if name.endswith(".jsonl") else json.loads(text)
    text = json.dumps({"spans": whole} if isinstance(whole, list) else whole)
    clean = read(tmp_path, [json.loads(text)])
    count = sum(map(len, span_lists(json.loads(text))))
    unnoticed = []
    for seed in range(SEEDS):
        rng = random.Random(seed)
        damaged = json.loads(text)
        spans, position = [(spans, at) for spans in span_lists(damaged) for at in range(len(spans))][
            seed % count
        ]
        lost = spans.pop(position)
        was_run_by_last_code = lost.get("name") == "FinalAnswerTool"  # nothing else says that it is a tool
        if not was_run_by_last_code and not is_noticed(tmp_path, [damaged], clean):
            unnoticed.append((seed, lost.get("name")))

        damaged = json.loads(text)
        damage = mangle(damaged, rng)
        if not is_noticed(tmp_path, [damaged], clean):
            unnoticed.append((seed, damage))
    assert unnoticed == []
