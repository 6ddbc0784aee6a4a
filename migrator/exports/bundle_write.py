"""Writes a run or a session as a bundle, which is a folder of plain text files. It appears whole or not at all."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path

from migrator.core.audit import Event
from migrator.core.bundles import BundleOrigin
from migrator.core.errors import InputError, RemovedError
from migrator.core.instructions import Instructions
from migrator.core.operations import Operation, event_operation, redact_attributes
from migrator.core.runs import Run
from migrator.core.snapshots import Snapshot
from migrator.core.values import JsonObject, to_json
from migrator.exports import markdown, report_data
from migrator.exports.audit_log import all_events
from migrator.exports.bundle_instructions import instructions_folder
from migrator.exports.bundle_read import FORMAT, INDEX, OPTIONAL_PARTS
from migrator.exports.redaction import Redact, no_redaction, redact_event
from migrator.exports.run_manifests import model_calls, run_manifests
from migrator.store import Tx
from migrator.text import well_formed
from migrator.version import __version__
from migrator.views.runs import RunView
from migrator.views.sessions import SessionView

_REDACTED_NOTE = "This bundle is redacted, so exact replay is impossible."


class BundleWriter:
    """Writes the files of a new bundle, and remembers their hashes for its index."""

    def __init__(self, folder: Path, redact: Redact) -> None:
        self.redact = redact
        self._folder = folder
        self._hashes: dict[str, str] = {}

    def write_text(self, name: str, chunks: Iterable[str]) -> None:
        """Writes a file as it is given. The caller must have redacted it."""
        path = self._folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        digest = sha256()
        with path.open("wb") as file:
            for chunk in chunks:
                data = chunk.encode("utf-8", "surrogatepass")
                digest.update(data)
                file.write(data)
        self._hashes[name] = digest.hexdigest()

    def write_json_lines(self, name: str, records: Iterable[object]) -> None:
        """Writes one record on each line. The caller must have redacted them."""
        self.write_text(name, (f"{to_json(record)}\n" for record in records))

    def write_documents(self, documents: JsonObject) -> None:
        """Redacts and writes JSON files, given by name. A secret that is found in one is masked in all of them."""
        redacted = self.redact(list(documents.values()))
        for name, document in zip(documents, redacted, strict=True):
            text = json.dumps(document, indent=1, ensure_ascii=False)
            if text != well_formed(text):  # half a surrogate pair can only be written as an escape
                text = json.dumps(document, indent=1)
            self.write_text(name, [text, "\n"])

    def write_instructions(self, instructions: Instructions) -> None:
        folder = instructions_folder(instructions.digest)
        data = instructions.to_data()
        self.write_text(f"{folder}/prompt.txt", [self.redact(data.pop("prompt"))])
        documents = {f"{folder}/tools.json": data.pop("tools"), f"{folder}/model.json": data.pop("model")}
        if data:
            documents[f"{folder}/{OPTIONAL_PARTS}"] = data
        self.write_documents(documents)

    def write_index(self, subject: JsonObject) -> str:
        """Finishes the bundle with its index, and returns its digest. `subject` says which run or session it is of."""
        redacted = self.redact is not no_redaction
        index = {
            "format": FORMAT,
            "migrator": __version__,
            "redacted": redacted,
            "note": _REDACTED_NOTE if redacted else "",
            **self.redact(subject),
            "files": self._hashes,
        }
        self.write_text(INDEX, [json.dumps(index, indent=1), "\n"])
        return self._hashes[INDEX]


@contextmanager
def new_bundle(out: Path, redact: Redact) -> Iterator[BundleWriter]:
    """Yields a writer for a temporary folder, and renames that folder to `out` if the block succeeds.

    Only its owner can read the folder.
    """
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
        yield BundleWriter(folder, redact)
        folder.rename(out)
    except OSError as error:
        raise InputError.at(out, None, f"cannot be written: {error.strerror}") from None
    finally:
        if folder:
            shutil.rmtree(folder, ignore_errors=True)


def write_run(tx: Tx, writer: BundleWriter, view: RunView, only_session: str | None) -> str:
    """Writes the bundle of a run, or of its part in one session. Returns the bundle's digest."""
    run = view.run
    new_session_ids = tx.moves.checked_new_sessions(run.id)
    if not only_session:
        session_ids = tx.moves.session_ids(run.id) + new_session_ids
    elif tx.moves.get_or_implied(run, only_session):
        session_ids = [only_session]
    else:
        raise InputError(f"Run {run.id} has no session {only_session!r}.")

    manifests = run_manifests(tx, run, only_session)
    writer.write_documents(
        {
            "run.json": _run_document(view, only_session),
            "runbook.json": run.migration.model_dump(mode="json", by_alias=True),
            "manifest.json": [manifest.model_dump(mode="json") for manifest in manifests],
        }
    )
    for digest in sorted(_instruction_digests(tx, run, new_session_ids)):
        writer.write_instructions(tx.instructions.get(digest))
    _write_session_folders(tx, writer, run, session_ids)

    redact = writer.redact
    writer.write_json_lines("events.jsonl", _audit_records(tx, run.id, only_session, redact))
    operations = (_operation_record(one, redact) for one in _operations(tx, run, only_session))
    writer.write_json_lines("operations.jsonl", operations)
    report = report_data.from_run(tx, view, redact, only_session)
    writer.write_text("report.md", [markdown.render(report), "\n"])
    return writer.write_index({"run": run.id, "session": only_session, "sessions": len(session_ids)})


