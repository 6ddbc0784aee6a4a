"""Counts the tokens of every model call in a graph's run, those of agents inside its tools included."""

from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import LLMResult

from migrator.hooks.langgraph.callbacks import Steps
from migrator.hooks.usage import tokens_of


class TokenCallbacks(BaseCallbackHandler):
    """Adds each reply's usage to its turn.

    It never blocks, so unlike `TurnCallbacks` it can run inline. Otherwise each streamed token would cost a thread.
    """

    run_inline = True
    ignore_chain = ignore_agent = ignore_retriever = True

    def __init__(self, steps: Steps) -> None:
        self._steps = steps

    def on_llm_end(
        self, response: LLMResult, *, run_id: UUID, parent_run_id: UUID | None = None, **_: Any
    ) -> None:
        step = self._steps.running.get(parent_run_id)
        if step is None:
            return
        run = step.run or step.outer_run
        # A graph inside an attached graph may be attached too, and then each call is reported twice.
        if run is None or run_id in run.counted_calls:
            return
        run.counted_calls.add(run_id)
        for choices in response.generations:
            for choice in choices[:1]:  # each choice repeats the usage of the whole call
                run.turn.signals.count_tokens(tokens_of(getattr(choice, "message", None)))
