"""What a runbook would do, and what it changes in the instructions."""

from collections.abc import Iterable, Iterator
from itertools import groupby, islice, pairwise

from textual.content import Content

from migrator.core.instructions import Instructions, describe_change
from migrator.core.plans import Plan
from migrator.core.runbook import Approve, Migrate, Migration, Rehearse, Step, Watch
from migrator.text import plural
from migrator.tui.render.rows import Row, fact, facts, note, row, section
from migrator.tui.render.text import BAD, GOOD, MUTED, WARN, joined, line, prose
from migrator.tui.render.word_diff import word_diff

_MOST_CONCERNS = 50
_MOST_CHANGES = 5
_TONES = {"-": BAD, "+": GOOD, "~": WARN, " ": MUTED}


def overview(plan: Plan) -> Iterator[Row]:
    runbook, cohort = plan.migration.runbook, plan.cohort
    alone = {
        "on other instructions": cohort.on_other,
        "already there": cohort.already_there,
        "not active": cohort.dormant,
    }
    yield from facts("Cannot run", (line(obstacle, f"bold {BAD}") for obstacle in plan.obstacles))
    yield fact("Reason", runbook.reason)
    yield fact("Cohort", line(plural(len(cohort.members), "session"), "bold"))
    yield from facts("Left alone", (f"{count:,} {why}" for why, count in alone.items() if count))
    yield from facts("Handover", plan.describe_earlier_handovers())
    yield fact("Estimate", estimate(plan))
    yield from facts("Warning", (line(warning, WARN) for warning in plan.notes))
    steps = (
        row(
            line(number + 1, MUTED),
            line(step, "bold"),
            _effect(step, plan.sizes.get(number, 0)),
            widths=(2, 15),
        )
        for number, step in enumerate(runbook.steps)
    )
    yield from section("Steps", steps)
    yield from section("Preflight", _concerns(plan))
    yield from section("Checks", _checks(plan.migration))


def estimate(plan: Plan) -> str:
    guess = plan.estimate
    if not guess.model_calls:
        return "no model calls"
    cost = "no prices are set" if guess.cost is None else f"cost {guess.cost:,.2f}"
    return f"about {plural(guess.model_calls, 'model call')}, {guess.input_tokens + guess.output_tokens:,} tokens; {cost}"


def _effect(step: Step, size: int) -> str:
    match step:
        case Rehearse():
            return f"Replay {plural(size, 'session')}. Changes nothing."
        case Approve():
            return "Wait for a person."
        case Migrate():
            return f"Snapshot and move {plural(size, 'session')}."
        case Watch():
            return "Check real turns as they are served."
    return "New sessions get the new instructions."


def _concerns(plan: Plan) -> Iterator[Row]:
    if not plan.concerns:
        yield note("Nothing found.", GOOD)
    shown = plan.concerns[:_MOST_CONCERNS]
    width = min(18, max((len(concern.session_id) + 1 for concern in shown), default=0))
    for concern in shown:
        yield row(line(concern.session_id, WARN), concern.detail, widths=(width,))
    if (more := len(plan.concerns) - _MOST_CONCERNS) > 0:
        yield note(f"And {more:,} more: `migrator plan --json` lists them all.")


def _checks(migration: Migration) -> Iterator[Row]:
    runbook, policy = migration.runbook, migration.runbook.replay
    sample = (
        "until harm in 1% is ruled out" if policy.sample == "auto" else f"{policy.sample} of moved sessions"
    )
    then = "rolls back" if runbook.on_block == "rollback" else "pauses"
    yield fact("Replay", f"{sample}; what is flagged is confirmed in pairs")
    yield fact("Gate", f"the run holds for a cause, and {then} if half of those checked have a firm one")
    yield fact("Method", migration.method)


def changes(migration: Migration, pairs: Iterable[tuple[Instructions, Instructions]]) -> Iterator[Row]:
    diffs = dict.fromkeys(tuple(describe_change(old, new)) for old, new in pairs)
    if not diffs:
        yield note(f"No session is on {migration.old.label}.")
    for number, diff in enumerate(islice(diffs, _MOST_CHANGES), 1):
        yield from section(f"Change {number} of {len(diffs)}", _diff(diff)) if len(diffs) > 1 else _diff(diff)
    runbook = migration.runbook
    probes = (
        joined(
            probe.ask,
            *(line(f"has “{w}”", GOOD) for w in probe.includes),
            *(line(f"not “{w}”", BAD) for w in probe.excludes),
        )
        for probe in runbook.probes
    )
    beside = [
        *facts("Expected", filter(None, [runbook.expect])),
        *facts("Handover", filter(None, [runbook.handover])),
        *facts("On rollback", filter(None, [runbook.rollback_handover])),
        *facts("Probes", probes),
    ]
    yield from section("From the runbook", beside)


def _diff(lines: tuple[str, ...]) -> Iterator[Row]:
    """Lines that replace as many others are compared word by word."""
    runs = [(sign, [text[2:] for text in texts]) for sign, texts in groupby(lines, lambda text: text[0])]
    drawn = [[prose(text, _TONES[sign]) for text in texts] for sign, texts in runs]
    for at, ((sign, old), (next_sign, new)) in enumerate(pairwise(runs)):
        if (sign, next_sign) == ("-", "+"):
            for number, pair in enumerate(zip(old, new, strict=False)):
                left, right = word_diff(*pair)
                if left.spans or right.spans:
                    drawn[at][number], drawn[at + 1][number] = left, right
    for (sign, _), texts in zip(runs, drawn, strict=True):
        yield from (row(Content.styled(sign, f"bold {_TONES[sign]}"), text, widths=(1,)) for text in texts)
