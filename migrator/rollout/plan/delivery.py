"""Finds what the app's hooks could not deliver of a change, so that no run ends verified while users get the old."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from migrator.core.command_lines import command_on
from migrator.core.instructions import Instructions, tool_name
from migrator.core.migration import Migration
from migrator.core.renames import argument_names, own_name
from migrator.core.turn_reports import AgentReport
from migrator.rollout.app_abilities import (
    AgentChange,
    fixed_parts,
    problems_by_host,
    unknown_arguments,
)
from migrator.rollout.hook_activity import WHEN_A_HOOK_IS_GONE, describe_hosts, recent_hooks, recent_hosts
from migrator.store import Tx
from migrator.store.tables.turns import HookVersion
from migrator.views.observed import HostView, shadow_switch

_FIRST_VERSION_WITH_AGENTS = 3
_CONFIG_APIS = {"chat": ("openai", "azure"), "responses": ("responses",)}
"""The values of a model's `api` that call each of OpenAI's two APIs, which accept different models and settings."""


@dataclass(frozen=True, slots=True)
class Delivery:
    """A migration's changes, and the hooks that would have to deliver them."""

    migration: Migration
    changes: list[tuple[Instructions, Instructions]]
    hosts: list[HostView]
    old_hooks: list[HookVersion]

    @classmethod
    def read(
        cls, tx: Tx, migration: Migration, changes: list[tuple[Instructions, Instructions]]
    ) -> "Delivery":
        target = migration.runbook.target
        old_hooks = [hook for hook in recent_hooks(tx, target) if hook.version < _FIRST_VERSION_WITH_AGENTS]
        return cls(migration, changes, recent_hosts(tx, target), old_hooks)

    def obstacles(self) -> Iterator[str]:
        """Yields each reason why a session that moved would not get its new instructions, with the way out."""
        if in_shadow := [host.host for host in self.hosts if host.shadow]:
            yield (
                f"The hook on {describe_hosts(in_shadow)} is in shadow mode, so it serves no pin."
                f" Remove {shadow_switch(self.hosts)}, and let it serve a turn."
                f" `{command_on(self.migration.runbook.target, 'observed')}` shows each host's mode."
                f" {WHEN_A_HOOK_IS_GONE}"
            )
        features = {feature for _, new in self.changes for feature in _new_features(new)}
        if self.old_hooks and features:
            yield (
                f"{self._describe_old_hooks()} ignores {' and '.join(sorted(features))}."
                f" Upgrade migrator in that app. {WHEN_A_HOOK_IS_GONE}"
            )
        find = partial(_undeliverable, adds_note=bool(self.migration.runbook.handover))
        for problem, hosts in problems_by_host(find, self.changes, self.hosts).items():
            yield f"The hook on {describe_hosts(hosts)} {problem}"
        yield from self._wrong_names()
        yield from self._other_apis(model_changes=True)

    def notes(self) -> Iterator[str]:
        """Yields what may not be delivered, but is no reason to refuse the run."""
        main_names = {new.name for _, new in self.changes if new.name}
        for name in (*sorted(main_names), *self.migration.new.agents):
            if self.hosts and name not in self._seen_names():
                yield (
                    f"No hook has seen an agent `{name}` lately, so it is not known whether the app can serve it."
                    " Check that the app has an agent of exactly that name."
                )
        if self.old_hooks and any(new.removed_settings for _, new in self.changes):
            yield f"{self._describe_old_hooks()}, if it is ready-made, goes on sending the settings that `to` drops."
        yield from self._agents_without_prompts()
        yield from self._other_apis(model_changes=False)

    def _seen_names(self) -> set[str]:
        return {agent.name for host in self.hosts for agent in host.agents}

    def _wrong_names(self) -> Iterator[str]:
        """Yields each mistake about the main agent's name, which would keep its instructions from it."""
        # The gateway knows an agent by its prompt, whatever its name.
        by_name = [host for host in self.hosts if not host.is_gateway]
        in_app = {agent.name for host in by_name for agent in host.reports_on(None)}
        for name in sorted({new.name for old, new in self.changes if new.name != old.name}):
            if in_app and name not in self._seen_names():
                yield (
                    f"`to` names the main agent `{name}`, but the app calls it `{min(in_app)}`."
                    " Correct `name`, or rename the agent in the app first."
                )
        for name in self.migration.new.agents:
            if any(name == new.name or (not new.name and name in in_app) for _, new in self.changes):
                yield (
                    f"`{name}` is the main agent. Give its prompt, tools and model at the top of `to`,"
                    " and not under `agents`."
                )

    def _agents_without_prompts(self) -> Iterator[str]:
        """Yields each agent that the gateway would not recognise, since the app's prompt for it is not known."""
        gateways = [host for host in self.hosts if host.is_gateway]
        seen = self._seen_names()
        for name in self.migration.new.agents if gateways else ():
            has_prompt = any(name in old.agents and old.agents[name].prompt for old, _ in self.changes)
            if not has_prompt and name not in seen:
                yield (
                    f"The gateway on {describe_hosts(host.host for host in gateways)} knows an agent by its prompt,"
                    f" and `from` has none for `{name}`. It is served only if the app already sends the one in `to`."
                )

    def _other_apis(self, *, model_changes: bool) -> Iterator[str]:
        """Names the agents that call another API than replays do: those whose model changes, or else the rest."""
        replays_call = self.migration.agent.get("provider")
        comparable = any(replays_call in names for names in _CONFIG_APIS.values())
        if not comparable or not self.migration.runbook.calls_the_agent:
            return

        def find(change: AgentChange, reports: list[AgentReport]) -> Iterator[str]:
            parts = change.changed_parts()
            api = reports[0].api
            is_meant = bool(parts) and bool(parts & {"model", "settings"}) == model_changes
            if is_meant and api in _CONFIG_APIS and replays_call not in _CONFIG_APIS[api]:
                yield (
                    f"sees {change.who} call the {api} API, so a replay does not show that its requests are accepted."
                    f' Set `api = "{_CONFIG_APIS[api][0]}"` under [models.agent].'
                )

        for problem, hosts in problems_by_host(find, self.changes, self.hosts).items():
            yield f"The hook on {describe_hosts(hosts)} {problem}"

    def _describe_old_hooks(self) -> str:
        version = min(hook.version for hook in self.old_hooks)
        return f"The hook of version {version} on {describe_hosts(hook.host for hook in self.old_hooks)}"


