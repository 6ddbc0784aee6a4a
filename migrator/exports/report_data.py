"""All that a report for people or pipelines shows, whatever its format. It is already redacted, or meant not to be."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from migrator.core.assurance import Assurance
from migrator.core.causes import MOST_EXAMPLES
from migrator.core.manifests import PROVENANCE, Manifest, facts_of, of_the_deployment
from migrator.core.moves import MoveState
from migrator.core.reports import Cause, Report, Verdict
from migrator.core.runs import Check, Event, Run, RunStatus
from migrator.core.values import iso_time
from migrator.exports.audit_log import all_events
from migrator.store import Tx
from migrator.text import plural
from migrator.views.report_totals import causes_of_reports, findings_of_reports
from migrator.views.runs import RunView

Redact = Callable[[Any], Any]
D = TypeVar("D", Report, Manifest)
_FREE_FORM = ("before", "after", "goal", "model_calls")
_FIXED_WORDS = (
    *("verdict", "comparison_classification", "decided_by", "severity", "affected_component", "found_by"),
    *("judge", "level", "changed", "stayed", "unknown"),
    *("assurance", "kind", "confirmation", "outcome", "explained_by", "cause", "id"),
)
MOST_SHOWN = 200
"""Checks whose turns a report shows. It counts and lists all."""
_ROUTINE = {"snapshot", "checked", "deferred", *MoveState} - {MoveState.REVERTED}


@dataclass(frozen=True, slots=True)
class Entry:
    session_id: str
    kind: str
    verdict: Verdict
    score: float
    reason: str
    report: Report | None
    """None past MOST_SHOWN, or once it has expired."""
    assurance: Assurance | None = None

    @property
    def word(self) -> str:
        """Its verdict or, for a pass, what that means."""
        return self.assurance or self.verdict


@dataclass(frozen=True, slots=True)
class CauseRow:
    id: str
    summary: str
    firmness: str
    sessions: str
    decision: str


CAUSE_HEADINGS = ("Cause", "What", "Kind", "Sessions", "Decision")


@dataclass(frozen=True, slots=True)
class ReportData:
    title: str
    facts: dict[str, str]
    manifests: list[Manifest]
    """One for each distinct change."""
    entries: list[Entry]
    """The worst first."""
    redacted: bool
    causes: list[CauseRow]
    timeline: list[Event] = field(default_factory=list)
    unchecked: int = 0
    """Sessions that moved and have no verdict."""
    failure: str = ""
    """How a run ended, if not by completing."""

    @property
    def tally(self) -> str:
        counts = Counter(entry.word for entry in self.entries)
        listed = (f"{counts[word]:,} {word}" for word in (*Assurance, *Verdict) if counts[word])
        return ", ".join(listed) or "nothing was checked"

    @property
    def glossary(self) -> str:
        """Explains the words for a pass that the report uses."""
        used = {entry.assurance for entry in self.entries}
        return " ".join(f"{word.capitalize()}: {word.meaning}." for word in Assurance if word in used)

    @property
    def tenths(self) -> list[int]:
        """Of the conclusive scores. A tenth includes its upper end, as a threshold does."""
        counts = Counter(
            max(round(e.score * 100) - 1, 0) // 10
            for e in self.entries
            if e.verdict is not Verdict.INCONCLUSIVE
        )
        return [counts[tenth] for tenth in range(10)]

    @property
    def caveat(self) -> str:
        return "Redacted by patterns, which miss names and addresses." if self.redacted else "Not redacted."


def manifests_of(tx: Tx, run: Run) -> list[Manifest]:
    migration, said = run.migration, run.runbook.provenance
    returned = {"returned_model": ", ".join(tx.views.returned_models(run.id)) or None}
    before, after = map(of_the_deployment, tx.views.contexts_around(run, PROVENANCE))
    pairs = tx.views.changes(run.id)
    if not pairs and run.prior_default_digest:
        default = tx.instructions.get(run.prior_default_digest)
        sides = [(default, migration.new.over(default))]
    else:
        sides = [(tx.instructions.get(old), tx.instructions.get(new)) for old, new in sorted(pairs)]
    handovers = tx.views.earlier_handovers(run.id)
    return [
        Manifest.of(
            facts_of(old, earlier, migration.agent | before | said.old),
            facts_of(
                new,
                run.runbook.handover_after(earlier),
                migration.agent | before | said.old | after | said.new | returned,
            ),
            run.runbook.goal,
        ).model_copy(update={"migrator": migration.version})
        for old, new in sides
        for earlier in handovers.get(old.digest, [""])
    ]


def _through(redact: Redact, document: D) -> D:
    data = document.model_dump(mode="json")
    return document.model_validate(_with_its_shape(data, redact(data), ""))


def _with_its_shape(was: Any, now: Any, name: str) -> Any:
    """A pattern of the user's own may match a number, or one of our fixed words."""
    if name in _FREE_FORM:
        return now
    if isinstance(was, dict):
        return {key: _with_its_shape(inner, now[key], key) for key, inner in was.items()}
    if isinstance(was, list):
        return [_with_its_shape(*pair, name) for pair in zip(was, now, strict=True)]
    return now if isinstance(was, str) and name not in _FIXED_WORDS else was


def _distinct(manifests: Iterable[Manifest], redact: Redact) -> list[Manifest]:
    return [_through(redact, one) for one in {str(one.summary): one for one in manifests}.values()]


