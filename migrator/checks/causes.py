"""Groups findings into causes, and says whether the change itself explains each one."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from migrator.core.findings import Cause, Finding, FindingKind, Severity
from migrator.core.instructions import Instructions, describe_change
from migrator.core.values import digest_of

_SUMMARIES = {
    FindingKind.WRITE_DROPPED: "{tool} is no longer called",
    FindingKind.WRITE_ADDED: "{tool} is called where it was not",
    FindingKind.WRITE_CHANGED: "{tool} is called with another value{of_argument}",
    FindingKind.WRITE_EARLY: "{tool} is called a turn sooner",
    FindingKind.WRITE_LATE: "{tool} is called a turn later",
    FindingKind.WRITES_REORDERED: "{tool} is called in another order",
    FindingKind.TOOL_NOT_OFFERED: "{tool} is called, though it is not offered",
    FindingKind.HANDOFF_DROPPED: "The conversation is no longer handed to {agent}",
    FindingKind.HANDOFF_ADDED: "The conversation is handed to {agent} where it was not",
    FindingKind.LEFT_RECORDING: (
        "{tool} is called in a way that the recording has no result for{and_no_write};"
        " checking what follows takes a mapping, a fixture or a live tool"
    ),
    FindingKind.LOOP: "The agent keeps calling tools, and never answers",
    FindingKind.REFUSAL: "The agent refuses what it used to do",
    FindingKind.EMPTY_REPLY: "The reply is empty",
    FindingKind.UNPARSEABLE_REPLY: "The reply is no longer valid JSON",
    FindingKind.CALL_AS_TEXT: "A call to {tool} is written out as the reply",
    FindingKind.FIELD_CHANGED: "The JSON reply has another value{of_field}",
    FindingKind.FACT_CHANGED: "{about}",
    FindingKind.UNSUPPORTED_CLAIM: "The reply states something that nothing supports ({about})",
    FindingKind.CONTRADICTION: "The reply says the opposite of what it did",
    FindingKind.UNRELATED_REPLY: "The reply has next to nothing in common with the original",
    FindingKind.REPEATED_QUESTION: "The agent asks again for what the user has said",
    FindingKind.TREND: "Replies get worse as the session goes on",
    FindingKind.MEANING: "The judge finds the reply worse: {about}",
    FindingKind.INTENDED: "The judge finds the intended change critical",
    FindingKind.PROBE: "The probe “{about}” fails",
    FindingKind.PLUGIN: "The check {about}",
}
_ABOUT_NO_TERM = (FindingKind.MEANING, FindingKind.PROBE, FindingKind.UNSUPPORTED_CLAIM, FindingKind.PLUGIN)
_TERM = re.compile(r"\w+(?:[.,]\d+)*")


def cause_id(finding: Finding) -> str:
    """Return the id that all findings of this kind about this thing share, in any run."""
    return cause_id_for(finding.kind or FindingKind.MEANING, finding.about)


@lru_cache(maxsize=1024)
def cause_id_for(kind: FindingKind, about: str) -> str:
    """Return the id of a cause. Runbooks contain these ids, so what goes into one must not change."""
    return f"c-{digest_of([kind, about])[:8]}"


def causes_of(
    findings: Iterable[Finding], old: Instructions, new: Instructions, expect: str | None
) -> list[Cause]:
    """Group the findings that have a cause, the firm causes first."""
    grouped: dict[str, list[Finding]] = {}
    for finding in findings:
        if finding.cause:
            grouped.setdefault(finding.cause, []).append(finding)
    causes = [
        Cause(
            id=id_,
            summary=_summary(found[0]),
            firm=any(finding.severity is Severity.CRITICAL for finding in found),
            explained_by=_explanation(found, old, new, expect),
        )
        for id_, found in grouped.items()
    ]
    return sorted(causes, key=lambda cause: not cause.firm)


def _summary(finding: Finding) -> str:
    about = finding.about
    tool, argument = _tool_and_argument(finding)
    slots = {"about": about, "tool": "a tool", "of_argument": "", "and_no_write": "", "of_field": ""}
    slots["agent"] = f"`{about}`" if about else "another agent"
    if tool:
        slots["tool"] = f"`{tool}`"
    if argument:
        slots["of_argument"] = f" of `{argument}`"
        slots["and_no_write"] = f", and `{argument}` no longer follows"
    if about:
        slots["of_field"] = f" of `{about}`"
    summary = _SUMMARIES[finding.kind or FindingKind.MEANING].format(**slots)
    if finding.kind is FindingKind.FACT_CHANGED and about.endswith(" changed"):
        summary += " (one cause for all that the instructions do not state)"
    return summary[:1].upper() + summary[1:]


def _tool_and_argument(finding: Finding) -> tuple[str, str]:
    """Split a finding's `about` into the tool and, if it names any, the changed argument or the missing writes."""
    if finding.kind is FindingKind.WRITE_CHANGED and "." in finding.about:
        tool, _, argument = finding.about.rpartition(".")
        return tool, argument
    if finding.kind is FindingKind.LEFT_RECORDING:
        tool, _, missing_writes = finding.about.partition(" ")
        return tool, missing_writes
    return finding.about, ""


def _explanation(
    found: list[Finding], old: Instructions, new: Instructions, expect: str | None
) -> Literal["diff", "expect"] | None:
    """Say whether the diff of the instructions, or else `expect`, mentions what these findings are about."""
    if all(finding.expected for finding in found):
        return "expect"
    terms = _key_terms(found[0])
    if not terms:
        return None
    if terms & _changed_terms(old, new):
        return "diff"
    if terms & _terms(expect or ""):
        return "expect"
    return None


def _key_terms(finding: Finding) -> set[str]:
    """Return the figures, tool or field that a cause is about, which a deliberate change would mention."""
    if finding.kind is FindingKind.FACT_CHANGED:
        return {term for term in _terms(finding.about) if term[0].isdigit()}
    if finding.kind in _ABOUT_NO_TERM:
        return set()
    return _terms(" ".join(_tool_and_argument(finding)))


def _changed_terms(old: Instructions, new: Instructions) -> set[str]:
    changed_lines = (line for line in describe_change(old, new) if line.startswith(("-", "+", "~")))
    return _terms(" ".join(changed_lines))


def _terms(text: str) -> set[str]:
    return set(_TERM.findall(text.casefold()))
