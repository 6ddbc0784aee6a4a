"""Scores how much of a session its summary holds. A model never grades itself."""

from migrator.core.history import History
from migrator.core.snapshots import CompletenessCheck, Summary
from migrator.snapshots import facts
from migrator.snapshots.extraction import states_a_constraint
from migrator.snapshots.grounding import describes, has_words, stems_of, text_of

SCORING = 2
"""The version of these checks. Version 1 counted a summary's lines without reading them."""
_IN_OTHER_WORDS = 0.75
"""What a line earns that shares too few words with its subject. It may be a translation, which must not halt a run."""


def completeness(summary: Summary, history: History, scoring: int) -> list[CompletenessCheck]:
    """Run the published checks, in the version that the snapshot was taken under."""
    covered: float
    has_intent: float
    has_constraint: float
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


def _read(summary: Summary, history: History, texts: dict[int, str]) -> tuple[float, float, float]:
    """Return what a summary earns for its turns, its intent and its constraints."""
    if summary.written_by == "code":  # it only quotes, so it says as much as the session does
        has_intent = any(turn.user_text.strip() for turn in history.turns)
        return len(texts), has_intent, bool(summary.active_constraints)
    stems = {number: stems_of(text) for number, text in texts.items()}
    whole = frozenset[str]().union(*stems.values())
    said = stems_of("\n".join(turn.user_text for turn in history.turns))
    intent = _credit(summary.user_intent, tied=describes(stems_of(summary.user_intent), whole))
    constraints = (_credit(line, tied=bool(stems_of(line) & said)) for line in summary.active_constraints)
    return _turns_described(summary, stems), intent, max(constraints, default=0)


def _credit(line: str, *, tied: bool) -> float:
    if tied:
        return 1
    return _IN_OTHER_WORDS if has_words(line) else 0


def _turns_described(summary: Summary, stems: dict[int, frozenset[str]]) -> float:
    earned: dict[int, float] = {}
    first_turn: dict[str, frozenset[str]] = {}
    first_described: dict[frozenset[str], frozenset[str]] = {}
    for number, line in summary.turn_lines:
        turn = stems.get(number)
        # A line that is used again counts only where the turn repeats too.
        if turn is None or first_turn.setdefault(line, turn) != turn:
            continue
        told = stems_of(line)
        # One that only a counter makes new is not tied to its turn.
        wording = frozenset(stem for stem in told if stem in turn or not stem.isdecimal())
        tied = describes(told, turn) and first_described.setdefault(wording, turn) == turn
        earned[number] = max(earned.get(number, 0), _credit(line, tied=tied))
    return sum(earned.values())


def _check(name: str, weight: float, found: float, wanted: int) -> CompletenessCheck:
    if not wanted:
        return CompletenessCheck(name=name, weight=weight, share=1, detail="nothing to find")
    found = min(found, wanted)
    return CompletenessCheck(name=name, weight=weight, share=found / wanted, detail=f"{found:g} of {wanted}")