def unchanged(value: Any) -> Any:
    return value


def of_reports(title: str, reports: Sequence[Report], redact: Redact) -> ReportData:
    ranked = sorted(
        reports, key=lambda report: (report.verdict is Verdict.PASS, -report.overall_regression_score)
    )
    entries = [
        Entry(
            redact(report.session_id),
            "compare" if report.level == "protocol" else "replay",
            report.verdict,
            report.overall_regression_score,
            redact(report.verdict_reason),
            _through(redact, report) if number < MOST_SHOWN else None,
            report.assurance,
        )
        for number, report in enumerate(ranked)
    ]
    facts = {"Sessions": f"{len(reports):,}", "Method": ranked[0].method.partition(";")[0] if ranked else ""}
    facts |= findings_of_reports(reports)
    causes = [
        _cause_row(cause, session_ids, "accepted" if accepted else "undecided", redact)
        for cause, session_ids, accepted in causes_of_reports(reports)
    ]
    return ReportData(
        redact(title),
        facts,
        _distinct((r.manifest for r in ranked), redact),
        entries,
        redact is not unchanged,
        causes,
    )


def _cause_row(cause: Cause, session_ids: list[str], decision: str, redact: Redact) -> CauseRow:
    examples = ", ".join(session_ids[:MOST_EXAMPLES])
    sessions = f"{len(session_ids):,}: {examples}{', …' if session_ids[MOST_EXAMPLES:] else ''}"
    summary = f"{cause.summary}. {cause.explanation}".strip()
    return CauseRow(
        cause.id, redact(summary), "firm" if cause.firm else "soft", redact(sessions), redact(decision)
    )


def redacted(event: Event, redact: Redact) -> Event:
    return replace(
        event, **redact({key: getattr(event, key) for key in ("session_id", "actor", "detail", "reason")})
    )


def of_run(tx: Tx, view: RunView, redact: Redact, session_id: str | None = None) -> ReportData:
    run, checks = view.run, tx.checks.finished(view.run.id, session_id)
    assurances = tx.checks.assurances(run.id)

    def entry(number: int, check: Check) -> Entry:
        shown = number < MOST_SHOWN and not check.removed
        report = tx.checks.report(run.id, check.session_id, check.step) if shown else None
        note = f"{check.note} (its content is {check.removed})" if check.removed else check.note
        kind = f"{check.kind}, step {check.step + 1}"
        verdict = check.verdict or Verdict.INCONCLUSIVE
        return Entry(
            redact(check.session_id),
            kind,
            verdict,
            check.score or 0,
            redact(note),
            report and _through(redact, report),
            assurances.get((check.session_id, check.step)),
        )

    timeline = [
        redacted(event, redact)
        for event in all_events(tx, run.id)
        if (
            event.session_id in (None, session_id)
            if session_id
            else event.kind not in _ROUTINE or not event.session_id
        )
    ]
    facts = {
        "Status": f"{run.status.replace('_', ' ')}{f': {run.note}' if run.note else ''}",
        "Target": run.target + (" (production)" if run.migration.production else ""),
        "Change": f"{run.migration.old.label} to {run.migration.new.label}",
        "Reason": run.runbook.reason,
        "Started": f"{iso_time(run.started_at)} by {run.started_by}",
        "Sessions": ", ".join(f"{count:,} {state}" for state, count in view.counts_in_words.items())
        or "none",
        "Rules out": view.rules_out,
        "Method": run.migration.method,
        "Spent": f"{plural(run.model_calls, 'model call')}, {run.input_tokens + run.output_tokens:,} tokens"
        + (f", cost {run.cost:,.2f}" if run.cost else ""),
    }
    facts |= (
        {"Skipped": "; ".join(f"{n:,}: {why}" for why, n in view.skip_reasons.items())}
        if view.skip_reasons
        else {}
    )
    if view.screening:
        facts["Suspects"] = view.screening
    # A report on one session names no other.
    causes = [
        _cause_row(one.cause, [session_id] if session_id else one.session_ids, one.outcome, redact)
        for one in view.causes
        if session_id is None or session_id in one.session_ids
    ]
    facts = dict(zip(facts, redact(list(facts.values())), strict=True))
    return ReportData(
        redact(f"Run {run.id}: {run.runbook.name}"),
        facts,
        _distinct(manifests_of(tx, run), redact),
        [entry(number, check) for number, check in enumerate(checks)],
        redact is not unchanged,
        causes,
        timeline,
        0 if session_id else view.counts.get(MoveState.APPLIED, 0),
        "" if run.status is RunStatus.COMPLETED else facts["Status"],
    )


def outcomes(report: Report) -> list[tuple[str, str, str]]:
    """Each measure, before and after."""

    def told(value: float | None) -> str:
        return "unknown" if value is None else f"{value:,.4g}" if isinstance(value, float) else f"{value:,}"

    before, after = dict(report.original_outcomes), dict(report.new_outcomes)
    rows = [(name.replace("_", " "), told(before[name]), told(after[name])) for name in before]
    passed = sum(probe.passed is True for probe in report.probes)
    return rows + (
        [("probes passed", "not asked", f"{passed} of {len(report.probes)}")] if report.probes else []
    )


def happening(event: Event) -> str:
    said = (
        event.kind.replace("_", " "),
        event.session_id,
        event.detail,
        event.reason and f"“{event.reason}”",
    )
    return " · ".join(filter(None, said))
