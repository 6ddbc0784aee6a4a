"""A bike shop's support agent. `python app.py` has it answer twelve customers, and prints one of the replies."""

import json
import os
import urllib.request

import migrator  # added

MODEL = "simulated"
BASE_URL = "http://127.0.0.1:8099/v1"
PROMPT = "You answer for a bike shop. Look an order up before you say anything about it."
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "find_order",
            "description": "Says where an order is.",
            "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}},
        },
    }
]


def find_order(order):
    return "shipped" if order % 2 else "being packed"


def ask_model(messages, tools):
    body = json.dumps({"model": MODEL, "messages": messages, "tools": tools}).encode()
    headers = {"content-type": "application/json"}
    if key := os.environ.get("MODEL_KEY"):
        headers["authorization"] = f"Bearer {key}"
    request = urllib.request.Request(f"{BASE_URL}/chat/completions", body, headers)
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.load(response)["choices"][0]["message"]


def my_agent(messages, tools):
    """Returns all that the agent adds to the conversation: its tool calls, their results and its reply."""
    added = [ask_model(messages, tools)]
    while calls := added[-1].get("tool_calls"):
        for call in calls:
            result = find_order(**json.loads(call["function"]["arguments"]))
            added.append({"role": "tool", "tool_call_id": call["id"], "content": result})
        added.append(ask_model([*messages, *added], tools))
    return added


def main():
    today = migrator.Instructions(PROMPT, TOOLS, {"name": MODEL})  # added
    with migrator.connect_sync("sqlite:///.migrator/store.db", fallback=today) as pins:  # added
        for number in range(1, 13):
            question = {"role": "user", "content": f"Where is order {100 + number}?"}
            with pins.turn(f"customer-{number}") as turn:  # added
                added = my_agent(turn.messages([question]), turn.instructions.tools)  # changed
                turn.record([question, *added])  # added
    print(f"customer: {question['content']}")
    print(f"agent:    {added[-1]['content']}")


if __name__ == "__main__":
    main()
