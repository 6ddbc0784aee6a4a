"""Formats what hooks have observed, as text and as JSON."""

from collections.abc import Iterator

from migrator.cli.render.instructions import render_instructions
from migrator.cli.render.layout import advice_table, labelled, local_time, table
from migrator.core.command_lines import command_on
from migrator.core.instructions import describe_change
from migrator.core.values import JsonObject, iso_time
from migrator.text import plural
from migrator.views.observed import HostView, ObservedView


def render_observed(view: ObservedView, target: str) -> Iterator[str]:
    """Yields the hosts, the observed instructions, and how those differ from the default."""
    yield from _hosts(view.hosts)
    yield ""
    if view.observed is None:
        yield view.problem
        return
    instructions = view.observed.instructions
    yield from labelled(
        "Observed", f"{instructions.digest[:12]}, in {plural(view.observed.sessions, 'session')}"
    )
    yield from render_instructions(instructions)
    yield ""
    if view.default is None:
        yield "The target has no default yet."
        yield from advice_table(
            [("To adopt these, and write a first runbook", command_on(target, "init", "--observed"))]
        )
        return
    if changes := _changes(view):
        yield from labelled("Differs", "\n".join(["from the default (-), as observed (+):", *changes]))
    else:
        yield "The default has the same prompts, tools and models."
        return
    yield from advice_table([("To adopt", command_on(target, "adopt", "--observed"))])


def _hosts(hosts: list[HostView]) -> Iterator[str]:
    if not hosts:
        yield "No ready-made hook has reported a turn in the last hour."
        return
    rows = [("HOST", "MODE", "TURNS", "LAST TURN", "DIFFERED FROM THE PIN")]
    for host in hosts:
        mode = "shadow" if host.shadow else "serving"
        differences = "; ".join(host.differences) or "-"
        rows.append((host.host, mode, f"{host.turns:,}", local_time(host.last_at), differences))
    yield from table(rows)


def _changes(view: ObservedView) -> list[str]:
    if view.default is None or view.observed is None:
        return []
    return list(describe_change(view.default, view.observed.instructions))


def observed_json(view: ObservedView) -> JsonObject:
    document: JsonObject = {
        "hosts": list(map(_host_json, view.hosts)),
        "default": view.default.digest if view.default else None,
        "observed": None,
        "changes": _changes(view),
        "problem": view.problem or None,
    }
    if observed := view.observed:
        document["observed"] = {
            "digest": observed.instructions.digest,
            "instructions": observed.instructions.to_data(),
            "sessions": observed.sessions,
            "warnings": observed.warnings,
        }
    return document


def _host_json(host: HostView) -> JsonObject:
    return {
        "host": host.host,
        "framework": host.reports[0].framework,
        "shadow": host.shadow,
        "turns": host.turns,
        "last_turn_at": iso_time(host.last_at),
        "differences": host.differences,
    }
