"""Sorts a target's sessions, a page at a time, into a migration's cohort and the groups that it leaves alone."""

from collections import Counter, defaultdict
from collections.abc import Container, Mapping
from typing import NamedTuple

from migrator.core.instructions import Instructions
from migrator.core.migration import Migration
from migrator.core.plans import Cohort, CohortMember
from migrator.core.session_filter import LeftOut
from migrator.core.sessions import Pin, SessionInfo
from migrator.store import Tx


class _Destinations:
    """Remembers what the migration does to each digest. A target has few digests, so each is worked out once."""

    def __init__(self, migration: Migration) -> None:
        self._migration = migration
        self.changes: dict[str, tuple[Instructions, Instructions]] = {}
        self.already_there: dict[str, bool] = {}
        self.from_indexes: dict[str, list[int]] = {}

    def learn(self, tx: Tx, digest: str) -> None:
        if digest in self.already_there:
            return
        current = tx.instructions.get(digest)
        self.already_there[digest] = self._migration.new.matches(current)
        if indexes := [index for index, old in enumerate(self._migration.all_old) if old.matches(current)]:
            self.from_indexes[digest] = indexes
            if destination := self._migration.destination(current):
                self.changes[digest] = current, destination


class StoredPage(NamedTuple):
    """What the store has about one page of sessions."""

    pins: dict[str, Pin]
    attributes: dict[str, dict[str, str]]
    default: Pin | None


class Survey:
    """One pass over a target's sessions, which begins at `now`. Those in `excluding` are in no group."""

    def __init__(self, migration: Migration, now: float, excluding: Container[str]) -> None:
        self._target = migration.runbook.target
        self._filter = migration.runbook.sessions
        self._now = now
        self._excluding = excluding
        self._destinations = _Destinations(migration)
        self._members: list[CohortMember] = []
        self._unpinned: list[str] = []
        self._unhooked: dict[str, int] = {}
        self._handovers: Counter[str] = Counter()
        self._sessions_on: Counter[str] = Counter()
        self._dormant_on: Counter[str] = Counter()
        self._left_out: dict[LeftOut, list[str]] = defaultdict(list)
        self._lacking: Counter[str] = Counter()
        self._unseen_ids = dict.fromkeys(self._filter.ids)
        self._values: dict[str, set[str]] = {name: set() for name in self._filter.attribute_names}

    def look_up(self, tx: Tx, page: list[SessionInfo]) -> StoredPage:
        """Reads a page's pins, and its attributes if the runbook names any."""
        session_ids = [session.id for session in page]
        pins = tx.pins.many(self._target, session_ids) if page else {}
        attributes = tx.attributes.many(self._target, session_ids) if page and self._values else {}
        default = tx.pins.default(self._target)
        for pin in filter(None, (*pins.values(), default)):
            self._destinations.learn(tx, pin.digest)
        return StoredPage(pins, attributes, default)

    def add(self, page: list[SessionInfo], stored: StoredPage) -> None:
        for session in page:
            attributes = stored.attributes.get(session.id, {})
            for name in attributes.keys() & self._values.keys():
                self._values[name].add(attributes[name])
            self._unseen_ids.pop(session.id, None)
            if session.unhooked:
                self._unhooked[session.id] = session.unhooked
            if session.id not in stored.pins:
                self._unpinned.append(session.id)
            pin = stored.pins.get(session.id, stored.default)
            if pin is not None and session.id not in self._excluding:
                self._place(session, pin, attributes)

    def _place(self, session: SessionInfo, pin: Pin, attributes: Mapping[str, str]) -> None:
        self._sessions_on[pin.digest] += 1
        if pin.digest not in self._destinations.changes:
            return
        active_within = self._filter.active_within
        if reason := self._filter.why_out(session.id, attributes):
            self._left_out[reason].append(session.id)
        elif active_within is not None and session.active_at < self._now - active_within:
            self._dormant_on[pin.digest] += 1
        else:
            self._members.append(CohortMember(session.id, pin.digest, session.turns))
            if pin.handover:
                self._handovers[pin.handover] += 1
            for name in self._filter.exclude:
                if name not in attributes:
                    self._lacking[name] += 1

    def cohort(self, default: Pin | None) -> Cohort:
        """Returns the result, with the members in the source's order."""
        known = self._destinations
        staying = {
            digest: count for digest, count in self._sessions_on.items() if digest not in known.changes
        }
        already_there = sum(count for digest, count in staying.items() if known.already_there[digest])
        # A change that only sessions outside the cohort would get must not show in the plan, or stand in its way.
        changing = {member.digest for member in self._members}.union(self._dormant_on)
        if default:
            changing.add(default.digest)
        return Cohort(
            surveyed_at=self._now,
            members=self._members,
            changes={digest: change for digest, change in known.changes.items() if digest in changing},
            default_moves=default is not None and default.digest in known.changes,
            unpinned=self._unpinned,
            on_other_instructions=sum(staying.values()) - already_there,
            already_there=already_there,
            dormant=self._dormant_on.total(),
            unhooked=self._unhooked,
            handovers=dict(self._handovers.most_common()),
            left_out=dict(self._left_out),
            missing_ids=list(self._unseen_ids),
            lacking=dict(self._lacking),
            attribute_values=self._values,
            sessions_on={digest: self._sessions_on[digest] for digest in known.already_there},
            from_indexes=known.from_indexes,
        )
