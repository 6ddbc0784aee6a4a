"""Tests that `compare` and `replay` never pass a trace that was only partly read."""

from dataclasses import replace

import pytest

from tests.formats.tracers import Step, export, in_order, openinference, steps_of
from tests.support import desk

STEPS = steps_of(desk.hire(1)["messages"][1:])
STRAY_TOOL = Step("stray", STEPS[0].id, "tool", "{}", "Done.", "refund", trace=STEPS[0].trace)
UNREADABLE_TRACE = Step("alone", None, "model", [], [], trace="other")


def spans(project, name, steps):
    return project.traces(export(openinference, in_order(steps)), name)


@pytest.mark.parametrize("files", [("whole", "partial"), ("partial", "whole"), ("partial", "partial")])
def test_a_call_that_was_not_placed_leaves_its_session_inconclusive(project, files):
    spans(project, "whole", STEPS)
    spans(project, "partial", [*STEPS, STRAY_TOOL])
    [report] = project.ok("compare", *files, "--report", "junit.xml", code=4)
    assert report["verdict"] == "inconclusive"
    assert sum("span refund (stray) ran a tool" in warning for warning in report["warnings"]) == 1
    assert "<error" in (project.folder / "junit.xml").read_text()
    assert project.cli("compare", "whole", "whole").code == 0


def test_a_replay_of_it_cannot_pass_and_can_still_block(project):
    partial = spans(project, "partial", [*STEPS, STRAY_TOOL])
    assert project.ok("replay", partial, "--to", "v2.md", code=4)[0]["verdict"] == "inconclusive"
    assert project.ok("replay", partial, "--to", "refusing.md", code=3)[0]["verdict"] == "block"


def test_a_trace_that_was_left_out_is_no_pass(project):
    partial = spans(project, "partial", [*STEPS, UNREADABLE_TRACE])
    done = project.cli("compare", partial, partial)
    assert (done.code, "with a model call could not be read" in done.err) == (4, True)


def test_a_warning_of_something_else_changes_no_verdict(project):
    orphans = spans(project, "orphans", [replace(step, parent="gone") for step in STEPS if step.parent])
    saved = project.traces([desk.conversation("s", desk.user("Hello?"), desk.agent("{'open': True}"))])
    for file in (orphans, saved):
        done = project.cli("compare", file, file)
        assert (done.code, "warning:" in done.err) == (0, True)
