"""Estimates a run's model calls, tokens and cost, from the recorded sessions and the prices in the settings."""

from dataclasses import astuple, dataclass
from typing import Self

from migrator.config.model_config import ModelConfig, ModelsConfig, PlaybackConfig
from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.migration import Migration
from migrator.core.models import Usage
from migrator.core.plans import Estimate
from migrator.core.values import to_json

_BYTES_PER_TOKEN = 4
_ANALYST_PROMPT_TOKENS = 900
_SUMMARY_TOKENS = 250
_SUMMARY_TOKENS_PER_TURN = 30
_SHORT_REPLY_TOKENS = 100
_CONFIRMING_REPLAYS = {"rules": 1.0, "analyst": 2.0}
"""How many more replays it takes to confirm a harmless change's suspects, by judge. See docs/accuracy.md."""


@dataclass(frozen=True, slots=True)
class ModelLoad:
    """An expected number of calls and tokens, which can be added and scaled."""

    calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0

    def __add__(self, other: Self) -> "ModelLoad":
        return ModelLoad(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, times: float) -> "ModelLoad":
        return ModelLoad(*(value * times for value in astuple(self)))


def _text_tokens(text: str) -> float:
    return len(text.encode("utf-8", "replace")) / _BYTES_PER_TOKEN


def _message_tokens(message: Message) -> float:
    return _text_tokens(message.text + "".join(call.name + call.arguments for call in message.calls))


class Estimator:
    """Adds up the model calls that a run would make, one session at a time.

    It supposes that each replay takes as many calls as its recording, and that the judge reads every turn.
    """

    def __init__(self, migration: Migration, sampled: float) -> None:
        """`sampled` is the share of moved sessions that are replayed."""
        self._migration = migration
        self._sampled = sampled
        self._agent = ModelLoad()
        self._analyst = ModelLoad()
        self._confirming_calls = 0.0

    def add(self, history: History, new: Instructions, *, rehearsals: int, moves: bool, watches: int) -> None:
        """Adds one session, given how many rehearsals and watches include it, and whether it moves."""
        runbook = self._migration.runbook
        prompt_tokens, instruction_tokens = _agent_tokens(new)
        replay, judging, history_tokens = _one_replay(history, new)

        move_count = int(moves)
        trials = runbook.replay.trials
        # A watch is taken to find one new turn in each session.
        watched = watches * self._sampled / max(len(history.answered_turns), 1)
        replayed = rehearsals + move_count * self._sampled
        # With several trials, the old instructions are replayed as often as the new.
        replays_per_check = 1 if trials == 1 else 2 * trials
        screening = replayed * replays_per_check + watched
        confirming = (replayed * trials + watched) * _CONFIRMING_REPLAYS[self._migration.judge]
        probe = ModelLoad(1, instruction_tokens + history_tokens, _SHORT_REPLY_TOKENS)
        probe_count = len(runbook.probes) * (rehearsals + move_count)
        self._agent += replay * (screening + confirming) + probe * probe_count

        calls_per_replay = replay.calls
        if self._migration.judge == "analyst":
            calls_per_replay += judging.calls
            self._analyst += judging * (screening + confirming)
        self._confirming_calls += calls_per_replay * confirming
        if self._migration.analyst and moves and history.turns:
            summary_tokens = _SUMMARY_TOKENS + _SUMMARY_TOKENS_PER_TURN * len(history.turns)
            self._analyst += ModelLoad(
                1, _ANALYST_PROMPT_TOKENS + prompt_tokens + history_tokens, summary_tokens
            )

    def total(self, models: ModelsConfig) -> Estimate:
        """Returns the estimate for the sessions so far. It has a cost only if each model in use has prices."""
        agent_cost = _cost(self._agent, models.agent)
        analyst_cost = _cost(self._analyst, models.analyst)
        cost = None
        if agent_cost is not None and analyst_cost is not None:
            cost = round(agent_cost + analyst_cost, 4)
        calls, input_tokens, output_tokens = map(round, astuple(self._agent + self._analyst))
        return Estimate(calls, input_tokens, output_tokens, cost, round(self._confirming_calls))


def _agent_tokens(agent: Instructions) -> tuple[float, float]:
    """Returns the tokens of one agent's prompt, and those of its prompt and tools together."""
    prompt_tokens = _text_tokens(agent.prompt)
    return prompt_tokens, prompt_tokens + _text_tokens(to_json(agent.tools))


def _one_replay(history: History, new: Instructions) -> tuple[ModelLoad, ModelLoad, float]:
    """Returns the load of replaying a history once, the load of judging that replay, and the history's tokens."""
    replay = ModelLoad()
    judging = ModelLoad()
    history_tokens = 0.0
    of_main_agent = _agent_tokens(new)
    of_others = {name: _agent_tokens(agent) for name, agent in new.agents.items()}
    for message in history.messages:
        size = _message_tokens(message)
        if message.role == "assistant":
            prompt_tokens, instruction_tokens = of_others.get(message.agent, of_main_agent)
            replay += ModelLoad(1, instruction_tokens + history_tokens, size)
            if not message.calls:
                judge_reads = (
                    _ANALYST_PROMPT_TOKENS + prompt_tokens + instruction_tokens + history_tokens + 2 * size
                )
                judging += ModelLoad(1, judge_reads, _SHORT_REPLY_TOKENS)
        history_tokens += size
    return replay, judging, history_tokens


def _cost(load: ModelLoad, model: ModelConfig | PlaybackConfig | None) -> float | None:
    if not load.calls:
        return 0
    if not isinstance(model, ModelConfig) or not model.priced:
        return None
    return model.cost(Usage(round(load.input_tokens), round(load.output_tokens)))
