"""Plays both stories with nobody at the keyboard, and checks that each ends as told."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from migrator.core.assurance import describe_assurance
from migrator.core.causes import RunCause
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.moves import MoveState
from migrator.core.plans import Plan
from migrator.core.reports import Report, Verdict
from migrator.core.rollbacks import PostRollbackActivity, Rollback
from migrator.core.runs import RunStatus
from migrator.demo import phrases
from migrator.demo.audit import Audit, audit
from migrator.demo.environment import Stage
from migrator.demo.seed_sessions import SESSIONS
from migrator.text import plural
from migrator.views.runs import RunView
from migrator.views.sessions import SnapshotView

Exhibit = Plan | Report | SnapshotView | list[PostRollbackActivity] | Audit

_POLL_SECONDS = 0.15
_MOST_RETRIES = 3


class Audience(Protocol):
    def chapter(self, title: str) -> None: ...

    def say(self, text: str) -> None: ...

    def act(self, text: str) -> None:
        """The demo does what an operator would."""

    def show(self, exhibit: Exhibit) -> None: ...

    def progress(self, view: RunView) -> None: ...


@dataclass(frozen=True, slots=True)
class Ending:
    good: RunView
    """As it ended, before it was rolled back."""
    bad: RunView
    decided: list[Hold]
    rollback: Rollback
    audit: Audit
    surprises: list[str]
    """Whatever did not go as told."""


@dataclass(slots=True)
class Play:
    stage: Stage
    audience: Audience
    decided: list[Hold] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)

    async def perform(self) -> Ending:
        self.audience.say(
            f"A staging fleet: {SESSIONS} support conversations of a shop, whose customers keep talking.\n"
            "The model is simulated. It is a program on loopback that follows the policy lines of its prompt.\n"
            "Like a real one it words its replies at random, and now and then gets a figure wrong under any prompt."
        )
        good = await self.good_change()
        bad = await self.bad_change()
        rollback = await self.undo(good.run.id)
        return Ending(good, bad, self.decided, rollback, await self.count(), self.surprises)

    async def good_change(self) -> RunView:
        self.audience.chapter("1. A good change")
        view = await self._run(self.stage.good_runbook)
        complete = view.run.status is RunStatus.COMPLETED and view.moved == view.cohort > 0
        self._expect(complete, "the good change moves every session and completes")
        self._expect(any(map(_intended, view.causes)), "the longer window is confirmed as a cause")
        self._expect(
            any(step.tally.by_chance for step in view.steps), "the model's slips are put down to chance"
        )
        self.audience.say(
            f"The run is {view.run.status}: {view.moved} of {view.cohort} sessions moved"
            f" ({describe_assurance(view.assurance)}).\n"
            f"The model's own slips stopped nothing: {view.screening}."
        )
        await self._ask_the_window("45 days")
        return view

    async def bad_change(self) -> RunView:
        self.audience.chapter("2. A change that looks harmless")
        view = await self._run(self.stage.bad_runbook)
        run, reverted = view.run, view.counts.get(MoveState.REVERTED, 0)
        caught = run.status is RunStatus.ROLLED_BACK and run.step == 0
        self._expect(caught and reverted > 0 and not view.moved, "the bad change rolls its first wave back")
        blocked = (check for check in view.failing if check.verdict is Verdict.BLOCK)
        example = min(blocked, key=lambda check: (check.turns < 2, check.turns), default=None)
        if example and (report := await self.stage.migrator.runs.report(run.id, example.session_id)):
            self.audience.show(report)
        if caught:
            self.audience.say(
                f"The run is rolled back: {run.note}.\n"
                f"{plural(reverted, 'session')} went back, and the other {view.cohort - reverted} never moved."
            )
        return view

    async def undo(self, run_id: str) -> Rollback:
        self.audience.chapter("3. Second thoughts")
        self.audience.act("rolls the good change back, which in the console is the R key")
        runs = self.stage.migrator.runs
        rollback = await runs.rollback(run_id, reason="the demo's last act")
        self._expect(rollback.complete and rollback.default == "reverted", "the rollback is complete")
        self.audience.say(f"In one transaction: {rollback}.")
        await self._ask_the_window("30 days")
        await self.stage.traffic.stop()
        self.audience.show(await runs.aftermath(run_id))
        return rollback

    async def count(self) -> Audit:
        self.audience.chapter("Read back from the store")
        await self.stage.traffic.stop()
        found = await (await self.stage.migrator.resources.store()).read(audit, self.stage.traffic.sent)
        self._expect(found.clean, "every turn is stored under one prompt, and every move has a snapshot")
        self._expect(not found.sessions_off_default, "every session ends on the first prompt")
        self.audience.show(found)
        return found

    async def _run(self, runbook: Path) -> RunView:
        """To its end, or to a hold that is no part of the story."""
        migrator = self.stage.migrator
        await self.stage.follow_runs()
        plan = await migrator.runs.plan(migrator.load(runbook))
        self.audience.show(plan)
        self.audience.act(f"starts {runbook.relative_to(self.stage.folder)}")
        run = await migrator.runs.start(plan)
        await migrator.runs.ensure_driver(run.id)
        while True:
            self.audience.progress(view := await migrator.runs.view(run.id))
            if not view.run.status.open:
                return view
            if not view.driver_alive:
                await self._give_up(run.id, "its driver ended")
            elif view.run.status is RunStatus.WAITING and view.undecided:
                await self._decide_cause(run.id, view.undecided[0])
            elif view.run.status is RunStatus.WAITING and view.holds:
                await self._decide(view, view.holds[0])
            else:
                await asyncio.sleep(_POLL_SECONDS)

    async def _decide_cause(self, run_id: str, cause: RunCause) -> None:
        runs = self.stage.migrator.runs
        example = cause.examples[0]
        self.audience.say(f"The run has confirmed a cause: {cause.cause.summary}. {cause.cause.explanation}")
        if report := await runs.report(run_id, example.session_id, example.step):
            self.audience.show(report)
        if _intended(cause):
            self.audience.act("accepts it, once for the whole run: 45 days is the change that we meant")
            await runs.decide_cause(run_id, cause.id, Decision.ACCEPT, "45 days is the change that we meant")
        else:
            self.audience.act("rolls the run back: nobody meant that")
            await runs.decide_cause(run_id, cause.id, Decision.ROLLBACK, "nobody meant that")

    async def _decide(self, view: RunView, hold: Hold) -> None:
        runs, run_id, session_id = self.stage.migrator.runs, view.run.id, hold.session_id or ""
        retries = sum(earlier.kind is HoldKind.INCONCLUSIVE for earlier in self.decided)
        self.audience.say(f"{f'A ticket for {session_id}' if session_id else 'The run waits'}: {hold.detail}")
        match hold.kind:
            case HoldKind.APPROVAL:
                decision, reason = Decision.ACCEPT, "the rehearsal confirmed no regression"
            case HoldKind.SNAPSHOT:
                self.audience.show(await self.stage.migrator.sessions().snapshot(session_id))
                decision, reason = (
                    Decision.ACCEPT,
                    "the snapshot records the doubt, and moving repeats no call",
                )
            case HoldKind.INCONCLUSIVE if retries < _MOST_RETRIES:
                decision, reason = Decision.RETRY, "no evidence is not a pass"
            case _:
                return await self._give_up(run_id, f"it met a hold of kind {hold.kind}")
        self.audience.act(f"{'accepts' if decision is Decision.ACCEPT else 'retries'}: {reason}")
        self.decided += await runs.decide(run_id, [hold.id], decision, reason)
        return None

    async def _give_up(self, run_id: str, why: str) -> None:
        self._expect(False, f"the run goes on, but {why}")
        await self.stage.migrator.runs.stop(run_id, why)

    async def _ask_the_window(self, expected: str) -> None:
        session_id, reply = await self.stage.traffic.ask(phrases.RETURN_WINDOW)
        self.audience.say(
            f'The customer of {session_id} asks: "{phrases.RETURN_WINDOW}"\nThe agent: "{reply}"'
        )
        self._expect(expected in reply, f"the agent says {expected}")

    def _expect(self, happened: bool, told: str) -> None:
        if not happened:
            self.surprises.append(told)


def _intended(cause: RunCause) -> bool:
    return "45 days" in cause.cause.summary
