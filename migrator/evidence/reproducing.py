"""Runs a bundle's checks again, on the model replies in it. Nothing falls back to today's config."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from migrator.checks.cases import Case
from migrator.core.errors import InputError, RemovedError
from migrator.core.instructions import Instructions
from migrator.core.models import Reply, Request
from migrator.core.reports import Report
from migrator.core.runbook import Migration
from migrator.core.runs import NEVER_RAN, Check, CheckKind
from migrator.core.sessions import Transcript
from migrator.core.values import JsonObject
from migrator.evidence.bundles import Bundle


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
        migration = Migration.model_validate(bundle.document("runbook.json"))
        folders = [
            f"sessions/{number + 1:06}" for number in range(min(bundle.index["sessions"], len(bundle.files)))
        ]
    done = Reproduction([], [], [])
    for folder in folders:
        with bundle.blaming(folder):
            cases = list(_cases(bundle, migration, folder, done.refused))
        for case in cases:
            check, name = case.check, f"{folder}/replies.json"
            model = _Fixtures(bundle, name, bundle.document(name), check.work)
            with bundle.blaming(folder):
                report = await case.checked(model, model if migration.judge == "analyst" else None)
            done.reports.append(report)
            if (report.verdict, report.overall_regression_score) != (check.verdict, check.score):
                now = f"{report.verdict} ({report.overall_regression_score})"
                done.differences.append(
                    f"{check.session_id}, step {check.step + 1}: {check.verdict} ({check.score}) then, {now} now"
                )
    if not done.reports:
        raise (
            done.refused[0]
            if done.refused
            else InputError.at(bundle.folder, None, "its run made no checks to replay")
        )
    return done


def _cases(bundle: Bundle, migration: Migration, folder: str, refused: list[RemovedError]) -> Iterator[Case]:
    move = bundle.document(f"{folder}/move.json")
    for check in (replace(Check(**given), kind=CheckKind(given["kind"])) for given in move["checks"]):
        if check.note == NEVER_RAN:
            continue
        if check.removed:
            refused.append(RemovedError.of(f"this check of {check.session_id}", check.removed))
            continue
        inputs = bundle.document(f"{folder}/step-{check.step + 1}-inputs.json")
        old, new = (_instructions(bundle, move[side]) for side in ("from_digest", "to_digest"))
        case = Case(
            migration,
            check,
            old,
            new,
            None,
            inputs["old_handover"],
            frozenset(inputs["watched"]),
            inputs["obstacle"],
        )
        data = (
            bundle.document(f"{folder}/snapshot.json")["exact"]
            if case.on_its_snapshot
            else inputs["transcript"]
        )
        yield replace(case, transcript=Transcript.from_data(data) if data or not case.obstacle else None)


def _instructions(bundle: Bundle, digest: str) -> Instructions:
    folder = f"instructions/{digest[:16]}"
    found = Instructions(
        bundle.text(f"{folder}/prompt.txt"),
        *(bundle.document(f"{folder}/{part}.json") for part in ("tools", "model")),
    )
    if found.digest != digest:
        raise InputError.at(bundle.folder, None, f"{folder} does not hold the instructions that the run used")
    return found
