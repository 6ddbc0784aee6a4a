"""A replay, turn by turn: the finding first, then the tool calls, then the words."""

from collections.abc import Iterator
from dataclasses import dataclass

from textual.content import Content

from migrator.core.messages import ToolCall
from migrator.core.reports import (
    CallRecord,
    Classification,
    Component,
    Finding,
    ProbeResult,
    Report,
    Severity,
    TurnComparison,
)
from migrator.core.runs import CheckKind
from migrator.tui.render.rows import BLANK, Row, fact, heading, note, row, section
from migrator.tui.render.text import BAD, GOOD, MUTED, WARN, joined, line, prose, sentence
from migrator.tui.render.word_diff import word_diff

# From best to worst. A turn that was not judged is never drawn as a good one.
_CLASSES = {
    Classification.IDENTICAL: GOOD,
    Classification.SEMANTICALLY_EQUIVALENT: GOOD,
    Classification.MINOR_DIFFERENCE: MUTED,
    None: WARN,
    Classification.REGRESSION: WARN,
    Classification.CRITICAL_REGRESSION: BAD,
}
_PROBES = {
    True: ("passed", Classification.IDENTICAL),
    None: ("unanswered", None),
    False: ("FAILED", Classification.CRITICAL_REGRESSION),
}


@dataclass(frozen=True, slots=True)
class Stop:
    """A place in the strip: a turn of the session, or a probe."""

    subject: TurnComparison | ProbeResult
    label: str
    classification: Classification | None
    findings: tuple[Finding, ...] = ()

    @property
    def title(self) -> str:
        return "Probe" if isinstance(self.subject, ProbeResult) else f"Turn {self.subject.turn_index}"

    @property
    def badness(self) -> int:
        return list(_CLASSES).index(self.classification)

    @property
    def notable(self) -> bool:
        return bool(self.findings) or self.badness >= list(_CLASSES).index(None)


def stops(report: Report) -> list[Stop]:
    found = [f for f in report.regression_inventory if f.affected_component is not Component.PROBE]
    turns = [
        Stop(
            turn,
            f"{turn.turn_index} {turn.word}",
            Classification.MINOR_DIFFERENCE if turn.chance else turn.comparison_classification,
            tuple(f for f in found if f.turn_index == turn.turn_index),
        )
        for turn in report.turn_comparisons
    ]
    return turns + [Stop(p, f"probe {_PROBES[p.passed][0]}", _PROBES[p.passed][1]) for p in report.probes]


def worst(report: Report) -> int:
    """The index of the stop to open on."""
    listed, serious = stops(report), report.serious

    def rank(index: int) -> tuple[int, bool]:
        return listed[index].badness, any(finding in serious for finding in listed[index].findings)

    return max(range(len(listed)), key=rank, default=0)


def strip(report: Report, at: int | None = None, width: int = 60) -> Content:
    """As many stops as fit, and among them the one that the reader is `at`, or else the worst."""
    labels = [
        Content.styled(f" {stop.label} ", f"bold reverse {_CLASSES[stop.classification]}")
        if index == at
        else Content.styled(stop.label if at is None else f" {stop.label} ", _CLASSES[stop.classification])
        for index, stop in enumerate(stops(report))
    ]
    gap, first = "  " if at is None else " ", 0
    last = min(len(labels), (worst(report) if at is None else at) + 2)
    while first < last - 2 and sum(label.cell_length + len(gap) for label in labels[first:last]) > width - 3:
        first += 1
    return joined(line("…", MUTED) if first else None, *labels[first:], by=gap)


def severity_tone(finding: Finding) -> str:
    if finding.dismissed:
        return MUTED
    return {Severity.CRITICAL: BAD, Severity.MODERATE: WARN, Severity.MINOR: MUTED}[finding.severity]


def comparison(stop: Stop, report: Report, kind: CheckKind, *, wide: bool) -> Iterator[Row]:
    if isinstance(probe := stop.subject, ProbeResult):
        yield row(line(probe.detail, f"bold {_CLASSES[stop.classification]}"))
        yield from section("Probe, put to a copy of the history", [row(prose(probe.ask))])
        yield from section(f"+ {report.new_prompt_version}", [row(prose(probe.reply))], GOOD)
        return
    turn = probe
    yield from map(
        _finding, sorted(stop.findings, key=lambda finding: -list(Severity).index(finding.severity))
    )
    if not stop.findings or stop.classification is None:
        yield note(sentence(turn.difference_summary) or "No finding.", _CLASSES[stop.classification])
    for suspect in report.suspects:
        if suspect.turn_index in (turn.turn_index, None) and stop.findings:
            yield fact("Suspect", str(suspect), width=9)
    if turn.less_certain:
        yield note("A stub stood in for a tool's result in or before this turn, so this is less certain.")
    yield from section("User", [row(prose(turn.user_input))])
    yield from section("Tools", _calls(turn))
    yield from _replies(turn, report, kind, wide=wide)


def _finding(finding: Finding) -> Row:
    remarks = ", ".join(finding.remarks)
    told = joined(line(finding.description, "bold"), line(remarks, MUTED))
    return fact(line(finding.severity, f"bold {severity_tone(finding)}"), told, width=9)


def _calls(turn: TurnComparison) -> Iterator[Row]:
    def spelled(calls: list[CallRecord]) -> list[tuple[str, bool]]:
        return [(str(ToolCall("", call.name, call.arguments)), call.state_changing) for call in calls]

    def drawn(sign: str, call: tuple[str, bool], tone: str, remark: str) -> Row:
        remarks = ", ".join(filter(None, (remark, "changes state" if call[1] else "")))
        return row(line(sign, tone), joined(line(call[0], tone), line(remarks, MUTED)), widths=(1,))

    compared = turn.tool_call_comparison
    added = spelled(compared.new_tool_calls)
    for call in spelled(compared.original_tool_calls):
        if call in added:
            added.remove(call)
            yield drawn("=", call, "", "")
        else:
            yield drawn("-", call, BAD, "old only")
    for call in added:
        yield drawn("+", call, GOOD, "new only")


def _replies(turn: TurnComparison, report: Report, kind: CheckKind, *, wide: bool) -> Iterator[Row]:
    # A watch turns the comparison round: the new reply is the real one.
    how = ("replayed", "served") if kind is CheckKind.WATCH else ("recorded", "replayed")
    titles = (
        heading(f"- {report.old_prompt_version}, {how[0]}", BAD),
        heading(f"+ {report.new_prompt_version}, {how[1]}", GOOD),
    )
    texts = [text or line("(nothing)", MUTED) for text in word_diff(turn.original_output, turn.new_output)]
    if wide:
        yield BLANK
        yield row(*(Content(" ").join(title.cells) for title in titles), wrap=False, gap=3)
        yield row(*texts, gap=3)
    else:
        for title, text in zip(titles, texts, strict=True):
            yield from (BLANK, title, row(text))


def method(report: Report) -> Iterator[Row]:
    if report.cumulative_degradation_detected:
        yield fact("Trend", line(report.state_drift_summary, WARN), width=9)
    if trials := report.trials:
        new, control = (" ".join(f"{s:.2f}" for s in side) for side in (trials.scores, trials.control_scores))
        interval = "difference {:+.2f} to {:+.2f} at 95%".format(*trials.interval) if trials.interval else ""
        yield fact("Trials", joined(f"new {new}", f"control {control or 'not run'}", interval), width=9)
    for warning in report.warnings:
        yield fact("Warning", warning, width=9)
    yield fact("Method", line(report.method, MUTED), width=9)
