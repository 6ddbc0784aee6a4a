"""`migrator sessions` lists a target's sessions."""

import time

import click

from migrator.cli import json_output
from migrator.cli.command import Invocation, command, tell
from migrator.cli.options import parse_conditions
from migrator.cli.render.sessions import render_session_list
from migrator.core.errors import StoreMissingError
from migrator.core.search.phrases import Phrase
from migrator.core.search.query import SessionQuery, parse_time
from migrator.text import first_few, plural, well_formed

_INDEXING_SECONDS = 3


@command(
    "sessions",
    examples=[
        "migrator sessions",
        "migrator sessions --where tenant=acme",
        'migrator sessions --search "order 4417" --since 2h',
    ],
)
@click.option(
    "--search",
    metavar="TEXT",
    help="List only sessions with this text in a message, a tool call or a result. It ignores case.",
)
@click.option(
    "--where",
    multiple=True,
    metavar="KEY=VALUE",
    help="List only sessions with this attribute. Repeat it for more keys, or for other values of one key.",
)
@click.option(
    "--since",
    metavar="TIME",
    help="List only sessions that were active since then, such as 2h (ago), 14:30 or 2026-03-01T14:30.",
)
@click.option("--until", metavar="TIME", help="List only sessions that were active by then.")
async def sessions(
    invocation: Invocation, search: str | None, where: tuple[str, ...], since: str | None, until: str | None
) -> None:
    """List a target's sessions: what each is pinned to, and what its latest turn was served."""
    now = time.time()
    query = SessionQuery(
        phrase=None if search is None else Phrase.of(well_formed(search)),
        where=parse_conditions(where),
        since=None if since is None else parse_time(since, now),
        until=None if until is None else parse_time(until, now, is_end=True),
    )
    fleet = invocation.sessions
    try:
        rows, unreadable = await fleet.search(query)
    except StoreMissingError as error:
        tell(f"{error} {error.hint}")
        rows = []
        unreadable = []
    names = await fleet.instruction_names(digest for row in rows for digest in (row.pinned, row.served))
    invocation.emit(
        [json_output.encode_session_row(row) for row in rows],
        render_session_list(rows, names, filtered=query != SessionQuery()),
    )
    if unreadable:
        count = plural(len(unreadable), "unreadable session")
        tell(f"warning: the search did not cover {count}: {first_few(unreadable, 10)}.")
    if query.phrase:
        await fleet.update_search_index(_INDEXING_SECONDS)