def write_session(tx: Tx, writer: BundleWriter, origin: BundleOrigin, session: SessionView) -> str:
    """Writes the bundle of a session, with its instructions and all its snapshots. Returns the bundle's digest."""
    transcript = session.transcript
    pin = session.state.pin
    if session.instructions:
        writer.write_instructions(session.instructions)
    about = {
        "pin": pin and asdict(pin),
        "attributes": session.attributes,
        "origin": origin.model_dump(mode="json"),
    }
    documents = {"session.json": transcript.to_data() | about}
    for snapshot in tx.snapshots.of_session(origin.target, transcript.session_id):
        documents[f"snapshots/{snapshot.id}.json"] = _snapshot_document(tx, snapshot)
    writer.write_documents(documents)
    return writer.write_index({"run": None, "session": transcript.session_id, "sessions": 1})


def _run_document(view: RunView, only_session: str | None) -> JsonObject:
    document = asdict(view.run)
    del document["migration"]  # it has a file of its own
    causes = [] if only_session else view.causes  # they would name other sessions
    return {
        **document,
        "currency": view.run.migration.currency or None,
        "counts": view.counts,
        "assurance": view.assurance,
        "causes": [cause.to_data() for cause in causes],
        "steps": [[str(step.step), step.state, step.note] for step in view.steps],
    }


def _instruction_digests(tx: Tx, run: Run, new_session_ids: list[str]) -> set[str]:
    """Returns the digests that the run moves from and to, also for the sessions that began on its default."""
    digests = {digest for change in tx.views.digest_pairs(run.id) for digest in change}
    if new_session_ids and (move := tx.moves.get_or_implied(run, new_session_ids[0])):
        digests |= {move.from_digest, move.to_digest}
    return digests


def _write_session_folders(tx: Tx, writer: BundleWriter, run: Run, session_ids: list[str]) -> None:
    """Writes a folder for each session. Folders are numbered, since an id may not be a safe file name."""
    activities = {activity.session_id: activity for activity in tx.rollbacks.activities(run.id)}
    for number, session_id in enumerate(session_ids, 1):
        documents = dict(_move_documents(tx, run, session_id))
        if session_id in activities:
            documents["aftermath.json"] = activities[session_id].model_dump(mode="json")
        folder = f"sessions/{number:06}"
        writer.write_documents({f"{folder}/{name}": document for name, document in documents.items()})


def _move_documents(tx: Tx, run: Run, session_id: str) -> Iterator[tuple[str, object]]:
    """Yields the name and content of each file on a session's move: its snapshot, checks and model replies."""
    move = tx.moves.get_or_implied(run, session_id)
    assert move is not None
    checks = sorted(tx.checks.finished(run.id, session_id), key=lambda check: check.step)
    yield "move.json", {**asdict(move), "checks": list(map(asdict, checks))}
    if attributes := tx.attributes.many(run.target, [session_id]).get(session_id):
        yield "attributes.json", attributes
    if snapshot := tx.snapshots.get(move.snapshot_id):
        yield "snapshot.json", _snapshot_document(tx, snapshot)
    for check in checks:
        if check.removed:
            continue
        prefix = f"step-{check.step + 1}"
        report = tx.checks.report(run.id, session_id, check.step)
        inputs = tx.checks.inputs(check)
        yield f"{prefix}-inputs.json", inputs
        # A session that was rolled back and then moved again has a newer snapshot than the one it was checked on.
        checked_id = inputs.get("snapshot")
        if checked_id != move.snapshot_id and (earlier := tx.snapshots.get(checked_id)):
            yield f"{prefix}-snapshot.json", _snapshot_document(tx, earlier)
        yield f"{prefix}-report.json", report and report.model_dump(mode="json")
    if checks:
        yield "replies.json", tx.spending.replies(run.id, session_id)


def _snapshot_document(tx: Tx, snapshot: Snapshot) -> JsonObject:
    record = {**asdict(snapshot), "validation": snapshot.validation.model_dump(mode="json")}
    try:
        content = tx.snapshots.content(snapshot)
    except RemovedError as error:
        return {**record, "removed": str(error)}
    return {
        **record,
        "exact": json.loads(content.exact),
        "summary": content.summary and content.summary.model_dump(mode="json"),
    }


def _audit_records(tx: Tx, run_id: str, only_session: str | None, redact: Redact) -> Iterator[JsonObject]:
    """Yields the audit log from the record before the run's first to its last.

    Records about other runs or sessions are cut down to their number and hash, which is enough to follow the chain.
    """
    first = tx.events.after(run_id, 0, 1)[0].seq
    last = tx.events.latest(run_id, 1)[0].seq
    for event in all_events(tx, after=first - 2):
        if event.seq > last:
            return
        if event.seq < first or not _belongs_in_bundle(event, run_id, only_session):
            yield {"seq": event.seq, "hash": event.hash}
            continue
        redacted = redact_event(event, redact)
        record = asdict(redacted)
        if redacted != event:
            record["redacted"] = True
        yield record


def _belongs_in_bundle(event: Event, run_id: str, only_session: str | None) -> bool:
    return event.run_id == run_id and (only_session is None or event.session_id in (None, only_session))


def _operations(tx: Tx, run: Run, only_session: str | None) -> Iterator[Operation]:
    """Yields the run's events as operations, and then its model calls."""
    for event in all_events(tx, run.id):
        if _belongs_in_bundle(event, run.id, only_session):
            yield event_operation(run, event)
    yield from model_calls(tx, run.id, only_session)


def _operation_record(operation: Operation, redact: Redact) -> JsonObject:
    attributes = redact_attributes(operation.attributes, redact)
    return asdict(replace(operation, name=redact(operation.name), attributes=attributes))
