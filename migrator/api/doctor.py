"""Tries everything that a run will need, for `migrator doctor`."""

from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from migrator.api import spools
from migrator.api.executors import has_worker
from migrator.api.gateway_counts import describe_gateway
from migrator.api.notifications import Notifier
from migrator.api.plugins import require_usable
from migrator.api.resources import Resources
from migrator.api.sessions import Sessions
from migrator.api.shadow import Shadow
from migrator.config.model_config import PlaybackConfig
from migrator.core.errors import (
    ExitCode,
    MigratorError,
    OutageError,
    PluginError,
    RejectedError,
    StoreError,
    StoreMissingError,
)
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.models import Model, ModelRole, Reply, Request
from migrator.notifications.delivery import Subscription
from migrator.plugins.loader import Plugin, PluginKind, installed_plugins
from migrator.rollout.new_session_changes import hooks_without_ramps
from migrator.rollout.plan.absent_sessions import notes_on_absent_sessions
from migrator.rollout.unhooked import explain_unhooked
from migrator.store import LockMode, Tx, is_postgres
from migrator.store.tables.turns import HookVersion
from migrator.store.transaction import dry_run
from migrator.text import format_duration, plural
from migrator.views.observed import describe_differences
from migrator.views.sessions import SessionRow

_NO_MODEL = {
    "agent": "None is set up, so nothing can be replayed. Add [models.agent], or run `migrator init`.",
    "analyst": "None is set up: summaries are extracted by code, and turns are compared by rules.",
}
_TEST_MESSAGES = (Message.of("user", "Reply with OK."),)
_QUIET_SECONDS = 3600
"""A hook that has served no turn for this long gets a warning."""

_TrialResult = tuple[Literal["ok", "warning"], str]
"""The status and detail of something that was tried and did not fail. A failure is raised instead."""


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """What `doctor` found out about one thing, such as the store or a model."""

    subject: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    exit_code: ExitCode = ExitCode.OK


class _HookUse(NamedTuple):
    """What the store knows about the hooks of one target."""

    has_default: bool
    seconds_since_turn: float | None
    recent_hooks: list[HookVersion]


async def diagnose(resources: Resources, target: str | None) -> AsyncIterator[Diagnosis]:
    """Yields a diagnosis of each thing that one target needs, or that every target needs.

    A check that could not run is `skipped`, and never `ok`.
    """
    names = [target] if target else list(resources.config.targets)
    targets = [Sessions(resources, name) for name in names]
    store = await _diagnose("store", _try_store(resources))
    yield store
    async for diagnosis in _diagnose_plugins():
        yield diagnosis
    for sessions in targets:
        async for diagnosis in _diagnose_target(resources, sessions, store):
            yield diagnosis
    if spooled := await spools.count_waiting(resources):
        detail = (
            f"{plural(spooled, 'turn')} on this machine wait for a hook, or for `migrator store deliver`."
        )
        yield Diagnosis("spool", "warning", detail)
    if resources.config.config.executor == "temporal":
        yield await _diagnose("temporal", _try_temporal(resources))
    notifier = Notifier(resources)
    for subscription in notifier.subscriptions:
        yield await _diagnose(subscription.name, _try_subscription(notifier, subscription))
    agents = {}
    if store.status != "failed":
        agents = await resources.read(_read_agents, names)
    yield await _diagnose("agent model", _try_model(resources, "agent", agents))
    yield await _diagnose("analyst model", _try_model(resources, "analyst", {}))


async def _diagnose(subject: str, trial: Awaitable[_TrialResult]) -> Diagnosis:
    """Awaits one of the `_try_` functions, and turns its result or its error into a diagnosis."""
    try:
        status, detail = await trial
    except RejectedError as error:
        return Diagnosis(subject, "failed", f"It turned a test request down: {error}", ExitCode.BAD_INPUT)
    except MigratorError as error:
        return Diagnosis(subject, "failed", f"{error} {error.hint}".strip(), error.exit_code)
    return Diagnosis(subject, status, detail)


async def _diagnose_plugins() -> AsyncIterator[Diagnosis]:
    """Yields a diagnosis of each installed plug-in, whether or not anything names it."""
    try:
        installed = [plugin for kind in PluginKind for plugin in installed_plugins(kind)]
    except PluginError as error:
        yield Diagnosis("plug-ins", "failed", str(error), error.exit_code)
        return
    for plugin in installed:
        yield await _diagnose(f"plug-in {plugin.name}", _try_plugin(plugin))


