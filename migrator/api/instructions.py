"""Loads the instructions that a command's argument names: a file, or a reference to a prompt source."""

import logging
from pathlib import Path

from migrator.config.instructions_loader import InstructionsLoader
from migrator.config.load_settings import ConfigFile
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
