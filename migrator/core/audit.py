"""The audit log records who did what, in a chain of hashes that `migrator verify` can follow."""

from dataclasses import dataclass, field, replace

from migrator.core.values import digest_of


@dataclass(frozen=True, slots=True)
class Actor:
    """The person or process that asks for a change, and the reason. Both go into the audit log."""

    name: str
    reason: str = ""
    automatic: bool = False

    def because(self, reason: str) -> "Actor":
        """Returns the same actor with another reason."""
        return replace(self, reason=reason)


DRIVER = Actor("driver", automatic=True)


@dataclass(frozen=True, slots=True)
class Event:
    """One record of the audit log. Its hash covers the hash of the record before it, so the log is a chain."""

    seq: int
    at: float
    run_id: str | None
    session_id: str | None
    kind: str
    actor: str
    detail: str
    """Says what happened. `verify` parses this text, so its wording must not change."""
    reason: str
    hash: str

    def hash_after(self, previous: str) -> str:
        """Returns the hash that this record must have if the record before it has the hash `previous`."""
        texts = (self.run_id, self.session_id, self.kind, self.actor, self.detail, self.reason)
        return digest_of([previous, self.seq, self.at, *texts])


@dataclass(frozen=True, slots=True)
class Verification:
    """What `migrator verify` found in a store or a bundle."""

    checked: str
    """Says how much was checked, such as "12 files"."""
    digest: str
    """A hash of the whole log or bundle. Someone who keeps it elsewhere can later detect a complete rewrite."""
    problems: list[str]
    unchecked: list[str] = field(default_factory=list)
    """Lists what has no second record to compare with, so that an edit to it would not have shown."""