async def _try_plugin(plugin: Plugin) -> _TrialResult:
    await require_usable(plugin)
    return "ok", f"The {plugin} loads."


async def _try_store(resources: Resources) -> _TrialResult:
    store = await resources.store()
    await store.write(dry_run(lambda tx: tx.instructions.add(Instructions("doctor"))))
    works = f"{resources.store_name} can be read and written."
    if not is_postgres(resources.store_url):
        return "ok", works
    from migrator.store.postgres.roles import app_roles, guards_are_due

    if await store.write_with(LockMode.ALLOW_HOOKS, lambda tx: guards_are_due(tx.sql)):
        problem = "Its triggers are not up to date, because an app had a lock. Each command tries again."
        return "warning", f"{works} {problem}"
    limits = await store.read(lambda tx: app_roles(tx.sql))
    if unlimited := [role for role, limit in limits.items() if limit is None]:
        advice = f"ALTER ROLE {unlimited[0]} CONNECTION LIMIT with fewer than the server has"
        return "warning", f"{works} An app could take every connection, and delay a rollback: {advice}."
    return "ok", works


async def _diagnose_target(
    resources: Resources, sessions: Sessions, store: Diagnosis
) -> AsyncIterator[Diagnosis]:
    """Yields the diagnoses of a target's source and of its hook."""
    rows: list[SessionRow] = []
    source = await _diagnose(f"source of {sessions.target}", _try_source(resources, sessions, rows))
    yield source
    subject = f"hook of {sessions.target}"
    if "failed" in (store.status, source.status):
        yield Diagnosis(subject, "skipped", "It needs the store and the source.")
        return
    use = await resources.read(_read_hook_use, sessions.target)
    unhooked = {row.id: row.unhooked for row in rows if row.unhooked}
    already_told = []
    if unhooked and use.has_default:
        already_told = await resources.read(_read_unhooked_differences, sessions.target)
        detail = await resources.read(explain_unhooked, sessions.target, unhooked)
        yield Diagnosis(subject, "failed", detail, ExitCode.NEEDS_PERSON)
    shadow = Shadow(resources, sessions.target)
    if use.has_default:
        yield _diagnose_hook(subject, rows, use)
    else:
        detail = f"The target has no default. Run `{await shadow.adopt_command()}`."
        yield Diagnosis(subject, "failed", detail, ExitCode.NEEDS_PERSON)
    if gateway := await resources.read(describe_gateway, sessions.target):
        yield Diagnosis(f"gateway of {sessions.target}", *gateway)
    if ramps := await resources.read(_diagnose_ramps, sessions.target):
        yield ramps
    for warning in await shadow.warnings(already_told):
        yield Diagnosis(subject, "warning", warning)


async def _try_source(resources: Resources, sessions: Sessions, rows: list[SessionRow]) -> _TrialResult:
    """Lists the source's sessions and reads one. It adds them to `rows`, for the diagnosis of the hook."""
    try:
        rows += await sessions.list_all()
    except StoreMissingError:
        return "warning", "The built-in source is in the store, and there is no store yet."
    listed = f"{resources.config.target(sessions.target).source} lists {plural(len(rows), 'session')}"
    if bad := [row for row in rows if row.problem]:
        return "warning", f"{listed}; {len(bad):,} cannot be read, such as {bad[0].id}: {bad[0].problem}."
    if rows and (external := resources.external_source(sessions.target)):
        await external.read(rows[0].id)
    with suppress(StoreError):  # a store that is missing or unusable has a diagnosis of its own
        context = await resources.context(sessions.target)
        if notes := await notes_on_absent_sessions(context, sessions.target):
            return "warning", f"{listed}. {notes[0]}"
    return "ok", f"{listed}."


def _read_unhooked_differences(tx: Tx, target: str) -> list[str]:
    return describe_differences(turns.report for turns in tx.turn_reports.unhooked(target))


def _read_hook_use(tx: Tx, target: str) -> _HookUse:
    latest = tx.hook_turns.last_turn_at(target)
    return _HookUse(
        has_default=tx.pins.default(target) is not None,
        seconds_since_turn=None if latest is None else tx.now - latest,
        recent_hooks=tx.turns.hooks_since(target, tx.now - _QUIET_SECONDS),
    )


