"""Gathers the content of a report, which its outline puts in order and the renderers only format.

The content comes from a run in the store, or from the checks of one `replay` or `compare`. It is redacted here.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from migrator.core.assurance import Assurance
from migrator.core.audit import Event
from migrator.core.causes import MAX_EXAMPLES
from migrator.core.costs import describe_cost
from migrator.core.findings import Cause
from migrator.core.manifests import Manifest
from migrator.core.moves import MoveState
from migrator.core.reports import Report, Verdict
from migrator.core.runs import RunStatus
from migrator.core.values import JsonObject
from migrator.exports.audit_log import all_events
from migrator.exports.redaction import Redact, no_redaction, redact_event, redact_model
from migrator.exports.report_blocks import Block
from migrator.exports.report_changes import describe_changes
from migrator.exports.report_customers import describe_lasting_calls, describe_served
from migrator.exports.report_decisions import describe_other_decisions, reasons_for_causes
from migrator.exports.report_signals import SignalReport, gather_signals
from migrator.exports.report_verdict import describe_verdict
from migrator.exports.run_manifests import run_manifests
from migrator.store import Tx
from migrator.text import first_few, plural
from migrator.views.cohorts import describe_filter
from migrator.views.labels import describe_prompt_origins
from migrator.views.report_totals import causes_of_reports, levels_of_reports, summarize_reports
from migrator.views.runs import RunView, state_word

MAX_DETAILED_CHECKS = 200
"""A report shows the turns of this many checks. It counts and lists all of them."""
_ROUTINE_EVENTS = {"snapshot", "checked", "deferred", *MoveState} - {MoveState.REVERTED}


@dataclass(frozen=True, slots=True)
class CheckEntry:
    """One finished check, as a report lists it."""

    session_id: str
    kind: str
    verdict: Verdict
    score: float
    reason: str
    report: Report | None
    """None past the first `MAX_DETAILED_CHECKS` entries, and once it has expired or was erased."""
    assurance: Assurance | None = None
    removed: str = ""
    """`expired` or `erased`, if its content is gone."""

    @property
    def label(self) -> str:
        """Returns its verdict or, for a pass, the kind of pass."""
        return self.assurance or self.verdict


@dataclass(frozen=True, slots=True)
class CauseRow:
    """One row of a report's table of causes."""

    id: str
    summary: str
    firmness: str
    sessions: str
    decision: str
    reason: str = ""


@dataclass(frozen=True, slots=True)
class RunOpening:
    """The sections that only a run's report has, and that it opens with."""

    subtitle: str
    changes: list[Block]
    verdict: list[Block]
    other_decisions: list[Block]
    served: list[Block]
    lasting_calls: list[Block]


