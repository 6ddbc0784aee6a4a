"""Scores how much of a session its summary holds. A model never grades itself."""

from migrator.core.history import History
from migrator.core.snapshots import CompletenessCheck, Summary
from migrator.snapshot import facts
from migrator.snapshot.extraction import states_a_constraint
from migrator.snapshot.grounding import describes, stems_of, text_of

SCORING = 2
"""The version of these checks. Version 1 counted a summary's lines without reading them."""


def completeness(summary: Summary, history: History, scoring: int) -> list[CompletenessCheck]:
    """Run the published checks, in the version that the snapshot was taken under."""
    if scoring == 1:
        covered = len(summary.conversation_context)
        turns = len(history.turns)
        has_intent = bool(summary.user_intent.strip())
        has_constraint = bool(summary.active_constraints)
    else:
        texts = {turn.number: text for turn in history.turns if (text := text_of(turn))}
        turns = len(texts) or len(history.turns)  # so that a wholly blank session earns nothing
        covered, has_intent, has_constraint = _read(summary, history, texts)
    actions = facts.open_actions(history)
    pending = sum(action in summary.pending_actions for action in actions)
    calls = zip(summary.tool_call_history, history.uses, strict=False)
    listed = sum(record.tool_name == use.call.name for record, use in calls)
    return [
        _check("turns covered", 0.5, covered, turns),
        _check("open actions", 0.1, pending, len(actions)),
        _check("tool history", 0.15, listed, len(history.uses) + len(history.orphans)),
        _check("intent", 0.1, has_intent, 1),
        _check("constraints", 0.15, has_constraint, int(states_a_constraint(history))),
    ]


def score_of(checks: list[CompletenessCheck]) -> float:
    return round(sum(check.weight * check.share for check in checks), 4)


def _read(summary: Summary, history: History, texts: dict[int, str]) -> tuple[int, bool, bool]:
    """Count the turns that a summary describes, and say whether it has a real intent and a real constraint."""
    if summary.written_by == "code":  # it only quotes, so it says as much as the session does
        has_intent = any(turn.user_text.strip() for turn in history.turns)
        return len(texts), has_intent, bool(summary.active_constraints)
    stems = {number: stems_of(text) for number, text in texts.items()}
    whole = frozenset[str]().union(*stems.values())
    said = stems_of("\n".join(turn.user_text for turn in history.turns))
    has_intent = describes(stems_of(summary.user_intent), whole)
    has_constraint = any(stems_of(constraint) & said for constraint in summary.active_constraints)
    return _turns_described(summary, stems), has_intent, has_constraint


def _turns_described(summary: Summary, stems: dict[int, frozenset[str]]) -> int:
    described = set()
    first_described: dict[frozenset[str], frozenset[str]] = {}
    for number, line in summary.turn_lines:
        turn = stems.get(number)
        told = stems_of(line)
        if turn is None or not describes(told, turn):
            continue
        # A line that is used again counts only where the turn repeats too. A counter does not make it new.
        wording = frozenset(stem for stem in told if stem in turn or not stem.isdecimal())
        if first_described.setdefault(wording, turn) == turn:
            described.add(number)
    return len(described)


def _check(name: str, weight: float, found: int, wanted: int) -> CompletenessCheck:
    if not wanted:
        return CompletenessCheck(name=name, weight=weight, share=1, detail="nothing to find")
    found = min(found, wanted)
    return CompletenessCheck(name=name, weight=weight, share=found / wanted, detail=f"{found:d} of {wanted}")
