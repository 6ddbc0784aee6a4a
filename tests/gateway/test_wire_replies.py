"""Following a reply: however its bytes are cut, what it held, how it ended, and what the app is given."""

import gzip
import json
import random
import tracemalloc
import zlib

import brotli
import pytest

from migrator.core.fingerprints import fingerprint
from migrator.gateway.wire import read_request, replies
from migrator.gateway.wire.compression import zstd
from migrator.hooks.agent_changes import Changes, ServedTool
from tests.support.streams import APIS, TOKENS, Answer, dumps, events, whole_body

SSE = "text/event-stream; charset=utf-8"
JSON = "application/json"
TEXT = 'Voilà 注文 🙂 "id"\n\ndata: [DONE]\n\n\u2028 "message_stop" \\'
NESTED = {"id": 'a "id": \\', "more": {"id": [1, {"id": 2}]}, "list": ["id", "id"], "é": "id"}
ANSWER = Answer(TEXT, [("c1", "find", NESTED), ("c2", "other", {"id": 7})])
OWN_CALLS = [("lookup", {"order": NESTED["id"], **NESTED}), ("other", {"id": 7})]
del OWN_CALLS[0][1]["id"]
RENAMED = Changes(tools=[ServedTool("lookup", {"name": "find"}, True, {"id": "order"})])
every_api = pytest.mark.parametrize("api", APIS)


def follower(api, content_type=SSE, changes=None, encoding="", **options):
    body = {"messages": [], "input": [], "stream": content_type == SSE}
    request = read_request(api, json.dumps(body).encode())
    return request.rewrite(None, changes or Changes(), **options).follow(content_type, encoding)


def follow(api, chunks, *arguments, **options):
    following = follower(api, *arguments, **options)
    given = b"".join(map(following.feed, chunks)) + following.flush()
    return given, following.result()


def sse(*data):
    return [f"data: {one if isinstance(one, str) else dumps(one)}\n\n".encode() for one in data]


