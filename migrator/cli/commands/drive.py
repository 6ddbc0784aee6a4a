"""`migrator drive` is the background driver, which migrator starts for itself."""

from migrator.api.json_logs import log_to_stderr
from migrator.cli.command import Invocation, command
from migrator.cli.options import run_argument
from migrator.cli.render.resuming import resume_command


@command("drive", has_json=False)
@run_argument
async def drive(invocation: Invocation, run_name: str) -> None:
    """Drive a run until it is paused or over, and wait at its holds."""
    log_to_stderr()
    invocation.error_note = f"All that was committed is kept. Go on with `{resume_command(run_name)}`."
    await invocation.migrator.runs.drive(run_name, stay=True)
