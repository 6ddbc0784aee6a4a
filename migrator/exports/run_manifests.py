"""Builds the manifests of a run from what the store has recorded."""

from migrator.core.instructions import Instructions
from migrator.core.manifests import PROVENANCE, Manifest
from migrator.core.runs import Run
from migrator.formats.manifest_facts import deployment_facts, facts_from_instructions
from migrator.store import Tx


def run_manifests(tx: Tx, run: Run) -> list[Manifest]:
    """Returns a manifest for each combination of old instructions and earlier handover notes in the run."""
    migration = run.migration
    runbook = run.runbook
    app_before, app_after = map(deployment_facts, tx.views.contexts_around(run, PROVENANCE))
    returned_model = ", ".join(tx.views.returned_models(run.id)) or None
    # The runbook overrides the app. A fact that nobody gives for the new side is taken to have stayed.
    given_before = migration.agent | app_before | runbook.provenance.old
    given_after = given_before | app_after | runbook.provenance.new | {"returned_model": returned_model}

    handovers = tx.views.earlier_handovers(run.id)
    manifests = []
    for old, new in _instruction_changes(tx, run):
        for handover in handovers.get(old.digest, [""]):
            before = facts_from_instructions(old, handover, given_before)
            after = facts_from_instructions(new, runbook.handover_after(handover), given_after)
            manifest = Manifest.of(before, after, runbook.goal)
            manifests.append(manifest.model_copy(update={"migrator": migration.version}))
    return manifests


def _instruction_changes(tx: Tx, run: Run) -> list[tuple[Instructions, Instructions]]:
    """Returns each pair of old and new instructions of the run's moves and ramps, or else of its default."""
    digests = set(tx.views.digest_pairs(run.id))
    for ramp in tx.ramps.of_run(run.id):
        digests.update((old.digest, new) for old, new in ramp.changes.items())
    if not digests and run.prior_default_digest:
        default = tx.instructions.get(run.prior_default_digest)
        return [(default, run.migration.new.applied_to(default))]
    return [(tx.instructions.get(old), tx.instructions.get(new)) for old, new in sorted(digests)]
