"""Imports of JSON Lines, CSV and Parquet, and of ten times as many."""

import csv
import json
import random
from functools import partial

from tests.benchmarks.figures import Figure
from tests.benchmarks.processes import MIGRATOR, cost_of
from tests.formats.exports import message_rows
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


def rows(count):
    """Yield the sessions' rows newest first, so that each session is spread over the whole file.

    Tool results are long and random, so that a Parquet file grows as a real one does.
    """
    noise = random.Random(0)
    for position in reversed(range(len(desk.hire(0)["messages"]))):
        for number in range(count):
            row = message_rows(desk.hire(number, PROMPT))[position]
            if row["role"] == "tool":
                row["content"] = noise.randbytes(len(PROMPT) // 2).hex()
            yield row


def write_json_lines(records, path, count):
    with path.open("w") as file:
        file.writelines(json.dumps(one) + "\n" for number in range(count) for one in records(number))


def write_csv(path, count):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, next(rows(1)))
        writer.writeheader()
        writer.writerows(rows(count))


def write_parquet(path, count):
    import pyarrow.parquet

    table = pyarrow.Table.from_pylist(list(rows(count)))
    pyarrow.parquet.write_table(table, path, row_group_size=len(table))


KINDS = (
    ("conversation", "traces.jsonl", partial(write_json_lines, conversation), 5000),
    ("spans", "traces.jsonl", partial(write_json_lines, spans), 2000),
    ("CSV", "traces.csv", write_csv, 3000),
    ("Parquet in one row group", "traces.parquet", write_parquet, 3000),
)


def measure(folder):
    for kind, file, write, size in KINDS:
        costs = []
        for count in (size, 10 * size):
            (place := folder / f"{kind}-{count}").mkdir()
            write(place / file, count)
            costs.append(cost_of(place, *MIGRATOR, "import", file))
        small, large = costs
        name = f"{10 * size:,} sessions as {kind}, against {size:,}"
        yield Figure(f"{name}: time", large.seconds, small.seconds, "s", 12)
        yield Figure(f"{name}: memory", large.megabytes, small.megabytes, "MB", 1.5)
