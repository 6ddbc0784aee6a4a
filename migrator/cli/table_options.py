"""The options that say how to read a table of messages, for each command that reads traces."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import click

from migrator.api import TABLE_FIELDS, TABLE_ROLES, TableOptions

F = TypeVar("F", bound=Callable[..., object])


def _parse_columns(pairs: tuple[str, ...]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for pair in pairs:
        field, equals, name = pair.partition("=")
        field = field.strip().lower()
        if not equals or field not in TABLE_FIELDS:
            raise click.BadParameter(
                f"{pair!r} is not FIELD=NAME. The fields are: {', '.join(TABLE_FIELDS)}."
            )
        if field in columns:
            raise click.BadParameter(f"{field} is given twice.")
        columns[field] = name.strip()
    return columns


def _parse_roles(pairs: tuple[str, ...]) -> dict[str, str]:
    roles = {}
    for pair in pairs:
        word, _, role = pair.rpartition("=")
        role = role.strip().lower()
        if not word.strip() or role not in TABLE_ROLES:
            raise click.BadParameter(f"{pair!r} is not WORD=ROLE. The roles are: {', '.join(TABLE_ROLES)}.")
        roles[word] = role
    return roles


def _parse_separator(text: str | None) -> str | None:
    if text in ("tab", "\\t"):
        return "\t"
    if text is not None and (len(text) != 1 or text in '"\r\n '):
        raise click.BadParameter("give one character that is not a quote or a space, or the word tab.")
    return text


def _parse_encoding(name: str | None) -> str | None:
    try:
        "a".encode(name or "utf-8", "surrogateescape")
    except (LookupError, ValueError):
        raise click.BadParameter(f"{name!r} is not a known encoding, such as cp1252 or shift_jis.") from None
    return name


def _option(flag: str, field: str, parse: Callable[[Any], Any], **settings: Any) -> Callable[[F], F]:
    """Returns an option that sets one field of the command's `tables` argument."""

    def set_field(context: click.Context, _: click.Parameter, value: object) -> None:
        tables = context.params.get("tables", TableOptions())
        context.params["tables"] = replace(tables, **{field: parse(value)})

    return click.option(flag, callback=set_field, expose_value=False, **settings)


def table_options(body: F) -> F:
    """Adds --column, --role, --separator and --encoding to a command, which gets them as `tables`."""
    options: list[Callable[[F], F]] = [
        _option(
            "--column",
            "columns",
            _parse_columns,
            metavar="FIELD=NAME",
            multiple=True,
            help="In CSV or Parquet, read this field from this column, or from none if NAME is empty."
            f" May be repeated. Fields: {', '.join(TABLE_FIELDS)}.",
        ),
        _option(
            "--role",
            "roles",
            _parse_roles,
            metavar="WORD=ROLE",
            multiple=True,
            help="In CSV or Parquet, read this word as system, user, assistant or tool. May be repeated.",
        ),
        _option(
            "--separator",
            "separator",
            _parse_separator,
            metavar="CHAR",
            help="Split CSV at this character. Default: the comma, semicolon, tab or | in its header.",
        ),
        _option(
            "--encoding",
            "encoding",
            _parse_encoding,
            metavar="NAME",
            help="Read CSV in this encoding, such as cp1252. Default: UTF-8, UTF-16 or UTF-32.",
        ),
    ]
    for option in reversed(options):
        body = option(body)
    return body
