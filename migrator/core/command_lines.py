"""Spells the commands that messages suggest, so that they work when pasted."""

import shlex


def command_on(target: str, *arguments: object) -> str:
    """Returns the `migrator` command with these arguments, for a target. It is quoted for a shell."""
    words = ["migrator", *map(str, arguments)]
    if target != "default":
        words += ["--target", target]
    return shlex.join(words)
