"""A refund desk that streams and has one tool, on each vendor's own SDK and on the Vercel AI SDK.

None of them knows of migrator. Only the base URL and the header `x-session-id` are there for the gateway.
"""

import json
from collections import defaultdict

import anthropic
import httpx
import openai

from tests.integration.team.scenario import MODEL, refund_result

KEY = "sk-app"
PROMPT = "You make refunds. You are speaking with {{customer}}. Be brief.\n\nNever promise a date."
SCHEMA = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
REFUND = {"name": "refund", "description": "Refunds an order.", "parameters": SCHEMA}


class Desk:
    """`say` has one turn, and returns its last reply. It is called for several sessions at once."""

    def __init__(self):
        self.histories = defaultdict(list)
        self.refunded = []

    def say(self, session_id, customer, text):
        history = self.histories[session_id]
        history.append({"role": "user", "content": text})
        prompt = PROMPT.replace("{{customer}}", customer)
        while not (reply := self.ask(prompt, history, {"x-session-id": session_id})):
            pass
        return reply

    def run(self, name, arguments):
        return {"refund": self.refund}[name](**arguments)

    def refund(self, order_id):
        self.refunded.append(order_id)
        return refund_result(order_id)


class ChatDesk(Desk):
    def __init__(self, url):
        super().__init__()
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY)

    def ask(self, prompt, history, headers):
        with self.client.chat.completions.stream(
            model=MODEL,
            messages=[{"role": "system", "content": prompt}, *history],
            tools=[{"type": "function", "function": REFUND}],
            extra_headers=headers,
        ) as stream:
            message = stream.get_final_completion().choices[0].message
        history.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls or ():
            result = self.run(call.function.name, json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return None if message.tool_calls else message.content


class ResponsesDesk(Desk):
    def __init__(self, url):
        super().__init__()
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY)

    def ask(self, prompt, history, headers):
        response = self.respond(instructions=prompt, input=history, extra_headers=headers)
        history += [item.model_dump(exclude_none=True) for item in response.output]
        return self.answer_calls(response, history)

    def respond(self, **request):
        with self.client.responses.stream(
            model=MODEL, tools=[{"type": "function", **REFUND}], **request
        ) as stream:
            return stream.get_final_response()

    def answer_calls(self, response, history):
        calls = [item for item in response.output if item.type == "function_call"]
        for call in calls:
            result = self.run(call.name, json.loads(call.arguments))
            history.append({"type": "function_call_output", "call_id": call.call_id, "output": result})
        return None if calls else response.output_text


class ChainedResponsesDesk(ResponsesDesk):
    """It leaves the history with the vendor, and sends only what is new."""

    def __init__(self, url):
        super().__init__(url)
        self.previous = defaultdict(lambda: openai.omit)

    def ask(self, prompt, history, headers):
        session_id = headers["x-session-id"]
        response = self.respond(
            instructions=prompt,
            input=history,
            previous_response_id=self.previous[session_id],
            extra_headers=headers,
        )
        self.previous[session_id] = response.id
        history.clear()
        return self.answer_calls(response, history)


class AnthropicDesk(Desk):
    def __init__(self, url):
        super().__init__()
        self.client = anthropic.Anthropic(base_url=url, api_key=KEY)

    def ask(self, prompt, history, headers):
        with self.client.messages.stream(
            model="claude-test",
            max_tokens=500,
            thinking={"type": "adaptive"},
            system=[{"type": "text", "text": prompt, "cache_control": {"type": "ephemeral"}}],
            messages=history,
            tools=[{"name": "refund", "description": REFUND["description"], "input_schema": SCHEMA}],
            extra_headers=headers,
        ) as stream:
            blocks = stream.get_final_message().content
        history.append({"role": "assistant", "content": blocks})
        results = [
            {"type": "tool_result", "tool_use_id": block.id, "content": self.run(block.name, block.input)}
            for block in blocks
            if block.type == "tool_use"
        ]
        if results:
            history.append({"role": "user", "content": results})
        return None if results else blocks[-1].text


class NodeDesk:
    """Talks to ai_sdk/app.mjs."""

    def __init__(self, port):
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=300, trust_env=False)
        self.refunded = []

    def say(self, session_id, customer, text):
        turn = {"sessionId": session_id, "prompt": PROMPT.replace("{{customer}}", customer), "text": text}
        answer = self.client.post("/", json=turn, headers={"connection": "close"})
        assert answer.is_success, answer.text
        self.refunded += answer.json()["refunded"]
        return answer.json()["reply"]
