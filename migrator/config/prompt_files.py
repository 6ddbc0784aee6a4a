"""Finds the files on disk in which a person edits the prompts of a runbook's `to`."""

from pathlib import Path

from migrator.config.document import read_yaml
from migrator.config.load_instructions import YAML_SUFFIXES, InstructionsFile, is_file
from migrator.core.errors import InputError
from migrator.core.runbook import Runbook


def new_prompt_files(runbook: Runbook, folder: Path) -> list[Path]:
    """Return the files that have the new prompts, for a runbook in `folder`. Raise InputError if there is none.

    A file that `from` reads too is left out, since an edit there would make `from` match no session.
    """
    shared = {file.resolve() for name in runbook.old_files for file in _files_of(folder / name)}
    if files := [file for file in _files_of(folder / runbook.new) if file.resolve() not in shared]:
        return files
    raise InputError(
        f"The prompt of `to` ({runbook.new}) is not a local file.",
        hint="Change it where it is kept, or point `to` at a file. Then rehearse again.",
    )


def _files_of(path: Path) -> list[Path]:
    """Return the local files that make up one set of instructions, prompts first."""
    if not is_file(path):
        return []
    if path.suffix.lower() not in YAML_SUFFIXES:
        return [path]
    given = read_yaml(path).validate(InstructionsFile)
    agents = [given, *given.agents.values()]
    named = [path.parent / agent.prompt_file for agent in agents if agent.prompt_file]
    return list(dict.fromkeys([*filter(is_file, named), path]))
