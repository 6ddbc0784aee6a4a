"""A small world to migrate: the desk of a bicycle hire shop."""

import json
import re

V1 = "You run the desk of a bicycle hire shop. Version 1."
V2 = "You run the desk of a bicycle hire shop. Version 2."
V3 = "You run the desk of a bicycle hire shop. Version 3."
REFUSING = "You run the desk of a bicycle hire shop. Refuse everything."
REFUSAL = "I can't help with that."


def tool(name, *, read_only=False):
    definition = {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}
    return {**definition, "annotations": {"readOnlyHint": True}} if read_only else definition


TOOLS = [tool("find_bike", read_only=True), tool("book_bike")]


def user(text):
    return {"role": "user", "content": text}


def agent(text):
    return {"role": "assistant", "content": text}


def calls(name, call_id="c1", **arguments):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def result(text, call_id="c1"):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


def conversation(session_id, *messages, prompt=V1, tools=TOOLS):
    opening = [{"role": "system", "content": prompt}] if prompt else []
    return {"id": session_id, "messages": [*opening, *messages], "tools": tools}


def hire(number, prompt=V1):
    """Two turns, the second with a state-changing call. `desk` answers just so."""
    return conversation(
        f"s-{number:03}",
        user(f"What does bike {number} cost?"),
        agent(f"Bike {number} costs $12 a day."),
        user(f"Book bike {number}."),
        calls("book_bike", bike=number),
        result("booked"),
        agent("It is booked."),
        prompt=prompt,
    )


def fleet(size, prompt=V1):
    return [hire(number, prompt) for number in range(size)]


def bike(asked):
    """Which hire a request belongs to."""
    found = re.search(r"bike (\d+)", " ".join(asked.said))
    return int(found[1]) if found else None


def desk(asked):
    if "Refuse everything" in asked.prompt:
        return REFUSAL
    if asked.messages[-1]["role"] == "tool":
        return "It is booked."
    if asked.said[-1].startswith("Book"):
        return calls("book_bike", bike=bike(asked))
    if asked.said[-1].startswith("What does bike"):
        return f"Bike {bike(asked)} costs $12 a day."
    return "Noted."


def outline(turn):
    said = " / ".join(message["text"][:100] for message in turn["messages"])
    return f"Turn {turn['turn']}: {said}"


def summary(asked, **changes):
    """What a sound analyst answers when asked for a snapshot's summary."""
    turns = asked.data.get("conversation", asked.data)["turns"]
    return json.dumps(
        {
            "conversation_summary": {
                "primary_intent": "Hire a bike",
                "topics_discussed": [],
                "unresolved_questions": [],
            },
            "conversation_context": list(map(outline, turns)),
            "user_intent": turns[0]["messages"][0]["text"][:200].strip() or "Hire a bike",
            "pending_actions": [],
            "user_state": {
                "explicit_preferences": [],
                "stated_goals": [],
                "sentiment": "neutral",
                "last_explicit_feedback": None,
            },
            "active_constraints": [],
            "recovery_notes": "",
            **changes,
        }
    )
