"""Formats what `migrator init` found and did, and says what comes next."""

from collections.abc import Iterator

from migrator.api.onboarding.choices import ModelChoice
from migrator.api.onboarding.frameworks import FRAMEWORKS, gateway_lines, hook_lines
from migrator.api.onboarding.set_up import Setup
from migrator.cli.render.instructions import render_instructions
from migrator.cli.render.layout import labelled
from migrator.core.command_lines import command_on
from migrator.core.turn_reports import GATEWAY
from migrator.core.values import JsonObject
from migrator.text import plural, public_url
from migrator.views.observed import shadow_switch


def render_setup(setup: Setup) -> Iterator[str]:
    """Yields the three choices, the files, and any instructions that were adopted."""
    choices = setup.choices
    if choices.framework or choices.model.api:
        for name, text in (
            ("framework", FRAMEWORKS[choices.framework].title if choices.framework else "not known"),
            ("sessions", _describe_sessions(setup)),
            ("model", _describe_model(choices.model)),
        ):
            if name in choices.evidence:
                text += f" (found in {choices.evidence[name]})"
            yield from labelled(name.capitalize(), text)
        yield ""
    for path, is_new in setup.files.items():
        yield f"wrote {path}" if is_new else f"kept  {path}"
    if setup.model_added:
        yield "added [models.agent] to migrator.toml"
    if setup.adopted and setup.seen and (observed := setup.seen.observed):
        yield ""
        yield f"Adopted the instructions observed in {plural(observed.sessions, 'session')}:"
        yield from render_instructions(observed.instructions)


def _describe_sessions(setup: Setup) -> str:
    place = setup.choices.sessions
    if place.url_env:
        return f"at the address in {place.url_env}"
    return _shown(place.url) or "recorded in migrator's store"


def _shown(address: str) -> str:
    return address and public_url(address)


def _describe_model(model: ModelChoice) -> str:
    if not model.api:
        return f"{model.name}, at an address that is not known" if model.name else "not known yet"
    text = f"{model.name or 'the observed one'}, by the {model.api} API"
    if model.base_url:
        text += f" at {public_url(model.base_url)}"
    if model.api_key_env:
        text += f", with the key in {model.api_key_env}"
    return text


def app_lines(setup: Setup) -> list[str]:
    """Returns what to add to the app, or nothing if its framework is not known."""
    choices = setup.choices
    if not choices.framework:
        return []
    if choices.framework == GATEWAY:
        return gateway_lines(choices.model.api)
    return hook_lines(choices.framework, setup.store, setup.target, record=not choices.sessions)


def next_steps(setup: Setup) -> list[str]:
    """Returns the steps from here to a plan. Lines after a step's first are to be copied."""
    seen = setup.seen
    if setup.adopted or (seen and seen.default):
        return [*_steps_after_adopting(setup)]
    if seen and seen.observed:
        sessions = plural(seen.observed.sessions, "session")
        return [f"Take today's instructions from the {sessions} observed:\n{_init(setup, '--observed')}"]
    if setup.choices.framework:
        return [*_steps_to_observe(setup)]
    if candidates := setup.choices.candidates:
        commands = [_init(setup, "--framework", name) for name in candidates]
        return ["\n".join(["Say which of these frameworks holds the conversations:", *commands])]
    return [
        "No app was recognised in this folder. If yours is in another, run `migrator init` there."
        f" Otherwise name its framework, one of {', '.join(FRAMEWORKS)}:\n{_init(setup, '--framework', 'python')}",
        "Or, to start from files, put today's prompt in runbooks/prompts/v1.md and the new one in v2.md. Then:\n"
        + command_on(setup.target, "adopt", "--instructions", "runbooks/prompts/v1.md")
        + f"\nmigrator plan {setup.runbook}",
        *_step_for_model(setup),
    ]


def _steps_to_observe(setup: Setup) -> Iterator[str]:
    framework = setup.choices.framework
    lines = "\n".join(app_lines(setup))
    if setup.seen is None:
        yield "Create the store:\nmigrator store create"
    if framework == GATEWAY:
        yield _step_for_gateway(
            setup, "Start the gateway in shadow mode, which changes no request", "--shadow"
        )
        yield f"Give your app's model client these two settings:\n{lines}"
    else:
        where = (
            "Start it in this folder." if setup.store else "Give it the store's address in MIGRATOR_STORE."
        )
        yield f"Add the hook to your app. So far it changes no request. {where}\n{lines}"
    flags = ["--observed"]
    if "framework" not in setup.choices.evidence and not setup.choices.sessions:
        flags += ["--framework", framework]
    yield f"Once it has answered in two conversations or more:\n{_init(setup, *flags)}"


def _steps_after_adopting(setup: Setup) -> Iterator[str]:
    if setup.new_prompt.exists():
        yield f"Make your change in {setup.new_prompt}."
    else:
        yield f"Write the new prompt in {setup.new_prompt}."
    if setup.state_changing_tools:
        yield (
            "If a tool only looks things up, add it to read_only_tools in migrator.toml."
            f" These count as state-changing: {', '.join(setup.state_changing_tools)}."
        )
    hosts = setup.seen.hosts if setup.seen else []
    if any(host.shadow and host.is_gateway for host in hosts):
        yield _step_for_gateway(setup, "Start the gateway again without --shadow, and let it serve a turn")
    elif switch := shadow_switch(hosts):
        yield f"Remove {switch} from your app, and let it serve a turn."
    yield from _step_for_model(setup)
    yield f"See the plan, and start the run:\nmigrator run {setup.runbook}"


def _step_for_model(setup: Setup) -> Iterator[str]:
    model = setup.choices.model
    if setup.needs_model and model.api and model.name:
        yield f"Add the model to migrator.toml:\n{_init(setup, '--model', model.name)}"
    elif setup.needs_model:
        flags = ["--model", model.name] if model.name else []
        missing = "--base-url" if model.name else "--model, --base-url"
        yield (
            f"Say where your agent's model is. This asks; in a script, add {missing} and, for a key, --api-key-env:\n"
            + _init(setup, *flags)
        )


def _init(setup: Setup, *flags: str) -> str:
    return command_on(setup.target, "init", *flags)


def _step_for_gateway(setup: Setup, what: str, *flags: str) -> str:
    model = setup.choices.model
    upstream = "MODEL_API_URL"
    if model.api:
        upstream = model.address
    else:
        what += f". Replace {upstream} with the address of your model's API"
    return f"{what}:\n{command_on(setup.target, 'gateway', '--upstream', upstream, *flags)}"


def render_steps(steps: list[str]) -> Iterator[str]:
    yield ""
    yield "Next:"
    for number, step in enumerate(steps, 1):
        what, *to_copy = step.split("\n")
        yield f"  {number}. {what}"
        for line in to_copy:
            yield f"       {line}".rstrip()


def setup_json(setup: Setup) -> JsonObject:
    choices = setup.choices
    sessions = {"url": _shown(choices.sessions.url), "url_env": choices.sessions.url_env}
    return {
        "written": [str(path) for path, is_new in setup.files.items() if is_new],
        "kept": [str(path) for path, is_new in setup.files.items() if not is_new],
        "framework": choices.framework or None,
        "sessions": {key: value for key, value in sessions.items() if value} or None,
        "model": choices.model.settings() if choices.model.api else None,
        "found_in": choices.evidence,
        "app_lines": app_lines(setup),
        "adopted": setup.adopted.digest if setup.adopted else None,
        "runbook": str(setup.runbook),
        "next": next_steps(setup),
        "warnings": setup.warnings,
    }
