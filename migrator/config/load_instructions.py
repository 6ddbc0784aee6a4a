"""Reads a file of instructions: plain text for a prompt, or YAML for each agent's prompt, tools and model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from pydantic import Field

from migrator.config.document import Document, KeyPath, parse_yaml, read_text
from migrator.config.validate_values import validate_slot_defaults
from migrator.core.errors import InputError, OutageError, PluginError
from migrator.core.instructions import PartialInstructions, normalize_prompt
from migrator.core.values import Frozen, JsonObject

YAML_SUFFIXES = (".yaml", ".yml", ".json")
_RESERVED_MODEL_KEYS = ("messages", "tools", "stream", "model")
_ERROR_KINDS: tuple[type[InputError | OutageError], ...] = (PluginError, OutageError, InputError)


class AgentEntry(Frozen):
    """Any of one agent's prompt, tools and model."""

    prompt: str | None = Field(default=None, description="The prompt's text.")
    prompt_file: str | None = Field(
        default=None,
        description="A file that contains the prompt, or a reference to a prompt source. Use it instead of `prompt`.",
    )
    tools: Any = Field(
        default=None, description="Tool definitions in OpenAI's chat format, or a file that contains them."
    )
    model: Any = Field(
        default=None, description="A model's name, or a mapping with `name` and request settings."
    )


class InstructionsFile(AgentEntry):
    """A YAML or JSON file that gives any of the main agent's prompt, tools and model, and those of other agents."""

    name: str | None = Field(default=None, description="The main agent's name in the app.")
    agents: dict[str, AgentEntry] = Field(
        default={}, description="The other agents, by their names in the app."
    )
    slots: JsonObject = Field(default={}, description="The values of the slots that a turn does not fill.")


class NamedFile(Protocol):
    """A file of instructions, or one that such a file names. It is on disk, or in a commit."""

    @property
    def path(self) -> Path:
        """What messages call it."""

    def exists(self) -> bool: ...

    def read_text(self) -> str: ...

    def beside(self, name: str) -> "NamedFile":
        """Return the file that `name` stands for in this one."""

    def read_reference(self, name: str) -> PartialInstructions | None:
        """Return what `name` stands for in a prompt source, or None if it is not a reference."""


@dataclass(frozen=True, slots=True)
class LocalFile:
    """A `NamedFile` on disk."""

    path: Path
    reader: Callable[[str, Path], PartialInstructions | None] | None = None
    """Reads a name, which a file in the given folder has, from a prompt source."""

    def exists(self) -> bool:
        return is_file(self.path)

    def read_text(self) -> str:
        return read_text(self.path)

    def beside(self, name: str) -> "LocalFile":
        return replace(self, path=self.path.parent / name)

    def read_reference(self, name: str) -> PartialInstructions | None:
        return self.reader(name, self.path.parent) if self.reader else None


def parse_instructions(file: NamedFile) -> PartialInstructions:
    """Read instructions from a YAML or JSON file. A file with any other suffix is the text of a prompt."""
    path = file.path
    if path.suffix.lower() not in YAML_SUFFIXES:
        return PartialInstructions(label=path.stem, prompt=_read_prompt_file(file))
    document = parse_yaml(file.read_text(), path)
    given = document.validate(InstructionsFile)
    if given == InstructionsFile():
        raise document.error(
            [], "give at least one of `prompt`, `prompt_file`, `tools`, `model` and `agents`"
        )
    validate_slot_defaults(document, given.slots)
    main = _load_agent(file, document, given, path.stem)
    agents = _load_other_agents(file, document, given)
    return main.model_copy(update={"agents": agents, "name": given.name, "slot_defaults": given.slots})


def load_instructions(path: Path) -> PartialInstructions:
    """Read instructions from a file on disk that names only other files."""
    return parse_instructions(LocalFile(path))


def _load_other_agents(
    file: NamedFile, document: Document, given: InstructionsFile
) -> dict[str, PartialInstructions]:
    agents = {}
    for name, entry in given.agents.items():
        if name == given.name:
            cause = f"`{name}` is the main agent, whose prompt, tools and model go at the top of the file"
            raise document.error(["agents", name], cause)
        if entry == AgentEntry():
            cause = f"{name}: give at least one of `prompt`, `prompt_file`, `tools` and `model`"
            raise document.error(["agents", name], cause)
        agents[name] = _load_agent(file, document.section("agents").section(name), entry, name)
    return agents


