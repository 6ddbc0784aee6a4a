"""Reads what a target's hooks have observed, for `observed`, `adopt --observed` and `doctor`."""

from collections.abc import Collection
from pathlib import Path

from migrator.api.resources import Resources
from migrator.core.command_lines import command_on
from migrator.core.errors import InputError
from migrator.core.instructions import Instructions, tool_name
from migrator.rollout.first_default import default_instructions
from migrator.rollout.hook_activity import describe_hosts, recent_hosts
from migrator.sessions.observed import infer_instructions
from migrator.sessions.save_instructions import save_instructions
from migrator.text import first_few
from migrator.views.observed import ObservedInstructions, ObservedView, shadow_switch

_MOST_OBSERVATIONS = 500


class Shadow:
    """What the hooks of one target have seen its app send."""

    def __init__(self, resources: Resources, target: str) -> None:
        resources.config.target(target)  # refuses a target that the config does not have
        self.target = target
        self._resources = resources

    async def instructions(self) -> ObservedInstructions:
        """Works out the app's instructions from the newest observations. Raises InputError if they do not suffice."""
        default = await self._resources.read(default_instructions, self.target)
        sightings = await self._resources.read(
            lambda tx: tx.turn_reports.observations(self.target, _MOST_OBSERVATIONS)
        )
        return infer_instructions(sightings, default)

    async def view(self) -> ObservedView:
        """Returns what each host has reported lately, the observed instructions, and the default."""
        hosts = await self._resources.read(recent_hosts, self.target)
        default = await self._resources.read(default_instructions, self.target)
        try:
            return ObservedView(hosts, default, await self.instructions())
        except InputError as error:
            return ObservedView(hosts, default, None, f"{error} {error.hint}".strip())

    def save(self, instructions: Instructions, path: Path) -> list[Path]:
        """Writes instructions to a YAML file and to files beside it, and returns their paths."""
        return save_instructions(instructions, path)

    async def switch(self) -> str:
        """Names what keeps the target's hooks in shadow mode, or returns "" if none is."""
        return shadow_switch(await self._resources.read(recent_hosts, self.target))

    async def tools_left_out(self) -> str:
        """Warns if the app was observed to have tools, and the default lists none. Otherwise returns ""."""
        view = await self.view()
        if not (view.observed and view.default) or view.default.tools or not view.observed.instructions.tools:
            return ""
        names = first_few([tool_name(tool) for tool in view.observed.instructions.tools])
        save = command_on(self.target, "observed", "--save", "with-tools.yaml")
        return (
            f"These instructions leave out the app's tools: {names}. The app keeps them, but a replay cannot call them."
            f" To get a file that has them, for a runbook's `to`: {save}"
        )

    async def adopt_command(self) -> str:
        """Returns the command that leads to a first default: by what was observed, or else by adding the hook."""
        if await self._resources.read(lambda tx: tx.turn_reports.observations(self.target, 1)):
            return command_on(self.target, "init", "--observed")
        return command_on(self.target, "init")

    async def warnings(self, already_told: Collection[str] = ()) -> list[str]:
        """Says which hooks are in shadow mode, and whose requests differ from the pin in a way not `already_told`."""
        hosts = await self._resources.read(recent_hosts, self.target)
        warnings = []
        if in_shadow := [host.host for host in hosts if host.shadow]:
            warnings.append(
                f"The hook on {describe_hosts(in_shadow)} is in shadow mode, and serves no pin."
                f" See `{command_on(self.target, 'observed')}`,"
                f" adopt with `{command_on(self.target, 'adopt', '--observed')}`,"
                f" then remove {shadow_switch(hosts)}."
            )
        if differences := {difference for host in hosts for difference in host.differences} - set(
            already_told
        ):
            where = describe_hosts(host.host for host in hosts if differences.intersection(host.differences))
            warnings.append(f"Requests on {where} differed from the pin: {'; '.join(sorted(differences))}.")
        return warnings
