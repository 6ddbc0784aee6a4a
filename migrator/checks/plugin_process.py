"""The process that runs one check from a plug-in. It imports the check, and then judges each turn that it is sent."""

import asyncio
import os
from multiprocessing.connection import Connection
from typing import Any

from migrator.checks.rule_pool import set_up_process
from migrator.checks.rules.finding import safe_name
from migrator.core.errors import PluginError
from migrator.core.plugins import PluginVersion
from migrator.plugins import CheckedTurn, CheckFinding
from migrator.plugins.faults import describe_fault
from migrator.plugins.loader import PluginKind, find_plugin
from migrator.plugins.results import WrongResultError, result_of
from migrator.text import clip, storable

CheckAnswer = list[CheckFinding] | str
"""A check's findings in one turn, or why it gave none, such as "raised KeyError at checks.py:12"."""

_MOST_FINDINGS = 100
_LONGEST_DESCRIPTION = 400


def serve_check(check: PluginVersion, pipe: Connection) -> None:
    """Send None once the check is imported, or else its PluginError. Then answer each turn, until the pipe closes."""
    set_up_process()
    _discard_output()
    try:
        function = _load_check(check)
    except PluginError as error:
        pipe.send(error)
        return
    pipe.send(None)
    with asyncio.Runner() as runner:
        while True:
            pipe.send(_judge_turn(runner, function, pipe.recv()))


def _discard_output() -> None:
    """Keep what a check prints out of a command's JSON, and out of a driver's log, since it may quote a conversation."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)


def _load_check(check: PluginVersion) -> Any:
    try:
        plugin = find_plugin(PluginKind.CHECK, check.name)
    except PluginError as error:
        raise PluginError(str(error), hint=f"The one needed is from {check.package}. {error.hint}") from None
    if plugin.version != check:
        raise PluginError(
            f"The check {check} is needed, and the one installed is from {plugin.version.package}.",
            hint=f"Install {check.package}. A run keeps the versions of its checks that it started with.",
        )
    return plugin.load()


def _judge_turn(runner: asyncio.Runner, function: Any, turn: CheckedTurn) -> CheckAnswer:
    try:
        return _checked_findings(result_of(function(turn), runner))
    except WrongResultError as error:
        return str(error)
    except BaseException as error:  # noqa: BLE001 - it is another package's code, and may even exit
        return describe_fault(error)


def _checked_findings(returned: object) -> list[CheckFinding]:
    """Refuse anything but a list of findings. None is refused too, or a forgotten `return` would pass every turn."""
    if not isinstance(returned, list | tuple):
        raise WrongResultError(f"returned {type(returned).__name__}, not a list of CheckFinding")
    if len(returned) > _MOST_FINDINGS:
        raise WrongResultError(f"returned more than {_MOST_FINDINGS} findings")
    return list(map(_checked_finding, returned))


def _checked_finding(finding: object) -> CheckFinding:
    """Return a plain copy of a finding. A subclass could not be unpickled without importing the plug-in."""
    match finding:
        case CheckFinding(description=str(description), about=str(about), critical=bool(critical)):
            if about != safe_name(about):
                raise WrongResultError(
                    "returned a finding whose `about` is not a fixed name such as late_fee"
                )
            shown = storable(clip(description, _LONGEST_DESCRIPTION))
            return CheckFinding(shown, about.lower(), critical)
        case CheckFinding():
            raise WrongResultError("returned a finding with a field of the wrong type")
    raise WrongResultError(f"returned a list of {type(finding).__name__}, not of CheckFinding")