def _load_agent(file: NamedFile, document: Document, given: AgentEntry, label: str) -> PartialInstructions:
    if given.prompt_file is None:
        prompt = PartialInstructions(label=label, prompt=_load_inline_prompt(document, given))
    elif given.prompt is None:
        prompt = _load_prompt_file(file, document, given.prompt_file)
    else:
        raise document.error(["prompt_file"], "give `prompt` or `prompt_file`, not both")
    return PartialInstructions(
        label=label,
        prompt=prompt.prompt,
        origin=prompt.origin,
        tools=_load_tools(file, document, given),
        model=_load_model(document, given),
    )


def resolve_named_file(document: Document, key_path: KeyPath, name: str) -> Path:
    """Return the path of a file that `document` names at `key_path`, or raise InputError if there is no such file."""
    path = document.path.parent / name
    if not is_file(path):
        raise missing_file_error(document, key_path, path)
    return path


def missing_file_error(document: Document, key_path: KeyPath, path: Path) -> InputError:
    hint = "Paths are relative to the file that names them."
    if (document.path.name, key_path[0], path.name) == ("first.yaml", "from", "v1.md"):
        hint += " To write this one from what the hook has observed: migrator init --observed"
    return document.error(key_path, f"{key_path[-1]}: there is no file {path}", hint)


def error_at(
    document: Document, key_path: KeyPath, error: InputError | OutageError
) -> InputError | OutageError:
    """Add the file and the line to the error of a prompt source. Its exit code stays the same."""
    return reworded(error, str(document.error(key_path, f"{key_path[-1]}: {error}")))


def reworded(error: InputError | OutageError, message: str) -> InputError | OutageError:
    """Return an error of the same kind, with the same hint and another message."""
    kind = next(kind for kind in _ERROR_KINDS if isinstance(error, kind))
    return kind(message, hint=error.hint)


def is_file(path: Path) -> bool:
    """Return whether `path` is a file. Unlike `Path.is_file`, this never raises OSError."""
    try:
        return path.is_file()
    except OSError:  # for example, the name is too long
        return False


def _read_prompt_file(file: NamedFile) -> str:
    if prompt := normalize_prompt(file.read_text()):
        return prompt
    raise InputError.at(file.path, None, "the prompt is empty")


def _load_prompt_file(file: NamedFile, document: Document, name: str) -> PartialInstructions:
    """Read the prompt that `prompt_file` names: a file or, if there is none of that name, a reference."""
    named = file.beside(name)
    if named.exists():
        return PartialInstructions(label=name, prompt=_read_prompt_file(named))
    try:
        found = file.read_reference(name)
    except (InputError, OutageError) as error:
        raise error_at(document, ["prompt_file"], error) from None
    if found is None:
        raise missing_file_error(document, ["prompt_file"], named.path)
    if found.anonymous != PartialInstructions(label="", prompt=found.prompt):
        raise document.error(["prompt_file"], f"prompt_file: {name} contains more than a prompt")
    return found


def _load_inline_prompt(document: Document, given: AgentEntry) -> str | None:
    if given.prompt is None:
        return None
    prompt = normalize_prompt(given.prompt)
    if not prompt:
        raise document.error(["prompt"], "the prompt is empty")
    if len(prompt.split()) == 1 and prompt.endswith((".md", ".txt")):
        raise document.error(["prompt"], "`prompt` takes the text itself; to name a file, use `prompt_file`")
    return prompt


def _load_tools(file: NamedFile, document: Document, given: AgentEntry) -> list[JsonObject] | None:
    tools = given.tools
    key_path = ["tools"]
    if tools is None:
        return None
    if isinstance(tools, str):
        named = file.beside(tools)
        if not named.exists():
            raise missing_file_error(document, key_path, named.path)
        document = parse_yaml(named.read_text(), named.path)
        tools = document.data
        key_path = []
    if not isinstance(tools, list):
        raise document.error(key_path, "tools should be a list of definitions")
    names = set()
    for index, tool in enumerate(tools):
        match tool:
            case {"function": {"name": str(name)}} if name not in names:
                names.add(name)
            case _:
                cause = f"tool {index + 1} needs a `function.name` that no other tool has"
                raise document.error(
                    [*key_path, index], cause, "Write {type: function, function: {name: ...}}."
                )
    return tools


def _load_model(document: Document, given: AgentEntry) -> JsonObject | None:
    match given.model:
        case None:
            return None
        case str(name):
            return {"name": name}
        case dict(settings) if isinstance(settings.get("name", ""), str):
            for key in _RESERVED_MODEL_KEYS:
                if key in settings:
                    cause = f"model: `{key}` cannot be set here; give the model's name under `name`"
                    raise document.error(["model", key], cause)
            return settings
    raise document.error(["model"], "model: should be a name, or `name` with request settings")
