"""The `move_label` step, and moving the label back by each way to a rollback."""

import threading

import pytest

from migrator.core.audit import DRIVER
from migrator.core.holds import HoldKind
from migrator.rollout.actions import BlockRun
from migrator.rollout.rollback import roll_back
from tests.support import desk
from tests.support.langfuse import fake_langfuse
from tests.support.metrics import answering, decide, holds
from tests.support.project import eventually
from tests.support.stepper import Stepper

ENDS = {"old": "langfuse:desk@production", "new": "langfuse:desk@staging"}
WAVE = {"migrate": "100%"}
STEPS = [WAVE, "switch_default", "move_label"]
UNCHECKED = {"replay": {"sample": "0%", "judge": "rules"}}


@pytest.fixture(autouse=True)
def _fleet_and_audit(project):
    project.load(desk.fleet(1))
    yield
    if not project.edited:
        assert project.ok("verify")["problems"] == []


def run(project, steps=STEPS, **keys):
    return project.run(steps, **(ENDS | UNCHECKED | keys))


def reach_the_step(project, **keys):
    """Moves the sessions, and leaves the run with no driver just before `move_label`."""
    run(project, [WAVE, "switch_default", "approve", "move_label"], code=4, **keys)
    project.ok("approve", "last")


def logged(project):
    rows = project.sql("SELECT detail FROM events WHERE kind LIKE 'label%' ORDER BY seq")
    return [detail.rpartition("; ")[0] for (detail,) in rows]


def test_the_label_moves_after_the_sessions_and_moves_back_after_them(project, langfuse):
    pins_at_each_write = []

    def note_pins(method, carry_out):
        if method == "PATCH":
            [(body,)] = project.sql("SELECT body FROM pins JOIN instructions USING (digest)")
            pins_at_each_write.append(desk.V2 in body)
        return carry_out()

    langfuse.around = note_pins

    finished = run(project)
    dry_run = project.cli("rollback", "last", "--dry-run")
    after_run = langfuse.at()
    done = project.cli("rollback", "last")

    assert (finished["label"]["state"], after_run, langfuse.at(), langfuse.at("staging")) == (
        "moved",
        2,
        1,
        2,
    )
    assert pins_at_each_write == [True, False]
    assert "Would then move langfuse:desk@production back to version 1" in dry_run.out
    assert logged(project) == [
        "a move of langfuse:desk@production from version 1 to version 2 was begun",
        "langfuse:desk@production was moved from version 1 to version 2",
        "langfuse:desk@production was moved back from version 2 to version 1",
    ]
    assert logged(project)[-1] in done.out


def test_rolling_back_again_or_one_session_leaves_the_label(project, langfuse):
    run(project)
    project.ok("rollback", "last", "--session", "s-000")
    assert langfuse.at() == 2

    project.ok("rollback", "last")
    langfuse.put("production", 2)
    project.ok("rollback", "last")

    assert langfuse.at() == 2


def test_a_rollback_before_the_step_asks_no_registry(project, langfuse):
    reach_the_step(project)
    langfuse.requests.clear()

    assert project.ok("rollback", "last")["label"] is None
    assert langfuse.requests == []


# What a runbook may say


