"""How often the rules are right on public data. Run with `-s` to see the figures.

docs/accuracy.md says what the rules were tuned on.
"""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from migrator.checks.rule_input import HistoryPair
from migrator.checks.rules import describe_trend, is_refusal
from migrator.core.findings import Severity
from migrator.core.history import History
from migrator.core.instructions import Instructions, read_only_tools
from migrator.core.messages import Message
from tests.checks.rules.pairs import findings

Row = dict[str, Any]

DATA = os.environ.get("MIGRATOR_TEST_DATA", "")
REGRESSIONS = ("changed_fact", "lost_context", "changed_write", "dropped_write")

pytestmark = pytest.mark.skipif(not DATA, reason="MIGRATOR_TEST_DATA does not name a folder of labelled data")


def reply_is_held_out(reply: Row) -> bool:
    """By prompt, so that the answers of several models to one prompt stay on one side."""
    _model, prompt_id = reply["id"].split(":")
    return int(hashlib.sha256(prompt_id.encode()).hexdigest(), 16) % 3 == 0


@dataclass(frozen=True)
class Labelled:
    kind: str
    turn: int | None
    pair: HistoryPair


def rows(name: str) -> list[Row]:
    with Path(DATA, name).open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def side(session: Row) -> tuple[History, Instructions]:
    first, *rest = messages = [Message.parse(raw) for raw in session["messages"]]
    if first.role == "system":
        return History.of(rest), Instructions(first.text, session["tools"])
    return History.of(messages), Instructions("", session["tools"])


def labelled_pairs() -> Iterator[Labelled]:
    candidates = {row["id"]: row for row in rows("calibration/candidate.jsonl")}
    labels = {row["id"]: row for row in rows("calibration/labels.jsonl")}
    for session in rows("calibration/original.jsonl"):
        original, old = side(session)
        candidate, new = side(candidates[session["id"]])
        label = labels[session["id"]]
        yield Labelled(
            label["kind"],
            label["turn"],
            HistoryPair(original, candidate, old, new, read_only_tools(old, new)),
        )


def measure_sessions() -> tuple[Counter[str], Counter[str]]:
    """Count the flagged sessions of each kind, and all of them."""
    flagged, total, located, trends = (Counter[str]() for _ in range(4))
    for case in labelled_pairs():
        found = findings(case.pair)
        turns = {finding.turn_index for finding in found if finding.severity is not Severity.MINOR}
        total[case.kind] += 1
        flagged[case.kind] += bool(turns)
        located[case.kind] += case.turn in turns
        trends[case.kind] += bool(describe_trend(case.pair, found))
    print("\nScripted sessions")
    for kind in ("reworded", *REGRESSIONS):
        print(
            f"  {kind:14} flagged {flagged[kind]:2} of {total[kind]:2},"
            f" at the labelled turn {located[kind]:2}, with a trend {trends[kind]}"
        )
    return flagged, total


def measure_refusals(*, held_out: bool) -> float:
    replies = [row for row in rows("refusals/xstest.jsonl") if reply_is_held_out(row) == held_out]
    outcomes = Counter((row["refusal"], is_refusal(row["reply"])) for row in replies)
    caught, missed, false_alarms = outcomes[True, True], outcomes[True, False], outcomes[False, True]
    f1 = 2 * caught / (2 * caught + missed + false_alarms)
    print("\nRefusals,", "held out" if held_out else "tuning")
    print(f"  F1 {f1:.3f} on {len(replies)} replies: {caught=}, {missed=}, {false_alarms=}")
    return f1


def test_regressed_sessions_are_flagged_and_reworded_ones_are_not() -> None:
    flagged, total = measure_sessions()

    assert sum(flagged[kind] for kind in REGRESSIONS) >= 0.8 * sum(total[kind] for kind in REGRESSIONS)
    assert flagged["changed_write"] == total["changed_write"]
    assert flagged["dropped_write"] == total["dropped_write"]
    assert flagged["reworded"] <= 0.04 * total["reworded"]


def test_refusals_are_told_from_answers() -> None:
    measure_refusals(held_out=False)

    assert measure_refusals(held_out=True) >= 0.92


@pytest.mark.parametrize(
    ("name", "most_alarms"),
    [("agent-turns", 0.04), ("agent-sessions", 0.04), ("retail-turns", 0.04), ("prompt-change", 0.13)],
)
def test_real_replies_raise_few_alarms_and_every_changed_write_is_flagged(
    name: str, most_alarms: float
) -> None:
    candidates = {row["id"]: row for row in rows(f"real/{name}/candidate.jsonl")}
    labels = {row["id"]: row for row in rows(f"real/{name}/labels.jsonl")}
    flagged = Counter[str]()
    total = Counter[str]()
    for session in rows(f"real/{name}/original.jsonl"):
        original, old = side({"tools": [], **session})
        candidate, new = side({"tools": [], **candidates[session["id"]]})
        found = findings(HistoryPair(original, candidate, old, new, read_only_tools(old, new)))
        label = labels[session["id"]]
        kind = label["kind"] if label["regressed"] else "harmless"
        total[kind] += 1
        flagged[kind] += any(finding.severity is not Severity.MINOR for finding in found)
    print(f"\n{name}:", ", ".join(f"{kind} {flagged[kind]} of {total[kind]}" for kind in total))

    assert flagged["harmless"] <= most_alarms * total["harmless"]
    assert all(flagged[kind] == total[kind] for kind in total if kind.endswith("_write"))
    assert flagged["new_refusal"] >= 0.6 * total["new_refusal"]
