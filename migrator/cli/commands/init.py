"""`migrator init` writes the starter files of a project."""

from pathlib import Path

from migrator.api.starter_files import write_starter
from migrator.cli.command import Invocation, command, tell

_NEXT_STEPS = """
Next:
  1. Name your agent's model in migrator.toml, and an analyst if you can: a strong model, never a small one.
     An analyst judges what replies mean. Without one, rules check calls, refusals and figures, miss most
     other harm in prose, and a session whose replies are reworded is only screened, not verified.
  2. Put today's prompt in runbooks/prompts/v1.md, and the new one in v2.md.
  3. migrator import TRACES.jsonl    or    migrator adopt --instructions runbooks/prompts/v1.md
     Or let a hook in shadow mode observe them: migrator store create, and later migrator adopt --observed
  4. migrator plan runbooks/first.yaml"""


@command("init", examples=["migrator init"])
async def init(invocation: Invocation) -> None:
    """Write migrator.toml, a runbook and two prompts into this folder. Existing files are kept."""
    written = []
    kept = []
    for path, is_new in write_starter(Path()).items():
        if is_new:
            written.append(str(path))
            invocation.emit_text([f"wrote {path}"])
        else:
            kept.append(str(path))
            invocation.emit_text([f"kept  {path}"])
    invocation.emit({"written": written, "kept": kept})
    tell(_NEXT_STEPS)
