"""Shows what a run changes as diffs: of each agent's prompt, tools and model settings."""

from collections.abc import Iterator
from difflib import SequenceMatcher

from migrator.core.instructions import Instructions, normalize_prompt, tool_name
from migrator.core.migration import Migration
from migrator.core.runs import Run
from migrator.core.values import JsonObject, to_json
from migrator.exports.redaction import Redact
from migrator.exports.report_blocks import Block, DiffLine, FactList, ReportHeading, Sentence, TextDiff
from migrator.exports.run_manifests import instruction_changes
from migrator.store import Tx
from migrator.text import plural
from migrator.views.instructions import describe_rename

_CONTEXT_LINES = 1
_MAX_LINES = 400
_NOTHING = Instructions("")


def describe_changes(tx: Tx, run: Run, session_id: str | None, redact: Redact) -> Iterator[Block]:
    """Yields why the run was made, and then a diff from each of its old instructions."""
    migration = run.migration
    facts = _origin_facts(migration)
    yield FactList(dict(zip(facts, redact(list(facts.values())), strict=True)))
    changes = _changes_by_origin(tx, run, session_id, redact)
    for title, blocks in changes:
        if len(changes) > 1:
            yield ReportHeading(title, 3)
        yield from blocks
    if run.runbook.handover:
        yield from _diff("Note for moved sessions, added to each prompt", "", run.runbook.handover, redact)
    if run.runbook.earlier_handovers == "drop":
        yield Sentence("Moved sessions lose the notes that earlier runs gave them.")


def _origin_facts(migration: Migration) -> dict[str, str]:
    runbook = migration.runbook
    facts = {"Reason": runbook.reason}
    if runbook.expect:
        facts["Intended"] = runbook.expect
    facts |= {"From": " or ".join(runbook.old_files), "To": runbook.new}
    if migration.new.renames:
        facts["Renamed tools"] = ", ".join(map(describe_rename, migration.new.renames))
    return facts


def _changes_by_origin(
    tx: Tx, run: Run, session_id: str | None, redact: Redact
) -> list[tuple[str, list[Block]]]:
    """Returns a title and the diffs for each set of old instructions. Sets that change alike are shown once."""
    migration = run.migration
    changes: list[tuple[str, list[Block]]] = []
    unused = list(migration.all_old)
    for old, new in instruction_changes(tx, run, session_id):
        matching = migration.old_matching(old)
        label = matching.label if matching else "other instructions"
        change = (f"From {redact(label)}", _diff_instructions(old, new, redact))
        if change not in changes:
            changes.append(change)
        unused = [given for given in unused if not given.matches(old)]
    if changes and session_id:
        return changes
    for given in unused:
        old = given.applied_to(_NOTHING)
        note = Sentence(
            "This diff is of the files alone: the run has no session on these instructions.", "muted"
        )
        diffs = _diff_instructions(old, migration.new.applied_to(old), redact)
        changes.append((f"From {redact(given.label)}", [note, *diffs]))
    return changes


def _diff_instructions(old: Instructions, new: Instructions, redact: Redact) -> list[Block]:
    blocks = list(_diff_agent(old, new, " of the main agent" if new.agents else "", redact))
    untouched = ["the main agent"] if new.agents and not blocks else []
    for name in sorted(old.agents.keys() | new.agents.keys()):
        sides = old.agents.get(name, _NOTHING), new.agents.get(name, _NOTHING)
        diffs = list(_diff_agent(*sides, f" of agent {redact(name)}", redact))
        blocks += diffs
        if not diffs:
            untouched.append(f"agent {redact(name)}")
    blocks += _diff("Defaults for slots", old.slot_defaults, new.slot_defaults, redact)
    if old.name and old.name != new.name:
        blocks += _diff("Name of the main agent", old.name, new.name, redact)
    if not new.agents:
        same = {
            "the prompt": normalize_prompt(old.prompt) == normalize_prompt(new.prompt),
            "the tools": (old.tools, old.no_tools) == (new.tools, new.no_tools),
            "the model settings": old.model == new.model,
        }
        untouched = [part for part, is_same in same.items() if is_same]
    if untouched:
        blocks.append(Sentence(f"The run does not edit {' or '.join(untouched)}.", "muted"))
    return blocks


def _diff_agent(old: Instructions, new: Instructions, whose: str, redact: Redact) -> Iterator[Block]:
    yield from _diff(f"Prompt{whose}", normalize_prompt(old.prompt), normalize_prompt(new.prompt), redact)
    if new.prompt and not old.prompt:
        yield Sentence(
            f"The earlier prompt{whose} is not stored, so all of the new one shows as added.", "muted"
        )

    old_tools = {tool_name(tool): tool.get("function", tool) | _annotations(tool) for tool in old.tools}
    new_tools = {tool_name(tool): tool.get("function", tool) | _annotations(tool) for tool in new.tools}
    for name in sorted(old_tools.keys() | new_tools.keys()):
        title = f"Tool {redact(name)}{whose}"
        if name not in new_tools:
            title += ", removed"
        elif old_tools and name not in old_tools:
            title += ", added"
        yield from _diff(title, old_tools.get(name, {}), new_tools.get(name, {}), redact)
    if new_tools and not old_tools and not old.no_tools:
        yield Sentence(f"The earlier tools{whose} are not stored, so all of these show as added.", "muted")
    if new.no_tools and not old.no_tools:
        yield Sentence(f"Every tool{whose} is removed.")

    yield from _diff(f"Model settings{whose}", old.model, new.model, redact)


def _annotations(tool: JsonObject) -> JsonObject:
    """Returns what a tool's definition has beside `function`, other than its type."""
    return {key: value for key, value in tool.items() if key not in ("function", "type")}


def _diff(title: str, old: str | JsonObject, new: str | JsonObject, redact: Redact) -> Iterator[Block]:
    """Yields the diff of two texts or two objects, unless they are the same."""
    if old == new:
        return
    # Each side is redacted whole, since a secret may span lines or be known only by its field's name.
    old_lines, new_lines = map(_lines, redact([old, new]))
    lines = list(_diff_lines(old_lines, new_lines))
    if not lines:
        yield Sentence(f"{title}: changed, but only in what is redacted or does not show.")
        return
    yield TextDiff(title, lines[:_MAX_LINES])
    if len(lines) > _MAX_LINES:
        left_out = plural(len(lines) - _MAX_LINES, "more line")
        yield Sentence(
            f"The diff has {left_out}. A bundle from `migrator export` has both texts.",
            "unknown",
            has_code=True,
        )


def _lines(value: str | JsonObject) -> list[str]:
    if isinstance(value, str):
        return value.splitlines()
    return "\n".join(_fields(value)).splitlines()


def _fields(data: JsonObject, path: str = "") -> Iterator[str]:
    """Yields a line such as `parameters.required: ["order"]` for each value, however deep."""
    for key, value in sorted(data.items()):
        if isinstance(value, dict) and value:
            yield from _fields(value, f"{path}{key}.")
        else:
            yield f"{path}{key}: {to_json(value)}"


def _diff_lines(old: list[str], new: list[str]) -> Iterator[DiffLine]:
    for index, hunk in enumerate(SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT_LINES)):
        if index:
            yield DiffLine(" ", "…")
        for opcode, old_start, old_end, new_start, new_end in hunk:
            if opcode == "equal":
                yield from (DiffLine(" ", line) for line in old[old_start:old_end] if line)
            else:
                yield from (DiffLine("-", line) for line in old[old_start:old_end])
                yield from (DiffLine("+", line) for line in new[new_start:new_end])
