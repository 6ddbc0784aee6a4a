"""Calls, tokens and cost of a run, from the recorded sessions and the prices in the config."""

from dataclasses import astuple, dataclass
from typing import Self

from migrator.config.settings import ModelConfig, ModelsConfig, Playback
from migrator.core.history import History
from migrator.core.instructions import Instructions
from migrator.core.messages import Message
from migrator.core.models import Usage
from migrator.core.plans import Estimate
from migrator.core.runbook import Migration
from migrator.core.values import to_json

_BYTES_PER_TOKEN = 4
_ANALYST_PROMPT_TOKENS = 900
_SUMMARY_TOKENS = 250
_SUMMARY_TOKENS_PER_TURN = 30
_SHORT_REPLY_TOKENS = 100
_CONFIRMING = {"rules": 1.0, "analyst": 2.0}
"""What confirming a harmless change's suspects takes, as a multiple of one replay. See docs/accuracy.md."""


@dataclass(frozen=True, slots=True)
class Load:
    calls: float = 0
    input_tokens: float = 0
    output_tokens: float = 0

    def __add__(self, other: Self) -> "Load":
        return Load(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    def __mul__(self, times: float) -> "Load":
        return Load(*(value * times for value in astuple(self)))


def _tokens(text: str) -> float:
    return len(text.encode("utf-8", "replace")) / _BYTES_PER_TOKEN


def _size(message: Message) -> float:
    return _tokens(message.text + "".join(call.name + call.arguments for call in message.calls))


class Estimator:
    """Supposes that each replay takes as many calls as its recording, and that the judge reads every turn."""

    def __init__(self, migration: Migration, sampled: float) -> None:
        """`sampled` is the share of moved sessions that are replayed."""
        self._migration = migration
        self._sampled = sampled
        self._agent = Load()
        self._analyst = Load()
        self._confirming_calls = 0.0

    def add(self, history: History, new: Instructions, *, rehearsals: int, moves: bool, watches: int) -> None:
        runbook = self._migration.runbook
        prompt = _tokens(new.prompt)
        opening = prompt + _tokens(to_json(new.tools))
        replay, judging, so_far = Load(), Load(), 0.0
        for message in history.messages:
            size = _size(message)
            if message.role == "assistant":
                replay += Load(1, opening + so_far, size)
                if not message.calls:
                    judging += Load(
                        1, _ANALYST_PROMPT_TOKENS + prompt + opening + so_far + 2 * size, _SHORT_REPLY_TOKENS
                    )
            so_far += size

        judged = self._migration.judge == "analyst"
        trials = runbook.replay.trials
        # A watch is taken to find one new turn in each session.
        watched = watches * self._sampled / max(len(history.answered_turns), 1)
        replayed = rehearsals + moves * self._sampled
        screens = replayed * (1 if trials == 1 else 2 * trials) + watched
        confirming = (replayed * trials + watched) * _CONFIRMING[self._migration.judge]
        probes = Load(1, opening + so_far, _SHORT_REPLY_TOKENS) * (len(runbook.probes) * (rehearsals + moves))
        self._agent += replay * (screens + confirming) + probes
        self._confirming_calls += (replay.calls + judged * judging.calls) * confirming
        if judged:
            self._analyst += judging * (screens + confirming)
        if self._migration.analyst and moves and history.turns:
            written = _SUMMARY_TOKENS + _SUMMARY_TOKENS_PER_TURN * len(history.turns)
            self._analyst += Load(1, _ANALYST_PROMPT_TOKENS + prompt + so_far, written)

    def total(self, models: ModelsConfig) -> Estimate:
        costs = [_cost(self._agent, models.agent), _cost(self._analyst, models.analyst)]
        calls, input_tokens, output_tokens = map(round, astuple(self._agent + self._analyst))
        cost = None if None in costs else round(sum(filter(None, costs)), 4)
        return Estimate(calls, input_tokens, output_tokens, cost, round(self._confirming_calls))


def _cost(load: Load, model: ModelConfig | Playback | None) -> float | None:
    if not load.calls:
        return 0
    if not isinstance(model, ModelConfig) or not model.priced:
        return None
    return model.cost(Usage(round(load.input_tokens), round(load.output_tokens)))
