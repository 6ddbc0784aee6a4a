"""Scores how much of a session its summary covers. Code does the scoring, so a model never grades itself."""

from functools import lru_cache

from migrator.core.history import History, HistoryTurn
from migrator.core.snapshots import CompletenessCheck, Summary
from migrator.snapshots import facts
from migrator.snapshots.extraction import states_a_constraint
from migrator.snapshots.grounding import describes, has_text, has_words, stems_of, text_of

SCORING = 2
"""The version of these checks. Version 1 counted a summary's lines without reading them."""
_PARAPHRASE_CREDIT = 0.75
"""A line earns this if it shares too few words with its subject. It may be a translation, which must not halt a run."""


def check_completeness(summary: Summary, history: History, scoring: int) -> list[CompletenessCheck]:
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
        spoken = [turn for turn in history.turns if has_text(turn)]
        turns = len(spoken) or len(history.turns)  # so that a wholly blank session earns nothing
        covered, has_intent, has_constraint = _credit_for_content(summary, history, spoken)
    actions = facts.open_actions(history)
    pending = sum(action in summary.pending_actions for action in actions)
    calls = zip(summary.tool_call_history, history.uses, strict=False)
    listed = sum(record.tool_name == use.call.name for record, use in calls)
    return [
        _weighted_check("turns covered", 0.5, covered, turns),
        _weighted_check("open actions", 0.1, pending, len(actions)),
        _weighted_check("tool history", 0.15, listed, len(history.uses) + len(history.orphan_results)),
        _weighted_check("intent", 0.1, has_intent, 1),
        _weighted_check("constraints", 0.15, has_constraint, int(states_a_constraint(history))),
    ]


def score_of(checks: list[CompletenessCheck]) -> float:
    """Add up the checks' weighted shares, which gives a score from 0 to 1."""
    return round(sum(check.weight * check.share for check in checks), 4)


def _credit_for_content(
    summary: Summary, history: History, spoken: list[HistoryTurn]
) -> tuple[float, float, float]:
    """Return what a summary earns for its turns, its intent and its constraints."""
    if summary.written_by == "code":  # it only quotes, so it says as much as the session does
        has_intent = any(turn.user_text.strip() for turn in history.turns)
        return len(spoken), has_intent, bool(summary.active_constraints)
    stems = {turn.number: stems_of(text_of(turn)) for turn in spoken}
    session_stems = frozenset[str]().union(*stems.values())
    user_stems = stems_of("\n".join(turn.user_text for turn in history.turns))
    intent = _credit(summary.user_intent, grounded=describes(stems_of(summary.user_intent), session_stems))
    constraints = (
        _credit(line, grounded=bool(stems_of(line) & user_stems)) for line in summary.active_constraints
    )
    return _credit_for_turns(summary, stems), intent, max(constraints, default=0)


def _credit(line: str, *, grounded: bool) -> float:
    """Return what one line earns: 1 if its words come from the session, less if not, and 0 for filler."""
    if grounded:
        return 1
    if has_words(line):
        return _PARAPHRASE_CREDIT
    return 0


def _credit_for_turns(summary: Summary, stems: dict[int, frozenset[str]]) -> float:
    """Add up what the best line about each turn earns. `stems` has each turn's word stems, by its number."""
    earned: dict[int, float] = {}
    turn_by_line: dict[str, frozenset[str]] = {}
    turn_by_wording: dict[frozenset[str], frozenset[str]] = {}
    for number, line in summary.turn_lines:
        turn = stems.get(number)
        # A line that is used again counts only where the turn repeats too.
        if turn is None or turn_by_line.setdefault(line, turn) != turn:
            continue
        line_stems = stems_of(line)
        # A line that differs from an earlier one only by a made-up number is not grounded in its turn.
        wording = frozenset(stem for stem in line_stems if stem in turn or not stem.isdecimal())
        grounded = describes(line_stems, turn) and turn_by_wording.setdefault(wording, turn) == turn
        earned[number] = max(earned.get(number, 0), _credit(line, grounded=grounded))
    return sum(earned.values())


@lru_cache(maxsize=1024)  # most sessions of a fleet get the same few
def _weighted_check(name: str, weight: float, found: float, wanted: int) -> CompletenessCheck:
    if not wanted:
        return CompletenessCheck(name=name, weight=weight, share=1, detail="nothing to find")
    found = min(found, wanted)
    return CompletenessCheck(name=name, weight=weight, share=found / wanted, detail=f"{found:g} of {wanted}")
