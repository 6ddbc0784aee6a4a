"""Sets the working directory up for a first migration, and takes it one step further each time that it is run."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from migrator.api import starter_files
from migrator.api.migrator import Migrator
from migrator.api.onboarding.app_files import AppFiles, read_app
from migrator.api.onboarding.choices import Choices, ModelChoice, SessionsPlace
from migrator.api.onboarding.choose import Ask, Given, choose, choose_model
from migrator.api.onboarding.frameworks import FRAMEWORKS
from migrator.config.load_settings import FILE_NAME, way_to_project_above
from migrator.config.model_config import ModelConfig
from migrator.core.command_lines import command_on
from migrator.core.errors import InputError, MigratorError, StoreMissingError
from migrator.core.instructions import Instructions, read_only_tools, tool_name
from migrator.store import is_postgres
from migrator.text import plural
from migrator.views.observed import ObservedInstructions, ObservedView
from migrator.views.sessions import AdoptResult

_CONFIG = Path(FILE_NAME)


@dataclass(slots=True)
class Setup:
    """What `migrator init` did, and how far the project has come."""

    target: str
    choices: Choices
    files: dict[Path, bool] = field(default_factory=dict)
    """Whether each file was written. Any other was there already."""
    model_added: bool = False
    """Whether [models.agent] was added to a config that had none."""
    needs_model: bool = False
    """Whether the config still has no model. One found in the app's files is not added to an existing config unasked."""
    store: str | None = None
    """The store's address as the app should give it, or None if that is for MIGRATOR_STORE."""
    seen: ObservedView | None = None
    """What the hooks have observed, or None if there is no store."""
    adopted: AdoptResult | None = None
    state_changing_tools: list[str] = field(default_factory=list)
    """The adopted tools that nothing marks as read-only, if the config lists no such tool yet."""
    runbook: Path = starter_files.FIRST_RUNBOOK
    new_prompt: Path = starter_files.PROMPTS / "v2.md"
    warnings: list[str] = field(default_factory=list)


async def set_up(given: Given, target: str, ask: Ask | None, *, observed: bool) -> Setup:
    """Writes the files that are missing. With `observed`, or if a person agrees, it adopts what was observed."""
    app = read_app(Path())
    is_new = not _CONFIG.exists()
    if is_new and observed:
        hint = way_to_project_above() or "Run: migrator init"
        raise InputError("There is no migrator.toml here, so nothing was observed.", hint=hint)
    setup = Setup(target, choose(app, given, ask if is_new else None))
    if is_new and (way := way_to_project_above()):
        setup.warnings.append(f"This starts a separate project, with a store of its own. {way}")
    setup.files = starter_files.write_new({_CONFIG: starter_files.config_text(setup.choices, target)})
    try:
        await _look_at_project(setup, app, given, ask, observed=observed)
    except MigratorError as error:
        if observed and isinstance(error, StoreMissingError):
            error.hint = f"So nothing was observed. To see the next step: {command_on(target, 'init')}"
        if observed or given.model != ModelChoice():
            raise
        setup.warnings.append(f"{error} {error.hint}".strip())
    if setup.adopted is None:
        _write_runbook(setup)
    return setup


async def _look_at_project(
    setup: Setup, app: AppFiles, given: Given, ask: Ask | None, *, observed: bool
) -> None:
    async with Migrator(_CONFIG) as migrator:
        config = migrator.config.config
        _take_sessions_from_config(setup, migrator, given)
        is_local = not is_postgres(migrator.resources.store_url)
        if is_local and not os.environ.get("MIGRATOR_STORE"):
            setup.store = config.store
        if is_local and setup.choices.framework:
            await migrator.create_store()
        shadow = migrator.shadow(setup.target)
        if is_local or observed or setup.choices.framework:
            with suppress(StoreMissingError):
                setup.seen = await shadow.view()
        if observed or _agrees_to_adopt(setup.seen, ask):
            await _adopt(setup, migrator, await shadow.instructions())

        if isinstance(config.models.agent, ModelConfig):
            agent = config.models.agent
            if given.model != ModelChoice() and not setup.files[_CONFIG]:
                setup.warnings.append(
                    "migrator.toml has a model, which is kept. To change it, edit [models.agent]."
                )
            setup.choices.model = ModelChoice(
                agent.model, agent.api, agent.base_url or "", agent.api_key_env or ""
            )
        elif config.models.agent is None:
            _add_model(setup, app, given.model, ask)


