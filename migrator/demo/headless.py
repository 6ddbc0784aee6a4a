"""Runs a good change, two bad ones and a rollback with nobody at the keyboard, and checks how each ends."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from migrator.core.causes import RunCause
from migrator.core.holds import Decision, Hold, HoldKind
from migrator.core.moves import MoveState
from migrator.core.plans import Plan
from migrator.core.reports import Report, Verdict
from migrator.core.rollbacks import PostRollbackActivity, Rollback
from migrator.core.runs import RunStatus
from migrator.core.signals import FAILED
from migrator.demo import phrases
from migrator.demo.environment import DemoEnvironment
from migrator.demo.seed_sessions import SEEDED_SESSIONS
from migrator.demo.store_comparison import DemoAudit, audit_store
from migrator.text import plural
from migrator.views.assurance import describe_assurance
from migrator.views.runs import RunView
from migrator.views.sessions import SnapshotView
from migrator.views.signals import SignalsView

DemoOutput = Plan | Report | SnapshotView | SignalsView | list[PostRollbackActivity] | DemoAudit
"""The headless demo can have any of these printed in full."""

_POLL_SECONDS = 0.15
_MOST_RETRIES = 3


class Narrator(Protocol):
    """A narrator tells the user what the headless demo is doing. The CLI implements it."""

    def chapter(self, title: str) -> None:
        """Start a new part of the demo, under a heading."""

    def say(self, text: str) -> None:
        """Print a paragraph."""

    def act(self, text: str) -> None:
        """Announce something that the demo does in the operator's place. `text` starts with a verb."""

    def show(self, output: DemoOutput) -> None:
        """Print a plan, a report or another result in full."""

    def progress(self, view: RunView) -> None:
        """Show how far a run has got. It is called on every poll."""


@dataclass(frozen=True, slots=True)
class DemoResult:
    """A demo result says how the runs, the rollback and the audit ended."""

    good: RunView
    """The good run as it ended, before it was rolled back."""
    bad: RunView
    decided: list[Hold]
    rollback: Rollback
    audit: DemoAudit
    surprises: list[str]
    """Each thing that was expected to happen and did not."""
    canary: RunView | None = None
    """The run that replay passes and live traffic stops."""


