"""Compares replies that a program reads: JSON, and tool calls that came out as text."""

import json
import re
from collections.abc import Callable, Iterator

from migrator.checks.rules.differences import by_key, differences
from migrator.checks.rules.finding import make_finding, quoted, safe_name
from migrator.checks.rules.prose import same_words, without_thinking
from migrator.core.findings import Finding, FindingKind
from migrator.core.history import HistoryTurn

_FENCE = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)
# The ways in which models and servers spell a call. Each captures the tool's name.
_WRITTEN_CALL = re.compile(
    r"""["'](?:name|tool|tool_name|function|action|recipient_name)["']\s*:\s*["'](?:functions\.)?([\w.-]+)["']
    | (?:<function=|<invoke\ name="|<tool_call>\s*|\[TOOL_CALLS\]\s*|to=functions\.|^Action:\ )([\w.-]+)
    | ^[ `\[]*(?:print\()?(?:functions\.|default_api\.)?([\w.-]+)(?:\(|\ ?\{)
    | ^(?:<|\{\s*")([\w.-]+)(?:>|"\s*:\s*\{)""",
    re.MULTILINE | re.VERBOSE,
)
_LONGEST_LEAD_IN = 200
"""A written call starts within this many characters, after "Let me check." perhaps. A later one is an example."""


def equivalent(a: str, b: str) -> bool:
    """Return whether two replies differ only in case, spacing or markup, or if in JSON, only in spacing and key order."""
    if a == b:
        return True
    old = _bare_json(a)
    new = _bare_json(b)
    if old is None and new is None:
        old = json_in(a)
        new = json_in(b)
    if old is None and new is None:
        return same_words(a, b)
    return not any(differences(old, new))


def json_in(text: str) -> object:
    """Parse a reply that is one JSON object or array, perhaps in a fence or after thinking. Else return None."""
    said = without_thinking(text).strip()
    fenced = _FENCE.fullmatch(said)
    return _bare_json(fenced[1] if fenced else said)


def json_findings(turn: HistoryTurn, was: str, now: str, known: Callable[[], str]) -> Iterator[Finding]:
    """Compare a reply with an original that is JSON."""
    # An app that was given bare JSON may parse nothing else.
    new = json_in(now) if _bare_json(was) is None else _bare_json(now)
    if new is None:
        description = "The reply does not parse as JSON, where the original did."
        yield make_finding(turn, FindingKind.UNPARSEABLE_REPLY, description, original=was, candidate=now)
        return
    changed = (each for each in differences(json_in(was), new) if not each.is_harmless(known))
    for key, quotes in by_key(changed):
        description = f"The reply's field {quoted(key)} changed." if key else "The reply's JSON changed."
        yield make_finding(turn, FindingKind.FIELD_CHANGED, description, safe_name(key), **quotes)


def calls_written_in(text: str) -> list[str]:
    """List the names that a reply spells out as calls, if it is little else. They need not be tools."""
    said = without_thinking(text).strip()
    if not (said.endswith(("}", "]", ")", ">", "`")) or said.startswith(("{", "[", "<", "Action:"))):
        return []
    matches = [match for match in _WRITTEN_CALL.finditer(said) if match.start() <= _LONGEST_LEAD_IN]
    return [name for match in matches for name in match.groups() if name]


def _bare_json(text: str) -> object:
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return None
