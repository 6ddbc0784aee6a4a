"""Builds the manifests of a run from its model calls, as the store has recorded them."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from migrator.core.instructions import Instructions
from migrator.core.manifests import CONFIG_FACTS, PROVENANCE, Manifest
from migrator.core.operations import Operation, answered_call, recorded_settings_of
from migrator.core.request_settings import AnsweredCall, RecordedSettings
from migrator.core.runs import Run
from migrator.formats.manifest_facts import deployment_facts
from migrator.formats.manifest_sides import ManifestSide, edited_facts, with_pinned_facts
from migrator.store import Tx

_PAGE_SIZE = 1000
_Digests = tuple[str, str]


@dataclass(slots=True)
class _Replays:
    """The replays, under the new instructions, of sessions whose recordings say the same of their settings."""

    recorded: RecordedSettings = field(default_factory=RecordedSettings)
    calls: list[AnsweredCall] = field(default_factory=list)
    """Each distinct call, once."""
    has_trials: bool = False

    def add(self, calls: list[AnsweredCall]) -> None:
        self.calls += (call for call in calls if call not in self.calls)

    @property
    def level(self) -> str | None:
        if not self.calls:
            return None
        return (
            "evaluation (live model, several trials)" if self.has_trials else "system (live model, one trial)"
        )


def run_manifests(tx: Tx, run: Run, only_session: str | None = None) -> list[Manifest]:
    """Returns a manifest for each combination of old instructions, earlier handover notes and recorded settings."""
    migration = run.migration
    runbook = run.runbook
    app_before, app_after = map(deployment_facts, tx.views.contexts_around(run, PROVENANCE))
    # The runbook overrides the app. A fact that nobody gives for the new side is taken to have stayed.
    given_before = migration.agent | {"model": None} | app_before | runbook.provenance.old
    given_after = given_before | app_after | runbook.provenance.new
    assumed = set(CONFIG_FACTS).difference(app_before, runbook.provenance.old)

    handovers = tx.views.earlier_handovers(run.id)
    replays = _replays_by_change(tx, run, only_session)
    manifests = []
    for old, new in instruction_changes(tx, run, only_session):
        for handover in handovers.get(old.digest, [""]):
            before = ManifestSide(old, handover, given_before)
            after = ManifestSide(new, runbook.handover_after(handover), given_after)
            for group in replays.get((old.digest, new.digest), [_Replays()]):
                manifests.append(_manifest(run, before, after, group).assuming(assumed))
    return manifests


def _manifest(run: Run, old: ManifestSide, new: ManifestSide, replays: _Replays) -> Manifest:
    """Sets the recordings beside what their replays sent. With no replay, only the instructions say anything."""
    default_model = run.migration.agent.get("model")
    edited = edited_facts(old, new, default_model)
    before = with_pinned_facts(old.as_recorded(replays.recorded), old, edited, default_model)
    if replays.calls:
        asked = ManifestSide(new.instructions, new.handover, new.given | {"model": default_model})
        after = asked.as_sent(replays.calls)
    else:
        after = with_pinned_facts(new.as_recorded(replays.recorded), new, edited, default_model)
    manifest = Manifest.of(before, after, run.runbook.goal, edited)
    return manifest.model_copy(update={"migrator": run.migration.version, "level": replays.level})


def model_calls(tx: Tx, run_id: str, only_session: str | None) -> Iterator[Operation]:
    """Yields the model calls of a run, or of its part in one session, oldest first."""
    after = 0
    while page := tx.spending.operations(run_id, after, _PAGE_SIZE):
        for _, call in page:
            if only_session in (None, call.attributes["gen_ai.conversation.id"]):
                yield call
        after = page[-1][0]


def _replays_by_change(tx: Tx, run: Run, only_session: str | None) -> dict[_Digests, list[_Replays]]:
    """Groups the run's replays by the instructions that their sessions go from and to."""
    groups: dict[_Digests, dict[str, _Replays]] = {}
    for session_id, replays in _replays_by_session(tx, run, only_session).items():
        if move := tx.moves.get_or_implied(run, session_id):
            of_change = groups.setdefault((move.from_digest, move.to_digest), {})
            group = of_change.setdefault(repr(replays.recorded), _Replays(replays.recorded))
            group.add(replays.calls)
            group.has_trials |= replays.has_trials
    return {change: list(of_change.values()) for change, of_change in groups.items()}


def _replays_by_session(tx: Tx, run: Run, only_session: str | None) -> dict[str, _Replays]:
    sessions: dict[str, _Replays] = {}
    for operation in model_calls(tx, run.id, only_session):
        call = answered_call(operation)
        if call is None or call.is_control:
            continue
        replays = sessions.setdefault(operation.attributes["gen_ai.conversation.id"], _Replays())
        replays.add([call])
        replays.has_trials |= operation.attributes["migrator.work"].endswith("trial 2")
        if not call.agent:
            replays.recorded = recorded_settings_of(operation)
    return sessions


def instruction_changes(
    tx: Tx, run: Run, only_session: str | None
) -> list[tuple[Instructions, Instructions]]:
    """Returns each pair of old and new instructions of the run's moves and ramps, or else of its default."""
    digests = set(tx.views.digest_pairs(run.id))
    for ramp in tx.ramps.of_run(run.id):
        digests.update((old.digest, new) for old, new in ramp.changes.items())
    if only_session and (move := tx.moves.get_or_implied(run, only_session)):
        digests = {(move.from_digest, move.to_digest)}
    if not digests and run.prior_default_digest:
        default = tx.instructions.get(run.prior_default_digest)
        return [(default, run.migration.new.applied_to(default))]
    return [(tx.instructions.get(old), tx.instructions.get(new)) for old, new in sorted(digests)]
