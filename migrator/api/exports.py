"""Exports reports and bundles, verifies them, and removes content from the store."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from migrator.api.resources import Resources
from migrator.api.sessions import Sessions
from migrator.core.audit import Verification
from migrator.core.bundles import BundleOrigin
from migrator.core.errors import InputError, MigratorError
from migrator.core.reports import Report
from migrator.exports import bundle_write, report_data
from migrator.exports.bundle_read import Bundle, NewerBundleError, is_bundle
from migrator.exports.redaction import Redact, no_redaction
from migrator.exports.report_data import ReportData
from migrator.exports.verify_audit import verify_store
from migrator.formats.redaction import Redactor
from migrator.rollout.rollback_report import report_activity
from migrator.rollout.status import view_run
from migrator.sessions import retention
from migrator.sessions.retention import RemovedContent
from migrator.store import Store, Tx
from migrator.views.runs import RunView

__all__ = ["Exports", "RemovedContent"]


class Exports:
    """The operations that take content out of the store: as reports, as bundles, or for good."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources

    async def report_on_run(self, run_id: str, *, unredacted: bool, reason: str = "") -> ReportData:
        """Gathers what a report on a run shows, and records the export in the audit log."""
        redact = self._redactor(unredacted)
        data = await self._resources.read(
            lambda tx: report_data.from_run(tx, _view_to_export(tx, run_id), redact)
        )
        await self._log_export(f"a report, {_describe_redaction(unredacted)}", run_id, None, reason)
        return data

    def report_on_checks(self, title: str, reports: Sequence[Report], *, unredacted: bool) -> ReportData:
        """Gathers what a report on a `replay` or a `compare` shows. It needs no store."""
        currency = self._resources.config.config.models.currency
        return report_data.from_reports(title, reports, self._redactor(unredacted), currency)

    async def export(
        self,
        subject: str | Sessions,
        session_id: str | None,
        out: Path,
        *,
        unredacted: bool,
        reason: str = "",
    ) -> str:
        """Writes a bundle to the folder `out`, and returns its digest.

        `subject` is a run's id, or a target's `Sessions` to export one session as it is now. The bundle appears
        only once the audit log has recorded it.
        """
        store = await self._resources.store()
        run_id = None
        if isinstance(subject, str):
            run_id = subject
            await self._refresh_post_rollback_activity(run_id)
        with bundle_write.new_bundle(out, self._redactor(unredacted)) as draft:
            if isinstance(subject, str):
                digest = await store.read(
                    lambda tx: bundle_write.write_run(tx, draft, _view_to_export(tx, subject), session_id)
                )
            else:
                session = await subject.show(session_id or "")
                digest = await store.read(
                    bundle_write.write_session, draft, self._origin(subject.target), session
                )
            await self._log_export(
                f"bundle {digest}, {_describe_redaction(unredacted)}", run_id, session_id, reason
            )
        return digest

    async def verify(self, folder: Path | None, expected: str | None) -> Verification:
        """Verifies the bundle in `folder`, or else the store against its audit log.

        `expected` is a digest that was noted earlier. It shows up a rewrite of the whole.
        """
        if expected == "":
            raise InputError("--digest is empty, so there is nothing to compare with.")
        if folder is None:
            return await self._resources.read(verify_store, expected)
        try:
            return Bundle(folder).verify(expected)
        except InputError as error:
            if not is_bundle(folder) or isinstance(error, NewerBundleError):
                raise
            return Verification("nothing", "", [str(error)])

    async def prune(
        self, idle_for: float | None, *, dry_run: bool, reason: str = ""
    ) -> tuple[RemovedContent, bool]:
        """Removes expired content. Returns what was removed, and whether the database's files are clear of it."""
        store = await self._resources.store()
        removed = await retention.prune(store, idle_for, self._resources.actor(reason), dry_run=dry_run)
        if dry_run:
            return removed, True
        return removed, await self._scrub(store)

    async def erase(self, target: str, session_id: str, reason: str = "") -> tuple[RemovedContent, bool]:
        """Removes all of one session's content. Returns the same two things as `prune`."""
        store = await self._resources.store()
        removed = await store.write(retention.erase, target, session_id, self._resources.actor(reason))
        return removed, await self._scrub(store)

    def _origin(self, target: str) -> BundleOrigin:
        config = self._resources.config
        settings = config.target(target)
        agent = config.config.models.agent
        return BundleOrigin(
            target=target,
            source=settings.source,
            read_only_tools=settings.read_only_tools,
            agent=agent.facts if agent else {},
        )

    def _redactor(self, unredacted: bool) -> Redact:
        if unredacted:
            return no_redaction
        return Redactor(self._resources.config.config.redact)

    async def _log_export(self, detail: str, run_id: str | None, session_id: str | None, reason: str) -> None:
        actor = self._resources.actor(reason)
        store = await self._resources.store()
        await store.write(lambda tx: tx.events.add(tx.now, "exported", actor, detail, run_id, session_id))

    async def _refresh_post_rollback_activity(self, run_id: str) -> None:
        """Updates the stored list of turns that a rolled-back run served, since a spool may have delivered more.

        If the source is down, the stored list is left as it is.
        """
        run = await self._resources.read(lambda tx: tx.runs.get(run_id))
        with suppress(MigratorError):
            await report_activity(await self._resources.context_of(run), run_id)

    async def _scrub(self, store: Store) -> bool:
        """Clears removed content out of the database's files, and returns whether they are now clear.

        That includes what an earlier command removed and could not clear.
        """
        seq = await store.read(retention.latest_unscrubbed_removal)
        if seq is None:
            return True
        is_clear = await store.scrub()
        if is_clear:
            await store.write(retention.record_scrub, seq, self._resources.actor())
        return is_clear


def _view_to_export(tx: Tx, run_id: str) -> RunView:
    """Views a run, but raises if its runbook cannot be read: the placeholder that `status` shows is no evidence."""
    run = tx.runs.get(run_id)
    return view_run(tx, run.id)


def _describe_redaction(unredacted: bool) -> str:
    return "unredacted" if unredacted else "redacted"
