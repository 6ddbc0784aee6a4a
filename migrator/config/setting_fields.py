"""Defines the kinds of value that several settings of migrator.toml take."""

from typing import Annotated

from pydantic import AfterValidator, BeforeValidator


def _check_variable_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("must be the name of an environment variable, not the key itself")
    return name


def _check_http_url(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    address, mark, query = url.partition("?")
    return address.rstrip("/") + mark + query


VariableName = Annotated[str, AfterValidator(_check_variable_name)]
HttpUrl = Annotated[str, AfterValidator(_check_http_url)]
ANY_CASE = BeforeValidator(lambda name: name.strip().lower() if isinstance(name, str) else name)
