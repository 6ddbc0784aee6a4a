"""Runs a bundle's checks again on the model replies stored in it, to see whether they give the same verdicts.

It calls no model, and nothing falls back to the current config.
"""

import re
from dataclasses import dataclass, replace
from functools import partial

from migrator.checks import legacy_replay
from migrator.checks.checker import Checker
from migrator.checks.inputs import CheckInput
from migrator.checks.significance import SuspectStatus
from migrator.core.checks import NEVER_RAN, Check, CheckKind
from migrator.core.errors import RejectedError, RemovedError
from migrator.core.live_tools import LiveCall, LiveOutcome
from migrator.core.migration import Migration
from migrator.core.models import Reply, Request
from migrator.core.reports import Report, describe_level
from migrator.core.sessions import Transcript
from migrator.core.stored_records import read_stored_dataclass, read_stored_model
from migrator.core.suspects import WHOLE_SESSION, Suspect
from migrator.core.values import JsonObject
from migrator.exports.bundle_instructions import read_instructions
from migrator.exports.bundle_read import Bundle

_CONFIRMING_DRAW = re.compile(r"(pair|probe) \d")
_ASK_A_MODEL = "Ask a model with --live, or with --to FILE."
_PLAYED_BACK = (
    "No model or tool was called. The replies, with their settings, times and tokens, are the run's own."
)


@dataclass(frozen=True, slots=True)
class Reproduction:
    """The result of running a bundle's checks again."""

    reports: list[Report]
    differences: list[str]
    """There is a line for each way in which a check differs from the original."""
    refused: list[RemovedError]
    """There is an error for each check that cannot run again, because its content expired or was erased."""


@dataclass(frozen=True, slots=True)
class _BundledReplies:
    """A model that answers one check's requests from a `replies.json` of the bundle."""

    bundle: Bundle
    file: str
    replies: JsonObject
    attempt: str

    async def complete(self, request: Request) -> Reply:
        key = request.key(self.attempt)
        if key in self.replies:
            with self.bundle.parsing(self.file):
                return Reply.from_data(self.replies[key])
        if _CONFIRMING_DRAW.match(request.draw):
            # The original check had no such suspect. This will show as a different verdict.
            raise RejectedError("the bundle has no reply for confirming this suspect")
        raise self.bundle.error(
            f"{self.file} has no reply to a request of {self.attempt} ({request.draw or 'probe'})",
            hint=f"It was written by migrator {self.bundle.index.get('migrator')}.",
        )


@dataclass(frozen=True, slots=True)
class _BundledLiveResults:
    """Answers one check's calls to live tools from a `replies.json` of the bundle. It runs no tool."""

    replies: JsonObject
    attempt: str

    async def run(self, request: LiveCall) -> LiveOutcome:
        stored = self.replies.get(request.key(self.attempt), {"failure": "the bundle has no result for it"})
        return read_stored_dataclass(LiveOutcome, stored)


async def reproduce(bundle: Bundle) -> Reproduction:
    """Runs every check in the bundle again. Raises InputError if the bundle is altered or has none that can run."""
    _require_replayable(bundle)
    with bundle.parsing("runbook.json"):
        migration = read_stored_model(Migration, bundle.read_json("runbook.json"))
    result = Reproduction([], [], [])
    for folder in bundle.session_folders():
        with bundle.parsing(folder):
            for check in _read_checks(bundle, folder):
                if check.removed:
                    result.refused.append(RemovedError.of(f"this check of {check.session_id}", check.removed))
                elif check.note != NEVER_RAN:
                    await _reproduce_check(bundle, migration, folder, check, result)
    if result.reports:
        return result
    if result.refused:
        raise result.refused[0]
    raise bundle.error("its run made no checks to replay", hint=_ASK_A_MODEL)


