"""Bundles, reports, verification and retention."""

from contextlib import suppress
from pathlib import Path

from migrator.api.resources import Resources
from migrator.api.sessions import Sessions
from migrator.core.errors import InputError, MigratorError
from migrator.core.runs import Verification
from migrator.exports import bundle_write, report_data
from migrator.exports.bundle_read import Bundle, NewerBundleError, is_bundle
from migrator.exports.report_data import Redact, ReportData
from migrator.exports.verify_audit import verify_store
from migrator.formats.redaction import Redactor
from migrator.rollout.rollback_report import report_activity
from migrator.rollout.status import view_run
from migrator.sessions import retention
from migrator.sessions.retention import Removed
from migrator.store import Store, Tx
from migrator.views.runs import RunView


class Exports:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    def redaction(self, *, unredacted: bool) -> Redact:
        return report_data.unchanged if unredacted else Redactor(self._resources.config.config.redact)

    async def _log(self, detail: str, run_id: str | None, session_id: str | None, reason: str) -> None:
        actor = self._resources.actor(reason)
        await (await self._resources.store()).write(
            lambda tx: tx.events.add(tx.now, "exported", actor, detail, run_id, session_id)
        )

    async def dossier(self, run_id: str, *, unredacted: bool, reason: str = "") -> ReportData:
        redact = self.redaction(unredacted=unredacted)
        dossier = await (await self._resources.store()).read(
            lambda tx: report_data.of_run(tx, _view_to_export(tx, run_id), redact)
        )
        await self._log(f"a report, {_how(unredacted)}", run_id, None, reason)
        return dossier

    async def export(
        self,
        subject: str | Sessions,
        session_id: str | None,
        out: Path,
        *,
        unredacted: bool,
        reason: str = "",
    ) -> str:
        """A run, or a fleet's session. Returns the digest. The bundle appears only once the audit log has it."""
        store, run_id = await self._resources.store(), subject if isinstance(subject, str) else None
        if run_id:
            await self._update_aftermath(run_id)
        with bundle_write.drafting(out, self.redaction(unredacted=unredacted)) as draft:
            if isinstance(subject, str):
                digest = await store.read(
                    lambda tx: bundle_write.write_run(tx, draft, _view_to_export(tx, subject), session_id)
                )
            else:
                digest = await store.read(
                    bundle_write.write_session, draft, subject.target, await subject.show(session_id or "")
                )
            await self._log(f"bundle {digest}, {_how(unredacted)}", run_id, session_id, reason)
        return digest

    async def _update_aftermath(self, run_id: str) -> None:
        """Turns may have come from a spool since the rollback. With the source down, the stored list has to do."""
        run = await (await self._resources.store()).read(lambda tx: tx.runs.get(run_id))
        with suppress(MigratorError):
            await report_activity(await self._resources.context_of(run), run_id)

    async def verify(self, folder: Path | None, expected: str | None) -> Verification:
        if expected == "":
            raise InputError("--digest is empty, so there is nothing to compare with.")
        if folder is None:
            return await (await self._resources.store()).read(verify_store, expected)
        try:
            return Bundle(folder).verify(expected)
        except InputError as error:
            if not is_bundle(folder) or isinstance(error, NewerBundleError):
                raise
            return Verification("nothing", "", [str(error)])

    async def prune(self, idle_for: float | None, *, dry_run: bool, reason: str = "") -> tuple[Removed, bool]:
        """With whether the database's files are now clear of it."""

        store = await self._resources.store()
        removed = await retention.prune(store, idle_for, self._resources.actor(reason), dry_run=dry_run)
        return removed, dry_run or await self._scrub(store)

    async def erase(self, target: str, session_id: str, reason: str = "") -> tuple[Removed, bool]:
        store = await self._resources.store()
        return await store.write(
            retention.erase, target, session_id, self._resources.actor(reason)
        ), await self._scrub(store)

    async def _scrub(self, store: Store) -> bool:
        """Also of what an earlier command removed and could not clear."""
        if (seq := await store.read(retention.unscrubbed)) is None:
            return True
        if clear := await store.scrub():
            await store.write(retention.note_scrubbed, seq, self._resources.actor())
        return clear


def _view_to_export(tx: Tx, run_id: str) -> RunView:
    """Refuses a run whose runbook cannot be read: a stand-in is no evidence."""
    return view_run(tx, tx.runs.get(run_id).id)


def _how(unredacted: bool) -> str:
    return "unredacted" if unredacted else "redacted"