def _new_features(new: Instructions) -> list[str]:
    """Names the parts of the instructions that hooks before version 3 do not know."""
    used = {
        "`agents`": new.agents,
        "an empty list of `tools`": new.no_tools,
        "defaults for `slots`": new.slots.intersection(new.slot_defaults),
        "`tools.rename`": new.renames,
    }
    return [feature for feature, value in used.items() if value]


def _undeliverable(change: AgentChange, reports: list[AgentReport], *, adds_note: bool) -> Iterator[str]:
    parts = change.changed_parts()
    if adds_note and change.after.prompt:
        parts.add("prompt")
    for problem in fixed_parts(parts, change.who, reports[0]):
        yield f"{problem}. Change that in the app, or leave it out of the runbook."

    app_tools = {name for report in reports for name in report.tools}
    before = {tool_name(tool): tool for tool in change.before.tools}
    for tool in change.after.tools:
        name = tool_name(tool)
        if name not in before and not own_name(name, change.renames, app_tools):
            yield (
                f"cannot offer the tool {name}, which {change.who} does not have. Add it to the app first,"
                " or if it is a new name for one of the app's tools, say so under `tools.rename`."
            )
        pinned_already = argument_names(before.get(name, {}))
        for argument in unknown_arguments(tool, change.renames, reports):
            if argument not in pinned_already:
                yield (
                    f"cannot pass the argument `{argument}`, which the tool {name} of {change.who} does not take."
                    " Add it to the app first, or if it is a new name for an argument, say so under `tools.rename`."
                )
