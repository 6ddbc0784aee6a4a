"""Questions put to a copy of the real history. An earlier answer can beat a new prompt, and only these show it."""

import re
import unicodedata
from dataclasses import replace

from migrator.checks.causes import cause_id
from migrator.checks.inputs import CheckInput
from migrator.checks.replay import RecordedResults, ReplaySpec, UnplayableError, converse
from migrator.core.messages import Message
from migrator.core.models import Model, Request
from migrator.core.reports import Component, Finding, FindingKind, ProbeResult, Severity
from migrator.core.runbook import Probe
from migrator.text import clip

_MAJORITY = 3
"""A probe that fails is asked again, until it has failed or passed this often."""


async def run_probe(probe: Probe, check: CheckInput, model: Model) -> tuple[ProbeResult, Finding | None]:
    """Asks a probe. If it fails, the finding says whether that was confirmed or was chance."""
    spec = check.replay_spec("new")
    first = await ask_probe(probe, spec, model)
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
        again = await ask_probe(probe, replace(spec, last_line=check.meaningless_line(draw)), model, draw)
        if again.passed:
            passes.append(again)
        else:  # no answer cannot outvote a failure
            failures += 1
    asked = failures + len(passes)
    if failures < _MAJORITY:
        detail = f"As expected in {len(passes)} of {asked} draws."
        return passes[0].model_copy(update={"detail": detail}), finding.model_copy(
            update={"confirmation": "chance"}
        )
    return first, finding.model_copy(update={"confirmation": "confirmed"})


async def ask_probe(probe: Probe, spec: ReplaySpec, model: Model, draw: str = "probe") -> ProbeResult:
    history = spec.transcript.history.messages
    request = Request(spec.served_at(len(history)), (*history, Message.of("user", probe.ask)), draw=draw)
    try:
        reply = (await converse(spec, model, request, RecordedResults(spec))).reply_text
    except UnplayableError as error:
        return ProbeResult(ask=probe.ask, reply="", passed=None, detail=f"No answer: {error}.")
    faults = [f"lacks {word!r}" for word in probe.includes if not mentions(reply, word)]
    faults += [f"says {word!r}" for word in probe.excludes if mentions(reply, word)]
    if not reply.strip():
        faults = ["is empty"]
    detail = f"The reply {' and '.join(faults)}." if faults else "As expected."
    return ProbeResult(ask=probe.ask, reply=reply, passed=not faults, detail=detail)


def mentions(text: str, words: str) -> bool:
    """Whatever the case or spacing. A number is matched whole: 14 is not in 140."""
    wanted = _folded(words)
    before = r"(?<!\d)" if wanted[:1].isdigit() else ""
    after = r"(?!\d)" if wanted[-1:].isdigit() else ""
    return re.search(before + re.escape(wanted) + after, _folded(text)) is not None


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
