"""Calls the prompt sources, each within a time limit, and turns what they give into instructions."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import TypeVar

from migrator.config.load_settings import ConfigFile
from migrator.config.settings import PromptSourceConfig
from migrator.core.errors import InputError, MigratorError, OutageError
from migrator.core.instructions import Instructions, PartialInstructions
from migrator.core.labels import LabelChange, PromptLabel, PromptOrigin, short_version, split_reference
from migrator.core.prompt_sources import LabelMover, PromptSource, PromptSourceSettings, PromptVersion
from migrator.core.values import digest_of
from migrator.plugins.faults import describe_fault
from migrator.plugins.results import WrongResultError, result_of
from migrator.prompt_sources.registry import find_prompt_source, known_schemes
from migrator.prompt_sources.templates import to_prompt
from migrator.threads import run_on_daemon_thread

T = TypeVar("T")

_GRACE_SECONDS = 2.0
"""How long to wait beyond a source's own timeout, so that it can raise its own, more exact, error."""

_FIELD_TYPES: dict[str, tuple[type, ...]] = {
    "prompt": (str,),
    "version": (str, int),
    "content": (str, list, PartialInstructions),
}


class PromptSources:
    """The prompt sources of one project. Every call raises only InputError or OutageError."""

    def __init__(self, config: ConfigFile) -> None:
        self._config = config

    @property
    def schemes(self) -> list[str]:
        return known_schemes()

    def time_limit(self, scheme: str) -> float:
        """Returns the most seconds that a call to a source is waited for."""
        return self._settings(scheme).timeout + _GRACE_SECONDS

    # While a runbook is loaded

    def read(self, reference: str, folder: Path) -> PartialInstructions:
        """Returns the instructions that a reference names now, with their origin."""
        if unknown := sorted(self._config.config.prompt_sources.keys() - self.schemes):
            hint = f"The prompt sources are {', '.join(self.schemes)}."
            raise InputError(f"migrator.toml has [prompt_sources.{unknown[0]}], which is unknown", hint=hint)
        scheme, _ = split_reference(reference)
        return self._call(scheme, folder, lambda source: _read_instructions(source, reference))

    def check_move(self, change: LabelChange) -> None:
        """Raises InputError if the source cannot or should not make this change."""
        label = change.label
        self._call(
            label.scheme,
            self._config.folder,
            lambda source: _as_mover(source).check_move(label, change.old_version, change.new.version),
        )

    # While a run goes on

    async def read_again(self, origin: PromptOrigin) -> PromptOrigin:
        """Returns the origin of what the same version contains now."""
        reference = origin.by_version
        if reference is None:
            return origin
        scheme, _ = split_reference(reference)
        instructions = await self._await_call(scheme, lambda source: _read_instructions(source, reference))
        assert instructions.origin is not None
        return instructions.origin

    async def read_label(self, label: PromptLabel) -> str | None:
        version = await self._await_call(label.scheme, lambda source: _as_mover(source).read_label(label))
        return None if version is None else str(version)

    async def move_label(self, label: PromptLabel, old: str, new: str) -> None:
        await self._await_call(label.scheme, lambda source: _as_mover(source).move_label(label, old, new))

    # Calling a source

    def _call(self, scheme: str, folder: Path, use: Callable[[PromptSource], T]) -> T:
        try:
            return self._start(scheme, folder, use).result(self.time_limit(scheme))
        except TimeoutError:
            raise self._too_slow(scheme) from None

    async def _await_call(self, scheme: str, use: Callable[[PromptSource], T]) -> T:
        try:
            async with asyncio.timeout(self.time_limit(scheme)):
                return await asyncio.wrap_future(self._start(scheme, self._config.folder, use))
        except TimeoutError:
            raise self._too_slow(scheme) from None

    def _start(self, scheme: str, folder: Path, use: Callable[[PromptSource], T]) -> Future[T]:
        """Opens a source and uses it, on a thread that neither an event loop nor an exit waits for."""
        configured = self._settings(scheme)
        settings = PromptSourceSettings(folder, configured.url, configured.timeout)

        def open_and_use() -> T:
            if scheme not in known_schemes():
                raise InputError(f"the prompt source `{scheme}` is not installed")
            try:
                return use(find_prompt_source(scheme)(settings))
            except (InputError, OutageError):
                raise
            except MigratorError as error:
                raise InputError(str(error), hint=error.hint) from None
            except WrongResultError as error:
                raise InputError(f"the prompt source `{scheme}` {error}") from None
            except BaseException as error:  # noqa: BLE001 - a plug-in may even exit, and its message may quote a key
                raise InputError(f"the prompt source `{scheme}` {describe_fault(error)}") from None

        return run_on_daemon_thread("prompt-source", open_and_use)

    def _settings(self, scheme: str) -> PromptSourceConfig:
        return self._config.config.prompt_sources.get(scheme, PromptSourceConfig())

    def _too_slow(self, scheme: str) -> OutageError:
        return OutageError(
            f"the prompt source `{scheme}` did not answer within {self._settings(scheme).timeout:g} s"
        )


def _as_mover(source: PromptSource) -> LabelMover:
    if not isinstance(source, LabelMover):
        raise InputError("its prompt source cannot move labels")
    return source


def _read_version(source: PromptSource, name: str) -> PromptVersion:
    """Calls a source's `read`, which in a plug-in may be async, and may return anything."""
    if not callable(getattr(source, "read", None)):
        raise WrongResultError("has no method `read`")
    with closing(asyncio.Runner()) as runner:
        found = result_of(source.read(name), runner)
    if not isinstance(found, PromptVersion):
        raise WrongResultError(f"returned {type(found).__name__}, not a PromptVersion")
    for field, types in _FIELD_TYPES.items():
        value = getattr(found, field)
        if not isinstance(value, types):
            raise WrongResultError(f"returned a PromptVersion whose `{field}` is {type(value).__name__}")
    return found


def _read_instructions(source: PromptSource, reference: str) -> PartialInstructions:
    scheme, name = split_reference(reference)
    found = _read_version(source, name)
    if isinstance(found.content, PartialInstructions):
        instructions = found.content
    else:
        instructions = PartialInstructions(
            label=PurePosixPath(found.prompt).name, prompt=to_prompt(found.content)
        )
    origin = PromptOrigin(
        reference=reference,
        address=found.address,
        prompt=found.prompt,
        version=str(found.version),
        hash=instructions.applied_to(Instructions("")).digest,
        label=found.label,
        by_version=found.by_version and f"{scheme}:{found.by_version}",
        config_keys=sorted(found.config),
        config_hash=digest_of(found.config) if found.config else "",
    )
    label = f"{instructions.label}@{short_version(origin.version)}"
    return instructions.model_copy(update={"label": label, "origin": origin})
