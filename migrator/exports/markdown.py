"""A report for a change ticket."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple

from migrator.core.reports import Verdict
from migrator.core.values import iso_time, to_json
from migrator.exports.report_data import CAUSE_HEADINGS, Entry, ReportData, happening, outcomes
from migrator.text import clip, printable

_MOST_FAILING = 20
_MOST_EVENTS = 100
_MARKUP = re.compile(r"[\\`*_\[\]<>|#!~&@$]|(?<=\w):(?=//)|(?<=www)\.")


def _text(value: object, limit: int = 400) -> str:
    """On one line, and inert: no markup, link or mention."""
    return _MARKUP.sub(r"\\\g<0>", printable(clip(str(value), limit)))


def _table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    yield from ("", f"| {' | '.join(head)} |", "|" + "---|" * len(head))
    yield from (f"| {' | '.join(map(_text, row))} |" for row in rows)


def render(dossier: ReportData) -> str:
    return "\n".join(_lines(dossier))


def _lines(dossier: ReportData) -> Iterator[str]:
    yield from (f"# {_text(dossier.title)}", "")
    facts = dossier.facts | {"Checks": dossier.tally}
    facts |= {"Moved with no verdict": f"{dossier.unchecked:,}"} if dossier.unchecked else {}
    yield from (f"- **{label}:** {_text(fact)}" for label, fact in facts.items())
    if dossier.glossary:
        yield from ("", dossier.glossary)
    if dossier.causes:
        yield from ("", "## Causes")
        yield from _table(CAUSE_HEADINGS, map(astuple, dossier.causes))
    for manifest in dossier.manifests:
        yield from ("", "## What changed", "")
        yield from (f"- **{label}:** {names}" for label, names in manifest.summary.items())
        if manifest.changed:
            rows = (
                (name, to_json(manifest.before[name]), to_json(manifest.after[name]))
                for name in manifest.changed
            )
            yield from _table(("Fact", "Before", "After"), rows)
    if failing := [entry for entry in dossier.entries if entry.verdict is not Verdict.PASS]:
        yield from ("", "## Checks that did not pass")
        yield from (line for entry in failing[:_MOST_FAILING] for line in _entry(entry))
        yield from ("", f"And {len(failing) - _MOST_FAILING:,} more.") if failing[_MOST_FAILING:] else ()
    if events := dossier.timeline:
        half = _MOST_EVENTS // 2
        shown = events if len(events) <= _MOST_EVENTS else events[:half] + events[-half:]
        yield from ("", "## Timeline")
        yield from _table(("When", "Who", "What"), ((iso_time(e.at), e.actor, happening(e)) for e in shown))
        yield from (
            ("", f"{len(events) - len(shown):,} in the middle are left out.") if shown is not events else ()
        )
    yield from ("", f"*{dossier.caveat}*")


def _entry(entry: Entry) -> Iterator[str]:
    yield from (
        "",
        f"### {_text(entry.session_id)}: {entry.verdict} ({entry.kind})",
        "",
        f"Why: {_text(entry.reason)}",
    )
    if report := entry.report:
        findings = ((f.turn_index, f.severity, f.description, " / ".join(f.evidence)) for f in report.serious)
        yield from _table(("Turn", "Severity", "Finding", "Evidence"), findings) if report.serious else ()
        yield from _table(("Outcome", "Before", "After"), outcomes(report))
