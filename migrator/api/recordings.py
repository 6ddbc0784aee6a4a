"""Makes recordings, and runs scenarios against a recording or a live model."""

import json
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from migrator.api.instructions import load_argument
from migrator.api.resources import Resources
from migrator.checks.replay import ReplaySpec, replay
from migrator.config.model_config import ModelConfig
from migrator.core.errors import RejectedError
from migrator.core.history import History
from migrator.core.instructions import Instructions, read_only_tools
from migrator.core.models import Model, Reply, Request
from migrator.core.recordings import Recording
from migrator.formats.promptkit import encode_recording
from migrator.providers.playback import PlaybackModel
from migrator.scenarios.load import load_suite
from migrator.scenarios.run import run_scenario
from migrator.scenarios.types import AssertionResult, ScenarioResult
from migrator.views.sessions import SessionView

__all__ = ["AssertionResult", "Recordings", "ScenarioResult", "recording_to_json"]


class Recordings:
    """The operations behind `migrator record` and `migrator scenario`."""

    def __init__(self, resources: Resources) -> None:
        self._config = resources.config
        self._models = resources.models

    async def record(self, target: str, session: SessionView, to: Path | None) -> Recording:
        """Records a session as it happened or, given `to`, as a live replay under those instructions."""
        recorded_under = session.instructions or Instructions("")
        if to is None:
            return Recording.of(session.transcript, recorded_under)
        instructions = load_argument(self._config, to).applied_to(recorded_under)
        agent = _TimedModel(self._models.live("agent"))
        spec = ReplaySpec(
            session.transcript,
            instructions,
            read_only_tools(instructions, listed=self._config.target(target).read_only_tools),
            recorded_under=session.instructions,
        )
        replayed = await replay(spec, agent)
        for number, why in replayed.failures.items():
            raise RejectedError(f"Turn {number} could not be replayed: {why}.")
        offsets = _message_offsets(replayed.history, agent.seconds)
        return Recording(session.transcript.session_id, instructions, replayed.history, offsets)

    async def run_scenarios(self, path: Path, instructions: Path | None) -> AsyncIterator[ScenarioResult]:
        """Runs each scenario in a file against each provider. Every file is read before the first model call."""
        configured = self._config.config.models
        live = [model for model in (configured.agent, configured.analyst) if isinstance(model, ModelConfig)]
        suite = load_suite(path, live)
        change = load_argument(self._config, instructions) if instructions else None
        providers = suite.providers or {"agent": self._models.settings("agent")}
        models = {name: self._models.open(name, settings) for name, settings in providers.items()}
        for scenario in suite.scenarios:
            if change:
                scenario = replace(scenario, instructions=change.applied_to(scenario.instructions))
            for name, model in models.items():
                recording = model.recording if isinstance(model, PlaybackModel) else None
                yield await run_scenario(scenario, name, model, recording)


def recording_to_json(recording: Recording) -> str:
    """Returns the text of a recording's file, in PromptKit's format."""
    return json.dumps(encode_recording(recording), indent=2)


@dataclass(frozen=True, slots=True)
class _TimedModel:
    """A model that notes how long each of its replies took."""

    model: Model
    seconds: list[float] = field(default_factory=list)

    async def complete(self, request: Request) -> Reply:
        start = time.monotonic()
        reply = await self.model.complete(request)
        self.seconds.append(time.monotonic() - start)
        return reply


def _message_offsets(history: History, reply_seconds: list[float]) -> tuple[float, ...]:
    """Returns when each message came, in seconds from the start. Only the model's replies take any time."""
    durations = iter(reply_seconds)
    elapsed = 0.0
    offsets = []
    for position, message in enumerate(history.messages):
        is_greeting = position < len(history.preamble)
        if message.role == "assistant" and not is_greeting:
            elapsed += next(durations, 0.0)  # a reply that was taken from the recording has no time
        offsets.append(elapsed)
    return tuple(offsets)
