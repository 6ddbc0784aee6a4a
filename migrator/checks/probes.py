"""Asks the runbook's probes, which are questions put to a copy of a session's real history.

An earlier answer in the history can outweigh a new prompt. A replay replaces those answers, so only a probe shows it.
"""

import re
import unicodedata
from collections.abc import Callable
from dataclasses import replace

from migrator.checks.agents import can_replay
from migrator.checks.causes import cause_id
from migrator.checks.inputs import CheckInput
from migrator.checks.replay import ReplaySpec, UnplayableError, play_new_turn
from migrator.checks.tool_results import ToolResults
from migrator.core.check_policy import Probe
from migrator.core.findings import Component, Finding, FindingKind, Severity
from migrator.core.messages import Message
from migrator.core.models import Model, Request
from migrator.core.reports import ProbeResult
from migrator.text import clip

_MAJORITY = 3
"""A probe that fails is asked again, until it has failed or passed this often."""
_ResultsFor = Callable[[ReplaySpec, str], ToolResults]
"""Builds what answers the tool calls of one draw."""


async def run_probe(
    probe: Probe, check: CheckInput, model: Model, results_for: _ResultsFor
) -> tuple[ProbeResult, Finding | None]:
    """Ask a probe, and again if it fails. A finding then says whether the failure was confirmed or was chance."""
    spec = check.replay_spec("new")
    first = await ask_probe(probe, spec, model, "probe", results_for(spec, "probe"))
    if first.passed is not False:
        return first, None
    finding = Finding(
        turn_index=len(check.transcript.history.turns) + 1,
        severity=Severity.CRITICAL,
        description=f"A probe failed. {first.detail}",
        affected_component=Component.PROBE,
        evidence=[first.ask, first.reply],
        kind=FindingKind.PROBE,
        about=clip(probe.ask, 200),
    )
    if cause_id(finding) in check.accepted:
        return first, finding.model_copy(update={"accepted": True})

    passes: list[ProbeResult] = []
    failures = 1
    while max(failures, len(passes)) < _MAJORITY:
        draw = f"probe {failures + len(passes) + 1}"
        varied = replace(spec, last_line=check.meaningless_line(draw))
        again = await ask_probe(probe, varied, model, draw, results_for(varied, draw))
        if again.passed:
            passes.append(again)
        else:  # a draw with no answer counts as a failure too
            failures += 1
    asked = failures + len(passes)
    if failures < _MAJORITY:
        detail = f"As expected in {len(passes)} of {asked} draws."
        result = passes[0].model_copy(update={"detail": detail})
        return result, finding.model_copy(update={"confirmation": "chance"})
    return first, finding.model_copy(update={"confirmation": "confirmed"})


async def ask_probe(
    probe: Probe, spec: ReplaySpec, model: Model, draw: str = "probe", results: ToolResults | None = None
) -> ProbeResult:
    """Ask a probe once, and check the reply for the words that it must and must not include."""
    history = spec.recording.history
    agent = probe.agent or spec.team.next_speaker(history)
    if not can_replay(spec.equipped, agent):
        detail = (
            f"No answer: the prompt of {clip(agent, 60)} is not known. Give it, or set the probe's `agent`."
        )
        return ProbeResult(ask=probe.ask, reply="", passed=None, detail=detail)
    instructions = spec.served_at(len(history.messages), agent)
    request = Request(instructions, (*history.messages, Message.of("user", probe.ask)), draw=draw)
    try:
        turn = await play_new_turn(spec, model, request, results or ToolResults(spec), agent)
    except UnplayableError as error:
        return ProbeResult(ask=probe.ask, reply="", passed=None, detail=f"No answer: {error}.")
    reply = turn.reply_text
    faults = [f"lacks {word!r}" for word in probe.includes if not mentions(reply, word)]
    faults += [f"says {word!r}" for word in probe.excludes if mentions(reply, word)]
    if not reply.strip():
        faults = ["is empty"]
    detail = "As expected."
    if faults:
        detail = f"The reply {' and '.join(faults)}."
    return ProbeResult(ask=probe.ask, reply=reply, passed=not faults, detail=detail)


def mentions(text: str, words: str) -> bool:
    """Return whether the text contains the words, in any case or spacing. A number matches whole: 14 is not in 140."""
    wanted = _folded(words)
    pattern = re.escape(wanted)
    if wanted[:1].isdigit():
        pattern = r"(?<!\d)" + pattern
    if wanted[-1:].isdigit():
        pattern += r"(?!\d)"
    return re.search(pattern, _folded(text)) is not None


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