def cut(stream, rng):
    places = sorted(rng.sample(range(len(stream)), rng.choice((1, 5, 50, len(stream) // 2))))
    return [stream[start:end] for start, end in zip([0, *places], [*places, len(stream)], strict=True)]


def respelled(stream, rng):
    """The same events, in another of the spellings that server-sent events allow."""
    stream = stream.replace(b"\n\n", rng.choice((b"\n\n", b"\n\n: ping\n\n", b"\nid: 1\n\n")))
    stream = stream.replace(b"data: {", rng.choice((b"data: {", b"data:{", b"data: {\ndata: ")))
    stream = rng.choice((b"", b"\xef\xbb\xbf")) + stream
    return stream.replace(b"\n", rng.choice((b"\n", b"\r\n")))


def calls(reply):
    return [(call.name, call.parsed) for call in reply.open_calls]


@every_api
def test_a_stream_reads_as_the_body_that_it_adds_up_to(api):
    _, streamed = follow(api, events(api, ANSWER))
    _, whole = follow(api, [dumps(whole_body(api, ANSWER)).encode()], JSON)

    assert streamed == whole
    assert (whole.ending, whole.tokens, whole.response_id) == ("whole", TOKENS, "r1")
    assert [message.text for message in whole.messages] == [TEXT]
    assert calls(whole) == [("find", NESTED), ("other", {"id": 7})]


@every_api
def test_any_split_and_spelling_gives_the_same_reply_and_the_same_bytes(api):
    _, expected = follow(api, events(api, ANSWER))
    for seed in range(40):
        rng = random.Random(seed)
        stream = respelled(b"".join(events(api, ANSWER)), rng)

        assert follow(api, cut(stream, rng)) == (stream, expected), seed


@every_api
def test_no_truncation_is_whole(api):
    answer = Answer("Hé [DONE]", [("c1", "find", {"id": 1})], piece=20)
    for content_type, sent in (
        (SSE, b"".join(events(api, answer))),
        (JSON, dumps(whole_body(api, answer)).encode()),
    ):
        following = follower(api, content_type)
        for byte in sent:
            reply = following.result()
            assert (reply.ending != "whole", reply.messages, following.has_last_event) == (True, (), False)
            following.feed(bytes([byte]))
        assert following.result().ending == "whole"


@every_api
def test_the_last_event_is_noticed_with_the_chunk_that_completes_it(api):
    for seed in range(20):
        following = follower(api)
        noticed = []
        for chunk in cut(b"".join(events(api, ANSWER)), random.Random(seed)):
            following.feed(chunk)
            noticed.append(following.has_last_event)

        assert noticed.index(True) == len(noticed) - 1


def test_a_chat_stream_needs_its_finish_reasons_but_may_end_without_done():
    *begun, finish, _, done = events("chat", Answer("Hello there"))

    assert follow("chat", begun)[1].ending == "cut_short"
    assert follow("chat", [*begun, done])[1].ending == "cut_short"
    assert follow("chat", [*begun, *sse({"choices": [{"index": 1}]}), finish])[1].ending == "cut_short"
    assert follow("chat", [*begun, finish])[1].ending == "whole"


@every_api
def test_a_stream_that_ends_early_in_good_order_never_gives_a_part_of_the_reply(api):
    answer = Answer("Hello there", [("c1", "find", {"id": 1})], piece=6)
    stream = b"".join(events(api, answer))
    whole = follow(api, [stream])[1].messages

    for size in range(0, len(stream), 3):
        reply = follow(api, [stream[:size]])[1]
        assert reply.ending == "cut_short" or (api == "chat" and reply.messages == whole)


@pytest.mark.parametrize(
    ("api", "error"),
    [
        ("chat", {"error": {"message": "overloaded"}}),
        ("chat", {"choices": [{"index": 0, "delta": {}, "finish_reason": "error"}]}),
        ("responses", {"type": "error", "code": "server_error"}),
        ("responses", {"type": "response.failed", "response": {"status": "failed"}}),
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error"}}),
    ],
)
def test_an_error_event_is_not_undone_by_a_last_event(api, error):
    stream = events(api, ANSWER)

    _, reply = follow(api, [*stream[:4], *sse(error), stream[-1]])

    assert (reply.ending, reply.messages) == ("error", ())


@every_api
def test_the_app_gets_a_renamed_call_under_its_own_names_however_the_stream_is_cut(api):
    for seed in range(30):
        rng = random.Random(seed)
        answer = Answer(TEXT, ANSWER.calls, piece=rng.choice((1, 2, 3, 7, 200)))
        stream = respelled(b"".join(events(api, answer)), rng)

        given, reply = follow(api, cut(stream, rng), SSE, RENAMED)

        assert calls(reply) == OWN_CALLS
        assert follow(api, [given])[1] == reply
        assert given == follow(api, [stream], SSE, RENAMED)[0]
        assert b'"find"' not in given


def test_the_deltas_of_a_renamed_responses_call_add_up_to_its_arguments():
    given, _ = follow("responses", events("responses", ANSWER), SSE, RENAMED)

    seen = [json.loads(line[6:]) for line in given.split(b"\n") if line.startswith(b"data: ")]
    first = [event for event in seen if event.get("item_id") == "fc_c1"]
    assert "".join(event["delta"] for event in first[:-1]) == first[-1]["arguments"]
    assert json.loads(first[-1]["arguments"]) == OWN_CALLS[0][1]
    assert [event["sequence_number"] for event in seen] == list(range(len(seen)))


@every_api
def test_a_renamed_call_in_a_whole_body_is_given_back(api):
    given, reply = follow(api, cut(dumps(whole_body(api, ANSWER)).encode(), random.Random(1)), JSON, RENAMED)

    assert calls(reply) == calls(follow(api, [given], JSON)[1]) == OWN_CALLS


@every_api
def test_a_reply_without_a_renamed_call_keeps_its_bytes(api):
    answer = Answer("find", [("c2", "other", {"id": 7})])
    body = json.dumps(whole_body(api, answer), indent=1).encode()

    assert follow(api, events(api, answer), SSE, RENAMED)[0] == b"".join(events(api, answer))
    assert follow(api, [body], JSON, RENAMED)[0] == body


def test_usage_that_only_the_gateway_asked_for_is_counted_and_hidden():
    given, reply = follow("chat", cut(b"".join(events("chat", ANSWER)), random.Random(1)), ask_usage=True)

    assert given == b"".join(events("chat", ANSWER, usage=False))
    assert reply.tokens == TOKENS


def test_usage_that_comes_with_the_finish_reason_is_not_hidden():
    stream = sse(
        {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": {"total_tokens": 5}}, "[DONE]"
    )

    assert follow("chat", stream, ask_usage=True)[0] == b"".join(stream)


@pytest.mark.parametrize("place", [{}, {"index": 0}])
def test_whole_calls_without_an_id_or_an_index_of_their_own_stay_apart(place):
    pieces = [
        {**place, "id": "", "function": {"name": "find", "arguments": dumps({"id": n})}} for n in (1, 2)
    ]
    stream = sse({"choices": [{"delta": {"tool_calls": pieces}, "finish_reason": "stop"}]}, "[DONE]")

    given, reply = follow("chat", stream, SSE, RENAMED)

    assert calls(reply) == calls(follow("chat", [given])[1]) == [("lookup", {"order": n}) for n in (1, 2)]


def test_signed_thinking_is_put_together_and_a_pause_is_told():
    deltas = [{"thinking": "Let me "}, {"thinking": "see."}, {"signature": "c2ln"}]
    stream = sse(
        {"type": "message_start", "message": {"id": "m", "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
        *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
        {"type": "message_delta", "delta": {"stop_reason": "pause_turn"}},
        {"type": "message_stop"},
    )

    _, reply = follow("anthropic", stream)

    [message] = reply.messages
    assert message.raw["content"] == [{"type": "thinking", "thinking": "Let me see.", "signature": "c2ln"}]
    assert (reply.paused, message.cut_off) == (True, False)


@pytest.mark.parametrize(
    ("api", "finished", "limited"),
    [
        ("chat", b'"stop"', b'"length"'),
        ("responses", b"completed", b"incomplete"),
        ("anthropic", b"end_turn", b"max_tokens"),
    ],
)
def test_a_reply_that_met_its_token_limit_is_marked(api, finished, limited):
    _, reply = follow(api, [event.replace(finished, limited) for event in events(api, Answer("Hello"))])

    assert (reply.ending, reply.messages[0].cut_off) == ("whole", True)


def test_only_the_built_in_calls_that_the_app_must_answer_are_open():
    output = [
        {"type": "web_search_call", "id": "w"},
        {"type": "shell_call", "call_id": "hosted"},
        {"type": "shell_call_output", "call_id": "hosted"},
        {"type": "computer_call", "call_id": "click"},
        {"type": "mcp_approval_request", "id": "approve"},
    ]

    _, reply = follow("responses", [dumps({"status": "completed", "output": output}).encode()], JSON)

    assert [call.id for call in reply.open_calls] == ["click", "approve"]


def test_a_response_that_is_queued_in_the_background_is_not_whole():
    assert follow("responses", [b'{"id": "r", "status": "queued", "output": []}'], JSON)[1].ending == "unread"


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("br", brotli.compress), ("zstd", zstd.compress)],
)
def test_a_compressed_reply_is_read_from_a_copy(encoding, compress, monkeypatch):
    stream = b"".join(events("chat", ANSWER))
    packed = compress(stream)

    assert follow("chat", cut(packed, random.Random(1)), encoding=encoding) == (
        packed,
        follow("chat", [stream])[1],
    )
    assert follow("chat", [stream], encoding=encoding)[1].ending == "unread"
    monkeypatch.setattr(replies, "MOST_REPLY_BYTES", 1000)
    assert follow("chat", [packed], encoding=encoding)[1].ending == "unread"


@pytest.mark.parametrize("content_type", [SSE, JSON])
def test_a_reply_past_the_limit_is_relayed_but_not_kept(content_type, monkeypatch):
    monkeypatch.setattr(replies, "MOST_REPLY_BYTES", 1000)
    chunks = [b"x" * 300] * 20

    given, reply = follow("chat", chunks, content_type, RENAMED)

    assert (given, reply.ending) == (b"".join(chunks), "unread")


def test_a_long_stream_takes_much_less_memory_than_its_bytes():
    stream = events("chat", Answer("word" * 6000, piece=4))
    following = follower("chat")
    tracemalloc.start()
    for event in stream:
        following.feed(event)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert held < sum(map(len, stream)) / 2
    assert following.result().messages[0].text == "word" * 6000


@every_api
def test_events_of_any_wrong_shape_raise_nothing(api):
    def damaged(value, rng):
        if rng.random() < 0.03:
            return rng.choice((None, 1, "x", [], {}, [None], [[1]], {"a": {}}, True))
        if isinstance(value, dict):
            return {key: damaged(inner, rng) for key, inner in value.items()}
        return [damaged(inner, rng) for inner in value] if isinstance(value, list) else value

    answer = Answer("Hi", [("c1", "find", {"id": 1})], piece=20)
    *data, last = [event.partition(b"data: ")[2].strip().decode() for event in events(api, answer)]
    endings = set()
    for seed in range(300):
        rng = random.Random(seed)
        stream = sse(*(dumps(damaged(json.loads(one), rng)) for one in data), last)
        body = dumps(damaged(whole_body(api, answer), rng)).encode()
        endings.add(follow(api, stream, SSE, RENAMED, ask_usage=True)[1].ending)
        endings.add(follow(api, [body], JSON, RENAMED)[1].ending)

    assert endings >= {"whole", "unread"}


def test_an_echo_has_the_fingerprint_of_the_reply():
    def echoed(api, *items):
        [message] = read_request(api, dumps({"messages": items, "input": items}).encode()).history
        return fingerprint(message)

    answer = Answer("One moment.\n", [("c1", "find", {"a": 2.0, "b": "é"})])
    function = {"name": "find", "arguments": '{"b": "\\u00e9", "a": 2}'}
    parts = [{"type": "text", "text": "One moment.", "cache_control": {"type": "ephemeral"}}]
    use = {"type": "tool_use", "id": "c1", "name": "find", "input": {"b": "é", "a": 2}}
    chat = {"role": "assistant", "content": parts, "tool_calls": [{"id": "new", "function": function}]}
    prints = {fingerprint(follow(api, events(api, answer))[1].messages[0]) for api in APIS}

    assert prints == {
        echoed("chat", chat),
        echoed(
            "responses",
            {"role": "assistant", "content": "One moment."},
            {"type": "function_call", **function},
        ),
        echoed("anthropic", {"role": "assistant", "content": [*parts, use]}),
    }
    assert len(prints) == 1
    assert echoed("chat", chat | {"content": None}) == echoed("chat", chat | {"content": ""}) not in prints
    images = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]} for url in "ab"]
    assert echoed("chat", images[0]) != echoed("chat", images[1])


def text_chunk(text, index=0, finish_reason=None, **fields):
    choice = {"index": index, "delta": {"content": text}, "logprobs": None, "finish_reason": finish_reason}
    return {"id": "r1", "choices": [choice], "obfuscation": "x", **fields}


def test_what_comes_with_a_piece_of_text_in_a_chat_stream_is_read_too():
    begun = [text_chunk("A"), text_chunk(' "b"\\')]
    ends = [text_chunk("", finish_reason="stop"), text_chunk("", 1, "stop"), "[DONE]"]
    more = [text_chunk("no", 1), text_chunk("c", usage={"total_tokens": 7})]
    _, reply = follow("chat", sse(*begun, *more, *ends))
    assert (reply.messages[0].text, reply.tokens) == ('A "b"\\c', 7)

    _, reply = follow("chat", sse(*begun, text_chunk("c", error="overloaded"), *ends))
    assert reply.ending == "error"
