"""Checks the audit chain, and works out from its records what the other tables should hold.

The records are read as every release has worded them. Those of the first release have fewer seals.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from migrator.core.runs import Event
from migrator.exports.audit_log import all_events
from migrator.exports.verify_audit.findings import MALFORMED, Findings
from migrator.exports.verify_audit.logged_run import LoggedRun
from migrator.store import Tx

_SNAPSHOT = re.compile(r"([^\s,]+), (sha256:\w+)")
_BATCH = re.compile(r"batch (\d+), .*(sha256:\w+)")
_IMPORT = re.compile(r"into (.*): [\d,]+ session", re.DOTALL)
_TRANSCRIPTS = re.compile(r"([\d,]+) transcript")
_SWITCH = re.compile(r"switched from (\w+) to (\w+)(?:, digest (\w+))?")


@dataclass(frozen=True, slots=True)
class LoggedSnapshot:
    seal: str
    run_id: str | None
    session_id: str | None
    valid: bool


@dataclass(frozen=True, slots=True)
class DefaultChange:
    """A default that was set, or with no `digest` a rollback of the run that may have set one."""

    seq: int
    run_id: str | None
    digest: str | None
    """Its first characters, where the record has no more."""
    replaced: str = ""


@dataclass(slots=True)
class Unsealed:
    """What an earlier migrator did without sealing the rows that it wrote."""

    imported: set[str] = field(default_factory=set)
    """Targets."""
    restored: set[str | None] = field(default_factory=set)
    """Session ids."""
    pruned: int = 0
    """How many transcripts it pruned."""
    emptied: int = 0
    """How many have been found empty with no other reason."""


class AuditLog:
    """All that the audit log says of a store."""

    def __init__(self, tx: Tx, expected: str | None, found: Findings) -> None:
        self.length = 0
        self.digest = ""
        self.runs: dict[str, LoggedRun] = {}
        self.snapshots: dict[str, LoggedSnapshot] = {}
        self.batches: dict[int, tuple[int, str]] = {}
        """The number of the record and the seal, for each batch of seals."""
        self.defaults: dict[str, list[DefaultChange]] = defaultdict(list)
        self.erased: set[tuple[str, str | None]] = set()
        self.expired: set[str | None] = set()
        """The runs whose content was pruned, and None if there was any pruning."""
        self.unsealed = Unsealed()
        self._targets: dict[str, str] = dict(tx.sql.rows("SELECT id, target FROM runs"))
        self._owners: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._follows_a_seal = False
        self._read_chain(tx, expected, found)

    def explains_removal(self, target: str, session_id: str, run_id: str | None) -> bool:
        """Whether the log says why the snapshots and reports of this session in this run are gone."""
        return run_id in self.expired or (target, session_id) in self.erased

    def _read_chain(self, tx: Tx, expected: str | None, found: Findings) -> None:
        seen = False
        for event in all_events(tx, after=-(2**62)):
            if event.seq != self.length + 1:
                found.problem(f"Audit record {self.length + 1} is missing.")
            elif not _is_linked(event, self.digest):
                found.problem(f"Audit record {event.seq} was altered or moved.")
            self.length = event.seq
            self.digest = event.hash
            seen = seen or event.hash == expected
            try:
                self._note(event)
            except MALFORMED:
                found.problem(f"Audit record {event.seq} cannot be read.")
        if tx.sql.rows("SELECT seq, hash FROM audit_head") != [(self.length, self.digest)]:
            found.problem(
                f"The audit log does not end as it should: records after {self.length} were removed or added."
            )
        if expected and not seen:
            found.problem("No audit record has the expected digest, so the log was rewritten.")

    def _note(self, event: Event) -> None:
        if event.kind == "started" and event.run_id:
            target = self._targets.get(event.run_id, "")
            self.runs[event.run_id] = LoggedRun(event, target, self._owners[target])
        elif run := self.runs.get(event.run_id or ""):
            run.note(event)
            self._note_default(run, event)
        self._note_content(event)

    def _note_default(self, run: LoggedRun, event: Event) -> None:
        if event.kind == "default" and (switch := _SWITCH.match(event.detail)):
            change = DefaultChange(event.seq, run.id, switch[3] or switch[2], replaced=switch[1])
            self.defaults[run.target].append(change)
        elif event.kind in ("rolled_back", "rollback_incomplete"):
            self.defaults[run.target].append(DefaultChange(event.seq, run.id, None))

    def _note_content(self, event: Event) -> None:
        detail = event.detail
        match event.kind:
            case "snapshot" if named := _SNAPSHOT.match(detail):
                valid = "invalid" not in detail.split(", ")
                self.snapshots[named[1]] = LoggedSnapshot(named[2], event.run_id, event.session_id, valid)
            case "sealed" if batch := _BATCH.match(detail):
                self.batches[int(batch[1])] = event.seq, batch[2]
            case "adopted":
                target, _, digest = detail.rpartition(": ")
                self.defaults[target].append(DefaultChange(event.seq, None, digest))
            case "erased":
                self.erased.add((detail.rpartition(": ")[0], event.session_id))
            case "expired" | "pruned":
                self.expired.add(event.run_id)
        if event.kind in ("sealed", "imported", "restored", "pruned", "erased", "adopted"):
            if not self._follows_a_seal:
                self._note_unsealed(event)
            self._follows_a_seal = event.kind == "sealed"

    def _note_unsealed(self, event: Event) -> None:
        match event.kind:
            case "imported" if into := _IMPORT.match(event.detail):
                self.unsealed.imported.add(into[1])
            case "restored":
                self.unsealed.restored.add(event.session_id)
            case "pruned" if count := _TRANSCRIPTS.search(event.detail):
                self.unsealed.pruned += int(count[1].replace(",", ""))


def _is_linked(event: Event, previous: str) -> bool:
    try:
        return event.hash == event.hash_after(previous)
    except TypeError:  # SQLite lets a column be given a value of any type
        return False
