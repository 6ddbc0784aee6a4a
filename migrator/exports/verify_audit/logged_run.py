"""Replays one run's audit records, to work out what its moves, checks, holds and causes should be."""

import re
from collections import defaultdict
from dataclasses import dataclass

from migrator.core.audit import Event
from migrator.core.moves import IN_FORCE, UNAPPLIED, MoveState
from migrator.core.ramps import LoggedRamp
from migrator.core.runs import RunStatus
from migrator.core.sessions import Pin

_STARTED = re.compile(r"([\d,]+) sessions?(?:; (sha256:\w+))?$")
_ENROLLED = re.compile(r"([\d,]+) sessions?, (sha256:\w+)")
_APPLIED = re.compile(r"from (sha256:\w+)(?:, note (sha256:\w+))?$")
_CHECKED = re.compile(r"(\w+), .*, score ([\d.]+): (\w+)(?:; step (\d+), (sha256:\w+))?$", re.DOTALL)
_HELD = re.compile(r"hold (\d+) \((\w+)\): (.*)", re.DOTALL)
_DECIDED = re.compile(r"(\w+) on (?:hold (\d+)|cause ([^\s:]+))")
_NEW_SESSIONS = re.compile(r"([\d,]+) born on its (?:default|ramp)")
_STATES = frozenset(MoveState)
_ROLLBACKS = (RunStatus.ROLLED_BACK, RunStatus.ROLLBACK_INCOMPLETE)
_ENDINGS = (RunStatus.COMPLETED, RunStatus.STOPPED, *_ROLLBACKS)


@dataclass(slots=True)
class LoggedMove:
    """What the audit log says of one move."""

    state: MoveState = MoveState.PENDING
    snapshot_id: str | None = None
    pin_changes: int = 0
    """How often the run has applied or reverted it."""
    replayed: bool = False
    """Whether its latest apply queued a replay."""
    taken_out: bool = False
    """Whether it was ever skipped or rolled back, which drops its queued checks."""
    seal: str | None = None
    """The seal of the pin that a rollback restores. The first release logged none."""
    note_seal: str | None = None
    """The seal of the handover note that the move gave the session, if it gave one."""


@dataclass(frozen=True, slots=True)
class LoggedCheck:
    """What one audit record says of a finished check."""

    kind: str
    score: str
    verdict: str
    step: int | None
    """This and `seal` are None in a record of the first release."""
    seal: str | None


@dataclass(frozen=True, slots=True)
class LoggedHold:
    """What the audit log says of one hold."""

    step: int
    kind: str
    detail: str
    session_id: str | None


