"""Draws what a runbook would do, and what it changes in the instructions."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby, islice, pairwise

from textual.content import Content

from migrator.core.costs import describe_cost
from migrator.core.instructions import Instructions, describe_change
from migrator.core.migration import Migration
from migrator.core.plans import Plan
from migrator.core.runbook import Runbook
from migrator.core.steps import Approve, Migrate, MoveLabel, NewSessions, Rehearse, Step, Watch
from migrator.text import plural
from migrator.tui.render.rows import Row, fact, facts, note, row, section
from migrator.tui.render.text import BAD, GOOD, MUTED, WARN, joined, line, prose
from migrator.tui.render.word_diff import word_diff
from migrator.views.instructions import describe_rename
from migrator.views.labels import describe_prompt_origins
from migrator.views.plans import (
    describe_earlier_handovers,
    describe_left_out,
    describe_live_tools,
    describe_members,
    describe_metrics,
    describe_origins,
    describe_staging,
)

_MOST_CONCERNS = 50
_MOST_CHANGES = 5
_CONTEXT_CHARACTERS = 12
_SIGN_COLOURS = {"-": BAD, "+": GOOD, "~": WARN, " ": MUTED}


def plan_rows(plan: Plan, changes: Iterable[Row] = ()) -> Iterator[Row]:
    """Yield what a run would do: to which sessions, at what cost, in which steps and with which checks.

    `changes` is the diff, for a screen that has no pane for it. It comes early, so that it is on the first page.
    """
    runbook = plan.migration.runbook
    cohort = plan.cohort
    left_alone = {
        "on other instructions": cohort.on_other_instructions,
        "already there": cohort.already_there,
        "not active": cohort.dormant,
    }
    yield from facts("Cannot run", (line(obstacle, f"bold {BAD}") for obstacle in plan.obstacles))
    yield fact("Reason", runbook.reason)
    yield fact("Cohort", line(plural(len(cohort.members), "session"), "bold"))
    yield fact("Estimate", describe_estimate(plan))
    yield from section("What changes", changes)
    details = [
        *facts("Chosen", map(line, describe_members(plan))),
        *facts("Left out", map(line, describe_left_out(plan))),
        *facts("From", map(prose, describe_origins(plan))),
        *facts("Prompts", map(line, describe_prompt_origins(plan.migration))),
        *facts("Staging", map(line, describe_staging(plan))),
        *facts("Left alone", (f"{count:,} {why}" for why, count in left_alone.items() if count)),
        *facts("Handover", describe_earlier_handovers(plan)),
    ]
    yield from section("Warnings", (note(warning, WARN) for warning in plan.notes), WARN)
    yield from section("Cohort", details)
    yield from section("Steps", _step_rows(plan))
    yield from section("Preflight", _preflight_rows(plan))
    yield from section("Checks", _check_policy_rows(plan.migration))


def describe_estimate(plan: Plan) -> str:
    estimate = plan.estimate
    if not estimate.model_calls:
        return "no model calls"
    tokens = estimate.input_tokens + estimate.output_tokens
    usage = f"about {plural(estimate.model_calls, 'model call')}, {tokens:,} tokens"
    if estimate.cost is None:
        return f"{usage}; no prices are set"
    return f"{usage}; {describe_cost(estimate.cost, plan.migration.currency)}"


def _step_rows(plan: Plan) -> Iterator[Row]:
    for index, step in enumerate(plan.migration.runbook.steps):
        effect = _describe_step(step, plan.sizes.get(index, 0), plan.migration)
        yield row(line(index + 1, MUTED), line(step, "bold"), effect, widths=(2, 15))


def _describe_step(step: Step, size: int, migration: Migration) -> str:
    match step:
        case Rehearse():
            return f"Replay {plural(size, 'session')}. Changes nothing."
        case Approve():
            return "Wait for a person."
        case Migrate():
            return f"Snapshot and move {plural(size, 'session')}."
        case Watch():
            return "Check real turns as they are served."
        case NewSessions():
            return "This share of the cohort's new sessions starts on the new instructions."
        case MoveLabel():
            return f"{migration.label_change}."
    if migration.runbook.sessions.is_partial:
        return "The cohort's new sessions get the new instructions."
    return "New sessions get the new instructions."


def _preflight_rows(plan: Plan) -> Iterator[Row]:
    if plan.is_clear:
        yield note("Nothing found.", GOOD)
    shown = plan.concerns[:_MOST_CONCERNS]
    width = min(18, max((len(concern.session_id) + 1 for concern in shown), default=0))
    for concern in shown:
        yield row(line(concern.session_id, WARN), concern.detail, widths=(width,))
    more = len(plan.concerns) - _MOST_CONCERNS
    if more > 0:
        yield note(f"And {more:,} more: `migrator plan --json` lists them all.")


def _check_policy_rows(migration: Migration) -> Iterator[Row]:
    runbook = migration.runbook
    sample = f"{runbook.replay.sample} of moved sessions"
    if runbook.replay.sample == "auto":
        sample = "until harm to 1% of sessions is ruled out"
    on_block = "rolls back" if runbook.on_block == "rollback" else "pauses"
    yield fact("Replay", f"{sample}; a suspect is confirmed by replaying it on both instructions")
    yield fact(
        "Gate", f"a cause holds the run, which {on_block} if half of the checked sessions have a firm cause"
    )
    yield fact("Method", migration.method)
    yield from facts("Metrics", map(line, describe_metrics(runbook)))
    yield from facts("Live tools", map(line, describe_live_tools(runbook)))


def change_rows(migration: Migration, pairs: Iterable[tuple[Instructions, Instructions]]) -> Iterator[Row]:
    """Yield each distinct diff between old and new instructions, and what the runbook says about the change."""
    diffs = dict.fromkeys(tuple(describe_change(old, new)) for old, new in pairs)
    if not diffs:
        yield note(f"No session is on {migration.old_label}.")
    for number, diff in enumerate(islice(diffs, _MOST_CHANGES), 1):
        if len(diffs) > 1:
            yield from section(f"Change {number} of {len(diffs)}", _diff_rows(diff))
        else:
            yield from _diff_rows(diff)
    yield from section("From the runbook", _runbook_rows(migration.runbook))


def changed_line_rows(pairs: Iterable[tuple[Instructions, Instructions]]) -> Iterator[Row]:
    """Yield only the changed lines of the first pair's diff, each cut to the one line that shows its change."""
    for old, new in islice(pairs, 1):
        changed = tuple(text for text in describe_change(old, new) if not text.startswith(" "))
        for drawn in _diff_rows(changed):
            sign, text = drawn.cells
            yield replace(drawn, cells=(sign, _from_first_change(text)), wrap=False)


