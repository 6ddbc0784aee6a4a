"""The demo's stories, as an operator plays them. `look` is called at each screen with a name for it."""


def good_story(terminal, look=lambda _: None):
    terminal.shows(r"(?s)simulated model.*1-longer-returns")
    terminal.shows(r"chat-0001 +support-v1")
    look("home")
    terminal.press("Enter", then="Nothing has changed yet")
    look("plan")
    terminal.press("c", then="Start longer-returns")
    look("start")
    terminal.press("y", then="Needs your approval")
    terminal.shows("rehearsal passed")
    look("approval")
    terminal.press("d", then=r"(?s)rehearse.*PASS")
    look("rehearsal")
    terminal.press("a", then="y confirm")
    terminal.press("y", then="Approved")
    terminal.press("Escape", then="Sessions")

    while terminal.shows(r"to decide before|needs? you before|Complete: ")[0] != "Complete: ":
        look("run")
        if terminal.press("v", then=r"(?s)Needs you ·.*› (soft|firm|hold)")[1] != "hold":
            accept_the_cause(terminal, look)
        else:
            accept_the_snapshot(terminal, look)
        terminal.press("Escape", then=r"(?s)\A(?!.*Needs you ·)")
    terminal.shows("moved; rules found nothing")
    look("result")


def accept_the_cause(terminal, look):
    terminal.shows(r"(?s)Evidence · chat-\d+.*30 days became 45 days")
    look("review-cause")
    terminal.press("a", then="Decide cause")
    look("decide-cause")
    terminal.press("y", then="Accepted: cause")
    terminal.shows(r"(?s)\A(?!.*› (soft|firm))")


def accept_the_snapshot(terminal, look):
    session = terminal.shows(r"› hold .*?(chat-\d+) snap")[1]
    terminal.shows(f"Evidence · {session}")
    look("review-snapshot")
    terminal.press("s", then=r"(?s)\A(?!.*Needs you ·).*Intent")
    look("snapshot")
    terminal.press("a", then=f"{session}: ")
    look("decide")
    terminal.press("y", then=f"Accepted: {session}")
    terminal.press("Escape", then="Needs you ·")
    terminal.shows(rf"(?s)\A(?!.*› hold [^│]*{session})")


def roll_back(terminal, look=lambda _: None):
    terminal.press("R", then=r"Rolling back in \d")
    look("countdown")
    terminal.shows(r"(?s)ROLLED BACK.*What the rollback could not undo")
    look("rolled-back")


def bad_story(terminal, look=lambda _: None):
    terminal.shows("2-privacy-wording")
    terminal.press("Down")
    terminal.press("Enter", then="Nothing has changed yet")
    terminal.press("c", then="Start privacy-wording")
    terminal.press("y", then=r"(?s)The run rolled itself back.*The agent refuses")
    look("caught")
    terminal.press("d", then="BLOCK")
    look("caught-diff")
