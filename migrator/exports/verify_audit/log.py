"""Verifies the audit log's hash chain, and works out from its records what the other tables should contain.

It must understand the wording of every release's records. Those of the first release have fewer seals.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field

from migrator.core.audit import Event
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
    """What the audit log says of one snapshot."""

    seal: str
    run_id: str | None
    session_id: str | None
    valid: bool


@dataclass(frozen=True, slots=True)
class DefaultChange:
    """A change to a target's default. With no `digest`, it is the rollback of a run that may have switched it."""

    seq: int
    run_id: str | None
    digest: str | None
    """The new default's digest, or only its first characters if the record has no more."""
    replaced: str = ""
    """The first characters of the digest that a run switched away from."""


@dataclass(slots=True)
class UnsealedWrites:
    """What an earlier migrator did without sealing the rows that it wrote."""

    imported: set[str] = field(default_factory=set)
    """The targets that it imported into."""
    restored: set[str | None] = field(default_factory=set)
    """The ids of the sessions that it restored."""
    pruned: int = 0
    """How many transcripts it pruned."""
    emptied: int = 0
    """How many transcripts this verification has found emptied, with no other explanation."""


class AuditLog:
    """Everything that the audit log says of a store. Making one reads the whole log and verifies its chain."""

    def __init__(self, tx: Tx, expected: str | None, findings: Findings) -> None:
        self.length = 0
        self.digest = ""
        self.runs: dict[str, LoggedRun] = {}
        self.snapshots: dict[str, LoggedSnapshot] = {}
        self.batches: dict[int, tuple[int, str]] = {}
        """For each batch of seals, the number of its audit record and the batch's own seal."""
        self.defaults: dict[str, list[DefaultChange]] = defaultdict(list)
        self.erased: set[tuple[str, str | None]] = set()
        """The target and id of each session that was erased."""
        self.expired: set[str | None] = set()
        """The ids of the runs whose content was pruned. After any pruning it also has None, for content with no run."""
        self.unsealed = UnsealedWrites()
        self._targets: dict[str, str] = dict(tx.sql.rows("SELECT id, target FROM runs"))
        self._owners: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self._follows_a_seal = False
        self._read_chain(tx, expected, findings)

    def explains_removal(self, target: str, session_id: str, run_id: str | None) -> bool:
        """Whether the log says why the snapshots and reports of this session in this run are gone."""
        return run_id in self.expired or (target, session_id) in self.erased

    def _read_chain(self, tx: Tx, expected: str | None, findings: Findings) -> None:
        expected_seen = False
        for event in all_events(tx, after=-(2**62)):
            if event.seq != self.length + 1:
                findings.problem(f"Audit record {self.length + 1} is missing.")
            elif not _is_linked(event, self.digest):
                findings.problem(f"Audit record {event.seq} was altered or moved.")
            self.length = event.seq
            self.digest = event.hash
            expected_seen = expected_seen or event.hash == expected
            try:
                self._apply(event)
            except MALFORMED:
                findings.problem(f"Audit record {event.seq} cannot be read.")
        if tx.sql.rows("SELECT seq, hash FROM audit_head") != [(self.length, self.digest)]:
            findings.problem(
                f"The audit log does not end as it should: records after {self.length} were removed or added."
            )
        if expected and not expected_seen:
            findings.problem("No audit record has the expected digest, so the log was rewritten.")

    def _apply(self, event: Event) -> None:
        """Updates what the tables should contain with the next record."""
        if event.kind == "started" and event.run_id:
            target = self._targets.get(event.run_id, "")
            self.runs[event.run_id] = LoggedRun(event, target, self._owners[target])
        elif run := self.runs.get(event.run_id or ""):
            run.apply(event)
            self._apply_to_defaults(run, event)
        self._apply_to_content(event)

    def _apply_to_defaults(self, run: LoggedRun, event: Event) -> None:
        if event.kind == "default" and (switch := _SWITCH.match(event.detail)):
            change = DefaultChange(event.seq, run.id, switch[3] or switch[2], replaced=switch[1])
            self.defaults[run.target].append(change)
        elif event.kind in ("rolled_back", "rollback_incomplete"):
            self.defaults[run.target].append(DefaultChange(event.seq, run.id, None))

    def _apply_to_content(self, event: Event) -> None:
        """Takes in a record about snapshots, seals, or content that was added or removed outside a run."""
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
            if not self._follows_a_seal:  # a write that was sealed is logged right after its seals
                self._add_unsealed_write(event)
            self._follows_a_seal = event.kind == "sealed"

    def _add_unsealed_write(self, event: Event) -> None:
        match event.kind:
            case "imported" if into := _IMPORT.match(event.detail):
                self.unsealed.imported.add(into[1])
            case "restored":
                self.unsealed.restored.add(event.session_id)
            case "pruned" if count := _TRANSCRIPTS.search(event.detail):
                self.unsealed.pruned += int(count[1].replace(",", ""))


def _is_linked(event: Event, previous: str) -> bool:
    """Whether the record's hash fits its content and the hash of the record before it."""
    try:
        return event.hash == event.hash_after(previous)
    except TypeError:  # SQLite lets a column be given a value of any type
        return False