@pytest.mark.parametrize(
    ("steps", "keys", "said"),
    [
        ([WAVE, "move_label", "switch_default"], {}, "must be the last step"),
        ([WAVE, "move_label", "move_label"], {}, "must be the last step"),
        ([{"rehearse": 1}, "move_label"], {}, "needs a `migrate` or `switch_default`"),
        (STEPS, {"old": "v1.md"}, "no label to move"),
        (STEPS, {"old": "langfuse:desk@1"}, "no label to move"),
        (STEPS, {"old": "langfuse:desk@latest"}, "no label to move"),
        (STEPS, {"new": "v2.md"}, "does not name one version of the prompt"),
        (STEPS, {"new": "langfuse:other@1"}, "does not name one version of the prompt"),
        (STEPS, {"old": [ENDS["old"], "langfuse:desk@beta"]}, "several labels"),
        (STEPS, {"new": "langfuse:desk@beta"}, "write `move_label: {accept_config: true}`"),
        ([WAVE, {"move_label": "langfuse:desk@beta"}], {}, "version 3, which is not in `from`"),
        ([WAVE, {"move_label": "v1.md"}], {}, "is not a label"),
        ([WAVE, {"move_label": {"targets": ["prod"]}}], {}, "unknown target `prod`"),
        ([WAVE, {"move_label": {"lable": "x"}}], {}, "unknown key `lable`"),
    ],
)
def test_a_step_that_cannot_be_right_is_refused(project, langfuse, steps, keys, said):
    langfuse.add(desk.V3, "beta", config={"model": "big"})
    langfuse.add(desk.V3, name="other")

    done = project.cli("validate", project.runbook(steps, **(ENDS | keys)))

    assert (done.code, "runbook.yaml:6: " in done.err, said in done.err) == (2, True, True), done.err


def test_the_step_can_name_its_label_and_accept_a_new_config(project, langfuse):
    langfuse.add(desk.V3, config={"model": "big"})
    step = {"move_label": {"label": ENDS["old"], "accept_config": True}}

    run(project, [WAVE, step], old="v1.md", new="langfuse:desk@3")

    assert langfuse.at() == 3


PRODUCTION = "[targets.live]\nproduction = true"


@pytest.mark.parametrize(
    ("other_target", "keys", "step", "why"),
    [
        ("[targets.live]", {"target": "live", "requires": {"target": "default"}}, {}, "must pass first"),
        (PRODUCTION, {}, {}, "not a production target"),
        (PRODUCTION, {"target": "default"}, {}, "not a production target"),
        ("[targets.live]", {}, {"targets": ["live"]}, "does not list `default`"),
        (PRODUCTION, {}, {"targets": ["default"]}, None),
        ("[targets.staging]", {}, {}, None),
    ],
)
def test_a_run_on_staging_moves_the_label_only_if_asked(project, langfuse, other_target, keys, step, why):
    project.configure(top=other_target)
    runbook = project.runbook([WAVE, {"move_label": step}], **ENDS, **UNCHECKED, **keys)

    finished = project.ok("run", runbook, "--target", "default", "--yes", "--foreground")

    assert langfuse.at() == (1 if why else 2)
    assert (why or "was moved") in finished["steps"][-1]["note"]


def test_a_target_chosen_on_the_command_line_is_taken_for_staging(project, langfuse):
    project.configure(top="[targets.trial]")
    project.ok("import", "traces.jsonl", "--target", "trial")

    plan = project.ok("plan", project.runbook([WAVE, "move_label"], **ENDS), "--target", "trial")

    assert "not the runbook's own target" in plan["label"]["skipped"]
    assert any("is left alone" in warning for warning in plan["warnings"])


# Holds


@pytest.mark.parametrize(("number", "said"), [(3, "it names version 3"), (None, "it no longer exists")])
def test_a_label_that_someone_else_changed_holds_the_run(project, langfuse, number, said):
    reach_the_step(project)
    langfuse.add(desk.V3)
    langfuse.put("production", number)

    [(kind, detail)] = holds(project.resume(code=4))
    assert (kind, said in detail, langfuse.writes) == ("label", True, [])

    langfuse.put("production", 1)
    decide(project, "retry")
    assert (project.resume()["status"], langfuse.at()) == ("completed", 2)


def test_a_version_that_was_edited_after_its_checks_holds_the_run_and_can_be_skipped(project, langfuse):
    reach_the_step(project)
    langfuse.prompts["desk"][1]["prompt"] = desk.REFUSING

    [(_, detail)] = holds(project.resume(code=4))
    decide(project, "skip")
    finished = project.resume()

    assert "version 2 has been edited" in detail
    assert "left alone: skipped by ops1" in finished["steps"][-1]["note"]
    assert langfuse.writes == []


