"""Tests properties of the message codecs and the trace readers on seeded random input."""

import copy
import json
import random
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from migrator.core.errors import InputError
from migrator.core.instructions import Instructions
from migrator.core.models import Request
from migrator.formats.codecs import anthropic, decode_messages, openai_chat, responses_request
from migrator.formats.codecs.attachments import UnsendableError
from migrator.formats.codecs.outgoing import Dialect
from migrator.formats.traces.read_traces import read_traces
from migrator.formats.traces.request_logs import decode_request
from tests.formats import shapes
from tests.support import desk, vendors
from tests.support.model_server import broken_rule

TEXT = st.text(min_size=1, max_size=12).filter(str.strip)
ARGUMENTS = st.dictionaries(TEXT, st.integers() | TEXT | st.lists(st.booleans()), max_size=2)


@st.composite
def histories(draw):
    messages = []
    for _ in range(draw(st.integers(1, 3))):
        messages.append(desk.user(draw(TEXT)))
        for _ in range(draw(st.integers(0, 2))):
            ids = [f"c{len(messages)}_{number}" for number in range(draw(st.integers(1, 3)))]
            made = [
                {
                    "id": id_,
                    "type": "function",
                    "function": {"name": "find_bike", "arguments": json.dumps(draw(ARGUMENTS))},
                }
                for id_ in ids
            ]
            messages.append({"role": "assistant", "content": draw(st.none() | TEXT), "tool_calls": made})
            messages += [desk.result(draw(TEXT), id_) for id_ in ids]
        messages.append(desk.agent(draw(TEXT)))
    return [*messages, desk.user("And then?")]


@pytest.mark.parametrize("shape", shapes.SHAPES)
@settings(max_examples=25)
@given(histories())
def test_each_vendors_shape_reads_as_the_same_history(shape, history):
    decoded = decode_messages(shapes.written(shape, history))
    assert shapes.gist([message.raw for message in decoded]) == shapes.gist(history)
    assert [message.call_id for message in decoded] == [
        message.get("tool_call_id", "") for message in history
    ]


@pytest.mark.parametrize(("codec", "rules"), [(openai_chat, broken_rule), (anthropic, vendors.anthropic)])
@settings(max_examples=40)
@given(histories())
def test_a_request_reads_back_as_what_was_encoded(codec, rules, history):
    instructions = Instructions(desk.V1, [desk.tool("find_bike")])
    body = codec.encode_request(
        Request(instructions, tuple(decode_messages(history))), "m", Dialect(caches=True)
    )
    assert rules(body) is None
    read = decode_request(json.loads(json.dumps(body)))
    assert (read.instructions, shapes.gist([m.raw for m in read.messages])) == (
        instructions,
        shapes.gist(history),
    )


def test_an_image_goes_out_in_the_shape_of_either_api():
    block = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    part = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    for given_ in (block, part):
        request = Request(Instructions(""), tuple(decode_messages([desk.user([given_])])))
        assert openai_chat.encode_request(request, "m", Dialect())["messages"][0]["content"] == [part]
        assert anthropic.encode_request(request, "m", Dialect())["messages"][0]["content"] == [block]


def places(value):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(inner, dict | list):
            yield from places(inner)


def mangled(value, chance):
    """Drop, move or change the type of one value inside it, even inside JSON that is written as a string."""
    value = copy.deepcopy(value)
    found = list(places(value))
    outer, key = chance.choice(found)
    if (
        isinstance(outer[key], str)
        and outer[key].startswith(('{"', "[{"))
        and outer[key].endswith(("}", "]"))
    ):
        outer[key] = json.dumps(mangled(json.loads(outer[key]), chance))
    elif chance.random() < 0.2:
        del outer[key]
    else:
        other, at = chance.choice(found)
        outer[key] = chance.choice(
            [
                None,
                0,
                True,
                -1.5,
                "",
                "x\0\ud800",
                [],
                {},
                [[]],
                [None],
                [{}],
                {"a": []},
                copy.deepcopy(other[at]),
            ]
        )
    return value


def assert_read_or_refused(path, record):
    path.write_text(json.dumps(record))
    try:
        traces = list(read_traces([path]))
    except InputError as error:
        assert str(error).startswith(str(path))  # noqa: PT017
        return
    for trace in traces:
        request = Request(trace.instructions, trace.transcript.history.messages)
        for codec in (openai_chat, responses_request, anthropic):
            with suppress(UnsendableError):
                assert json.dumps(codec.encode_request(request, "m", Dialect()))


HIRE = desk.hire(1)["messages"]
SAMPLES = [
    *(
        {"messages": shapes.written(shape, HIRE[1:]), "system": "Be brief.", "tools": desk.TOOLS}
        for shape in shapes.SHAPES
    ),
    *(
        [
            tracer("t", "a", None, "agent", 1, "s", [], []),
            tracer("t", "b", "a", "model", 2, "s", HIRE[:-1], HIRE[-1:]),
        ]
        for tracer in shapes.TRACERS
    ),
    {"request": {"messages": HIRE[:2]}, "response": {"id": "r", "choices": [{"message": HIRE[2]}]}},
    [
        {
            "user_input": "Hi.",
            "assistant_output": "Hello.",
            "tool_calls": [{"name": "find_bike", "arguments": {"a": 1}}],
        }
    ],
    {
        "conversations": [
            {"from": "human", "value": "Hi."},
            {"from": "function_call", "value": '{"name": "find_bike"}'},
        ]
    },
]


@settings(max_examples=600, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(sample=st.sampled_from(SAMPLES), seed=st.integers())
def test_mangled_input_is_read_or_refused_clearly(tmp_path, sample, seed):
    assert_read_or_refused(tmp_path / "mangled.json", mangled(sample, random.Random(seed)))


@pytest.mark.slow
def test_mangled_real_exports_are_read_or_refused_clearly(tmp_path, data):
    chance = random.Random(1)
    for name in json.loads((data / "formats/expected.json").read_text()):
        text = (data / "formats" / name).read_text()
        sample = list(map(json.loads, text.splitlines())) if name.endswith("l") else json.loads(text)
        for _ in range(25):
            assert_read_or_refused(tmp_path / "mangled.json", mangled(sample, chance))
