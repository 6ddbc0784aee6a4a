"""Opens files in the operator's own editor."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from migrator.core.errors import InputError


def editor_command(files: Sequence[Path]) -> list[str]:
    """Returns the command that edits the files: VISUAL, or else EDITOR. Raises InputError if there is none."""
    for name in ("VISUAL", "EDITOR"):
        try:
            words = shlex.split(os.environ.get(name, ""))
        except ValueError as error:
            raise InputError(f"{name} is not a command: {error}.") from None
        if words:
            return [*words, *(str(file.absolute()) for file in files)]
    raise InputError(
        "There is no editor, since neither VISUAL nor EDITOR is set.",
        hint=f"Edit {files[0]} in another window, and then rehearse again.",
    )


def edit(files: Sequence[Path]) -> bool:
    """Runs the editor in this terminal until it exits, and returns whether any of the files has changed."""
    command = editor_command(files)
    try:
        before = [file.read_bytes() for file in files]
        code = subprocess.run(command, check=False).returncode
        after = [file.read_bytes() for file in files]
    except OSError as error:
        raise InputError(f"The prompt could not be edited: {error.filename}: {error.strerror}.") from None
    if code:
        raise InputError(f"The editor exited with code {code}, so nothing was rehearsed.")
    return before != after