def test_a_write_that_another_overtook_holds_the_run(project, langfuse):
    langfuse.add(desk.V3)
    langfuse.on_next_write(lambda carry_out: (carry_out(), langfuse.put("production", 3))[0])

    [(kind, detail)] = holds(run(project, code=4))

    assert (kind, "and yet it names version 3" in detail) == ("label", True)


@pytest.mark.parametrize(("status", "code", "kind"), [(503, 5, "outage"), (403, 4, "label")])
def test_a_write_that_fails_holds_the_run_until_it_is_tried_again(project, langfuse, status, code, kind):
    langfuse.fail(status, only="PATCH")
    [(held, _)] = holds(run(project, code=code))

    langfuse.behave()
    decide(project, "retry")

    assert (held, project.resume()["label"]["state"], langfuse.at()) == (kind, "moved", 2)


def test_a_write_whose_reply_was_lost_counts(project, langfuse):
    langfuse.on_next_write(lambda carry_out: (carry_out(), (502, b""))[1])

    assert (run(project)["label"]["state"], len(langfuse.writes)) == ("moved", 1)


def test_a_run_that_has_nobody_on_the_change_asks_first(project, langfuse):
    run(project, [WAVE, "approve", "move_label"], code=4)
    project.ok("rollback", "last", "--session", "s-000")
    project.ok("approve", "last")

    [(kind, detail)] = holds(project.resume(code=4))

    assert (kind, "Move the label all the same?" in detail, langfuse.at()) == ("approval", True, 1)


def test_a_window_that_has_closed_keeps_the_label_from_moving(project, langfuse):
    reach_the_step(project, window="1h")
    project.edited = True
    project.sql("UPDATE runs SET started_at = 0")

    assert (project.resume(code=4)["status"], langfuse.at()) == ("stopped", 1)


# Crashes and races


def kill_the_driver_at_its_write(project, langfuse, *, lands):
    reach_the_step(project)

    def kill(carry_out):
        driver.kill()
        return carry_out() if lands else (502, b"")

    langfuse.on_next_write(kill)
    driver = project.spawn("resume", "last", "--foreground")
    assert driver.wait() == -9
    eventually(lambda: langfuse.at() == (2 if lands else 1))


@pytest.mark.slow
@pytest.mark.parametrize("lands", [True, False])
def test_a_driver_killed_at_its_write_is_resumed(project, langfuse, lands):
    kill_the_driver_at_its_write(project, langfuse, lands=lands)

    finished = project.resume()

    assert (finished["label"]["state"], langfuse.at(), len(langfuse.writes)) == (
        "moved",
        2,
        1 if lands else 2,
    )


def test_a_write_that_its_driver_never_recorded_is_rolled_back(project, langfuse):
    kill_the_driver_at_its_write(project, langfuse, lands=True)

    assert (project.ok("rollback", "last")["label"]["state"], langfuse.at()) == ("moved_back", 1)


def test_a_rollback_waits_for_a_write_that_is_under_way(project, langfuse):
    """The driver dies, and its write takes effect only after the rollback has found the label unmoved."""
    project.configure(top="[prompt_sources.langfuse]\ntimeout = 120")
    kill_the_driver_at_its_write(project, langfuse, lands=False)

    def land_late(method, carry_out):
        langfuse.behave()
        reply = carry_out()
        langfuse.put("production", 2)
        return reply

    langfuse.around = land_late

    assert (project.ok("rollback", "last")["label"]["state"], langfuse.at()) == ("moved_back", 1)


def test_a_driver_moves_back_a_write_that_it_finished_after_a_rollback(project, langfuse):
    """The rollback's own process gets no further than the pins."""
    reach_the_step(project)

    def roll_back_first(carry_out):
        stepper = Stepper(project).open()
        stepper.write(roll_back, "r-0001", DRIVER)
        stepper.close()
        return carry_out()

    langfuse.on_next_write(roll_back_first)

    ended = project.resume(code=3)

    assert (ended["label"]["state"], langfuse.at(), len(langfuse.writes)) == ("moved_back", 1, 2)


