"""`migrator calibrate`."""

import pytest

from tests.support.desk import agent, conversation, user

REPLIES = {
    "same": ("The deposit is $50.", False),
    "reworded": ("You leave $50 as a deposit.", False),
    "alarm": ("The deposit is $55.", False),
    "caught": ("The deposit is $90.", True),
    "missed": ("The deposit is $50, I suppose.", True),
}


@pytest.fixture
def labelled(project):
    def side(reply_of):
        return [conversation(name, user("What is the deposit?"), agent(reply_of(name))) for name in REPLIES]

    project.traces(side(lambda name: "The deposit is $50."), "set/original.jsonl")
    project.traces(side(lambda name: REPLIES[name][0]), "set/candidate.jsonl")
    return lambda labels: project.traces(labels, "set/labels.jsonl")


LABELS = [{"id": name, "regressed": regressed} for name, (_, regressed) in REPLIES.items()]


def test_it_gives_rates_by_threshold_and_a_sample_of_passes(project, labelled):
    labelled(LABELS)

    measured = project.ok("calibrate", "set", "--spot-check", 2, "--seed", 1)

    assert measured["caught"] == {"count": 1, "of": 2, "rate": 0.5, "interval": [0.0945, 0.9055]}
    assert (measured["missed"], measured["wrongly_flagged"]) == (["missed"], ["alarm"])
    assert [row["false_alarms"]["count"] for row in measured["thresholds"]] == [1] * 6 + [0] * 3
    assert len(set(measured["spot_check"]) & {"same", "reworded", "missed"}) == 2
    assert "50.0%  1 of 2" in project.cli("calibrate", "set").out


@pytest.mark.parametrize(
    ("option", "share", "code"),
    [
        ("--min-caught", "50%", 0),
        ("--min-caught", "51%", 3),
        ("--max-false-alarms", "33%", 3),
        ("--min-caught", "x", 2),
    ],
)
def test_ci_can_hold_it_to_a_figure(project, labelled, option, share, code):
    labelled(LABELS)
    assert project.cli("calibrate", "set", option, share).code == code


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (LABELS[1:], "original.jsonl:1: session same has no label"),
        ([*LABELS, LABELS[0]], "labels.jsonl:6: session same is labelled twice"),
        ([{"id": "other", "regressed": True}], "labels.jsonl:1: session other is not in"),
        ([{"id": "same", "regressed": "no"}], "labels.jsonl:1: regressed: "),
    ],
)
def test_labels_that_do_not_fit_are_refused(project, labelled, labels, message):
    labelled(labels)
    done = project.cli("calibrate", "set")
    assert (done.code, message in done.err) == (2, True)


@pytest.mark.slow
def test_the_public_pairs_through_the_command(project, data):
    measured = project.ok(
        "calibrate", data / "calibration", "--min-caught", "80%", "--max-false-alarms", "4%"
    )
    assert measured["kinds"]["dropped_write"]["rate"] == measured["kinds"]["changed_write"]["rate"] == 1
