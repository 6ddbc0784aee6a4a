"""Tries everything that a migration will need."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Iterator
from dataclasses import dataclass
from typing import Literal

from migrator.api import spools
from migrator.api.executors import any_worker
from migrator.api.notifications import Notifier
from migrator.api.resources import Resources
from migrator.api.sessions import Sessions
from migrator.config.settings import Playback
from migrator.core.errors import Exit, MigratorError, RejectedError, StoreMissingError
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.models import ModelRole, Request
from migrator.notifications.delivery import Subscription
from migrator.rollout.unhooked import describe
from migrator.store import Hooks, Tx, is_postgres
from migrator.store.tables.turns import HookVersion
from migrator.store.transaction import dry_run
from migrator.text import plural, span
from migrator.views.sessions import (
    SessionRow,
)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    subject: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    exit_code: Exit = Exit.OK


_NO_MODEL = {
    "agent": "None is set up, so nothing can be replayed. Add [models.agent].",
    "analyst": "None is set up: summaries are extracted by code, and turns are compared by rules.",
}
_ROLES: tuple[ModelRole, ...] = ("agent", "analyst")
_QUIET = 3600


async def diagnose(resources: Resources, target: str | None) -> AsyncIterator[Diagnosis]:
    """Of one target, or else of all. A check that could not run is `skipped`, and never `ok`."""
    fleets = [Sessions(resources, name) for name in ([target] if target else resources.config.targets)]
    store = await _tried("store", _store(resources))
    yield store
    for fleet in fleets:
        rows: list[SessionRow] = []
        source = await _tried(f"source of {fleet.target}", _source(resources, fleet, rows))
        yield source
        subject = f"hook of {fleet.target}"
        if "failed" in (store.status, source.status):
            yield Diagnosis(subject, "skipped", "It needs the store and the source.")
            continue
        seen = await (await resources.store()).read(_seen, fleet.target)
        for status, detail, code in _hook(rows, *seen):
            yield Diagnosis(subject, "ok" if status else "failed" if code else "warning", detail, code)
    if spooled := await spools.count_waiting(resources):
        yield Diagnosis(
            "spool",
            "warning",
            f"{plural(spooled, 'turn')} on this machine wait for a hook, or for `migrator store deliver`.",
        )
    if resources.config.config.executor == "temporal":
        yield await _tried("temporal", _temporal(resources))
    notifier = Notifier(resources)
    for outlet in notifier.outlets:
        yield await _tried(outlet.name, _outlet(notifier, outlet))
    for role in _ROLES:
        yield await _tried(f"{role} model", _model(resources, role))


async def _tried(subject: str, check: Awaitable[tuple[bool, str]]) -> Diagnosis:
    try:
        fine, detail = await check
    except RejectedError as error:
        return Diagnosis(subject, "failed", f"It turned a test request down: {error}", Exit.BAD_INPUT)
    except MigratorError as error:
        return Diagnosis(subject, "failed", f"{error} {error.hint}".strip(), error.exit_code)
    return Diagnosis(subject, "ok" if fine else "warning", detail)


async def _store(resources: Resources) -> tuple[bool, str]:
    store = await resources.store()
    await store.write(dry_run(lambda tx: tx.instructions.add(Instructions("doctor"))))
    works = f"{resources.store_name} can be read and written."
    if is_postgres(resources.store_url):
        from migrator.store.postgres.roles import app_roles, guards_are_due

        if await store.write_with(Hooks.LET_IN, lambda tx: guards_are_due(tx.sql)):
            return (
                False,
                f"{works} Its triggers are not up to date: an app held a lock. Each command tries again.",
            )
        limits = await store.read(lambda tx: app_roles(tx.sql))
        if unlimited := [role for role, limit in limits.items() if limit is None]:
            advice = f"ALTER ROLE {unlimited[0]} CONNECTION LIMIT with fewer than the server has"
            return False, f"{works} An app could take every connection, and delay a rollback: {advice}."
    return True, works


async def _source(resources: Resources, fleet: Sessions, rows: list[SessionRow]) -> tuple[bool, str]:
    try:
        rows += [row async for page in fleet.pages() for row in page]
    except StoreMissingError:
        return False, "The built-in source is in the store, and there is none yet."
    listed = f"{resources.config.target(fleet.target).source} lists {plural(len(rows), 'session')}"
    if bad := [row for row in rows if row.problem]:
        return False, f"{listed}; {len(bad):,} cannot be read, such as {bad[0].id}: {bad[0].problem}."
    if rows and (framework := resources.framework(fleet.target)):
        await framework.read(rows[0].id)
    return True, f"{listed}."


def _seen(tx: Tx, target: str) -> tuple[bool, float | None, list[HookVersion]]:
    """Returns whether the target has a default, how long ago it served a turn, and its hooks of late."""
    latest = tx.hook_turns.latest(target)
    ago = None if latest is None else tx.now - latest
    return tx.pins.default(target) is not None, ago, tx.turns.hooks_since(target, tx.now - _QUIET)


def _hook(
    rows: list[SessionRow], adopted: bool, ago: float | None, hooks: list[HookVersion]
) -> Iterator[tuple[bool, str, Exit]]:
    if not adopted:
        yield False, "The target has no default. Run `migrator adopt --instructions FILE`.", Exit.NEEDS_PERSON
        return
    if unhooked := {row.id: row.unhooked for row in rows if row.unhooked}:
        yield False, describe(unhooked), Exit.NEEDS_PERSON
    pinned = [row for row in rows if row.pinned]
    served = sum(row.served == row.pinned for row in pinned)
    counts = f"{plural(len(pinned), 'session')} pinned, {served:,} of them served that pin."
    if ago is None:
        yield False, f"It has not served a turn yet. {counts}", Exit.OK
    else:
        yield ago < _QUIET, f"It last served a turn {span(ago)} ago. {counts}{_versions(hooks)}", Exit.OK


def _versions(hooks: list[HookVersion]) -> str:
    hosts = defaultdict(list)
    for hook in hooks:
        hosts[hook.version].append(hook.host)
    described = [f"version {version}{_on(names)}" for version, names in hosts.items()]
    return f" Hooks in the last hour: {'; '.join(described)}." if described else ""


def _on(hosts: list[str]) -> str:
    first, *others = hosts
    if not first:
        return ""
    return f" on {first} and {len(others):,} more" if others else f" on {first}"


async def _temporal(resources: Resources) -> tuple[bool, str]:
    found, queue = await any_worker(resources), resources.config.config.temporal.task_queue
    return found, f"It answers, and {'a' if found else 'no'} worker is on the task queue `{queue}`."


async def _outlet(notifier: Notifier, outlet: Subscription) -> tuple[bool, str]:
    notifier.sender(outlet)
    return True, "Its settings are complete. Nothing was sent to it."


async def _model(resources: Resources, role: ModelRole) -> tuple[bool, str]:
    if (settings := getattr(resources.config.config.models, role)) is None:
        return False, _NO_MODEL[role]
    if isinstance(settings, Playback):
        resources.models.open(role, settings)
        return False, "It plays a recording back, so it cannot check a migration."
    reply = await resources.models.live(role).complete(
        Request(Instructions(""), (Message.of("user", "Reply with OK."),))
    )
    return True, f"{reply.model or settings.model} answered in {reply.seconds:.1f}s."