@dataclass(frozen=True, slots=True)
class ReportData:
    """Everything that a report shows, whatever its format."""

    title: str
    facts: dict[str, str]
    """Short facts about the run or the replay, by label."""
    manifests: list[Manifest]
    """There is one for each distinct change."""
    entries: list[CheckEntry]
    """The checks, worst first."""
    redacted: bool
    causes: list[CauseRow]
    timeline: list[Event] = field(default_factory=list)
    unchecked: int = 0
    """How many sessions moved and have no verdict."""
    failure: str = ""
    """The run's status, unless it has completed."""
    signals: SignalReport = field(default_factory=SignalReport)
    opening: RunOpening | None = None
    currency: str = ""

    @property
    def verdict_counts(self) -> str:
        """Counts the checks by their label, such as "12 verified, 1 review"."""
        return self.count_checks(str)

    def count_checks(self, word_for: Callable[[str], str]) -> str:
        """Counts the checks by their label, which `word_for` puts into words."""
        counts = Counter(entry.label for entry in self.entries)
        parts = (f"{counts[label]:,} {word_for(label)}" for label in (*Assurance, *Verdict) if counts[label])
        return ", ".join(parts) or "nothing was checked"

    @property
    def glossary(self) -> str:
        """Explains each kind of pass that occurs in the report."""
        used = {entry.assurance for entry in self.entries}
        return " ".join(f"{word.capitalize()}: {word.meaning}." for word in Assurance if word in used)

    @property
    def score_histogram(self) -> list[int]:
        """Counts the conclusive scores in ten bins from 0 to 1. A bin includes its upper end, as a threshold does."""
        bins = [0] * 10
        for entry in self.entries:
            if entry.verdict is not Verdict.INCONCLUSIVE:
                percent = round(entry.score * 100)
                if percent <= 100:  # only an edited store has a higher score
                    bins[max(percent - 1, 0) // 10] += 1
        return bins

    @property
    def redaction_note(self) -> str:
        if self.redacted:
            return "Redacted by patterns, which miss names and addresses."
        return "Not redacted."


def from_reports(title: str, reports: Sequence[Report], redact: Redact, currency: str) -> ReportData:
    """Gathers the report on one `replay` or `compare`, from the results of its checks."""
    worst_first = sorted(
        reports, key=lambda report: (report.verdict is Verdict.PASS, -report.overall_regression_score)
    )
    is_comparison = all(report.level == "protocol" and not report.model_calls for report in reports)
    kind = "compare" if is_comparison else "replay"
    entries = [
        _entry_from_report(report, kind, redact, detailed=index < MAX_DETAILED_CHECKS)
        for index, report in enumerate(worst_first)
    ]
    levels = (f"{level} level ({description})" for level, description in levels_of_reports(reports).items())
    facts = {"Sessions": f"{len(reports):,}", "Method": "; ".join(levels)}
    facts |= summarize_reports(reports)
    causes = []
    for cause, session_ids, accepted in causes_of_reports(reports):
        decision = "accepted" if accepted else "undecided"
        causes.append(_cause_row(cause, session_ids, decision, redact))
    return ReportData(
        title=redact(title),
        facts=facts,
        manifests=_distinct_manifests((report.manifest for report in worst_first), redact),
        entries=entries,
        redacted=redact is not no_redaction,
        causes=causes,
        currency=currency,
    )


def _entry_from_report(report: Report, kind: str, redact: Redact, *, detailed: bool) -> CheckEntry:
    return CheckEntry(
        session_id=redact(report.session_id),
        kind=kind,
        verdict=report.verdict,
        score=report.overall_regression_score,
        reason=redact(report.verdict_reason),
        report=redact_model(report, redact) if detailed else None,
        assurance=report.assurance,
    )


def from_run(tx: Tx, view: RunView, redact: Redact, session_id: str | None = None) -> ReportData:
    """Gathers the report on a run. With `session_id`, it covers that session and names no other."""
    run = view.run
    events = [event for event in all_events(tx, run.id) if _is_in_timeline(event, session_id)]
    timeline = [redact_event(event, redact) for event in events]
    causes = _run_causes(view, session_id, reasons_for_causes(tx, run, view.causes, events), redact)
    facts = _run_facts(view)
    facts = dict(zip(facts, redact(list(facts.values())), strict=True))
    return ReportData(
        title=redact(f"Run {run.id}: {run.runbook.name}"),
        facts=facts,
        manifests=_distinct_manifests(run_manifests(tx, run, session_id), redact),
        entries=_run_entries(tx, run.id, session_id, redact),
        redacted=redact is not no_redaction,
        causes=causes,
        timeline=timeline,
        unchecked=0 if session_id else view.counts.get(MoveState.APPLIED, 0),
        failure="" if run.status is RunStatus.COMPLETED else facts["Status"],
        signals=gather_signals(view.signals, redact),
        opening=RunOpening(
            subtitle=redact(_subtitle(view, session_id)),
            changes=list(describe_changes(tx, run, session_id, redact)),
            verdict=list(describe_verdict(view, events, tx.reach.rolled_back_unchecked(run.id), redact)),
            other_decisions=list(describe_other_decisions(events, redact)),
            served=list(describe_served(tx, run, session_id)),
            lasting_calls=list(describe_lasting_calls(tx, run, session_id, redact)),
        ),
        currency=run.migration.currency,
    )


def _subtitle(view: RunView, session_id: str | None) -> str:
    run = view.run
    kind = "Rehearsal" if run.runbook.is_rehearsal else "Run"
    target = f"{run.target} (production)" if run.migration.production else run.target
    read_at = datetime.fromtimestamp(view.read_at, UTC)
    text = f"{kind} on target {target}, {state_word(run.status)}, as of {read_at:%Y-%m-%d %H:%M} UTC."
    if session_id:
        text += f" This report is on session {session_id}. Its verdict and live traffic are the whole run's."
    return text


def _is_in_timeline(event: Event, session_id: str | None) -> bool:
    """Whether to show the event. A report on a whole run leaves out each session's routine events."""
    if session_id:
        return event.session_id in (None, session_id)
    return not event.session_id or event.kind not in _ROUTINE_EVENTS


def _run_facts(view: RunView) -> dict[str, str]:
    run = view.run
    status = run.status.replace("_", " ") + run.note_after_status
    if view.signals.warning and not run.failed_gate:
        status += f", but {view.signals.warning}"
    target = run.target
    if run.migration.production:
        target += " (production)"
    spent = f"{plural(run.model_calls, 'model call')}, {run.input_tokens + run.output_tokens:,} tokens"
    if run.cost:
        spent += f", {describe_cost(run.cost, run.migration.currency)}"
    elif run.model_calls:
        spent += ", cost not known"
    sessions = ", ".join(f"{count:,} {state_word(state)}" for state, count in view.display_counts.items())
    facts = {
        "Status": status,
        "Target": target,
        "Change": f"{run.migration.old_label} to {run.migration.new.label}",
        "Reason": run.runbook.reason,
        "Started": f"{datetime.fromtimestamp(run.started_at, UTC):%Y-%m-%d %H:%M:%S} UTC by {run.started_by}",
        "Sessions": sessions or "none",
        "Rules out": view.rules_out,
        "Method": run.migration.method,
        "Spent": spent,
    }
    if cohort := describe_filter(run.runbook.sessions):
        facts["Cohort"] = cohort
    if prompts := [*describe_prompt_origins(run.migration), *run.migration.config_warnings]:
        facts["Prompts"] = "; ".join(prompts)
    if view.label:
        facts["Label"] = str(view.label)
    if view.ramp:
        facts["Ramp"] = str(view.ramp)
    if view.signals.waiting_for:
        facts["Waiting for"] = view.signals.waiting_for
    if view.signals.why_none:
        facts["Signals"] = view.signals.why_none
    if view.skip_reasons:
        facts["Skipped"] = "; ".join(f"{count:,}: {reason}" for reason, count in view.skip_reasons.items())
    if view.screening:
        facts["Suspects"] = view.screening
    return facts


def _run_entries(tx: Tx, run_id: str, session_id: str | None, redact: Redact) -> list[CheckEntry]:
    assurances = tx.checks.assurances(run_id)
    entries = []
    for index, check in enumerate(tx.checks.finished(run_id, session_id)):
        note = check.note
        report = None
        if check.removed:
            note += f" (its content is {check.removed})"
        elif index < MAX_DETAILED_CHECKS:
            report = tx.checks.report(run_id, check.session_id, check.step)
        entry = CheckEntry(
            session_id=redact(check.session_id),
            kind=f"{check.kind}, step {check.step + 1}",
            verdict=check.verdict or Verdict.INCONCLUSIVE,
            score=check.score or 0,
            reason=redact(note),
            report=report and redact_model(report, redact),
            assurance=assurances.get((check.session_id, check.step)),
            removed=check.removed,
        )
        entries.append(entry)
    return entries


def _run_causes(
    view: RunView, session_id: str | None, reasons: dict[str, str], redact: Redact
) -> list[CauseRow]:
    rows = []
    for cause in view.causes:
        if session_id is None or session_id in cause.session_ids:
            session_ids = [session_id] if session_id else cause.session_ids
            row = _cause_row(cause.cause, session_ids, cause.outcome, redact)
            rows.append(replace(row, reason=redact(reasons.get(cause.id, ""))))
    return rows


def _cause_row(cause: Cause, session_ids: list[str], decision: str, redact: Redact) -> CauseRow:
    sessions = f"{len(session_ids):,} ({first_few(session_ids, MAX_EXAMPLES)})"
    return CauseRow(
        id=cause.id,
        summary=redact(f"{cause.summary}. {cause.explanation}".strip()),
        firmness="firm" if cause.firm else "soft",
        sessions=redact(sessions),
        decision=redact(decision),
    )


def _distinct_manifests(manifests: Iterable[Manifest], redact: Redact) -> list[Manifest]:
    """Keeps one manifest for each distinct list of what changed, and redacts it."""
    by_summary: dict[str, list[Manifest]] = {}
    for manifest in manifests:
        by_summary.setdefault(str(manifest.summary), []).append(manifest)
    return [redact_model(_in_common(alike), redact) for alike in by_summary.values()]


def _in_common(manifests: list[Manifest]) -> Manifest:
    """Returns a manifest that stands for all of these, and so shows no value that only some of them have."""

    def shared(sides: list[JsonObject]) -> JsonObject:
        return {
            name: value if all(side[name] == value for side in sides) else "differs by session"
            for name, value in sides[0].items()
        }

    before = shared([manifest.before for manifest in manifests])
    after = shared([manifest.after for manifest in manifests])
    return manifests[0].model_copy(update={"before": before, "after": after})