class LoggedRun:
    """What the audit log says of one run. A new session is one that began on its default or ramp, and so has no move."""

    def __init__(self, started: Event, target: str, owners: dict[str, list[str]]) -> None:
        """Begins with the run's `started` record.

        All runs of a target share `owners`. For each session, it lists the runs whose moves are in force, oldest
        first.
        """
        self.id = started.run_id or ""
        self.target = target
        self.started = started
        self.ending: RunStatus | None = None
        self.step = 0
        self.moves: dict[str, LoggedMove] = defaultdict(LoggedMove)
        self.checks: dict[str, list[LoggedCheck]] = defaultdict(list)
        self.holds: dict[int, LoggedHold] = {}
        self.causes: dict[str, str] = {}
        self.decisions: dict[int | str, tuple[str, str]] = {}
        """The decision and who made it, by the id of a hold or a cause."""
        self.ramps: dict[int, LoggedRamp] = {}
        """Its ramps, by step."""
        self.reverted_new_count = 0
        self.enrolled_new_sessions: set[str] = set()
        """The new sessions that were rolled back, and then given a move once their cause was accepted."""
        self._reverted_new_sessions: set[str] = set()
        self._owners = owners
        self._unlogged_state = MoveState.PENDING
        size, self.seal = _parse(_STARTED, started.detail)
        self.size = 0
        """How many moves the run should have."""
        if not self.seal:
            self.size = _number(size)
        self.enrolments: dict[range, str] = {}
        """The seal of each range of move positions. The first release logged only counts, at its start and sweep."""

    def move(self, session_id: str) -> LoggedMove:
        """Returns what a session's move should be, even if no record names the session."""
        if session_id in self.moves:
            return self.moves[session_id]
        return LoggedMove(self._unlogged_state, taken_out=session_id in self._reverted_new_sessions)

    @property
    def first_ramp_origin(self) -> Pin | None:
        """Returns what a rollback gives a new session that has no draw, if the run did not switch the default."""
        return next((origin for ramp in self.ramps.values() for origin in ramp.origins), None)

    def apply(self, event: Event) -> None:
        """Updates the expected state with the run's next record."""
        if event.session_id is not None:
            self._apply_to_session(event, event.session_id)
        if event.kind in (*_ROLLBACKS, MoveState.REVERTED, MoveState.BLOCKED):
            self.reverted_new_count += sum(map(_number, _NEW_SESSIONS.findall(event.detail)))
        match event.kind:
            case "step" if event.detail.startswith("finished"):
                self.step += 1
            case "enrolled":
                size, seal = _parse(_ENROLLED, event.detail)
                self.enrolments[range(self.size, self.size + _number(size))] = seal
                self.size += _number(size)
            case "sweep" if not self.enrolments:
                self.size += _number(event.detail.partition(" ")[0])
            case "held" | "enrolling":
                number, kind, detail = _parse(_HELD, event.detail)
                self.holds[int(number)] = LoggedHold(self.step, kind, detail, event.session_id)
            case "cause":
                cause_id, _, summary = event.detail.partition(": ")
                self.causes[cause_id] = summary
            case "decided":
                decision, number, cause_id = _parse(_DECIDED, event.detail)
                self.decisions[cause_id or int(number)] = decision, event.actor
            case "ramp" if ramp := LoggedRamp.parse(event.detail):
                self.ramps[ramp.step] = ramp
            case "window":
                self._skip_unapplied()
            case kind if kind in _ENDINGS:
                self._end(RunStatus(kind))

    def _apply_to_session(self, event: Event, session_id: str) -> None:
        match event.kind:
            case "snapshot":
                self.moves[session_id].snapshot_id = event.detail.partition(", ")[0]
            case "checked":
                kind, score, verdict, step, seal = _parse(_CHECKED, event.detail)
                index = int(step) - 1 if step else None
                self.checks[session_id].append(LoggedCheck(kind, score, verdict, index, seal))
            case MoveState.REVERTED | MoveState.BLOCKED:
                self._roll_back(session_id)
            case MoveState.PENDING if (
                session_id in self._reverted_new_sessions and session_id not in self.moves
            ):
                self._enrol_new_session(session_id)
            case kind if kind in _STATES:
                self._transition(session_id, MoveState(kind), event.detail)

    def _enrol_new_session(self, session_id: str) -> None:
        self.moves[session_id] = LoggedMove(taken_out=True)
        self.enrolled_new_sessions.add(session_id)
        self.size += 1
        self.reverted_new_count -= 1

    def _transition(self, session_id: str, state: MoveState, detail: str) -> None:
        move = self.moves[session_id]
        if state is MoveState.APPLIED and move.state not in IN_FORCE:
            self._owners[session_id].append(self.id)
            move.pin_changes += 1
            move.replayed = not detail.startswith("not replayed")
            if seals := _APPLIED.search(detail):
                move.seal, move.note_seal = seals.groups()
        elif state in UNAPPLIED:  # its next snapshot may see another pin
            move.seal = None
        elif state is MoveState.SKIPPED:
            move.taken_out = True
        move.state = state

    def _roll_back(self, session_id: str) -> None:
        """Marks the session's move as reverted, or as blocked if a later run has moved the session since."""
        move = self.moves.get(session_id)
        if move is None:
            self._reverted_new_sessions.add(session_id)
            return
        if move.state not in IN_FORCE:
            return
        move.taken_out = True
        owners = self._owners[session_id]
        if owners[-1:] == [self.id]:
            owners.pop()
            move.pin_changes += 1
            move.state = MoveState.REVERTED
        else:
            move.state = MoveState.BLOCKED

    def _skip_unapplied(self) -> None:
        """Marks every move that was not applied as skipped. The log has no record for each of these."""
        self._unlogged_state = MoveState.SKIPPED
        for move in self.moves.values():
            if move.state in UNAPPLIED:
                move.state = MoveState.SKIPPED

    def _end(self, ending: RunStatus) -> None:
        self.ending = ending
        self._skip_unapplied()
        if ending in _ROLLBACKS:
            for session_id in self.moves:
                self._roll_back(session_id)


def _parse(pattern: re.Pattern[str], detail: str) -> tuple[str, ...]:
    if match := pattern.search(detail):
        return match.groups()
    raise ValueError("not a record that migrator writes")


def _number(digits: str) -> int:
    return int(digits.replace(",", ""))