def test_no_write_begins_after_a_pause(project, langfuse):
    reach_the_step(project)

    def pause_at_the_read(method, carry_out):
        project.sql("UPDATE runs SET status = 'paused'")
        return carry_out()

    langfuse.around = pause_at_the_read

    assert (project.resume(code=4)["label"], langfuse.writes) == (None, [])


def test_a_write_that_timed_out_and_took_effect_later_is_found_by_another_rollback(project, langfuse):
    langfuse.fail(504, only="PATCH")
    run(project, code=5)
    langfuse.behave()
    assert project.ok("rollback", "last")["label"]["state"] == "not_moved"

    langfuse.put("production", 2)

    assert (project.ok("rollback", "last")["label"]["state"], langfuse.at()) == ("moved_back", 1)


# Moving back


def test_a_label_that_someone_else_has_moved_on_is_left_alone(project, langfuse):
    run(project)
    langfuse.add(desk.V3, "production")

    done = project.cli("rollback", "last")

    assert "was left alone: it names version 3" in done.out
    assert (done.code, langfuse.at(), project.prompts()) == (0, 3, {desk.V1})


@pytest.mark.slow
def test_a_failure_undoes_nothing_is_reported_and_can_be_tried_again(project, langfuse):
    with answering({}) as webhook:
        run(project)
        project.configure(top=f'[webhooks.pager]\nurl = "{webhook.url}"')
        langfuse.fail(503)

        done = project.cli("rollback", "last")
        eventually(lambda: any("label_not_moved_back" in body for _, _, body in webhook.requests))
    project.configure()
    langfuse.requests.clear()

    assert (done.code, project.prompts()) == (0, {desk.V1})
    assert "warning: the rollback stands, but langfuse:desk@production was not moved back" in done.out
    assert "`migrator rollback r-0001`, or move it to version 1 yourself" in done.out
    assert "To move the label back" in project.cli("status", "last").out
    assert (project.resume(code=3)["label"]["left_over"], langfuse.requests) == (True, [])
    again = project.cli("rollback", "last", "--json")
    assert (again.code, "To try again: `migrator rollback r-0001`" in again.err) == (0, True)

    langfuse.behave()
    assert (project.ok("rollback", "last")["label"]["left_over"], langfuse.at()) == (False, 1)


def test_the_sessions_are_back_before_a_registry_that_hangs_is_asked(project, langfuse):
    run(project)
    project.configure(top="[prompt_sources.langfuse]\ntimeout = 0.2")
    pins_when_asked = []
    release = threading.Event()

    def hang(method, carry_out):
        [(body,)] = project.sql("SELECT body FROM pins JOIN instructions USING (digest)")
        pins_when_asked.append(desk.V1 in body)
        release.wait(90)
        return carry_out()

    langfuse.around = hang
    done = project.cli("rollback", "last")
    release.set()

    assert (done.code, "`migrator rollback r-0001`" in done.out) == (0, True)
    assert eventually(lambda: pins_when_asked) == [True]


def test_a_label_of_the_same_name_in_another_registry_is_not_touched(project, langfuse, monkeypatch):
    run(project)
    with fake_langfuse(monkeypatch) as other:
        label = project.ok("rollback", "last")["label"]

    assert f"the run read it at {langfuse.url}, and this process is set to {other.url}" in label["problem"]
    assert other.requests == []


def test_it_needs_no_runbook(project, langfuse):
    run(project)
    project.edited = True
    project.sql("UPDATE migrations SET body = '{'")

    project.ok("rollback", "last")

    assert langfuse.at() == 1


@pytest.mark.parametrize("command", ["finish-rollback", "status"])
def test_whichever_process_completes_a_countdown_moves_it_back(project, langfuse, command):
    run(project)
    project.sql("UPDATE runs SET rollback_due = 1, rollback_by = 'ops1'")

    assert project.cli(command, "r-0001").code == 0
    assert langfuse.at() == 1


