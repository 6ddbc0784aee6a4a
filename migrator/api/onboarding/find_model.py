"""Works out which model an app calls, and where.

A replay sends conversations and a key to that address. So a vendor's own is taken only for a model of that vendor, and
only if nothing in the app points elsewhere.
"""

import ast
import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from migrator.api.onboarding.app_files import AppFiles, PythonFile
from migrator.api.onboarding.choices import GATEWAY_PORT, ModelChoice, has_secret


@dataclass(frozen=True, slots=True)
class _ModelMaker:
    models: str
    """A pattern for the start of its models' names."""
    api: str
    keys: tuple[str, ...]
    base_url: str = ""


_VENDORS = (
    _ModelMaker(r"gpt-(?!oss)|chatgpt-|o\d", "openai", ("OPENAI_API_KEY",)),
    _ModelMaker(r"claude-", "anthropic", ("ANTHROPIC_API_KEY",)),
    _ModelMaker(
        r"gemini-",
        "openai",
        ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        "https://generativelanguage.googleapis.com/v1beta/openai",
    ),
)
_OPENAI, _ANTHROPIC, _GOOGLE = _VENDORS
_VENDOR_OF_API = {"openai": _OPENAI, "responses": _OPENAI, "anthropic": _ANTHROPIC}
_VENDOR_OF_HOST = {
    "api.openai.com": _OPENAI,
    "api.anthropic.com": _ANTHROPIC,
    "generativelanguage.googleapis.com": _GOOGLE,
}
_PROVIDER = re.compile(r"(?:openai(?:-chat|-responses)?|anthropic|gemini|google(?:[-_]genai|-gla)?)[:/]")
"""How frameworks put a vendor before a model's name."""
_MODEL_NAME = re.compile(r"[\w][\w.:/@-]{0,99}")
_TAKES_A_MODEL_FIRST = ("Agent", "create_agent", "create_react_agent", "init_chat_model", "LiteLlm", "Model")
_MODEL_IN_OTHER_CODE = re.compile(
    r"""(?:\b[Mm]odel["']?\s*[:=]\s*|\b(?:openai|anthropic)[.\w]*\()["']([^"'\s]+)["']"""
)
_MODEL_CLIENT = re.compile(r"openai|anthropic|chat|llm|model|provider", re.IGNORECASE)
_ADDRESS_IN_OTHER_CODE = re.compile(
    r"""(?:openai|anthropic)[^;)]{0,200}?base_?url["']?\s*[:=(]\s*(?:["']([^"'\s]+)["'])?""", re.IGNORECASE
)
_CHAT_PATH = "/chat/completions"
_WHOLE_ADDRESS = re.compile(rf"(https?://[\w.:/@-]{{1,200}}){_CHAT_PATH}")
_OWN_GATEWAY = re.compile(rf"http://(127\.0\.0\.1|localhost):{GATEWAY_PORT}\b")
_ADDRESS_KEYWORDS = ("base_url", "api_base", "openai_api_base")
_ADDRESS_VARIABLES = {"openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"), "anthropic": ("ANTHROPIC_BASE_URL",)}
_RESELLERS = re.compile(r"azure|bedrock|vertex|openrouter", re.IGNORECASE)


def find_model(app: AppFiles, framework: str, given: ModelChoice) -> tuple[ModelChoice, Path | None]:
    """Completes `given` from the app's files. Returns the model, and the file that named it if `given` did not."""
    names = list(_model_names(app))
    spelled = given.name
    evidence = None
    if not spelled and names:
        [(spelled, _)] = Counter(name for name, _ in names).most_common(1)
        evidence = next(path for name, path in names if name == spelled)
    name = spelled
    if not given.base_url and (provider := _PROVIDER.match(spelled)) and not given.name.count("/"):
        name = spelled[provider.end() :]
    model = replace(given, name=name)
    vendor = next((vendor for vendor in _VENDORS if re.match(vendor.models, name)), None)
    api = _likely_api(app, vendor)
    addresses = set(_addresses(app, api))
    if not given.base_url and len(addresses) == 1 and (name or framework):
        model = replace(model, base_url=min(addresses))

    if model.base_url:
        key = given.api_key_env or _key_for_address(app, model.base_url, api)
        model = replace(model, api=given.api or api, api_key_env=key)
    elif given.api:
        vendor = _VENDOR_OF_API.get(given.api)
        model = _with_key_of(vendor, app, model)
    elif vendor and not addresses and not _uses_a_reseller(app):
        model = _with_key_of(vendor, app, replace(model, api=vendor.api, base_url=vendor.base_url))
    is_openai = model.api == "openai" and (vendor is None or not vendor.base_url)
    if is_openai and not given.api and _calls_responses_api(app, framework, spelled):
        model = replace(model, api="responses")
    return model, evidence


