"""Reads the sessions of a bundle, each with the instructions that it had, for a live replay or an import."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from migrator.core.attributes import attribute_text, check_name
from migrator.core.bundles import BundleContents, BundledSession, BundleOrigin
from migrator.core.checks import CheckKind
from migrator.core.errors import RemovedError
from migrator.core.instructions import Instructions
from migrator.core.migration import Migration
from migrator.core.sessions import ServedTurn, Transcript, check_session_id
from migrator.core.stored_records import read_stored_model
from migrator.core.values import Frozen, JsonObject
from migrator.exports.bundle_instructions import instructions_folder, read_sendable_instructions
from migrator.exports.bundle_read import Bundle
from migrator.text import plural

_REDACTED = (
    "The bundle is redacted: a model gets placeholders for addresses, numbers and keys, and may answer otherwise"
    " than it would to the real ones."
)
_ReadInstructions = Callable[[str], Instructions]


class _TranscriptShape(Frozen):
    """The parts of a transcript that `Transcript.from_data` takes on trust."""

    servings: list[ServedTurn]
    record: JsonObject


def read_contents(bundle: Bundle) -> BundleContents:
    """Verifies a bundle and reads it. Raises InputError if a part is missing or malformed, or no session is left."""
    bundle.require_intact()
    altered: set[str] = set()

    @cache
    def instructions(digest: str) -> Instructions:
        found = read_sendable_instructions(bundle, digest)
        if found.digest != digest:
            altered.add(digest)
        return found

    read = _read_run if bundle.index.get("run") else _read_lone_session
    contents = read(bundle, instructions)
    if bundle.is_redacted:
        contents.warnings.append(_REDACTED)
    if altered:
        contents.warnings.append(
            "Redaction changed its instructions too, so they no longer match their files."
        )
    return contents


def _read_lone_session(bundle: Bundle, instructions: _ReadInstructions) -> BundleContents:
    with bundle.parsing("session.json"):
        data = bundle.read_json("session.json")
        session = BundledSession(
            _transcript(data), Instructions(""), "", None, _attributes(data.get("attributes"))
        )
        if pin := data["pin"]:
            session = replace(
                session, instructions=instructions(pin["digest"]), handover=_text(pin["handover"])
            )
        origin = read_stored_model(BundleOrigin, data.get("origin", {}))
        _text(origin.agent.get("model") or "")
    return BundleContents(bundle.digest, bundle.is_redacted, origin, [session])


def _read_run(bundle: Bundle, instructions: _ReadInstructions) -> BundleContents:
    migration, live_tools = _read_migration(bundle)
    with bundle.parsing("run.json"):
        run = bundle.read_json("run.json")
        origin = BundleOrigin(
            target=run["target"],
            source=migration.source,
            read_only_tools=migration.read_only_tools,
            agent=migration.agent,
        )
        default = None
        if f"{instructions_folder(run['prior_default_digest'] or '')}/prompt.txt" in bundle.files:
            default = instructions(run["prior_default_digest"])
    contents = BundleContents(bundle.digest, bundle.is_redacted, origin, [], migration, live_tools, default)

    folders = bundle.session_folders()
    seen = set()
    for folder in folders:
        with bundle.parsing(folder):
            move = bundle.read_json(f"{folder}/move.json")
            session_id = check_session_id(move["session_id"])
            if session_id in seen:
                raise bundle.error(f"{folder} is of a session that an earlier folder has too")
            seen.add(session_id)
            try:
                if session := _read_moved_session(bundle, folder, move, instructions):
                    contents.sessions.append(session)
            except RemovedError as error:
                contents.removed[session_id] = str(error)
    if not contents.sessions:
        problem = next(iter(contents.removed.values()), "its run stored no session's transcript")
        raise bundle.error(problem)
    if absent := len(folders) - len(contents.sessions) - len(contents.removed):
        contents.warnings.append(
            f"The bundle has no transcript of {plural(absent, 'session')} that its run neither rehearsed nor moved."
        )
    return contents


def _read_migration(bundle: Bundle) -> tuple[Migration, list[str]]:
    """Returns the run's runbook without what names a host, a key or a program, and the names of its live tools."""
    with bundle.parsing("runbook.json"):
        data = bundle.read_json("runbook.json")
        runbook = data["runbook"]
        runbook.pop("metrics", None)
        servers = runbook.get("tools", {}).pop("live", [])
        migration = read_stored_model(Migration, data)
        _text(migration.agent.get("model") or "")
        live_tools = sorted(_text(tool) for server in servers for tool in server["tools"])
    with bundle.parsing("manifest.json"):
        manifests = bundle.read_json("manifest.json")
        wanted = {tool for one in manifests for tool in one["goal"].get("tools", {}).get("fixtures", ())}
    if missing := wanted - {fixture.tool for fixture in migration.runbook.tools.fixtures}:
        raise bundle.error(f"runbook.json lacks the fixture for {min(missing)} that the run had")
    return migration, live_tools


def _read_moved_session(
    bundle: Bundle, folder: str, move: JsonObject, instructions: _ReadInstructions
) -> BundledSession | None:
    """Reads a session from its snapshot, or else from its latest rehearsal. Returns None if it has neither.

    A watch's transcript is of no use here, since it has turns that were served under the new instructions.
    """
    rehearsals = [check for check in move["checks"] if check["kind"] == CheckKind.REHEARSE]
    if move["snapshot_id"]:
        snapshot = bundle.read_json(f"{folder}/snapshot.json")
        if "exact" not in snapshot:
            raise RemovedError(_text(snapshot["removed"]))
        data = snapshot["exact"]
        handover = data["pin"]["handover"]
    elif rehearsals:
        check = rehearsals[-1]
        if check["removed"]:
            raise RemovedError.of(f"the rehearsal of {move['session_id']}", check["removed"])
        inputs = bundle.read_json(f"{folder}/step-{check['step'] + 1}-inputs.json")
        data = inputs.get("transcript")
        handover = inputs.get("old_handover")
    else:
        return None
    if not data:
        return None
    attributes = None
    if f"{folder}/attributes.json" in bundle.files:
        attributes = bundle.read_json(f"{folder}/attributes.json")
    return BundledSession(
        replace(_transcript(data), session_id=move["session_id"]),
        instructions(move["from_digest"]),
        _text(handover),
        instructions(move["to_digest"]),
        _attributes(attributes),
    )


def _transcript(data: JsonObject) -> Transcript:
    read_stored_model(_TranscriptShape, data)
    transcript = Transcript.from_data(data)
    check_session_id(transcript.session_id)
    # A record of the wrong shape is met here, where the error can name its file.
    for turn in transcript.history.turns:
        dict(transcript.context_at(turn.position))
    return transcript


def _attributes(data: JsonObject | None) -> dict[str, str]:
    return {check_name(name): attribute_text(value) for name, value in (data or {}).items()}


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise TypeError("it is not text")
    return value