def _take_sessions_from_config(setup: Setup, migrator: Migrator, given: Given) -> None:
    """Sets the choices' sessions and framework from the config, since `init` does not change an existing one."""
    settings = migrator.config.target(setup.target)
    choices = setup.choices
    place = SessionsPlace(settings.url or "", settings.url_env or "")
    if place != choices.sessions:
        choices.evidence.pop("sessions", None)
        if given.sessions or given.sessions_env:
            setup.warnings.append(
                f"migrator.toml says where the sessions are. To change that, edit [targets.{setup.target}]."
            )
    choices.sessions = place
    if settings.source in FRAMEWORKS and not given.framework and settings.source != choices.framework:
        choices.framework = settings.source
        choices.evidence["framework"] = FILE_NAME


def _agrees_to_adopt(seen: ObservedView | None, ask: Ask | None) -> bool:
    if not (ask and seen and seen.observed) or seen.default:
        return False
    question = f"Adopt the instructions that were observed in {plural(seen.observed.sessions, 'session')}"
    return ask(question, ("yes", "no")) == "yes"


async def _adopt(setup: Setup, migrator: Migrator, observed: ObservedInstructions) -> None:
    if not observed.instructions.prompt:
        hint = "To change its tools or its model: migrator adopt --observed --save runbooks/prompts/v1.yaml"
        raise InputError("The main agent was observed to send no prompt.", hint=hint)
    texts = starter_files.files_for_prompt(observed.instructions.prompt, setup.target)
    setup.adopted = await migrator.sessions(setup.target).adopt(observed.instructions)
    setup.files |= starter_files.write_new(texts)
    setup.runbook, _, setup.new_prompt = texts
    setup.warnings += observed.warnings
    if not migrator.config.target(setup.target).read_only_tools:
        setup.state_changing_tools = _state_changing_tools(observed.instructions)


def _state_changing_tools(instructions: Instructions) -> list[str]:
    names = {tool_name(tool) for tool in instructions.tools_of_all_agents}
    return sorted(names - read_only_tools(instructions))


def _add_model(setup: Setup, app: AppFiles, given: ModelChoice, ask: Ask | None) -> None:
    """Gives a config with no model the one that the flags, the instructions just adopted or a person's answers name."""
    is_asked_for = bool(setup.adopted) or given != ModelChoice()
    if setup.adopted and setup.seen and setup.seen.observed:
        name = given.name or setup.seen.observed.instructions.model.get("name", "")
        choose_model(setup.choices, app, replace(given, name=name), ask)
    elif ask and _should_ask_for_model(setup, given):
        choose_model(setup.choices, app, given, ask)
        is_asked_for = True
    setup.needs_model = not (is_asked_for and setup.choices.model.api)
    if not setup.needs_model:
        starter_files.add_agent_model(_CONFIG, setup.choices.model)
        setup.model_added = True


def _should_ask_for_model(setup: Setup, given: ModelChoice) -> bool:
    """Whether to ask a person for the model.

    It is not asked for if it is known, if this command has just asked, or if shadow mode is yet to observe it.
    """
    if setup.choices.model.api or setup.files[_CONFIG]:
        return False
    is_observing = setup.seen is not None and setup.seen.default is None
    return given != ModelChoice() or not is_observing


def _write_runbook(setup: Setup) -> None:
    """Writes the runbook. It adds sample prompts only if there is no app, whose own prompts will need those names."""
    prompts = starter_files.sample_prompts()
    default = setup.seen.default if setup.seen else None
    if setup.choices.framework and default and default.prompt and not any(map(Path.exists, prompts)):
        prompts = dict.fromkeys(prompts, f"{default.prompt}\n")
    elif setup.choices.framework:
        with suppress(OSError):  # writing the runbook says what is wrong
            starter_files.PROMPTS.mkdir(parents=True, exist_ok=True)
        prompts = {path: text for path, text in prompts.items() if path.exists()}
    setup.files |= starter_files.write_new(
        {setup.runbook: starter_files.runbook_text(setup.target), **prompts}
    )
    observed_prompt = starter_files.PROMPTS / "observed-v2.md"
    if starter_files.OBSERVED_RUNBOOK.exists() and observed_prompt.exists():
        setup.runbook = starter_files.OBSERVED_RUNBOOK
        setup.new_prompt = observed_prompt
