"""Settles an app's framework, sessions and model: from the flags, else from its files, else by asking."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from pydantic import ValidationError

from migrator.api.onboarding.app_files import AppFiles
from migrator.api.onboarding.choices import Choices, ModelChoice, SessionsPlace, has_secret
from migrator.api.onboarding.find_framework import find_frameworks, find_sessions
from migrator.api.onboarding.find_model import find_model
from migrator.api.onboarding.frameworks import FRAMEWORKS
from migrator.config.model_config import ModelConfig
from migrator.config.target_config import TargetConfig
from migrator.core.errors import InputError
from migrator.core.values import JsonObject

Ask = Callable[[str, Sequence[str]], str]
"""A function that asks a person a question, with the possible answers if those are few. It returns "" for a skip."""

_FLAGS = {
    "url": "--sessions",
    "url_env": "--sessions-env",
    "base_url": "--base-url",
    "api_key_env": "--api-key-env",
}


@dataclass(frozen=True, slots=True)
class Given:
    """What the flags of `migrator init` say. An empty value was not given."""

    framework: str = ""
    sessions: str = ""
    sessions_env: str = ""
    model: ModelChoice = field(default_factory=ModelChoice)


def choose(app: AppFiles, given: Given, ask: Ask | None = None) -> Choices:
    """Returns the choices, leaving empty what stays unknown. Raises InputError for one that no config could have."""
    choices = Choices(given.framework)
    if not choices.framework:
        found = find_frameworks(app)
        if len(found) == 1:
            choices.framework, path = found.popitem()
            choices.evidence["framework"] = str(path)
        else:
            choices.candidates = tuple(sorted(found))
        if ask and not choices.framework:
            choices.framework = ask("Your app's framework (gateway is for any language)", list(FRAMEWORKS))
    _choose_sessions(choices, app, given, ask)
    choose_model(choices, app, given.model, ask)
    return choices


def _choose_sessions(choices: Choices, app: AppFiles, given: Given, ask: Ask | None) -> None:
    if given.sessions and given.sessions_env:
        raise InputError("Choose one of --sessions and --sessions-env.")
    has_source = bool(choices.framework) and FRAMEWORKS[choices.framework].has_source
    if given.sessions or given.sessions_env:
        choices.sessions = _place(given.sessions, given.sessions_env)
    elif has_source and (found := find_sessions(app, choices.framework)):
        choices.sessions, path = found
        choices.evidence["sessions"] = str(path)
    elif has_source and ask:
        question = "The file or address of its sessions' database (none: the hook records them)"
        choices.sessions = _place(ask(question, ()), "")
    if not choices.sessions:
        return
    if not has_source:
        readable = ", ".join(name for name, framework in FRAMEWORKS.items() if framework.has_source)
        raise InputError(
            f"Only with a --framework of {readable} can `init` set up an app's own database.",
            hint='Leave the flag out to have turns recorded, or set `source = "sql"` in migrator.toml afterwards.',
        )
    place = {"url": choices.sessions.url or None, "url_env": choices.sessions.url_env or None}
    _validate(TargetConfig, {"source": choices.framework, **place})


def _place(text: str, variable: str) -> SessionsPlace:
    if text in ("", "builtin"):
        return SessionsPlace(url_env=variable)
    if has_secret(text):
        hint = "Export it as SESSIONS_URL, and run: migrator init --sessions-env SESSIONS_URL"
        raise InputError("That address has a password, which migrator.toml must not contain.", hint=hint)
    if "://" in text:
        return SessionsPlace(text)
    return SessionsPlace(f"sqlite:///{text}")


def choose_model(choices: Choices, app: AppFiles, given: ModelChoice, ask: Ask | None = None) -> None:
    """Sets the model in `choices`, from what is given of it and what the app's files add."""
    model, path = find_model(app, choices.framework, given)
    if ask and not model.name:
        given = replace(given, name=ask("The name of its model (none: take the one that is observed)", ()))
        model, path = find_model(app, choices.framework, given)
    if ask and model.name and not model.api:
        given = replace(given, base_url=ask(f"The address of the API that serves {model.name}", ()))
        if given.base_url and not given.api_key_env:
            variable = ask("The environment variable with its key, if it needs one", ())
            given = replace(given, api_key_env=variable)
        model, path = find_model(app, choices.framework, given)
    if has_secret(model.base_url):
        hint = "Name the variable that has the key with --api-key-env."
        raise InputError("The model's address has a secret, which migrator.toml must not contain.", hint=hint)
    _validate(ModelConfig, model.settings())
    choices.model = model
    if path:
        choices.evidence["model"] = str(path)


def _validate(settings: type[TargetConfig | ModelConfig], values: JsonObject) -> None:
    try:
        settings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"].removeprefix("Value error, ")
        for key, flag in _FLAGS.items():
            cause = cause.replace(f"`{key}`", flag)
        flags = [_FLAGS.get(str(key), str(key)) for key in fault["loc"]]
        raise InputError(f"{' '.join([*flags, cause])}.") from None
