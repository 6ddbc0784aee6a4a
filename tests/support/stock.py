"""A change that makes the desk look a bike up, which the recording has no result for."""

import json

from tests.support.desk import V2, agent, calls, conversation, user

SESSION = conversation("s", user("Is bike 1 free?"), agent("Bike 1 is free."))


def looks_up(asked):
    last = asked.messages[-1]
    if asked.prompt != V2:
        return "Bike 1 is free."
    if last["role"] == "user":
        return calls("find_bike", bike=1, day="today")
    return f"Bike 1 is {last['content']}."


def replay_with(project, tools, *, code=0):
    """Replays the session with this as the `tools` key, and returns its report."""
    project.agent.behaviour = looks_up
    file = project.write("tools.yaml", json.dumps({"tools": tools}))
    [report] = project.ok("replay", project.traces([SESSION]), "--to", "v2.md", "--tools", file, code=code)
    return report


def sources(report):
    [turn] = report["turn_comparisons"]
    return [call["result_source"] for call in turn["tool_call_comparison"]["new_tool_calls"]]
