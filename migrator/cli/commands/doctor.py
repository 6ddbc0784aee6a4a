"""The `doctor` command."""

from migrator.api.doctor import diagnose
from migrator.cli.command import Invocation, command
from migrator.core.errors import Exit


@command("doctor")
async def doctor(call: Invocation) -> Exit:
    """Check the store, each source, whether the hook serves pins, and the models. It sends each model one request."""
    found = []
    async for one in diagnose(call.migrator.resources, call.target):
        found.append(one)
        if not call.as_json:
            call.emit(None, [f"{one.status:<9}{one.subject:<20} {one.detail}"])
    checks = [{"check": one.subject, "status": one.status, "detail": one.detail} for one in found]
    code = max(one.exit_code for one in found)
    call.emit({"ok": not code, "checks": checks}, ())
    return code
