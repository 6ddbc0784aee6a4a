"""Runs a bundle's checks again, on the model replies in it. Nothing falls back to today's config."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from migrator.checks import legacy_replay
from migrator.checks.checker import Checker
from migrator.checks.inputs import CheckInput
from migrator.checks.stakes import Ruling
from migrator.core.errors import InputError, RejectedError, RemovedError
from migrator.core.instructions import Instructions
from migrator.core.models import Reply, Request
from migrator.core.reports import Report
from migrator.core.runbook import Migration
from migrator.core.runs import NEVER_RAN, Check, CheckKind
from migrator.core.sessions import Transcript
from migrator.core.stored import stored_dataclass, stored_model
from migrator.core.suspects import WHOLE_SESSION, Suspect
from migrator.core.values import JsonObject
from migrator.exports.bundle_read import Bundle

_CONFIRMING = re.compile(r"(pair|probe) \d")


@dataclass(frozen=True, slots=True)
class Reproduction:
    reports: list[Report]
    differences: list[str]
    refused: list[RemovedError]


@dataclass(frozen=True, slots=True)
class _Fixtures:
    bundle: Bundle
    name: str
    replies: JsonObject
    work: str

    async def complete(self, request: Request) -> Reply:
        if (key := request.key(self.work)) not in self.replies:
            if _CONFIRMING.match(request.draw):  # the run had no such suspect, which shows as another verdict
                raise RejectedError("the bundle holds no such confirming draw")
            cause = f"{self.name} has no reply to a request of {self.work} ({request.draw or 'probe'})"
            raise InputError.at(
                self.bundle.folder,
                None,
                cause,
                hint=f"It was written by migrator {self.bundle.index.get('migrator')}.",
            )
        with self.bundle.blaming(self.name):
            return Reply.from_data(self.replies[key])


async def reproduce(bundle: Bundle) -> Reproduction:
    if problems := bundle.verify().problems:
        raise InputError("\n".join(problems[:10]))
    if bundle.index.get("redacted"):
        hint = "Export it again with --unredacted."
        raise InputError.at(
            bundle.folder, None, "this bundle is redacted, so exact replay is impossible", hint=hint
        )
    if not bundle.index.get("run"):
        raise InputError.at(bundle.folder, None, "this is a session's bundle, and holds no checks to replay")
    with bundle.blaming("runbook.json"):
        migration = stored_model(Migration, bundle.document("runbook.json"))
        folders = [
            f"sessions/{number + 1:06}" for number in range(min(bundle.index["sessions"], len(bundle.files)))
        ]
    done = Reproduction([], [], [])
    for folder in folders:
        with bundle.blaming(folder):
            checks = list(_checks(bundle, folder, done.refused))
        for check in checks:
            with bundle.blaming(folder):
                await _reproduce_check(bundle, migration, folder, check, done)
    if not done.reports:
        raise (
            done.refused[0]
            if done.refused
            else InputError.at(bundle.folder, None, "its run made no checks to replay")
        )
    return done


def _checks(bundle: Bundle, folder: str, refused: list[RemovedError]) -> Iterator[Check]:
    for given in bundle.document(f"{folder}/move.json")["checks"]:
        check = replace(stored_dataclass(Check, given), kind=CheckKind(given["kind"]))
        if check.removed:
            refused.append(RemovedError.of(f"this check of {check.session_id}", check.removed))
        elif check.note != NEVER_RAN:
            yield check


async def _reproduce_check(
    bundle: Bundle, migration: Migration, folder: str, check: Check, done: Reproduction
) -> None:
    step = f"{folder}/step-{check.step + 1}"
    stored = bundle.document(f"{step}-inputs.json")
    recorded = stored_model(Report, bundle.document(f"{step}-report.json"))
    move = bundle.document(f"{folder}/move.json")
    sides = _instructions(bundle, move["from_digest"]), _instructions(bundle, move["to_digest"])
    given = CheckInput.in_run(migration, check, sides, _transcript(bundle, folder, check, stored), stored)
    replies = f"{folder}/replies.json"
    model = _Fixtures(bundle, replies, bundle.document(replies), check.work)

    place = f"{check.session_id}, step {check.step + 1}"
    if "attempt" in stored:
        analyst = model if migration.judge == "analyst" else None
        result = await Checker(given, model, analyst, partial(_recorded_ruling, recorded)).run()
        report = result.report()
    else:
        report = recorded.model_copy(update={"warnings": [*recorded.warnings, legacy_replay.NOTE]})
        if not await legacy_replay.plays_as_reported(given, recorded, model):
            done.differences.append(f"{place}: its recorded replies do not give the turns of its report")
    done.reports.append(report)
    if (report.verdict, report.overall_regression_score) != (check.verdict, check.score):
        now = f"{report.verdict} ({report.overall_regression_score})"
        done.differences.append(f"{place}: {check.verdict} ({check.score}) then, {now} now")


async def _recorded_ruling(recorded: Report, suspect: Suspect) -> Ruling:
    """When a suspect's pairs end depends on the other sessions' too, so that is taken from its report."""
    for one in recorded.suspects:
        if (one.turn_index or WHOLE_SESSION) == suspect.turn:
            is_last = suspect.pairs >= one.pairs
            return Ruling(is_last and one.outcome == "confirmed", is_last and one.outcome == "chance")
    return Ruling(dropped=suspect.dropped)


def _transcript(bundle: Bundle, folder: str, check: Check, stored: JsonObject) -> Transcript | None:
    data = stored["transcript"]
    if check.kind.reads_the_snapshot and stored.get("snapshot", True):
        its_own = f"{folder}/step-{check.step + 1}-snapshot.json"
        data = bundle.document(its_own if its_own in bundle.files else f"{folder}/snapshot.json")["exact"]
    return Transcript.from_data(data) if data or not stored["obstacle"] else None


def _instructions(bundle: Bundle, digest: str) -> Instructions:
    folder = f"instructions/{digest[:16]}"
    found = Instructions(
        bundle.text(f"{folder}/prompt.txt"),
        *(bundle.document(f"{folder}/{part}.json") for part in ("tools", "model")),
    )
    if found.digest != digest:
        raise InputError.at(bundle.folder, None, f"{folder} does not hold the instructions that the run used")
    return found