def _diagnose_hook(subject: str, rows: list[SessionRow], use: _HookUse) -> Diagnosis:
    pinned = [row for row in rows if row.pinned]
    served = sum(row.served == row.pinned for row in pinned)
    counts = f"{plural(len(pinned), 'session')} pinned, {served:,} of them served that pin."
    if use.seconds_since_turn is None:
        return Diagnosis(subject, "warning", f"It has not served a turn yet. {counts}")
    detail = f"It last served a turn {format_duration(use.seconds_since_turn)} ago. {counts}"
    if use.recent_hooks:
        detail += f" Hooks in the last hour: {_describe_versions(use.recent_hooks)}."
    return Diagnosis(subject, "ok" if use.seconds_since_turn < _QUIET_SECONDS else "warning", detail)


def _diagnose_ramps(tx: Tx, target: str) -> Diagnosis | None:
    """Says which new sessions do not get the target's default, if any."""
    ramps = tx.ramps.in_force(target)
    if not ramps:
        return None
    subject = f"new sessions of {target}"
    detail = " ".join(f"Run {ramp.run_id} takes {ramp}." for ramp in ramps)
    if old_hooks := hooks_without_ramps(tx, target):
        problem = f"{old_hooks} gives them the default all the same. Upgrade migrator in that app."
        return Diagnosis(subject, "warning", f"{detail} {problem}")
    return Diagnosis(subject, "ok", f"{detail} The rest get the default.")


def _describe_versions(hooks: list[HookVersion]) -> str:
    hosts_by_version = defaultdict(list)
    for hook in hooks:
        hosts_by_version[hook.version].append(hook.host)
    return "; ".join(_describe_version(version, hosts) for version, hosts in hosts_by_version.items())


def _describe_version(version: int, hosts: list[str]) -> str:
    first, *others = hosts
    if not first:
        return f"version {version}"
    if not others:
        return f"version {version} on {first}"
    return f"version {version} on {first} and {len(others):,} more"


async def _try_temporal(resources: Resources) -> _TrialResult:
    queue = resources.config.config.temporal.task_queue
    if await has_worker(resources):
        return "ok", f"It answers, and a worker is on the task queue `{queue}`."
    return "warning", f"It answers, and no worker is on the task queue `{queue}`."


async def _try_subscription(notifier: Notifier, subscription: Subscription) -> _TrialResult:
    notifier.make_sender(subscription)
    return "ok", "Its settings are complete. Nothing was sent to it."


def _read_agents(tx: Tx, targets: list[str]) -> dict[str, Instructions]:
    """Returns the instructions of every agent in the targets' defaults, each under the words that name it."""
    agents = {}
    for target in targets:
        if default := tx.pins.default(target):
            main = tx.instructions.get(default.digest).served({})
            agents[f"target {target}"] = main
            agents |= {f"agent {name} of target {target}": agent for name, agent in main.agents.items()}
    return agents


async def _try_model(resources: Resources, role: ModelRole, agents: dict[str, Instructions]) -> _TrialResult:
    """Sends one request with each agent's own prompt, tools and settings, or a bare one if there is no agent."""
    settings = getattr(resources.config.config.models, role)
    if settings is None:
        return "warning", _NO_MODEL[role]
    if isinstance(settings, PlaybackConfig):
        resources.models.open(role, settings)
        return "warning", "It plays a recording back, so it cannot check a migration."
    model = resources.models.live(role)
    replies = [await _send_test_request(model, whose, agent) for whose, agent in agents.items()]
    replies = replies or [await model.complete(Request(Instructions(""), _TEST_MESSAGES))]
    names = ", ".join(dict.fromkeys(reply.model or settings.model for reply in replies))
    detail = f"{names} answered in {max(reply.seconds for reply in replies):.1f}s."
    if any(reply.finish == "refusal" for reply in replies):
        return "warning", f"{detail} It refused a test request, or its content filter stopped one."
    if agents:
        detail += f" It took the prompt, tools and settings of {plural(len(agents), 'agent')}."
    return "ok", detail


async def _send_test_request(model: Model, whose: str, instructions: Instructions) -> Reply:
    """No tool is run, whatever the model answers."""
    try:
        return await model.complete(Request(instructions, _TEST_MESSAGES))
    except RejectedError as error:
        raise RejectedError(f"with the instructions of {whose}, {error}") from None
    except OutageError as error:
        raise OutageError(f"{error} The request had the instructions of {whose}.", hint=error.hint) from None
