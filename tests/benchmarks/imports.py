"""Imports of JSON Lines, and of ten times as many."""

import json

from tests.benchmarks.figures import Figure
from tests.benchmarks.processes import MIGRATOR, cost_of
from tests.formats.shapes import otel_span
from tests.support import desk

PROMPT = "Answer briefly and politely. " * 70


def conversation(number):
    return [desk.hire(number, PROMPT)]


def spans(number):
    said = desk.hire(number, PROMPT)["messages"]
    return [
        otel_span(f"t{number}-{at > 2}", f"m{at}", None, "model", at, f"s{number}", said[:at], [said[at]])
        for at in (2, 4, 6)
    ]


def measure(folder):
    for records, size in ((conversation, 5000), (spans, 2000)):
        costs = []
        for count in (size, 10 * size):
            (place := folder / f"{records.__name__}-{count}").mkdir()
            with (place / "traces.jsonl").open("w") as file:
                file.writelines(json.dumps(one) + "\n" for number in range(count) for one in records(number))
            costs.append(cost_of(place, *MIGRATOR, "import", "traces.jsonl"))
        small, large = costs
        name = f"{10 * size:,} sessions as {records.__name__}, against {size:,}"
        yield Figure(f"{name}: time", large.seconds, small.seconds, "s", 12)
        yield Figure(f"{name}: memory", large.megabytes, small.megabytes, "MB", 1.5)
