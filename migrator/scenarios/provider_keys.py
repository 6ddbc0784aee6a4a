"""Decides which key goes to the address of a PromptArena provider.

A provider's file may be borrowed, so the host chooses the key, and the provider's `type` has no say in it.
"""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from migrator.config.model_config import ModelConfig

AZURE_ENDPOINT = "AZURE_OPENAI_ENDPOINT"
"""The variable in which Azure's SDKs expect the address of the resource that their key is for."""

# It is strict, so that no client can read another host from an address than this does.
_ORIGIN = re.compile(r"(https?://(?:[a-z0-9._-]+|\[[0-9a-f:]+\])(?::\d+)?)(?:[/?]|$)")
_LOOPBACK = re.compile(r"https?://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")


@dataclass(frozen=True, slots=True)
class Vendor:
    """A vendor's own hosts, as a pattern, and the variables that its key is usually in."""

    hosts: str
    variables: tuple[str, ...]


OPENAI = Vendor(r"([a-z]+\.)?api\.openai\.com", ("OPENAI_API_KEY", "OPENAI_TOKEN"))
AZURE = Vendor(
    r"[a-z0-9-]+\.(openai|cognitiveservices|services\.ai)\.azure\.(com|us|cn)", ("AZURE_OPENAI_API_KEY",)
)
_VENDORS = (
    OPENAI,
    AZURE,
    Vendor(r"api\.anthropic\.com", ("ANTHROPIC_API_KEY", "CLAUDE_API_KEY")),
    Vendor(r"generativelanguage\.googleapis\.com", ("GEMINI_API_KEY", "GOOGLE_API_KEY")),
    Vendor(r"openrouter\.ai", ("OPENROUTER_API_KEY",)),
    Vendor(r"api\.deepseek\.com", ("DEEPSEEK_API_KEY",)),
    Vendor(r"api\.mistral\.ai", ("MISTRAL_API_KEY",)),
)


def vendor_at(address: str) -> Vendor | None:
    """Return the vendor whose own host this is, over HTTPS. The operator's Azure resource counts, whatever its host."""
    origin = _origin(address)
    for vendor in _VENDORS:
        if re.fullmatch(f"https://{vendor.hosts}", origin):
            return vendor
    if origin and origin == _own_azure_origin():
        return AZURE
    return None


def key_variable(address: str, named: str | None, configured: Iterable[ModelConfig]) -> str | None:
    """Return the variable with the key for an address, or None if it gets no key.

    `named` is the one that the provider asks for, and `configured` has the models of migrator.toml. Raises ValueError
    if the key may not be for that address.
    """
    origin = _origin(address)
    paired = {(_origin(model.address), model.api_key_env) for model in configured}
    if named and origin and (origin, named) in paired:
        return named
    vendor = vendor_at(address)
    variable = named or _usual_variable(vendor)
    if variable is None:
        return None
    owner = next((each for each in _VENDORS if variable in each.variables), None)
    if owner is AZURE and _own_azure_origin() not in ("", origin):
        raise ValueError(
            f"the key in {variable} is for the resource in {AZURE_ENDPOINT}, and this is another"
        )
    if owner and owner is not vendor:
        raise ValueError(f"the key in {variable} is sent only to its vendor's own host")
    if not (vendor or _LOOPBACK.fullmatch(origin)):
        raise ValueError(f"the key in {variable} is not sent to a host that only this file names")
    return variable


def _usual_variable(vendor: Vendor | None) -> str | None:
    if vendor is None:
        return None
    return next((name for name in vendor.variables if os.environ.get(name, "").strip()), vendor.variables[0])


def _own_azure_origin() -> str:
    return _origin(os.environ.get(AZURE_ENDPOINT, "").strip())


def _origin(address: str) -> str:
    """Return an address's scheme, host and port, or nothing if it has more than those before its path."""
    found = _ORIGIN.match(address.lower())
    if not found:
        return ""
    if found[1].startswith("https:"):
        return found[1].removesuffix(":443")
    return found[1]
