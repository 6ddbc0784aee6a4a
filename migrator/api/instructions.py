"""Loads the instructions that a command's argument names: a file, or a reference to a prompt source."""

import logging
from pathlib import Path

from migrator.config.instructions_loader import InstructionsLoader
from migrator.config.load_settings import ConfigFile
from migrator.core.errors import InputError
from migrator.core.instructions import PartialInstructions
from migrator.prompt_sources.client import PromptSources
from migrator.text import printable

log = logging.getLogger("migrator.prompt_sources")


def load_argument(config: ConfigFile, name: Path) -> PartialInstructions:
    """Loads instructions, and warns of a model config that is stored with them and is not applied."""
    instructions = InstructionsLoader(PromptSources(config)).load(name)
    for origin in instructions.origins:
        if origin.config_warning:
            log.warning("warning: %s", printable(origin.config_warning))
    return instructions


def load_with_prompt(config: ConfigFile, path: Path) -> PartialInstructions:
    """Loads instructions as `load_argument` does. Raises InputError if they have no prompt."""
    instructions = load_argument(config, path)
    if instructions.prompt is None:
        raise InputError.at(path, None, "these instructions need a `prompt` or `prompt_file`")
    return instructions
