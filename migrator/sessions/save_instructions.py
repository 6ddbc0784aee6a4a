"""Writes instructions as a YAML file that a runbook can name, with their prompts and tools in files beside it."""

import json
import re
from io import StringIO
from pathlib import Path

from ruamel.yaml import YAML

from migrator.config.document import read_text
from migrator.config.load_instructions import load_instructions
from migrator.core.errors import InputError
from migrator.core.instructions import Instructions
from migrator.core.values import JsonObject
from migrator.formats.output_file import output_file
from migrator.sessions.infer_template import unused_name


def save_instructions(instructions: Instructions, path: Path) -> list[Path]:
    """Writes the files, and returns their paths. It overwrites none that has other content."""
    if path.suffix.lower() not in (".yaml", ".yml"):
        raise InputError.at(path, None, "instructions are saved as YAML", hint="End the name in .yaml.")
    files = _lay_out(instructions, path)
    for file, text in files.items():
        if file.is_file() and read_text(file).strip() != text:
            hint = "Remove it, or save under another name."
            raise InputError.at(file, None, "has other content, and is not overwritten", hint=hint)
    for file, text in files.items():
        with output_file(file) as write:
            write([text])
    if load_instructions(path).applied_to(Instructions("")).digest != instructions.digest:
        hint = "Correct the file, and adopt it with `migrator adopt --instructions FILE`."
        raise InputError.at(path, None, "does not read back as the instructions that were saved", hint=hint)
    return list(files)


def _lay_out(instructions: Instructions, path: Path) -> dict[Path, str]:
    """Returns the text of each file, the YAML file first."""
    files: dict[Path, str] = {}

    def entry(agent: Instructions, stem: str) -> JsonObject:
        keys: JsonObject = {}
        if agent.name:
            keys["name"] = agent.name
        if agent.prompt:
            keys["prompt_file"] = f"{stem}.prompt.md"
            files[path.with_name(keys["prompt_file"])] = agent.prompt
        if agent.tools:
            keys["tools"] = f"{stem}.tools.json"
            files[path.with_name(keys["tools"])] = json.dumps(agent.tools, indent=2, ensure_ascii=False)
        if agent.model:
            keys["model"] = agent.model
        return keys

    document = entry(instructions, path.stem)
    taken: set[str] = set()
    for name, agent in instructions.agents.items():
        in_file_name = unused_name(re.sub(r"\W+", "-", name.lower())[:40], taken)
        document.setdefault("agents", {})[name] = entry(agent, f"{path.stem}.{in_file_name}")
    text = StringIO()
    YAML().dump(document, text)
    return {path: text.getvalue().strip(), **files}