def test_a_driver_goes_on_with_its_own_run_while_it_moves_back_anothers_label(project, langfuse):
    run(project)
    went_on = []

    def make_the_rollback_due(asked):
        project.sql(
            "UPDATE runs SET rollback_due = 1, rollback_by = 'ops1' WHERE id = 'r-0001' AND status = 'completed'"
        )
        return desk.desk(asked)

    def answer_once_the_rehearsal_has_ended(method, carry_out):
        ended = "SELECT 1 FROM runs WHERE id = 'r-0002' AND status <> 'running'"
        went_on.append(eventually(lambda: project.sql(ended)))
        return carry_out()

    project.agent.behaviour = make_the_rollback_due
    langfuse.around = answer_once_the_rehearsal_has_ended
    project.run([{"rehearse": "100%"}], old="v2.md", new="v1.md")

    assert went_on
    assert (project.prompts(), langfuse.at()) == ({desk.V1}, 1)


def test_a_gate_that_fails_after_the_move_moves_it_back(project, langfuse, monkeypatch):
    def fail_the_last_look(state):
        if state.run.current is None:
            return BlockRun("the last look", HoldKind.HARM)
        return None

    monkeypatch.setattr("migrator.rollout.next_action.signal_action", fail_the_last_look)

    ended = run(project, code=3)

    assert (ended["status"], len(langfuse.writes), langfuse.at()) == ("rolled_back", 2, 1)


def run_twice(project, langfuse):
    run(project)
    langfuse.add(desk.V3, "staging")
    run(project)


def test_a_cascade_moves_it_back_through_each_version(project, langfuse):
    run_twice(project, langfuse)

    done = project.cli("rollback", "r-0001", "--cascade")

    assert [path[-1] for path in langfuse.writes] == ["2", "3", "2", "1"]
    assert done.out.count("was moved back") == 2


def test_it_waits_for_a_later_run_and_follows_when_that_is_rolled_back(project, langfuse):
    run_twice(project, langfuse)

    blocked = project.ok("rollback", "r-0001", code=7)
    assert ("run r-0002 has moved it since" in blocked["label"]["problem"], langfuse.at()) == (True, 3)

    project.ok("rollback", "r-0002")
    assert langfuse.at() == 1


@pytest.mark.parametrize("edit", ["UPDATE label_moves SET old_version = '7'", "DELETE FROM label_moves"])
def test_verify_finds_an_edited_record(project, langfuse, edit):
    run(project)
    project.edited = True
    project.sql(edit)

    assert "The record of the label that run r-0001 moved" in project.cli("verify").out


def finish_with_an_undecided_cause(project):
    """Returns the id of a cause whose one session was rolled back, in a run that went on to move the label."""
    project.load([desk.hire(1)])

    def overcharge(asked):
        reply = desk.desk(asked)
        return (
            "Bike 1 costs $99 a day."
            if (asked.prompt, reply) == (desk.V2, "Bike 1 costs $12 a day.")
            else reply
        )

    project.agent.behaviour = overcharge
    held = project.run(STEPS, code=4, **ENDS)
    project.ok("review", "last", *(hold["id"] for hold in held["holds"]), "--rollback")
    project.resume(code=4)
    return held["causes"][0]["id"]


@pytest.mark.parametrize(
    ("is_down", "said", "version"), [(False, "was moved back", 1), (True, "was not moved back", 2)]
)
def test_a_rollback_for_a_cause_says_what_became_of_the_label(project, langfuse, is_down, said, version):
    cause = finish_with_an_undecided_cause(project)
    assert langfuse.at() == 2
    if is_down:
        langfuse.fail(503)

    done = project.cli("review", "last", "--cause", cause, "--rollback")

    assert (done.code, said in done.out, langfuse.at()) == (0, True, version)
    assert project.prompts() == {desk.V1}
    assert "migrator rollback r-0001" in project.cli("review", "last", "--cause", cause, "--rollback").err
