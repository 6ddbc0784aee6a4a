"""Brings sessions into a target: from trace files, from a bundle, or from another target."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from migrator.api.instructions import load_with_prompt
from migrator.api.resources import Resources
from migrator.api.sessions import Sessions
from migrator.core.attributes import Conditions
from migrator.core.errors import InputError, StoreMissingError
from migrator.core.staging import CopyResult
from migrator.exports.bundle_contents import read_contents
from migrator.exports.bundle_read import Bundle
from migrator.formats.traces.read_traces import TraceReader
from migrator.formats.traces.tables.columns import TableOptions
from migrator.rollout.first_default import default_instructions
from migrator.sessions import import_traces as importing
from migrator.sessions.copy_sessions import Copier
from migrator.sessions.import_bundle import BundleImporter
from migrator.views.sessions import ImportResult


class Imports:
    """The operations that add sessions to one target."""

    def __init__(self, resources: Resources, target: str) -> None:
        self.target = target
        self._settings = resources.config.target(target)
        self._resources = resources

    async def import_traces(
        self,
        paths: Sequence[Path],
        instructions: Path | None = None,
        *,
        trace_format: str | None = None,
        tables: TableOptions | None = None,
        skip_invalid: bool = False,
        on_writing: Callable[[], None] = lambda: None,
    ) -> ImportResult:
        """Loads trace files into the built-in source, and pins each session to its own prompt.

        `instructions` is used for traces that contain no prompt. A prompt that was filled from their template, or
        from the default's, is pinned as that template. An error before `on_writing` is called has changed nothing.
        """
        if self._settings.source != "builtin":
            problem = f"Target `{self.target}` reads its sessions from {self._settings.source}, so none can be imported."
            raise InputError(problem, hint="Import into another --target, or use `migrator adopt` here.")
        fallback = load_with_prompt(self._resources.config, instructions) if instructions else None
        reader = TraceReader(trace_format, skip_invalid, tables or TableOptions())
        default = None
        with suppress(StoreMissingError):
            default = await self._resources.read(default_instructions, self.target)
        with importing.stage_traces(reader.traces(paths, fallback, default)) as traces:
            store = await self._resources.store(create=True)
            importer = importing.Importer(store, self.target, reader, fallback, self._resources.actor())
            return await importer.load(traces, on_writing)

    async def import_bundle(self, folder: Path, *, target_is_named: bool) -> ImportResult:
        """Stores a bundle's sessions in this target, on the instructions that they had: all of them, or none."""
        self._require_staging()
        contents = read_contents(Bundle(folder))
        for session in contents.sessions:
            if not session.instructions.prompt:
                problem = f"it has no prompt for session {session.transcript.session_id}"
                raise InputError.at(
                    folder, None, problem, hint="Run `migrator adopt` there, and export it again."
                )
        importer = BundleImporter(contents, self.target, self._resources.actor(), is_named=target_is_named)
        store = await self._resources.store(create=True)
        return await store.write(importer.write)

    def _require_staging(self) -> None:
        """Raises InputError unless this target may be given copies of sessions."""
        if self._settings.production:
            problem = f"Target `{self.target}` is in production, so nothing is copied into it."
            raise InputError(problem, hint="Name a staging target with --target.")
        if self._settings.source != "builtin":
            problem = f"Target `{self.target}` reads its sessions from {self._settings.source}, so it takes no copies."
            raise InputError(problem, hint="Copy into a target that has no `source`.")

    async def copy_from(
        self,
        origin: str,
        sample: int,
        where: Conditions | None = None,
        *,
        unredacted: bool = False,
        reason: str = "",
    ) -> CopyResult:
        """Copies sessions of the target `origin` into this one, until `sample` of those that `where` admits are here."""
        self._require_staging()
        if origin == self.target:
            raise InputError(f"Target `{origin}` cannot be copied into itself.")
        rows = await Sessions(self._resources, origin).list_all(where)
        if not rows:
            which = " with those attributes" if where else ""
            raise InputError(f"Target `{origin}` has no session{which} to copy.")
        context = await self._resources.context(origin)
        patterns = None if unredacted else self._resources.config.config.redact
        copier = Copier(
            context.store, context.source, origin, self.target, patterns, self._resources.actor(reason)
        )
        return await copier.copy(rows, sample)
