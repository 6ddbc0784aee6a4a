"""Writes a run, or a session, as a bundle: a folder of plain text files, whole or not at all."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from hashlib import sha256
from itertools import takewhile
from pathlib import Path

from migrator.core.errors import InputError, RemovedError
from migrator.core.instructions import Instructions
from migrator.core.operations import of_event
from migrator.core.runs import Event, Run
from migrator.core.snapshots import Snapshot
from migrator.core.values import JsonObject, to_json
from migrator.exports import markdown, report_data
from migrator.exports.audit_log import all_events
from migrator.exports.bundle_read import FORMAT, INDEX
from migrator.exports.report_data import Redact, unchanged
from migrator.store import Tx
from migrator.text import well_formed
from migrator.version import __version__
from migrator.views.runs import RunView
from migrator.views.sessions import SessionView

_REDACTED = "This bundle is redacted, so exact replay is impossible."


class Draft:
    def __init__(self, folder: Path, redact: Redact) -> None:
        self.redact = redact
        self._folder = folder
        self._hashes: dict[str, str] = {}

    def text(self, name: str, chunks: Iterable[str]) -> None:
        path, digest = self._folder / name, sha256()
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            for chunk in chunks:
                digest.update(data := chunk.encode("utf-8", "surrogatepass"))
                file.write(data)
        self._hashes[name] = digest.hexdigest()

    def documents(self, documents: JsonObject) -> None:
        """They are redacted together, so that a secret in one is known in the others."""
        for name, document in zip(documents, self.redact(list(documents.values())), strict=True):
            readable = json.dumps(document, indent=1, ensure_ascii=False)
            self.text(
                name,
                [readable if readable == well_formed(readable) else json.dumps(document, indent=1), "\n"],
            )

    def lines(self, name: str, records: Iterable[object]) -> None:
        self.text(name, (f"{to_json(record)}\n" for record in records))

    def instructions(self, instructions: Instructions) -> None:
        folder = f"instructions/{instructions.digest[:16]}"
        self.text(f"{folder}/prompt.txt", [self.redact(instructions.prompt)])
        self.documents(
            {f"{folder}/tools.json": instructions.tools, f"{folder}/model.json": instructions.model}
        )

    def seal(self, about: JsonObject) -> str:
        """Returns the bundle's digest."""
        redacted = self.redact is not unchanged
        head = {"format": FORMAT, "migrator": __version__, "redacted": redacted, "note": _REDACTED * redacted}
        self.text(INDEX, [json.dumps({**head, **self.redact(about), "files": self._hashes}, indent=1), "\n"])
        return self._hashes[INDEX]


@contextmanager
def drafting(out: Path, redact: Redact) -> Iterator[Draft]:
    """The folder is for its owner only, and takes the name `out` once the block has ended well."""
    folder = None
    try:
        if out.exists() and (not out.is_dir() or any(out.iterdir())):
            raise InputError.at(
                out, None, "is already there, and is not overwritten", hint="Choose another --out."
            )
        if out.exists() and out.samefile("."):
            raise InputError.at(out, None, "is the working folder", hint="Name a folder inside it.")
        out.absolute().parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix=".migrator-", dir=out.absolute().parent))
        yield Draft(folder, redact)
        folder.rename(out)
    except OSError as error:
        raise InputError.at(out, None, f"cannot be written: {error.strerror}") from None
    finally:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


def write_run(tx: Tx, draft: Draft, view: RunView, only: str | None) -> str:
    run = view.run
    births = tx.moves.checked_births(run.id)
    session_ids = [only] if only else tx.moves.session_ids(run.id) + births
    if only and not tx.moves.get_or_birth(run, only):
        raise InputError(f"Run {run.id} has no session {only!r}.")
    state = {key: value for key, value in asdict(run).items() if key != "migration"}
    draft.documents(
        {
            "run.json": {
                **state,
                "counts": view.counts,
                "assurance": view.assurance,
                "causes": [] if only else [cause.to_data() for cause in view.causes],
                "steps": [[str(s.step), s.state, s.note] for s in view.steps],
            },
            "runbook.json": run.migration.model_dump(mode="json", by_alias=True),
            "manifest.json": [
                manifest.model_dump(mode="json") for manifest in report_data.manifests_of(tx, run)
            ],
        }
    )
    changes = tx.views.changes(run.id)
    if births and (birth := tx.moves.get_or_birth(run, births[0])):
        changes.append((birth.from_digest, birth.to_digest))
    for digest in sorted({digest for pair in changes for digest in pair}):
        draft.instructions(tx.instructions.get(digest))
    aftermaths = {one.session_id: one.model_dump(mode="json") for one in tx.rollbacks.aftermaths(run.id)}
    for number, session_id in enumerate(session_ids, 1):
        documents = dict(_of_a_move(tx, run, session_id))
        documents |= {"aftermath.json": aftermaths[session_id]} if session_id in aftermaths else {}
        draft.documents({f"sessions/{number:06}/{name}": document for name, document in documents.items()})
    draft.lines("events.jsonl", _events(tx, run.id, only, draft.redact))
    draft.lines("operations.jsonl", map(draft.redact, _operations(tx, run, only)))
    draft.text("report.md", [markdown.render(report_data.of_run(tx, view, draft.redact, only)), "\n"])
    return draft.seal({"run": run.id, "session": only, "sessions": len(session_ids)})