def _model_names(app: AppFiles) -> Iterator[tuple[str, Path]]:
    for name, path in _texts_given_as_models(app):
        if _MODEL_NAME.fullmatch(name) and not re.search("embed|whisper|tts|moderation|dall-e", name):
            yield name, path


def _texts_given_as_models(app: AppFiles) -> Iterator[tuple[str, Path]]:
    for file in app.python:
        values = [value for name, value in file.constants.items() if name.upper() in ("MODEL", "MODEL_NAME")]
        uses_pydantic_ai = any("pydantic_ai" in one for one in file.imports)
        for called, call in file.calls:
            values += [keyword.value for keyword in call.keywords if keyword.arg in ("model", "model_name")]
            # Only Pydantic AI's `Agent` takes a model first. The others take the agent's name.
            is_named_first = called.endswith("Agent") and not uses_pydantic_ai
            if called.endswith(_TAKES_A_MODEL_FIRST) and not is_named_first:
                values += call.args[:1]
        for value in values:
            yield file.text_of(value) or file.default_of(value), file.path
    for path, text in app.other_code.items():
        for name in _MODEL_IN_OTHER_CODE.findall(text):
            yield name, path


def _addresses(app: AppFiles, api: str) -> Iterator[str]:
    """Yields each address that the app gives a model's client, with "" for one that cannot be known or copied."""
    variables = [name for name in _ADDRESS_VARIABLES[api] if name in app.variables or name in os.environ]
    found = [os.environ.get(name, "") for name in variables]
    for file in app.python:
        values = list(_client_arguments(file, _ADDRESS_KEYWORDS))
        if _CHAT_PATH in file.text:  # it calls the API by hand
            values += [value for name, value in file.constants.items() if name.lower() in _ADDRESS_KEYWORDS]
        for value in values:
            found.append(
                file.text_of(value) or os.environ.get(file.variable_of(value), file.default_of(value))
            )
        found += _WHOLE_ADDRESS.findall(file.text)
    for text in app.other_code.values():
        found += _ADDRESS_IN_OTHER_CODE.findall(text) + _WHOLE_ADDRESS.findall(text)
    for address in found:
        is_usable = address.startswith(("http://", "https://")) and not has_secret(address)
        if is_usable and not _OWN_GATEWAY.match(address):
            yield address.rstrip("/")
        else:
            yield ""


def _client_arguments(file: PythonFile, names: tuple[str, ...]) -> Iterator[ast.expr]:
    """Yields the arguments of these names in calls that make a model's client, and not one for the app's backend."""
    for called, call in file.calls:
        if _MODEL_CLIENT.search(called):
            yield from (keyword.value for keyword in call.keywords if keyword.arg in names)


def _likely_api(app: AppFiles, vendor: _ModelMaker | None) -> str:
    """Returns whose request format the app uses: by the one SDK that it imports, or else by its model's vendor."""
    imported = {name.partition(".")[0] for file in app.python for name in file.imports}
    sdks = imported & _ADDRESS_VARIABLES.keys()
    if len(sdks) == 1:
        return sdks.pop()
    return vendor.api if vendor else "openai"


def _key_for_address(app: AppFiles, base_url: str, api: str) -> str:
    """Returns the variable with the key that the app sends to this address, or "" if that is not known."""
    named = {
        file.variable_of(value) for file in app.python for value in _client_arguments(file, ("api_key",))
    }
    if len(named) == 1:
        return named.pop()
    if vendor := _vendor_at(base_url):
        return vendor.keys[0]
    sdks_own = f"{api.upper()}_API_KEY"
    in_environment = {os.environ.get(name, "").rstrip("/") for name in _ADDRESS_VARIABLES[api]}
    if base_url in in_environment and sdks_own in os.environ:
        return sdks_own
    return ""


def _vendor_at(base_url: str) -> _ModelMaker | None:
    origin = re.match(r"https://([^/]+)", base_url)
    return _VENDOR_OF_HOST.get(origin[1]) if origin else None


def _with_key_of(vendor: _ModelMaker | None, app: AppFiles, model: ModelChoice) -> ModelChoice:
    if vendor is None or model.api_key_env:
        return model
    in_use = [key for key in vendor.keys if key in app.variables or key in os.environ]
    return replace(model, api_key_env=(in_use or vendor.keys)[0])


def _uses_a_reseller(app: AppFiles) -> bool:
    names = [*app.variables, *(name for file in app.python for name in file.imports)]
    return any(map(_RESELLERS.search, names))


def _calls_responses_api(app: AppFiles, framework: str, spelled: str) -> bool:
    calls = [(called, call) for file in app.python for called, call in file.calls]
    if framework == "openai-agents":
        chat = ("OpenAIChatCompletionsModel", "set_default_openai_api", "LitellmModel")
        return not any(called.endswith(chat) for called, _ in calls)
    if framework == "pydantic-ai" and spelled.startswith(("openai:", "openai-responses:")):
        return True
    return any(called.endswith(("responses.create", "OpenAIResponsesModel")) for called, _ in calls)
