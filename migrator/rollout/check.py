"""Runs one queued check of a run: loads its inputs, checks the session, and stores the report.

A check's inputs are stored with its report as JSON, called `stored` here. A check that is reopened starts from them.
"""

from migrator.checks.checker import Checker, describe_bug, inconclusive_result
from migrator.checks.inputs import CheckInput
from migrator.checks.report import CheckResult
from migrator.checks.significance import SuspectStatus, record_pair_and_decide
from migrator.core.checks import Check, CheckKind
from migrator.core.errors import DamagedSnapshotError, MigratorError, UnreadableError
from migrator.core.holds import HoldKind
from migrator.core.instructions import Instructions
from migrator.core.moves import Move
from migrator.core.runs import Run, RunStatus
from migrator.core.sessions import Transcript
from migrator.core.snapshots import ExactCopy
from migrator.core.suspects import Suspect
from migrator.core.values import JsonObject
from migrator.providers.tool_servers import ToolServers
from migrator.rollout.budget import BudgetedModel
from migrator.rollout.causes import accepted_causes
from migrator.rollout.context import JobContext
from migrator.rollout.live_results import StoredLiveTools
from migrator.rollout.verdicts import store_verdict
from migrator.snapshots.preflight import reason_to_stay
from migrator.store import Tx

_OldAndNew = tuple[Instructions, Instructions]


async def check_session(context: JobContext, run_id: str, step: int, session_id: str) -> None:
    """Run the session's queued check, if it is still due, and store its verdict."""
    loaded = await context.store.read(_load_check, run_id, step, session_id)
    if loaded is None:
        return
    run, check, sides, stored = loaded
    try:
        transcript, additions = await _load_transcript(context, check, sides, stored)
        inputs = stored | additions
        check_input = CheckInput.in_run(run.migration, check, sides, transcript, inputs)
        result = await _run_checker(context, run, check, check_input)
        report = result.report()
    except MigratorError:
        raise
    except Exception as error:  # noqa: BLE001 - left queued, it would stop the driver again at every resume
        reason = describe_bug(session_id, error)
        # The transcript is left out, since it may be what set off the bug.
        inputs = stored | {"snapshot": None, "transcript": None, "obstacle": reason}
        result = inconclusive_result(CheckInput.in_run(run.migration, check, sides, None, inputs), reason)
        report = result.report()
    await context.store.write(store_verdict, check, report, result.unconfirmed, inputs)


def _load_check(
    tx: Tx, run_id: str, step: int, session_id: str
) -> tuple[Run, Check, _OldAndNew, JsonObject] | None:
    """Read the run, the check, both instructions and the stored inputs. Returns None if the check is not due."""
    run = tx.runs.get(run_id)
    move = tx.moves.get_or_implied(run, session_id)
    check = tx.checks.get(run_id, step, session_id)
    model_is_down = HoldKind.OUTAGE in tx.holds.open_kinds(run_id)
    if move is None or check is None or check.verdict or model_is_down or run.status is not RunStatus.RUNNING:
        return None
    stored = tx.checks.inputs(check)
    if stored.get("attempt") != check.attempt:
        old_handover, new_handover = _handovers(tx, run, move)
        stored = {
            "attempt": check.attempt,
            "snapshot": move.snapshot_id if check.kind.reads_the_snapshot else None,
            "transcript": None,
            "old_handover": old_handover,
            "new_handover": new_handover,
            "watched": [],
            "obstacle": "",
            "follows_handoffs": True,
        }
    stored["accepted"] = sorted(accepted_causes(tx, run))
    old = tx.instructions.get(move.from_digest)
    new = tx.instructions.get(move.to_digest)
    return run, check, (old, new), stored


def _handovers(tx: Tx, run: Run, move: Move) -> tuple[str, str]:
    """Return the handover notes that the session is served before its move, and after it."""
    pin = tx.pins.get(run.target, move.session_id)
    if pin and pin.run_id == run.id:
        return move.prior_handover, pin.handover
    before = move.prior_handover
    if pin and not move.snapshot_id:
        before = pin.handover
    return before, run.runbook.handover_after(before)


async def _load_transcript(
    context: JobContext, check: Check, sides: _OldAndNew, stored: JsonObject
) -> tuple[Transcript | None, JsonObject]:
    """Return the transcript to check, and what to add to the stored inputs so that the check can be repeated."""
    if stored["transcript"]:
        return Transcript.from_data(stored["transcript"]), {}

    start_times: set[float] = set()
    if check.kind is CheckKind.WATCH:
        # Taken before the transcript is read, so that a turn which ends in between is left for the next watch.
        start_times = await context.store.write(
            lambda tx: tx.watches.take_turns(check.run_id, check.step, check.session_id)
        )
    transcript = await _read_transcript(context, check, stored)
    if transcript is None:
        return None, {"snapshot": None, "obstacle": "its transcript could not be read"}
    if check.kind is CheckKind.PROBE:
        return transcript, {}
    if check.kind is CheckKind.WATCH:
        watched = _watched_turns(transcript, check.run_id, start_times)
        return transcript, {"transcript": transcript.to_data(), "watched": watched}
    live = None if check.kind.reads_the_snapshot else transcript.to_data()
    return transcript, {"transcript": live, "obstacle": reason_to_stay(transcript, *sides) or ""}


async def _read_transcript(context: JobContext, check: Check, stored: JsonObject) -> Transcript | None:
    """Read the transcript from the move's snapshot or from the source. Returns None if it cannot be read.

    A move is checked on its snapshot, which has no turn from after the change was applied.
    """

    def exact_copy(tx: Tx) -> str | None:
        snapshot = tx.snapshots.get(stored["snapshot"])
        if not snapshot:
            return None
        return tx.snapshots.exact_copy(snapshot)

    try:
        if not check.kind.reads_the_snapshot:
            return await context.source.read(check.session_id)
        text = await context.store.read(exact_copy)
    except (UnreadableError, DamagedSnapshotError):
        return None
    if not text:
        return None
    return ExactCopy.decode(text).transcript


def _watched_turns(transcript: Transcript, run_id: str, start_times: set[float]) -> list[int]:
    """Return the numbers of the turns that were served under this run and began at one of these times."""
    numbers = []
    for turn in transcript.history.answered_turns:
        served = transcript.served_turn_at(turn.position)
        if served and served.run_id == run_id and served.started_at in start_times:
            numbers.append(turn.number)
    return numbers


async def _run_checker(context: JobContext, run: Run, check: Check, check_input: CheckInput) -> CheckResult:
    """Check the session with models that count against the run's budget, and keep its suspects in the store."""
    agent = BudgetedModel(context, "agent", run, check.session_id, check.attempt_label)
    analyst = None
    if run.migration.judge == "analyst":
        analyst = BudgetedModel(context, "analyst", run, check.session_id, check.attempt_label)

    live = StoredLiveTools(ToolServers(), context.store, check)

    async def record(suspect: Suspect) -> SuspectStatus:
        return await context.store.write(_record_pair, run.id, suspect)

    return await Checker(check_input, agent, analyst, record, live).run()


def _record_pair(tx: Tx, run_id: str, suspect: Suspect) -> SuspectStatus:
    """Store a suspect's latest pair, and reopen the checks of any other suspects that it confirms."""
    status = record_pair_and_decide(tx.suspects(run_id), suspect)
    if tx.runs.get(run_id).status.open:
        # Their checks called them chance, and now run again on their stored replies.
        for other in status.also_confirmed:
            tx.checks.reopen(run_id, other.step, other.session_id)
    return status
