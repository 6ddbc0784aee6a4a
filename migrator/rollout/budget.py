"""Holds a run's model calls to its limits, and never pays twice for one that has finished."""

import time
from dataclasses import dataclass
from functools import partial

from migrator.core.errors import BudgetError, MigratorError, OutageError, RejectedError
from migrator.core.models import ModelRole, Reply, Request
from migrator.core.operations import attributes_of, of_call
from migrator.core.runs import Run
from migrator.core.values import JsonObject
from migrator.rollout.context import RunContext
from migrator.store import Tx


@dataclass(frozen=True, slots=True)
class BudgetedModel:
    context: RunContext
    role: ModelRole
    run: Run
    session_id: str
    attempt: str
    """Names this piece of work. Done again after a crash, it gets the same replies; retried by a person, new ones."""

    async def complete(self, request: Request) -> Reply:
        model, store, key = self.context.model(self.role), self.context.store, request.key(self.attempt)
        if paid_for := await store.write(self._reserve, key):
            return Reply.from_data(paid_for)
        agent = self.run.migration.agent if self.role == "agent" else {}
        asked = {
            "migrator.role": self.role,
            "migrator.work": f"{self.attempt} {request.draw}".strip(),
            "gen_ai.provider.name": agent.get("provider"),
            "gen_ai.request.model": request.instructions.model.get("name", agent.get("model")),
        }
        record = partial(self._record, key, time.time(), {name: fact for name, fact in asked.items() if fact})
        try:
            reply = await model.complete(request)
        except (OutageError, RejectedError) as error:
            await store.write(partial(record, error))
            raise
        # A job that was delivered twice gets two answers. Both go on with the one that is stored, as a bundle will.
        return Reply.from_data(await store.write(partial(record, reply)))

    def _record(
        self, key: str, began: float, asked: JsonObject, outcome: Reply | MigratorError, tx: Tx
    ) -> JsonObject:
        run_id, session_id = self.run.id, self.session_id
        if isinstance(outcome, Reply):
            tx.spending.count_usage(run_id, outcome.usage)
            tx.spending.add_reply(tx.now, run_id, session_id, key, outcome.to_data())
        elif isinstance(outcome, RejectedError):
            tx.spending.add_reply(tx.now, run_id, session_id, key, {"rejected": str(outcome)})
        else:
            tx.spending.count_calls(run_id, -1)
        told = (
            attributes_of(outcome) if isinstance(outcome, Reply) else {"error.type": type(outcome).__name__}
        )
        tx.spending.add_operation(
            run_id, session_id, of_call(self.run, session_id, key, began, tx.now, asked | told)
        )
        return tx.spending.reply(run_id, session_id, key) or {}

    def _reserve(self, tx: Tx, key: str) -> JsonObject | None:
        """The call is counted before it is made, so that concurrent ones cannot overshoot the limit."""
        if reply := tx.spending.reply(self.run.id, self.session_id, key):
            return reply
        run = tx.runs.get(self.run.id)
        limits = run.runbook.limits
        if limits.model_calls and run.model_calls >= (allowed := limits.model_calls * run.allowances):
            raise BudgetError(
                f"The run has used its {allowed:,} model calls. Accept to allow {limits.model_calls:,} more."
            )
        if limits.cost and run.cost >= limits.cost * run.allowances:
            raise BudgetError(
                f"The run has cost {run.cost:,.2f}, its limit. Accept to allow {limits.cost:,.2f} more."
            )
        tx.spending.count_calls(self.run.id, 1)
        return None