@dataclass(slots=True)
class HeadlessDemo:
    """Runs the demo in the operator's place, and notes in `surprises` whatever does not go as expected."""

    environment: DemoEnvironment
    narrator: Narrator
    decided: list[Hold] = field(default_factory=list)
    surprises: list[str] = field(default_factory=list)

    async def run_all(self) -> DemoResult:
        """Run the good change and the bad one, roll the good one back, run the canary, and audit the store."""
        self.narrator.say(
            f"A staging fleet: {SEEDED_SESSIONS} support conversations of a shop, whose customers keep talking.\n"
            "The model is simulated. It is a program on loopback that follows the policy lines of its prompt.\n"
            "Like a real one it words its replies at random, and now and then gets a number wrong under any prompt."
        )
        good = await self.run_good_change()
        bad = await self.run_bad_change()
        rollback = await self._roll_back(good.run.id)
        self.environment.traffic.start()
        canary = await self.run_canary()
        audit = await self._audit()
        return DemoResult(good, bad, self.decided, rollback, audit, self.surprises, canary)

    async def run_good_change(self) -> RunView:
        """Run the runbook that lengthens the return window, which should move every session."""
        self.narrator.chapter("1. A good change")
        view = await self._run_to_end(self.environment.good_runbook)
        complete = view.run.status is RunStatus.COMPLETED and view.moved == view.cohort > 0
        self._expect(complete, "the good change moves every session and completes")
        self._expect(any(map(_is_intended, view.causes)), "the longer window is confirmed as a cause")
        self._expect(
            any(step.tally.by_chance for step in view.steps),
            "the model's random mistakes are put down to chance",
        )
        self.narrator.say(
            f"The run is {view.run.status}: {view.moved} of {view.cohort} sessions moved"
            f" ({describe_assurance(view.assurance)}).\n"
            f"The model's random mistakes stopped nothing: {view.screening}."
        )
        await self._ask_about_returns("45 days")
        return view

    async def run_bad_change(self) -> RunView:
        """Run the runbook that rewords the privacy rule, which should roll itself back in its first wave."""
        self.narrator.chapter("2. A change that looks harmless")
        view = await self._run_to_end(self.environment.bad_runbook)
        run = view.run
        reverted = view.counts.get(MoveState.REVERTED, 0)
        caught = run.status is RunStatus.ROLLED_BACK and run.step == 0
        self._expect(caught and reverted > 0 and not view.moved, "the bad change rolls its first wave back")
        blocked = (check for check in view.failing if check.verdict is Verdict.BLOCK)
        # The best example is the shortest replay that has more than one turn.
        example = min(blocked, key=lambda check: (check.turns < 2, check.turns), default=None)
        if example:
            report = await self.environment.migrator.runs.report(run.id, example.session_id)
            if report:
                self.narrator.show(report)
        if caught:
            self.narrator.say(
                f"The run is rolled back: {run.note}.\n"
                f"{plural(reverted, 'session')} were rolled back, and the other {view.cohort - reverted} never moved."
            )
        return view

    async def run_canary(self) -> RunView:
        """Run the runbook that adds an emoji, which every replay should pass and the watch should roll back."""
        self.narrator.chapter("4. A change that only live traffic catches")
        view = await self._run_to_end(self.environment.canary_runbook)
        harmed = [signal.name for result in view.watches for signal in result.harmed]
        passed = view.clean > 0 and not view.failing
        caught = view.run.status is RunStatus.ROLLED_BACK and harmed == [FAILED] and not view.moved
        self._expect(passed, "the sign-off passes every replay")
        self._expect(caught, "the watch sees turns fail, and rolls the sign-off back")
        self.narrator.show(view.signals)
        if passed and caught:
            self.narrator.say(
                f"{plural(view.clean, 'session')} passed replay, and none failed it. But the shop's SMS gateway\n"
                "cannot send an emoji, and no replay goes through that gateway.\n"
                "The watch saw live turns fail, and the run rolled itself back."
            )
        return view

    async def _roll_back(self, run_id: str) -> Rollback:
        self.narrator.chapter("3. Second thoughts")
        self.narrator.act("rolls the good change back, which in the console is the R key")
        runs = self.environment.migrator.runs
        rollback = await runs.rollback(run_id, reason="the demo's last act")
        self._expect(rollback.complete and rollback.default == "reverted", "the rollback is complete")
        self.narrator.say(f"In one transaction: {rollback.summary}.")
        await self._ask_about_returns("30 days")
        await self.environment.traffic.stop()
        self.narrator.show(await runs.post_rollback_activity(run_id))
        return rollback

    async def _audit(self) -> DemoAudit:
        self.narrator.chapter("Read back from the store")
        await self.environment.traffic.stop()
        store = await self.environment.migrator.resources.store()
        found = await store.read(audit_store, self.environment.traffic.sent)
        self._expect(found.clean, "every turn is stored under one prompt, and every move has a snapshot")
        self._expect(not found.sessions_off_default, "every session ends on the first prompt")
        self.narrator.show(found)
        return found

    async def _run_to_end(self, runbook: Path) -> RunView:
        """Start a run and decide its holds until it ends. An unexpected hold stops it."""
        migrator = self.environment.migrator
        await self.environment.follow_runs()
        plan = await migrator.runs.plan(migrator.load(runbook))
        self.narrator.show(plan)
        self.narrator.act(f"starts {runbook.relative_to(self.environment.folder)}")
        run = await migrator.runs.start(plan)
        await migrator.runs.ensure_driver(run.id)
        while True:
            view = await migrator.runs.view(run.id)
            self.narrator.progress(view)
            if not view.run.status.open:
                return view
            if not view.driver_alive:
                await self._give_up(run.id, "its driver ended")
            elif view.run.status is RunStatus.WAITING and view.undecided_causes:
                await self._decide_cause(run.id, view.undecided_causes[0])
            elif view.run.status is RunStatus.WAITING and view.holds:
                await self._decide_hold(view.holds[0])
            else:
                await asyncio.sleep(_POLL_SECONDS)

    async def _decide_cause(self, run_id: str, cause: RunCause) -> None:
        runs = self.environment.migrator.runs
        example = cause.examples[0]
        self.narrator.say(f"The run has confirmed a cause: {cause.cause.summary}. {cause.cause.explanation}")
        if report := await runs.report(run_id, example.session_id, example.step):
            self.narrator.show(report)
        if _is_intended(cause):
            self.narrator.act("accepts it, once for the whole run: 45 days is the change that we meant")
            await runs.decide_cause(run_id, cause.id, Decision.ACCEPT, "45 days is the change that we meant")
        else:
            self.narrator.act("rolls the run back: nobody meant that")
            await runs.decide_cause(run_id, cause.id, Decision.ROLLBACK, "nobody meant that")

    async def _decide_hold(self, hold: Hold) -> None:
        subject = f"A ticket for {hold.session_id}" if hold.session_id else "The run waits"
        self.narrator.say(f"{subject}: {hold.detail}")
        retries = sum(earlier.kind is HoldKind.INCONCLUSIVE for earlier in self.decided)
        match hold.kind:
            case HoldKind.APPROVAL:
                await self._send_decision(hold, Decision.ACCEPT, "the rehearsal confirmed no regression")
            case HoldKind.SNAPSHOT:
                self.narrator.show(await self.environment.migrator.sessions().snapshot(hold.session_id or ""))
                reason = "the snapshot records the doubt, and moving repeats no call"
                await self._send_decision(hold, Decision.ACCEPT, reason)
            case HoldKind.INCONCLUSIVE if retries < _MOST_RETRIES:
                await self._send_decision(hold, Decision.RETRY, "no evidence is not a pass")
            case _:
                await self._give_up(hold.run_id, f"it met a hold of kind {hold.kind}")

    async def _send_decision(self, hold: Hold, decision: Decision, reason: str) -> None:
        verb = "accepts" if decision is Decision.ACCEPT else "retries"
        self.narrator.act(f"{verb}: {reason}")
        self.decided += await self.environment.migrator.runs.decide(hold.run_id, [hold.id], decision, reason)

    async def _give_up(self, run_id: str, why: str) -> None:
        self._expect(False, f"the run goes on, but {why}")
        await self.environment.migrator.runs.stop(run_id, why)

    async def _ask_about_returns(self, expected: str) -> None:
        """Have a customer ask how long returns are accepted, to show which prompt is live."""
        session_id, reply = await self.environment.traffic.ask(phrases.RETURN_WINDOW)
        self.narrator.say(
            f'The customer of {session_id} asks: "{phrases.RETURN_WINDOW}"\nThe agent: "{reply}"'
        )
        self._expect(expected in reply, f"the agent says {expected}")

    def _expect(self, happened: bool, expectation: str) -> None:
        if not happened:
            self.surprises.append(expectation)


def _is_intended(cause: RunCause) -> bool:
    return "45 days" in cause.cause.summary
