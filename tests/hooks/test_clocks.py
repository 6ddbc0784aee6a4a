"""An app's clock may be wrong. Leases and the order of turns go by the store's."""

import pytest

from tests.support import desk
from tests.support.desk import V1, user


@pytest.mark.parametrize("skew", [-120, -20, 120])
def test_a_session_does_not_move_in_mid_turn(project, app, skew):
    project.load(desk.fleet(1))
    skewed = app(skew=skew).connect(project.url)
    skewed.begin("s-000")

    assert (
        project.cli(
            "run", project.runbook([{"migrate": "100%"}], patience="0.3s"), "--yes", "--foreground"
        ).code
        != 1
    )

    assert project.prompts() == {V1}


def test_turns_from_apps_with_different_clocks_keep_their_order(project, app):
    project.ok("adopt", "--instructions", "v1.md")
    apps = [app(skew=skew).connect(project.url) for skew in (120, -120)]
    for number in range(4):
        apps[number % 2].say("s", str(number))

    assert project.said("s") == list("0123")
    starts = project.sql("SELECT started_at FROM turns JOIN chunks ON turn_id = id ORDER BY revision")
    assert starts == sorted(starts)


@pytest.mark.sqlite
@pytest.mark.parametrize("skew", [-120, 120])
def test_a_spooled_turn_takes_its_place_by_the_stores_clock(project, app, skew):
    project.ok("adopt", "--instructions", "v1.md")
    skewed = app(skew=skew).connect(project.url, timeout=0.5, spool=str(project.folder / "spool"))
    project.say("s", user("0"))
    away = project.store.parent.rename(project.folder / "away")
    skewed.say("s", "1")
    skewed.close()
    away.rename(project.store.parent)
    project.say("s", user("2"))

    project.ok("store", "deliver", "spool")

    assert project.said("s") == list("012")