def _from_first_change(text: Content) -> Content:
    """Drop the start of a line, up to a few words before the first that is marked as changed."""
    first_change = min((span.start for span in text.spans if span.end > span.start), default=0)
    start = text.plain.rfind(" ", 0, max(0, first_change - _CONTEXT_CHARACTERS))
    if start < 0:
        return text
    return line("…", MUTED) + text[start:]


def _runbook_rows(runbook: Runbook) -> Iterator[Row]:
    if runbook.expect:
        yield fact("Expected", runbook.expect)
    yield from facts("Renamed", (line(describe_rename(rename)) for rename in runbook.tools.renames))
    if runbook.handover:
        yield fact("Handover", runbook.handover)
    if runbook.rollback_handover:
        yield fact("On rollback", runbook.rollback_handover)
    probes = []
    for probe in runbook.probes:
        required = [line(f"has “{text}”", GOOD) for text in probe.includes]
        forbidden = [line(f"not “{text}”", BAD) for text in probe.excludes]
        probes.append(joined(probe.ask, *required, *forbidden))
    yield from facts("Probes", probes)


def _diff_rows(lines: tuple[str, ...]) -> Iterator[Row]:
    """Draw diff lines, each of which starts with a sign and a space.

    Where added lines directly follow removed ones, they are paired up and compared word by word.
    """
    blocks = []
    for sign, signed_lines in groupby(lines, lambda text: text[0]):
        blocks.append((sign, [text[2:] for text in signed_lines]))
    drawn = [[prose(text, _SIGN_COLOURS[sign]) for text in texts] for sign, texts in blocks]
    for block, ((sign, removed), (next_sign, added)) in enumerate(pairwise(blocks)):
        if sign != "-" or next_sign != "+":
            continue
        for index, (old, new) in enumerate(zip(removed, added, strict=False)):
            marked_old, marked_new = word_diff(old, new)
            if marked_old.spans or marked_new.spans:
                drawn[block][index] = marked_old
                drawn[block + 1][index] = marked_new
    for (sign, _), texts in zip(blocks, drawn, strict=True):
        for text in texts:
            yield row(Content.styled(sign, f"bold {_SIGN_COLOURS[sign]}"), text, widths=(1,))
