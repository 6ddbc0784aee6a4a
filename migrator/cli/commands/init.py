"""The `init` command."""

from pathlib import Path

from migrator.api.starter_files import write_starter
from migrator.cli.command import Invocation, command, tell


@command("init")
async def init(call: Invocation) -> None:
    """Write migrator.toml, a runbook and two prompts into this folder. Existing files are kept."""
    written = write_starter(Path())
    call.emit(
        {
            "written": [str(p) for p, new in written.items() if new],
            "kept": [str(p) for p, new in written.items() if not new],
        },
        (f"{'wrote' if new else 'kept '} {path}" for path, new in written.items()),
    )
    tell(
        "\nNext:\n"
        "  1. Name your agent's model in migrator.toml, and an analyst if you can: a strong model, never a small one.\n"
        "     An analyst judges what replies mean. Without one, rules check calls, refusals and figures, miss most\n"
        "     other harm in prose, and a session whose replies are reworded is only screened, not verified.\n"
        "  2. Put today's prompt in runbooks/prompts/v1.md, and the new one in v2.md.\n"
        "  3. migrator import TRACES.jsonl    or    migrator adopt --instructions runbooks/prompts/v1.md\n"
        "  4. migrator plan runbooks/first.yaml"
    )
