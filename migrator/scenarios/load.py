"""Reads scenarios in PromptArena's layout: an Arena file with the files it names, or one Scenario file."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, TypeVar

from pydantic import BaseModel, Field, field_validator

from migrator.config.document import Document, KeyPath, read_yaml
from migrator.config.load_instructions import is_file, resolve_named_file
from migrator.config.model_config import ModelConfig, PlaybackConfig
from migrator.core.instructions import Instructions, tool_name
from migrator.core.runbook_fields import NonBlankText, as_text_list
from migrator.core.values import Frozen, JsonObject
from migrator.scenarios.live_providers import live_provider
from migrator.scenarios.types import Assertion, AssertionKind, LenientSpec, Scenario, ScriptedTurn, Suite

M = TypeVar("M", bound=BaseModel)
_Prompts = dict[str, tuple[Instructions, JsonObject]]
"""For each task type, its instructions and the values for their slots."""


class _Reference(LenientSpec):
    file: NonBlankText
    vars: JsonObject = {}


class _Defaults(LenientSpec):
    temperature: float | None = None
    max_tokens: int | None = None
    seed: int | None = None


class _Arena(LenientSpec):
    prompt_configs: list[_Reference] = []
    providers: list[_Reference] = []
    tools: list[_Reference] = []
    scenarios: list[_Reference] = Field(min_length=1)
    defaults: _Defaults = _Defaults()


class _Prompt(LenientSpec):
    task_type: str = ""
    system_template: str
    allowed_tools: list[str] | None = None


class _Tool(LenientSpec):
    name: str = ""
    description: str = ""
    input_schema: JsonObject = {"type": "object"}


class _Provider(LenientSpec):
    id: str = ""
    type: str


class _Params(Frozen):
    patterns: list[NonBlankText] = []
    pattern: list[NonBlankText] = []
    tools: list[NonBlankText] = []
    tool_names: list[NonBlankText] = []
    message: str = ""

    _texts = field_validator("patterns", "pattern", "tools", "tool_names", mode="before")(as_text_list)


class _AssertionSpec(Frozen):
    type: AssertionKind
    params: _Params
    message: str = ""


class _TurnSpec(Frozen):
    role: Literal["user"] = "user"
    content: str = Field(pattern=r"\S")
    assertions: list[_AssertionSpec] = []
    streaming: bool = False


class _ScenarioSpec(LenientSpec):
    id: str = ""
    task_type: str = ""
    variables: JsonObject = {}
    turns: list[_TurnSpec] = Field(min_length=1)
    conversation_assertions: list[_AssertionSpec] = []


def load_suite(path: Path, configured: Sequence[ModelConfig] = ()) -> Suite:
    """Load the scenarios and providers of an Arena file, or the one scenario of a Scenario file.

    `configured` has the models of migrator.toml, whose keys may go to the hosts that it gives them.
    """
    document = read_yaml(path)
    if _kind(document) == "Scenario":
        return Suite([_scenario(document, {}, {})], {})
    arena = _spec(document, "Arena", _Arena)
    prompts = _load_prompts(document, arena)
    providers: dict[str, ModelConfig | PlaybackConfig] = {}
    for file in _read_files(document, "providers", arena.providers):
        name, settings = _provider(file, path.parent, configured)
        if name in providers:
            raise file.error(["spec", "id"], f"there is already a provider `{name}`")
        providers[name] = settings
    sampling = arena.defaults.model_dump(exclude_none=True)
    files = _read_files(document, "scenarios", arena.scenarios)
    return Suite([_scenario(file, prompts, sampling) for file in files], providers)


def _read_files(document: Document, key: str, references: list[_Reference]) -> Iterator[Document]:
    """Read each file that the Arena file lists under `key`."""
    for index, reference in enumerate(references):
        yield read_yaml(resolve_named_file(document, ["spec", key, index, "file"], reference.file))


def _load_prompts(document: Document, arena: _Arena) -> _Prompts:
    """Load each prompt that the Arena file lists, with the tools that it allows."""
    tools = [_tool(file) for file in _read_files(document, "tools", arena.tools)]
    files = _read_files(document, "prompt_configs", arena.prompt_configs)
    prompts = {}
    for reference, file in zip(arena.prompt_configs, files, strict=True):
        prompt = _spec(file, "PromptConfig", _Prompt)
        allowed = [
            tool for tool in tools if prompt.allowed_tools is None or tool_name(tool) in prompt.allowed_tools
        ]
        prompts[prompt.task_type] = Instructions(prompt.system_template, allowed), reference.vars
    return prompts


def _kind(document: Document) -> object:
    if not isinstance(document.data, dict):
        return None
    return document.data.get("kind")


def _spec(document: Document, kind: str, model: type[M]) -> M:
    """Check that a file is of this kind, and parse its `spec` section."""
    if _kind(document) != kind:
        also = " or Scenario" if kind == "Arena" else ""
        raise document.error(["kind"], f"expected `kind: {kind}`{also}, with its settings under `spec`")
    return document.section("spec").validate(model)


def _tool(document: Document) -> JsonObject:
    spec = _spec(document, "Tool", _Tool)
    name = spec.name or document.section("metadata").validate(_Tool).name
    if not name:
        raise document.error(["spec"], "a tool needs a `name`")
    return {
        "type": "function",
        "function": {"name": name, "description": spec.description, "parameters": spec.input_schema},
    }


def _scenario(document: Document, prompts: _Prompts, sampling: JsonObject) -> Scenario:
    spec = _spec(document, "Scenario", _ScenarioSpec)
    # Unknown keys are ignored here, but misspelt assertions would then pass without being run.
    for key in map(str, document.data["spec"]):
        if "assert" in key and key != "conversation_assertions":
            raise document.error(
                ["spec", key], f"unknown key `{key}`; the nearest known key is `conversation_assertions`"
            )
    instructions = _instructions_for(document, spec, prompts)

    def assertions(listed: list[_AssertionSpec], *place: str | int) -> tuple[Assertion, ...]:
        return tuple(_assertion(document, ["spec", *place, n], given) for n, given in enumerate(listed))

    return Scenario(
        spec.id or document.path.name.partition(".")[0],
        replace(instructions, model=sampling),
        tuple(
            ScriptedTurn(turn.content, assertions(turn.assertions, "turns", index, "assertions"))
            for index, turn in enumerate(spec.turns)
        ),
        assertions(spec.conversation_assertions, "conversation_assertions"),
    )


def _instructions_for(document: Document, spec: _ScenarioSpec, prompts: _Prompts) -> Instructions:
    """Pick a scenario's prompt by its task type, which may be left out if there is only one, and fill its slots."""
    if not prompts:
        return Instructions("")
    task_type = spec.task_type or None
    if task_type is None and len(prompts) == 1:
        [task_type] = prompts
    if task_type not in prompts:
        problem = f"no prompt has this task_type; there are: {', '.join(prompts)}"
        raise document.error(["spec", "task_type"], problem)
    template, values = prompts[task_type]
    return template.served(values | spec.variables)


