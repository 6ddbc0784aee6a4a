"""An outside metric is a number from Prometheus or an HTTP check, on which a runbook gates its run."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, StringConstraints, field_validator, model_validator

from migrator.core.conditions import WrittenCondition
from migrator.core.quantities import Duration
from migrator.core.values import Frozen

OLD_VERSION = "old_version"
NEW_VERSION = "new_version"
Versions = Mapping[str, Sequence[str]]
"""A run's versions, as `turn.version` gives them, by the name of their placeholder."""

_PLACEHOLDER = re.compile(r"\{\{\s*(\w*)\s*\}\}")
_EXACT_MATCHER = re.compile(r"""(!?)=\s*(?=["'`]\{\{\s*\w+\s*\}\})""")
_SHORTEST_INTERVAL = 1
_LONGEST_TIMEOUT = 60


def _check_placeholders(text: str) -> str:
    for name in _PLACEHOLDER.findall(text):
        if name not in (OLD_VERSION, NEW_VERSION):
            raise ValueError(
                f"unknown placeholder `{name}`; use {{{{{OLD_VERSION}}}}} or {{{{{NEW_VERSION}}}}}"
            )
    return text


def _check_address(url: str) -> str:
    """Refuses what is no web address. The messages never quote it, since it may contain a password."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        usable = False
    if not usable or not url.isprintable() or _PLACEHOLDER.search(parts.netloc):
        raise ValueError("expected an http:// or https:// address")
    if "@" in parts.netloc:
        raise ValueError("a run stores its runbook, so the address cannot have a password; use `token_env`")
    return url


def _check_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("expected the name of an environment variable, in capitals, and not the token")
    return name


_Text = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1), AfterValidator(_check_placeholders)
]
_Address = Annotated[_Text, AfterValidator(_check_address)]


class Metric(Frozen):
    """A number to read from outside during a run, with the conditions under which it passes and fails."""

    name: str = Field(max_length=64)
    prometheus: _Address | None = Field(default=None, description="The address of a Prometheus server.")
    query: _Text | None = Field(default=None, description="PromQL that gives one number.")
    http: _Address | None = Field(default=None, description="An address that answers a GET with JSON.")
    value: _Text | None = Field(default=None, description="The path to the number in that JSON, with dots.")
    volume: _Text | None = Field(
        default=None, description="A second query or path. Unless it is above zero, there is no evidence."
    )
    passes_if: WrittenCondition = Field(alias="pass")
    fails_if: WrittenCondition = Field(alias="fail")
    fail_after: int = Field(
        default=1, ge=1, strict=True, description="Block the run at this many failing readings in a row."
    )
    interval: Duration = 30
    timeout: Duration = 10
    token_env: Annotated[str, AfterValidator(_check_variable)] | None = Field(
        default=None, description="The environment variable that contains a bearer token."
    )

    @field_validator("name")
    @classmethod
    def _check_name(cls, name: str) -> str:
        if not re.fullmatch(r"[\w.-]+", name):
            raise ValueError("expected only letters, digits, dots, hyphens and underscores")
        return name

    @field_validator("interval")
    @classmethod
    def _check_interval(cls, seconds: float) -> float:
        if seconds < _SHORTEST_INTERVAL:
            raise ValueError(f"expected at least {_SHORTEST_INTERVAL}s")
        return seconds

    @field_validator("timeout")
    @classmethod
    def _check_timeout(cls, seconds: float) -> float:
        if not 0 < seconds <= _LONGEST_TIMEOUT:
            raise ValueError(f"expected more than 0s, and at most {_LONGEST_TIMEOUT}s")
        return seconds

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        given = {key for key in ("prometheus", "query", "http", "value") if getattr(self, key)}
        if given not in ({"prometheus", "query"}, {"http", "value"}):
            raise ValueError(f"`{self.name}` needs either `prometheus` and `query`, or `http` and `value`")
        if self.prometheus and re.search(r"[?#]|\{\{", self.prometheus):
            raise ValueError("`prometheus` is only the server's address; the query goes in `query`")
        if self.http and _PLACEHOLDER.search(f"{self.value} {self.volume}"):
            raise ValueError("an HTTP check can have placeholders only in its address")
        return self

    @model_validator(mode="after")
    def _check_conditions(self) -> Self:
        if self.passes_if.overlaps(self.fails_if):
            raise ValueError(
                f"`pass` ({self.passes_if}) and `fail` ({self.fails_if}) overlap, so a value could meet both"
            )
        return self

    @property
    def address(self) -> str:
        return self.prometheus or self.http or ""

    @property
    def server(self) -> str:
        """Names the server in messages, without the path or parameters of its address."""
        host = urlsplit(self.address).netloc
        if self.prometheus:
            return f"Prometheus at {host}"
        return f"the server at {host}"

    @property
    def placeholders(self) -> set[str]:
        """Returns the names of the placeholders that the metric uses."""
        return set(_PLACEHOLDER.findall(f"{self.http} {self.query} {self.volume}"))


def fill_query(query: str, versions: Versions) -> str:
    """Fills a query's placeholders.

    A run may have several old or new versions. So a placeholder becomes a regular expression, and a label that
    is compared with one by `=` or `!=` is matched against it.
    """
    with_patterns = _EXACT_MATCHER.sub(lambda match: "!~" if match[1] else "=~", query)
    return _PLACEHOLDER.sub(lambda match: "|".join(versions[match[1]]), with_patterns)


def fill_address(url: str, versions: Versions) -> str:
    """Fills an address's placeholders. Several versions are separated by commas."""
    return _PLACEHOLDER.sub(lambda match: ",".join(versions[match[1]]), url)
