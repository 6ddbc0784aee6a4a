"""The demo's environment, its two runbooks in either order, and the audit."""

import os
from collections import Counter
from dataclasses import replace

import pytest

from migrator.core.messages import Message
from migrator.core.runs import RunStatus
from migrator.core.sessions import Activity
from migrator.demo import demo_environment, phrases
from migrator.demo.headless import HeadlessDemo
from migrator.demo.store_comparison import audit_store
from migrator.demo.traffic import SentTurn


class SilentNarrator:
    chapter = say = act = show = progress = staticmethod(lambda _: None)


async def test_the_fleet_is_varied():
    async with demo_environment(traffic=False) as environment:
        sessions = environment.migrator.sessions()
        rows = [row async for page in sessions.pages() for row in page]
        histories = [(await sessions.show(row.id)).transcript.history for row in rows]
    assert Counter(row.activity for row in rows) == {Activity.IDLE: 296, Activity.WAITING: 4}
    assert len({row.turns for row in rows}) >= 8
    assert len({use.call.name for history in histories for use in history.uses}) == 7
    assert len({tuple(turn.user_text for turn in history.turns) for history in histories}) > 280


@pytest.mark.slow
async def test_the_bad_story_can_come_first():
    async with demo_environment() as environment:
        demo = HeadlessDemo(environment, SilentNarrator())
        bad, good = await demo.run_bad_change(), await demo.run_good_change()
    assert (bad.run.status, bad.run.migration.old.label) == (RunStatus.ROLLED_BACK, "support-v1")
    assert (good.run.status, good.left_behind) == (RunStatus.COMPLETED, 0)
    assert demo.surprises == []


async def test_the_bad_runbook_follows_the_live_prompt():
    async with demo_environment(traffic=False) as environment:
        migrator = environment.migrator

        async def bad_change():
            await environment.follow_runs()
            plan = await migrator.runs.plan(migrator.load(environment.bad_runbook))
            return plan.migration.old.label, plan.migration.new.label

        good = migrator.load(environment.good_runbook)
        unchecked = {"sample": "0%"}
        quick = good.runbook.model_validate(
            good.runbook.model_dump(mode="json", by_alias=True)
            | {"steps": ["switch_default"], "replay": unchecked, "probes": [], "patience": "0s"}
        )
        run = await migrator.runs.start(await migrator.runs.plan(good.model_copy(update={"runbook": quick})))
        await migrator.runs.drive(run.id)
        assert await bad_change() == ("support-v2", "support-v2-private")
        await migrator.runs.rollback(run.id)
        assert await bad_change() == ("support-v1", "support-v1-private")


@pytest.mark.slow
async def test_a_story_that_ends_otherwise_is_a_surprise():
    async with demo_environment() as environment:
        runbook = environment.good_runbook
        runbook.write_text(runbook.read_text().replace("\nhandover:", "\n# handover:"))
        demo = HeadlessDemo(environment, SilentNarrator())
        view = await demo.run_good_change()
    assert view.run.status is RunStatus.ROLLED_BACK
    assert any("probe 1 failed" in check.note for check in view.failing)
    assert any("completes" in surprise for surprise in demo.surprises)


async def test_the_audit_notices_a_lost_turn_and_a_mixed_one():
    async with demo_environment(traffic=False) as environment:
        store, sent = await environment.migrator.resources.store(), environment.traffic.sent
        session_id, _ = await environment.traffic.ask(phrases.RETURN_WINDOW)
        sound = await store.read(audit_store, sent)
        lost = await store.read(audit_store, [*sent, SentTurn(session_id, [Message.of("user", "Hello?")])])

        def claim_another_prompt(tx):
            served = tx.instructions.get(tx.pins.default("default").digest)
            tx.sql.run("UPDATE turns SET digest = ?", tx.instructions.add(replace(served, prompt="Other.")))

        await store.write(claim_another_prompt)
        mixed = await store.read(audit_store, sent)
    assert [(a.turns_sent, a.turns_stored, a.turns_mixed, a.clean) for a in (sound, lost, mixed)] == [
        (1, 1, 0, True),
        (2, 1, 0, False),
        (1, 1, 1, False),
    ]


@pytest.mark.slow
async def test_it_leaves_no_folder_driver_or_setting_behind(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "http://127.0.0.1:1")
    before = dict(os.environ)
    async with demo_environment(traffic=False) as environment:
        runs = environment.migrator.runs
        run = await runs.start(await runs.plan(environment.migrator.load(environment.good_runbook)))
        await runs.ensure_driver(run.id)
        driver = (await runs.view(run.id)).lease.pid
    assert not environment.folder.exists()
    with pytest.raises(ProcessLookupError):
        os.kill(driver, 0)
    assert dict(os.environ) == before
