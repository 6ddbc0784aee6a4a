"""`migrator doctor` tries everything that a run will need."""

from migrator.cli.command import Invocation, command
from migrator.core.errors import ExitCode


@command("doctor", examples=["migrator doctor"])
async def doctor(invocation: Invocation) -> ExitCode:
    """Check the store, each source, whether the hook serves pins, and the models.

    It sends each model one request. Without --target it checks every target.
    """
    diagnoses = []
    async for diagnosis in invocation.migrator.diagnose(invocation.target):
        diagnoses.append(diagnosis)
        invocation.emit_text([f"{diagnosis.status:<9}{diagnosis.subject:<20} {diagnosis.detail}"])
    checks = [
        {"check": diagnosis.subject, "status": diagnosis.status, "detail": diagnosis.detail}
        for diagnosis in diagnoses
    ]
    exit_code = max(diagnosis.exit_code for diagnosis in diagnoses)
    invocation.emit({"ok": exit_code == ExitCode.OK, "checks": checks})
    return exit_code
