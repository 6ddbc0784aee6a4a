"""One self-contained page. It is built as a tree, so text cannot become markup, and it has no script."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from importlib.resources import files
from xml.etree.ElementTree import Element, tostring

from migrator.core.manifests import Manifest
from migrator.core.reports import CallRecord, Classification, Report, TurnComparison, Verdict
from migrator.core.values import iso_time, to_json
from migrator.exports.report_data import CAUSE_HEADINGS, MOST_SHOWN, Entry, ReportData, happening, outcomes
from migrator.text import printable, word_changes

Node = Element | str
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LONGEST_TEXT = 10_000
_OPENED = 3


def _tag(name: str, /, *children: Node, kind: str = "", **attributes: str) -> Element:
    element = Element(name, {**attributes, **({"class": kind} if kind else {})})
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        else:
            element.text = (element.text or "") + printable(child)
    return element


def _table(head: Sequence[str], rows: Iterable[Sequence[Node]]) -> Element:
    body = (_tag("tr", *(_tag("td", cell) for cell in row)) for row in rows)
    return _tag("table", _tag("tr", *(_tag("th", title) for title in head)), *body)


def _facts(facts: dict[str, str]) -> Element:
    return _tag(
        "dl", *(node for label, fact in facts.items() for node in (_tag("dt", label), _tag("dd", fact)))
    )


def render(dossier: ReportData) -> str:
    head = _tag(
        "head",
        _tag("meta", charset="utf-8"),
        Element("meta", {"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        _tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        _tag("title", dossier.title),
        _tag("style", files("migrator.exports").joinpath("report.css").read_text("utf-8")),
    )
    return "<!doctype html>\n" + tostring(
        _tag("html", head, _tag("body", *_body(dossier)), lang="en"), "unicode", method="html"
    )


def _body(dossier: ReportData) -> Iterator[Element]:
    unchecked = {"Moved with no verdict": f"{dossier.unchecked:,}"} if dossier.unchecked else {}
    yield from (_tag("h1", dossier.title), _facts(dossier.facts | {"Checks": dossier.tally} | unchecked))
    if dossier.glossary:
        yield _tag("p", dossier.glossary, kind="muted")
    if dossier.causes:
        yield from (_tag("h2", "Causes"), _table(CAUSE_HEADINGS, map(astuple, dossier.causes)))
    for manifest in dossier.manifests:
        yield from (_tag("h2", "What changed"), *_manifest(manifest))
    if any(tenths := dossier.tenths):
        yield from (_tag("h2", "Regression scores"), _histogram(tenths))
    if dossier.entries:
        yield _tag("h2", "Checks, the worst first")
        yield from (
            _entry(entry, opened=number < _OPENED)
            for number, entry in enumerate(dossier.entries[:MOST_SHOWN])
        )
    if rest := dossier.entries[MOST_SHOWN:]:
        rows = ((e.session_id, e.kind, e.word, f"{e.score:.2f}") for e in rest)
        yield _tag(
            "details",
            _tag("summary", f"{len(rest):,} more"),
            _table(("Session", "Check", "Verdict", "Score"), rows),
        )
    if dossier.timeline:
        events = (
            (_tag("time", iso_time(e.at)[:19].replace("T", " ")), e.actor, happening(e))
            for e in dossier.timeline
        )
        yield from (_tag("h2", "Timeline"), _table(("When (UTC)", "Who", "What"), events))
    yield _tag("footer", dossier.caveat)


def _manifest(manifest: Manifest) -> Iterator[Element]:
    yield _facts(manifest.summary)
    if manifest.changed:
        sides = (manifest.before, manifest.after)
        rows: Iterator[list[Node]] = (
            [name, *(_tag("code", to_json(side[name])) for side in sides)] for name in manifest.changed
        )
        yield _table(("Fact", "Before", "After"), rows)


def _histogram(tenths: list[int]) -> Element:
    bars = (
        _tag(
            "div",
            f"{count:,}" if count else "",
            _tag("i", style=f"height:{count and max(2, round(96 * count / max(tenths)))}px"),
            _tag("small", f"≤ {(tenth + 1) / 10:.1f}"),
        )
        for tenth, count in enumerate(tenths)
    )
    return _tag("figure", *bars)


def _entry(entry: Entry, *, opened: bool) -> Element:
    summary = _tag(
        "summary",
        _tag("span", entry.word, kind=f"verdict {entry.verdict}"),
        _tag("b", entry.session_id),
        _tag("span", f"{entry.kind} · {entry.reason}", kind="muted"),
    )
    shown = {"open": ""} if opened and entry.verdict is not Verdict.PASS else {}
    return _tag("details", summary, *(_report(entry.report) if entry.report else ()), **shown)


def _report(report: Report) -> Iterator[Element]:
    for turn in report.turn_comparisons:
        yield _turn(turn, report)
    for probe in report.probes:
        yield _tag(
            "section",
            _tag("h3", f"Probe: {probe.detail}"),
            _said("Asked", probe.ask),
            _said("Replied", probe.reply),
        )
    yield from (_tag("p", f"Suspect, {suspect}.", kind="finding") for suspect in report.suspects)
    yield _table(("Outcome", "Before", "After"), outcomes(report))
    notes = (report.method, f"changed: {report.manifest.summary['Changed']}", *report.warnings)
    yield _tag("p", " · ".join(notes), kind="muted")


def _turn(turn: TurnComparison, report: Report) -> Element:
    title, asked = _tag("h3", f"Turn {turn.turn_index}: {turn.word}"), _said("User", _cut(turn.user_input))
    if turn.comparison_classification is Classification.IDENTICAL:
        return _tag("section", title, asked, _said("Both", _cut(turn.original_output)))
    before, after = word_changes(_cut(turn.original_output), _cut(turn.new_output))
    calls = turn.tool_call_comparison
    sides = (
        _side(report.old_prompt_version, calls.original_tool_calls, before, "del"),
        _side(report.new_prompt_version, calls.new_tool_calls, after, "ins"),
    )
    return _tag(
        "section",
        title,
        _tag("p", turn.difference_summary, kind="finding"),
        asked,
        _tag("div", *sides, kind="pair"),
    )


def _side(label: str, calls: list[CallRecord], runs: list[tuple[str, bool]], mark: str) -> Element:
    made = (_tag("code", _cut(f"{call.name}({call.arguments})")) for call in calls)
    return _said(label, *made, *(_tag(mark, text) if changed else text for text, changed in runs if text))


def _said(speaker: str, *what: Node) -> Element:
    return _tag("div", _tag("small", speaker), _tag("p", *what, dir="auto"), kind="said")


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}… ({len(text):,} characters)"
