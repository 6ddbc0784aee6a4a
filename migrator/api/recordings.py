"""Makes recordings, and runs scenarios against them or against a live model."""

import time
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass, field, replace
from itertools import accumulate
from pathlib import Path

from migrator.api.resources import Resources
from migrator.checks.replay import ReplaySpec, replay
from migrator.config.load_instructions import load_instructions
from migrator.core.errors import RejectedError
from migrator.core.instructions import Instructions, read_only_tools
from migrator.core.models import Model, Reply, Request
from migrator.core.recordings import Recording
from migrator.providers.playback import PlaybackModel
from migrator.scenarios.load import load_suite
from migrator.scenarios.run import run_scenario
from migrator.scenarios.types import ScenarioResult
from migrator.views.sessions import SessionView


@dataclass(frozen=True, slots=True)
class _Timed:
    model: Model
    seconds: list[float] = field(default_factory=list)

    async def complete(self, request: Request) -> Reply:
        start = time.monotonic()
        reply = await self.model.complete(request)
        self.seconds.append(time.monotonic() - start)
        return reply


async def record(
    resources: Resources, session: SessionView, to: Path | None, read_only: Iterable[str]
) -> Recording:
    """The session as it happened or, given `to`, as a live replay under those instructions."""
    transcript, instructions = session.transcript, session.instructions or Instructions("")
    if to is None:
        return Recording.of(transcript, instructions)
    instructions, agent = load_instructions(to).over(instructions), _Timed(resources.models.live("agent"))
    spec = ReplaySpec(
        transcript,
        instructions,
        read_only_tools(instructions, listed=read_only),
        recorded_under=session.instructions,
    )
    take = await replay(spec, agent)
    for number, why in take.failures.items():
        raise RejectedError(f"Turn {number} could not be replayed: {why}.")
    waits, greeting = iter(agent.seconds), len(take.history.preamble)
    offsets = accumulate(
        next(waits) if message.role == "assistant" and position >= greeting else 0.0
        for position, message in enumerate(take.history.messages)
    )
    return Recording(transcript.session_id, instructions, take.history, tuple(offsets))


async def run_scenarios(
    resources: Resources, path: Path, instructions: Path | None
) -> AsyncIterator[ScenarioResult]:
    """Each scenario against each provider. Every file is read before the first call is made."""
    suite, overlay = load_suite(path), load_instructions(instructions) if instructions else None
    providers = suite.providers or {"agent": resources.models.settings("agent")}
    models = {name: resources.models.open(name, settings) for name, settings in providers.items()}
    for scenario in suite.scenarios:
        told = replace(scenario, instructions=overlay.over(scenario.instructions)) if overlay else scenario
        for name, model in models.items():
            yield await run_scenario(
                told, name, model, model.recording if isinstance(model, PlaybackModel) else None
            )
