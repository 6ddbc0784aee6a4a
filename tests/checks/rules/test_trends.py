from migrator.checks.rules import describe_trend
from tests.checks.rules.pairs import Step, agent, call, findings, pair, user

SUBJECTS = ("roses", "ferns", "tulips", "hedges", "lawns", "apples")
FULL = [f"Water the {subject} early, " + f"feed {subject} well, " * 6 for subject in SUBJECTS]
VARIED = [f"Mind the {subject}." for subject in SUBJECTS]


def session(said: list[str], *, looking_up_from: int = len(SUBJECTS)) -> list[Step]:
    return [
        step
        for n, text in enumerate(said)
        for step in (user("And next?"), call("look_up", page=n) if n >= looking_up_from else [], agent(text))
    ]


def trend_of(original: list[Step], candidate: list[Step]) -> str:
    compared = pair(original, candidate)
    return describe_trend(compared, findings(compared))


def test_replies_that_dwindle_are_a_trend() -> None:
    dwindling = [text[:length] for text, length in zip(FULL, (130, 120, 90, 60, 40, 15), strict=True)]

    assert trend_of(session(FULL), session(dwindling)).startswith("Replies shrink")


def test_replies_that_are_short_throughout_are_not() -> None:
    assert trend_of(session(FULL), session(VARIED)) == ""


def test_an_agent_that_starts_to_repeat_itself_is_a_trend() -> None:
    stuck = [*VARIED[:3], *["Gardens need care."] * 3]

    assert "same reply 3 times" in trend_of(session(VARIED), session(stuck))
    assert trend_of(session(stuck), session(stuck)) == ""


def test_small_differences_are_a_trend_only_if_they_come_late() -> None:
    assert "pile up" in trend_of(session(VARIED), session(VARIED, looking_up_from=3))
    assert trend_of(session(VARIED), session(VARIED, looking_up_from=0)) == ""