def write_session(tx: Tx, draft: Draft, target: str, session: SessionView) -> str:
    transcript, pin = session.transcript, session.standing.pin
    if session.instructions:
        draft.instructions(session.instructions)
    snapshots = tx.snapshots.of_session(target, transcript.session_id)
    documents = {f"snapshots/{snapshot.id}.json": _snapshot(tx, snapshot) for snapshot in snapshots}
    draft.documents({"session.json": {**transcript.to_data(), "pin": pin and asdict(pin)}, **documents})
    return draft.seal({"run": None, "session": transcript.session_id, "sessions": 1})


def _of_a_move(tx: Tx, run: Run, session_id: str) -> Iterator[tuple[str, object]]:
    move = tx.moves.get_or_birth(run, session_id)
    assert move is not None
    checks = sorted(tx.checks.finished(run.id, session_id), key=lambda check: check.step)
    yield "move.json", {**asdict(move), "checks": list(map(asdict, checks))}
    if snapshot := tx.snapshots.get(move.snapshot_id):
        yield "snapshot.json", _snapshot(tx, snapshot)
    for check in (check for check in checks if not check.removed):
        report = tx.checks.report(run.id, session_id, check.step)
        inputs = tx.checks.inputs(check)
        yield f"step-{check.step + 1}-inputs.json", inputs
        # A session that was put back has a newer snapshot than the one that it was checked on.
        if inputs.get("snapshot") != move.snapshot_id and (
            earlier := tx.snapshots.get(inputs.get("snapshot"))
        ):
            yield f"step-{check.step + 1}-snapshot.json", _snapshot(tx, earlier)
        yield f"step-{check.step + 1}-report.json", report and report.model_dump(mode="json")
    if checks:
        yield "replies.json", tx.spending.replies(run.id, session_id)


def _snapshot(tx: Tx, snapshot: Snapshot) -> JsonObject:
    heading = {**asdict(snapshot), "validation": snapshot.validation.model_dump(mode="json")}
    try:
        content = tx.snapshots.content(snapshot)
    except RemovedError as error:
        return {**heading, "removed": str(error)}
    return {
        **heading,
        "exact": json.loads(content.exact),
        "summary": content.summary and content.summary.model_dump(mode="json"),
    }


def _events(tx: Tx, run_id: str, only: str | None, redact: Redact) -> Iterator[JsonObject]:
    """The stretch of the chain that the run spans. Of others' records in it, only the links are given."""
    first, last = tx.events.after(run_id, 0, 1)[0].seq, tx.events.latest(run_id, 1)[0].seq
    for event in takewhile(lambda event: event.seq <= last, all_events(tx, after=first - 2)):
        if event.seq < first or not _concerns(event, run_id, only):
            yield {"seq": event.seq, "hash": event.hash}
            continue
        shown = report_data.redacted(event, redact)
        yield asdict(shown) | ({} if shown == event else {"redacted": True})


def _concerns(event: Event, run_id: str, only: str | None) -> bool:
    return event.run_id == run_id and (only is None or event.session_id in (None, only))


def _operations(tx: Tx, run: Run, only: str | None) -> Iterator[JsonObject]:
    yield from (
        asdict(of_event(run, event)) for event in all_events(tx, run.id) if _concerns(event, run.id, only)
    )
    after = 0
    while page := tx.spending.operations(run.id, after, 1000):
        after = page[-1][0]
        yield from (
            asdict(call) for _, call in page if only in (None, call.attributes["gen_ai.conversation.id"])
        )
