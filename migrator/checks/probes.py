"""Questions put to a copy of the real history. An earlier answer can beat a new prompt, and only these show it."""

import re
import unicodedata

from migrator.checks.replay import Results, Script, UnplayableError, converse
from migrator.core.messages import Message
from migrator.core.models import Model, Request
from migrator.core.reports import ProbeResult
from migrator.core.runbook import Probe


async def run_probe(probe: Probe, script: Script, model: Model) -> ProbeResult:
    try:
        reply = await _answer(probe.ask, script, model)
    except UnplayableError as error:
        return ProbeResult(ask=probe.ask, reply="", passed=None, detail=f"No answer: {error}.")
    faults = [f"lacks {word!r}" for word in probe.includes if not mentions(reply, word)]
    faults += [f"says {word!r}" for word in probe.excludes if mentions(reply, word)]
    if not reply.strip():
        faults = ["is empty"]
    detail = f"The reply {' and '.join(faults)}." if faults else "As expected."
    return ProbeResult(ask=probe.ask, reply=reply, passed=not faults, detail=detail)


async def _answer(question: str, script: Script, model: Model) -> str:
    transcript = script.transcript
    instructions = script.instructions.served(transcript.context, script.handover)
    request = Request(
        instructions, (*transcript.history.messages, Message.of("user", question)), draw="probe"
    )
    return (await converse(model, request, Results(transcript.history, script.read_only))).reply_text


def mentions(text: str, words: str) -> bool:
    """Whatever the case or spacing. A number is matched whole: 14 is not in 140."""
    wanted = _folded(words)
    before = r"(?<!\d)" if wanted[:1].isdigit() else ""
    after = r"(?!\d)" if wanted[-1:].isdigit() else ""
    return re.search(before + re.escape(wanted) + after, _folded(text)) is not None


def _folded(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().replace("’", "'").split())
