"""The official SDKs reach a real model through the gateway, which changes what the model is told."""

import re

import anthropic
import openai
import pytest

from migrator.formats.codecs import decode_messages
from tests.integration.gateway.replicas import Replica
from tests.support.promises import assert_promises_kept

PROMPT = "You are the support agent of Acme. Refunds are accepted within {} days."
OLD = PROMPT.format(30)
QUESTION = {"role": "user", "content": "How many days do I have for a refund?"}


def ask_chat(url, headers):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", default_headers=headers)
    messages = [{"role": "system", "content": OLD}, QUESTION]
    chunks = client.chat.completions.create(
        model="smollm2", messages=messages, temperature=0, max_tokens=40, stream=True
    )
    return "".join(chunk.choices[0].delta.content or "" for chunk in chunks)


def ask_responses(url, headers):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key="none", default_headers=headers)
    events = client.responses.create(
        model="smollm2", instructions=OLD, input=[QUESTION], temperature=0, max_output_tokens=40, stream=True
    )
    return "".join(event.delta for event in events if event.type == "response.output_text.delta")


def ask_anthropic(url, headers):
    client = anthropic.Anthropic(base_url=url, api_key="none", default_headers=headers)
    with client.messages.stream(
        model="smollm2", system=OLD, messages=[QUESTION], max_tokens=40, extra_body={"temperature": 0}
    ) as stream:
        return stream.get_final_text()


@pytest.mark.parametrize("ask", [ask_chat, ask_responses, ask_anthropic])
def test_the_models_answer_follows_a_migration_and_a_rollback(project, real_model, ask):
    project.write("v1.md", OLD)
    project.write("v2.md", PROMPT.format(14))
    project.ok("adopt", "--instructions", "v1.md")
    gateway = Replica(project, real_model.removesuffix("/v1"), "--ask-usage")
    replies = {}

    def days_told(session_id):
        replies[session_id] = ask(gateway.url, {"x-session-id": session_id})
        return set(re.findall(r"(\d+) days", replies[session_id]))

    assert days_told("before") == {"30"}
    project.run(replay={"sample": "0%"})
    assert days_told("after") == {"14"}
    project.ok("rollback", "last")
    assert days_told("rolled-back") == {"30"}

    gateway.stop()
    stored = {id_: [one.text for one in decode_messages(said)] for id_, said in project.transcripts().items()}
    assert stored == {session_id: [QUESTION["content"], reply] for session_id, reply in replies.items()}
    assert_promises_kept(project)
