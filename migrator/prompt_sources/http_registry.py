"""Makes the HTTP calls of Langfuse and MLflow: it finds the address, sends a request, and explains a refusal."""

import asyncio
import base64
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import httpx

from migrator.core.errors import InputError, OutageError
from migrator.core.labels import PromptLabel
from migrator.core.prompt_sources import PromptSourceSettings
from migrator.core.values import JsonObject, to_json
from migrator.providers.transport import HttpTransport
from migrator.text import clip, printable, public_url

_MAX_REPLY_BYTES = 5_000_000
_MOST_QUOTED = 200
_TRY_LATER = (408, 429)


class RefusedRequestError(InputError):
    """A registry understood a request, and would not carry it out."""

    def __init__(self, message: str, status: int, reason: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason
        """The registry's own words."""


@dataclass(frozen=True, slots=True)
class PromptSelector:
    """A prompt's name, with either a label or the number of a version."""

    prompt: str
    label: str | None
    version: str | None

    @classmethod
    def parse(cls, name: str, form: str) -> "PromptSelector":
        """Reads NAME@LABEL or NAME@NUMBER. `form` shows how a reference is written, for the error."""
        prompt, _, choice = (part.strip() for part in name.rpartition("@"))
        if not prompt or not choice:
            raise InputError(f"write {form}, or a version's number after the @")
        if choice.isascii() and choice.isdigit():
            return cls(prompt, None, choice.lstrip("0") or "0")
        return cls(prompt, choice, None)

    @property
    def movable_label(self) -> str | None:
        """Returns the label, unless it is `latest`, which both registries keep on the newest version."""
        if self.label and self.label.lower() != "latest":
            return self.label
        return None


def read_variable(name: str) -> str:
    """Returns the value of an environment variable, or an empty text if it is not set."""
    value = os.environ.get(name, "").strip()
    if not value.isprintable():
        raise InputError(f"{name} contains a control character")
    return value


def basic_authorization(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def find_url(scheme: str, settings: PromptSourceSettings, variables: Sequence[str]) -> str:
    """Returns the registry's address: from migrator.toml, or else from the first of `variables` that is set."""
    candidates = [(f"prompt_sources.{scheme}.url", settings.url)]
    candidates += ((name, read_variable(name)) for name in variables)
    for where, url in candidates:
        if url and not _is_http_url(url):
            raise InputError(f"{where} must be the http:// or https:// address of a server, with no query")
        if url:
            return url.rstrip("/")
    hint = f"Or give `url` under [prompt_sources.{scheme}] in migrator.toml."
    raise InputError(f"the registry's address is not known: set {variables[-1]}", hint=hint)


def _is_http_url(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
        return (
            parsed.scheme in ("http", "https") and bool(parsed.host) and not (parsed.query or parsed.fragment)
        )
    except (httpx.InvalidURL, UnicodeError):
        return False


@dataclass(frozen=True, slots=True, repr=False)
class HttpRegistry:
    """One registry's server. Its calls block, and need a thread with no event loop."""

    title: str
    url: str
    headers: dict[str, str]
    timeout: float
    keys: dict[str, str]
    """The value of each variable that may contain a key, by the variable's name."""
    workspace: str = ""

    @property
    def address(self) -> str:
        if self.workspace:
            return f"{public_url(self.url)} (workspace {self.workspace})"
        return public_url(self.url)

    def require_address_of(self, label: PromptLabel) -> None:
        """Refuses a label of another registry, where the same name and number would mean something else."""
        if label.address != self.address:
            raise InputError(f"the run read it at {label.address}, and this process is set to {self.address}")

    def get(self, path: str, query: dict[str, str]) -> Any:
        return self.send("GET", f"{path}?{urlencode(query)}", None)

    def send(self, method: str, path: str, body: JsonObject | None) -> Any:
        """Makes one request, and returns the JSON of its reply."""
        response = asyncio.run(self._exchange(method, path, body))
        status = response.status_code
        answered = f"{self} answered {status}"
        if status >= 500 or status in _TRY_LATER:
            raise OutageError(answered)
        if status in (401, 403):
            raise InputError(f"{answered}; check {', '.join(self.keys)}")
        if 300 <= status < 400:
            raise InputError(f"{answered}, and redirects are not followed; check its address")
        try:
            reply = json.loads(response.content)
        except (ValueError, RecursionError):
            raise InputError(f"{answered} with something that is not JSON; check its address") from None
        if response.is_success:
            return reply
        reason = self._quote_reason(reply)
        raise RefusedRequestError(f"{answered}: {reason}", status, reason)

    def unexpected_reply(self) -> InputError:
        return InputError(f"{self} did not answer with the prompt that was asked for; check its address")

    async def _exchange(self, method: str, path: str, body: JsonObject | None) -> httpx.Response:
        headers = {"accept": "application/json", "content-type": "application/json", **self.headers}
        transport = HttpTransport(httpx.URL(self.url), headers, self.timeout, str(self), _MAX_REPLY_BYTES)
        try:
            return await transport.send(method, self.url + path, to_json(body) if body else None)
        except OutageError as error:
            raise OutageError(str(error)) from None  # its hint is about a model's settings
        finally:
            await transport.close()

    def _quote_reason(self, reply: object) -> str:
        """Returns the server's error message, shortened and with any key removed, since a proxy may repeat one."""
        reason = "no reason was given"
        if isinstance(reply, dict) and reply.get("message"):
            reason = str(reply["message"])
        url = httpx.URL(self.url)
        sent = [self.headers.get("authorization", ""), basic_authorization(url.username, url.password)]
        credentials = [header.partition(" ")[2] for header in sent]
        for secret in filter(None, (*credentials, url.password, *self.keys.values())):
            reason = reason.replace(secret, "[key]")
        return clip(printable(reason), _MOST_QUOTED)

    def __str__(self) -> str:
        return f"{self.title} at {self.address}"
