"""Tests that an image or file reaches each API in that API's form, or else leaves its turn unjudged."""

import json

import pytest

from migrator.core.instructions import Instructions
from migrator.core.models import Request
from migrator.formats.codecs import anthropic, decode_messages, openai_chat, responses_request
from migrator.formats.codecs.attachments import UnsendableError
from migrator.formats.codecs.outgoing import Dialect
from tests.support import desk
from tests.support.desk import agent, calls, result, user

DATA = "AB+/"
PNG = f"data:image/png;base64,{DATA}"
PDF = f"data:application/pdf;base64,{DATA}"
CODECS = (openai_chat, responses_request, anthropic)
IMAGE_SENT = {
    openai_chat: {"type": "image_url", "image_url": {"url": PNG}},
    responses_request: {"type": "input_image", "detail": "auto", "image_url": PNG},
    anthropic: {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
}
PDF_SENT = {
    openai_chat: {"type": "file", "file": {"filename": "attachment.pdf", "file_data": PDF}},
    responses_request: {"type": "input_file", "filename": "attachment.pdf", "file_data": PDF},
    anthropic: {
        "type": "document",
        "source": {"type": "base64", "media_type": "application/pdf", "data": DATA},
    },
}
IMAGES = [
    *IMAGE_SENT.values(),
    {"type": "image", "base64": DATA, "mime_type": "image/png"},
    {"type": "image", "data": DATA, "mimeType": "image/png"},
    {"type": "image", "image": PNG},
    {"type": "image", "image": {"format": "png", "source": {"bytes": DATA}}},
    {"type": "inline_data", "inline_data": {"mime_type": "image/png", "data": "AB-_"}},
    {"type": "blob", "modality": "image", "mime_type": "image/png", "content": DATA},
    {"type": "binary", "data": DATA, "media_type": "image/png", "identifier": "a1"},
    {"type": "image-url", "url": PNG, "force_download": False},
]
PDFS = [
    *PDF_SENT.values(),
    {"type": "file", "source_type": "base64", "data": DATA, "mime_type": "application/pdf"},
    {"type": "file", "mediaType": "application/pdf", "url": PDF},
    {"type": "inlineData", "inlineData": {"mimeType": "application/pdf", "data": DATA}},
    {"type": "document", "document": {"format": "pdf", "source": {"bytes": DATA}}},
    {"type": "resource", "resource": {"uri": "file:///a", "mimeType": "application/pdf", "blob": DATA}},
]
AUDIO = {"type": "input_audio", "input_audio": {"data": DATA, "format": "wav"}}


def sent(codec, *messages):
    request = Request(Instructions(""), tuple(decode_messages(messages)))
    return json.dumps(codec.encode_request(request, "m", Dialect()))


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(("shapes", "wanted"), [(IMAGES, IMAGE_SENT), (PDFS, PDF_SENT)], ids=["image", "PDF"])
def test_every_shape_of_attachment_is_sent_from_a_user_and_from_a_tool(codec, shapes, wanted):
    for shape in shapes:
        for messages in ([user([shape])], [user("Look."), calls("look"), result([shape])]):
            body = sent(codec, *messages).replace(', "detail": "auto"}', "}")
            assert json.dumps(wanted[codec]) in body, shape
            assert body.count(DATA) == 1


@pytest.mark.parametrize(
    "message",
    [
        {
            "role": "user",
            "content": [{"toolResult": {"toolUseId": "c1", "content": [{"image": IMAGES[6]["image"]}]}}],
        },
        {
            "parts": [
                {"function_response": {"id": "c1", "parts": [{"inline_data": IMAGES[7]["inline_data"]}]}}
            ]
        },
    ],
    ids=["bedrock", "gemini"],
)
def test_an_image_in_another_vendors_tool_result_is_kept(message):
    assert json.dumps(IMAGE_SENT[anthropic]) in sent(anthropic, user("Look."), calls("look"), message)


def test_the_chat_api_gets_a_results_image_after_all_the_results():
    both = calls("look") | {"tool_calls": calls("look")["tool_calls"] + calls("look", "c2")["tool_calls"]}
    body = json.loads(sent(openai_chat, user("Look."), both, result(IMAGES[:1]), result("dark", "c2")))
    assert [message["role"] for message in body["messages"]] == ["user", "assistant", "tool", "tool", "user"]


@pytest.mark.parametrize("codec", CODECS)
def test_a_result_that_is_the_apps_own_data_stays_text(codec):
    rows = [
        {"type": "file", "name": "lease.pdf"},
        {"type": "folder", "name": "old"},
        {"type": "file", "name": "a.txt", "content": "rent"},
        {"type": "document", "title": "Terms", "url": "https://example.com/t.pdf"},
        {"type": "profile", "url": "https://example.com/me.png"},
    ]
    assert json.dumps(json.dumps(rows)) in sent(codec, user("List."), calls("ls"), result(rows))
    mixed = [{"type": "text", "text": "Found:"}, rows[1]]
    assert "folder" in sent(codec, user("List."), calls("ls"), result(mixed))


@pytest.mark.parametrize(
    ("message", "takers"),
    [
        (user([AUDIO]), [openai_chat]),
        (
            user([{"type": "input_file", "file_url": "https://example.com/a.pdf"}]),
            [responses_request, anthropic],
        ),
        (user([{"type": "input_file", "file_id": "file-1"}]), [openai_chat, responses_request]),
        (user([{"type": "image", "source": {"type": "file", "file_id": "file_1"}}]), [anthropic]),
        (user([{"type": "file_data", "file_data": {"file_uri": "gs://a/b", "mime_type": "image/png"}}]), []),
        (user([{"type": "inline_data", "inline_data": {"mime_type": "video/mp4", "data": DATA}}]), []),
        (user([{"type": "image"}]), []),
        (user([{"type": "hologram"}]), []),
        (agent(IMAGES[:1]), []),
        ({"type": "compaction", "encrypted_content": "gist"}, [responses_request]),
    ],
)
def test_what_an_api_has_no_form_for_is_refused(message, takers):
    for codec in CODECS:
        if codec in takers:
            assert sent(codec, message) != sent(codec, user(""))
        else:
            with pytest.raises(UnsendableError):
                sent(codec, message)


def test_a_turn_whose_input_cannot_be_sent_is_unjudged_with_the_reason(project):
    project.configure(agent='api = "anthropic"')
    trace = project.traces([desk.conversation("s", user([AUDIO]), agent("Noted."))])
    [report] = project.cli("replay", trace, "--to", "v2.md", "--json").json
    assert report["verdict"] == "inconclusive"
    assert "(audio/wav), which cannot be sent to Anthropic's API" in json.dumps(report)
    assert not project.agent.requests


@pytest.mark.parametrize("codec", CODECS)
def test_the_keys_that_are_only_ours_are_never_sent(codec):
    marks = {"annotations": {"handoffTo": "refunds"}}
    tools = [desk.tool("a") | marks, {"type": "function", "function": {"name": "b", **marks}}]
    history = [
        user("Hi."),
        calls("a"),
        result("done"),
        agent("Done."),
        user("More."),
        calls("b"),
        result("ok"),
    ]
    messages = decode_messages(message | {"agent": "refunds"} for message in history)
    body = json.dumps(codec.encode_request(Request(Instructions("", tools), tuple(messages)), "m", Dialect()))
    assert not [word for word in ("agent", "annotations", "refunds") if word in body]