def _require_replayable(bundle: Bundle) -> None:
    bundle.require_intact()
    if bundle.is_redacted:
        hint = "Export it again with --unredacted, or ask a model with --live."
        raise bundle.error("this bundle is redacted, so exact replay is impossible", hint=hint)
    if not bundle.index.get("run"):
        raise bundle.error("this is a session's bundle, and has no checks to replay", hint=_ASK_A_MODEL)


def _read_checks(bundle: Bundle, folder: str) -> list[Check]:
    records = bundle.read_json(f"{folder}/move.json")["checks"]
    return [
        replace(read_stored_dataclass(Check, record), kind=CheckKind(record["kind"])) for record in records
    ]


async def _reproduce_check(
    bundle: Bundle, migration: Migration, folder: str, check: Check, result: Reproduction
) -> None:
    """Runs one check again, and adds its report and any differences to `result`."""
    prefix = f"{folder}/step-{check.step + 1}"
    inputs = bundle.read_json(f"{prefix}-inputs.json")
    original = read_stored_model(Report, bundle.read_json(f"{prefix}-report.json"))
    move = bundle.read_json(f"{folder}/move.json")
    old = read_instructions(bundle, move["from_digest"])
    new = read_instructions(bundle, move["to_digest"])
    transcript = _read_transcript(bundle, folder, check, inputs)
    check_input = CheckInput.in_run(migration, check, (old, new), transcript, inputs)
    replies_file = f"{folder}/replies.json"
    model = _BundledReplies(bundle, replies_file, bundle.read_json(replies_file), check.attempt_label)

    place = f"{check.session_id}, step {check.step + 1}"
    if "attempt" in inputs:
        analyst = model if migration.judge == "analyst" else None
        live = _BundledLiveResults(model.replies, check.attempt_label)
        checked = await Checker(check_input, model, analyst, partial(_recorded_status, original), live).run()
        report = checked.report()
    else:  # it is from a release that did not confirm suspects
        report = original.model_copy(update={"warnings": [*original.warnings, legacy_replay.NOTE]})
        if not await legacy_replay.plays_as_reported(check_input, original, model):
            result.differences.append(f"{place}: its recorded replies do not give the turns of its report")
    result.reports.append(_as_played_back(report))
    if (report.verdict, report.overall_regression_score) != (check.verdict, check.score):
        now = f"{report.verdict} ({report.overall_regression_score})"
        result.differences.append(f"{place}: {check.verdict} ({check.score}) then, {now} now")


def _as_played_back(report: Report) -> Report:
    """Gives a report the level of this replay, in place of the level at which the run made it."""
    level = describe_level("protocol", report.fixture_tools, ())
    update = {
        "level": "protocol",
        "replayed": True,
        "live_tools": [],
        "warnings": [_PLAYED_BACK, *report.warnings],
        "manifest": report.manifest.model_copy(update={"level": f"protocol ({level})"}),
    }
    return report.model_copy(update=update)


async def _recorded_status(original: Report, suspect: Suspect) -> SuspectStatus:
    """Confirms or drops a suspect after as many pairs as the original check drew.

    That number depended on other sessions' suspects too, so it cannot be worked out again from this session alone.
    """
    for record in original.suspects:
        if (record.turn_index or WHOLE_SESSION) == suspect.turn:
            is_last = suspect.pairs >= record.pairs
            return SuspectStatus(
                is_last and record.outcome == "confirmed", is_last and record.outcome == "chance"
            )
    return SuspectStatus(dropped=suspect.dropped)


def _read_transcript(bundle: Bundle, folder: str, check: Check, inputs: JsonObject) -> Transcript | None:
    """Returns the transcript that the check ran on, or None if it could not read one."""
    data = inputs["transcript"]
    if check.kind.reads_the_snapshot and inputs.get("snapshot", True):
        name = f"{folder}/step-{check.step + 1}-snapshot.json"
        if name not in bundle.files:
            name = f"{folder}/snapshot.json"
        data = bundle.read_json(name)["exact"]
    if not data and inputs["obstacle"]:
        return None
    return Transcript.from_data(data)