def _assertion(document: Document, place: KeyPath, given: _AssertionSpec) -> Assertion:
    params = given.params
    values = (*params.patterns, *params.pattern)
    needed = "patterns"
    if given.type.startswith("tools"):
        values = (*params.tools, *params.tool_names)
        needed = "tools"
    elif given.type == "content_matches":
        needed = "pattern"
        for pattern in values:
            _require_valid_pattern(document, place, pattern)
    if not values:
        raise document.error(place, f"{given.type} needs `params.{needed}`, or it could never fail")
    return Assertion(given.type, values, given.message or params.message)


def _require_valid_pattern(document: Document, place: KeyPath, pattern: str) -> None:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise document.error([*place, "params"], f"not a valid regular expression: {error}") from None


def _provider(
    document: Document, arena_folder: Path, configured: Sequence[ModelConfig]
) -> tuple[str, ModelConfig | PlaybackConfig]:
    """Return a provider's name and its settings, which are for a live model or for a recording to play back."""
    spec = _spec(document, "Provider", _Provider)
    name = spec.id or document.path.name.partition(".")[0]
    if spec.type != "replay":
        return name, live_provider(document.section("spec"), configured)
    options = document.section("spec").section("additional_config")
    playback = options.validate(PlaybackConfig)
    found = _find_recording(playback.recording, document.path.parent, arena_folder)
    if found is None:
        hint = (
            "It was looked for beside this file, in the working directory, and under the Arena file's folder."
        )
        raise options.error(["recording"], f"there is no recording {playback.recording}", hint)
    return name, playback.model_copy(update={"recording": str(found)})


def _find_recording(name: str, beside: Path, arena_folder: Path) -> Path | None:
    """Look for a recording beside the provider's file, in the working directory, and under the Arena file's folder.

    PromptArena's paths start at the root of its repository, which a copy of one example does not have. So under the
    Arena file's folder, each tail of the path is tried.
    """
    parts = Path(name).parts
    tails = (arena_folder.joinpath(*parts[start:]) for start in range(len(parts)))
    return next((path.absolute() for path in (beside / name, Path(name), *tails) if is_file(path)), None)
