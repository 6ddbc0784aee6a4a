"""Reads a file of instructions: plain text for a prompt, or YAML for any of prompt, tools and model."""

from pathlib import Path
from typing import Any

from pydantic import Field

from migrator.config.document import Document, Place, read_text, read_yaml
from migrator.core.errors import InputError
from migrator.core.instructions import PartialInstructions, normalize_prompt
from migrator.core.values import Frozen, JsonObject

_STRUCTURED = (".yaml", ".yml", ".json")
_NOT_SETTINGS = ("messages", "tools", "stream", "model")


class InstructionsFile(Frozen):
    prompt: str | None = Field(default=None, description="The prompt's text.")
    prompt_file: str | None = Field(default=None, description="A file that holds the prompt, instead.")
    tools: Any = Field(default=None, description="Definitions in the OpenAI chat shape, or a file of them.")
    model: Any = Field(default=None, description="A model's name, or its `name` with request settings.")


def load_instructions(path: Path) -> PartialInstructions:
    if path.suffix.lower() not in _STRUCTURED:
        return PartialInstructions(label=path.stem, prompt=_prompt_in(path))
    document = read_yaml(path)
    given = document.validate(InstructionsFile)
    if given == InstructionsFile():
        raise document.error([], "give at least one of `prompt`, `prompt_file`, `tools` and `model`")
    return PartialInstructions(
        label=path.stem,
        prompt=_prompt(document, given),
        tools=_tools(document, given),
        model=_model(document, given),
    )


def named_file(document: Document, place: Place, name: str) -> Path:
    if is_file(path := document.path.parent / name):
        return path
    hint = "Paths are relative to the file that names them."
    raise document.error(place, f"{place[-1]}: there is no file {path}", hint)


def is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a name that is too long, for one
        return False


def _prompt_in(path: Path) -> str:
    if prompt := normalize_prompt(read_text(path)):
        return prompt
    raise InputError.at(path, None, "the prompt is empty")


def _prompt(document: Document, given: InstructionsFile) -> str | None:
    if given.prompt_file is not None:
        if given.prompt is not None:
            raise document.error(["prompt_file"], "give `prompt` or `prompt_file`, not both")
        return _prompt_in(named_file(document, ["prompt_file"], given.prompt_file))
    if given.prompt is None:
        return None
    if not (prompt := normalize_prompt(given.prompt)):
        raise document.error(["prompt"], "the prompt is empty")
    if len(prompt.split()) == 1 and prompt.endswith((".md", ".txt")):
        raise document.error(["prompt"], "`prompt` holds the text itself; name a file with `prompt_file`")
    return prompt


def _tools(document: Document, given: InstructionsFile) -> list[JsonObject] | None:
    tools, place = given.tools, ["tools"]
    if tools is None:
        return None
    if isinstance(tools, str):
        document = read_yaml(named_file(document, ["tools"], tools))
        tools, place = document.data, []
    if not isinstance(tools, list):
        raise document.error(place, "tools should be a list of definitions")
    names = set()
    for index, tool in enumerate(tools):
        match tool:
            case {"function": {"name": str(name)}} if name not in names:
                names.add(name)
            case _:
                cause = f"tool {index + 1} needs a `function.name` of its own"
                raise document.error([*place, index], cause, "Write {type: function, function: {name: ...}}.")
    return tools


def _model(document: Document, given: InstructionsFile) -> JsonObject | None:
    match given.model:
        case None:
            return None
        case str(name):
            return {"name": name}
        case dict(settings) if isinstance(settings.get("name", ""), str):
            for key in filter(settings.__contains__, _NOT_SETTINGS):
                raise document.error(
                    ["model", key], f"model: `{key}` is not a setting; the model itself is `name`"
                )
            return settings
    raise document.error(["model"], "model: should be a name, or `name` with request settings")
