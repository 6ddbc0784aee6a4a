"""Turns a PromptArena provider into the settings of one of migrator's model clients, or refuses it by name."""

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from urllib.parse import urlsplit

from migrator.config.document import Document
from migrator.config.model_config import ModelConfig
from migrator.config.setting_fields import HttpUrl, VariableName
from migrator.core.values import JsonObject
from migrator.scenarios.provider_keys import AZURE, AZURE_ENDPOINT, OPENAI, key_variable, vendor_at
from migrator.scenarios.types import LenientSpec
from migrator.text import clip

_DEFAULT_ADDRESSES = {
    "openai": "https://api.openai.com/v1",
    "claude": "https://api.anthropic.com",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "vllm": "http://localhost:8000",
    "ollama": "http://localhost:11434",
}
_VERSION_PATH = re.compile(r"/v1(alpha|beta)?(/openai)?$")
_AZURE_API_PATH = re.compile(r"(?<!/)/openai(/.*)?$")


class _PlatformOptions(LenientSpec):
    api_version: str | None = None


class _Platform(LenientSpec):
    type: str = ""
    endpoint: HttpUrl | None = None
    additional_config: _PlatformOptions = _PlatformOptions()


class _Credential(LenientSpec):
    credential_env: VariableName | None = None
    api_key: object = None
    credential_file: object = None


class _ProviderOptions(LenientSpec):
    api_mode: str = ""


class _LiveProvider(LenientSpec):
    type: str
    model: str = ""
    base_url: HttpUrl | None = None
    platform: _Platform | None = None
    credential: _Credential = _Credential()
    additional_config: _ProviderOptions = _ProviderOptions()

    @property
    def uses_responses(self) -> bool:
        return self.type == "openai" and self.additional_config.api_mode.lower() == "responses"


def live_provider(spec: Document, configured: Iterable[ModelConfig]) -> ModelConfig:
    """Return the settings for a provider's `spec`. `configured` has the models of migrator.toml."""
    provider = replace(spec, data=_without_blanks(spec.data)).validate(_LiveProvider)
    _require_client(spec, provider)
    settings = _azure_settings(spec, provider) if _is_on_azure(provider) else _direct_settings(provider)
    try:
        key = key_variable(settings["base_url"], provider.credential.credential_env, configured)
    except ValueError as error:
        hint = "To allow it, give a model in migrator.toml this `base_url` and that `api_key_env`."
        raise spec.error(["credential", "credential_env"], str(error), hint) from None
    return replace(spec, data=settings | {"model": provider.model, "api_key_env": key}).validate(ModelConfig)


def _without_blanks(data: JsonObject) -> JsonObject:
    """Leave out the keys that have no value, which PromptArena takes as not given."""
    inner = {key: _without_blanks(value) if isinstance(value, dict) else value for key, value in data.items()}
    return {key: value for key, value in inner.items() if value not in (None, "", {})}


def _require_client(spec: Document, provider: _LiveProvider) -> None:
    """Refuse what migrator cannot call. Ignoring a platform would send the conversation to another company."""
    if provider.type not in _DEFAULT_ADDRESSES:
        known = ", ".join([*_DEFAULT_ADDRESSES, "replay"])
        cause = f"there is no client for providers of type `{clip(provider.type, 40)}`; the types are {known}"
        raise spec.error(["type"], cause)
    platform = provider.platform
    if platform and not platform.type:
        raise spec.error(["platform"], "`platform.type` is missing")
    if platform and (provider.type, platform.type.lower()) != ("openai", "azure"):
        cause = f"there is no client for `{provider.type}` on the platform `{clip(platform.type, 40)}`"
        raise spec.error(["platform", "type"], cause, "The one platform is `azure`, with `type: openai`.")
    for key in ("api_key", "credential_file"):
        if getattr(provider.credential, key):
            hint = "Put the key in an environment variable, and name that in `credential_env`."
            raise spec.error(["credential", key], f"`credential.{key}` is not read", hint)


def _is_on_azure(provider: _LiveProvider) -> bool:
    has_azure_host = vendor_at(provider.base_url or "") is AZURE
    return provider.platform is not None or (provider.type == "openai" and has_azure_host)


def _direct_settings(provider: _LiveProvider) -> JsonObject:
    """Return the API and the address of a provider that is on no platform."""
    address = provider.base_url or _DEFAULT_ADDRESSES[provider.type]
    base, mark, query = address.partition("?")
    api = "responses" if provider.uses_responses else "openai"
    if provider.type in ("claude", "anthropic"):
        api = "anthropic"
    elif provider.type == "gemini":  # through its API for OpenAI's clients
        base = f"{_VERSION_PATH.sub('', base)}/v1beta/openai"
    elif provider.type in ("vllm", "ollama"):
        base = f"{base.removesuffix('/v1')}/v1"
    elif vendor_at(base) is OPENAI and not urlsplit(base).path:
        base += "/v1"
    return {"api": api, "base_url": base + mark + query}


def _azure_settings(spec: Document, provider: _LiveProvider) -> JsonObject:
    """Return the API and the address of a provider on Azure. A `base_url` of another vendor's is passed over."""
    platform = provider.platform or _Platform()
    given = (provider.base_url, platform.endpoint, os.environ.get(AZURE_ENDPOINT, "").strip())
    address = next((one for one in given if one and vendor_at(one) in (None, AZURE)), None)
    if address is None:
        hint = "Write https://RESOURCE.openai.azure.com there."
        raise spec.error(["platform"], "`platform.endpoint` must name an Azure resource", hint)
    api = "responses" if provider.uses_responses else "azure"
    if provider.uses_responses or "/api/projects/" in address:  # neither has a path for each deployment
        resource = _AZURE_API_PATH.sub("", address.partition("?")[0].rstrip("/"))
        return {"api": api, "base_url": f"{resource}/openai/v1"}
    return {"api": api, "base_url": address, "api_version": platform.additional_config.api_version}
