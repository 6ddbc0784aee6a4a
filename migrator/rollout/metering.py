"""Holds a run's model calls to its limits, and never pays twice for one that has finished."""

from dataclasses import dataclass

from migrator.core.errors import BudgetError, OutageError
from migrator.core.models import Model, Reply, Request
from migrator.core.values import digest_of
from migrator.store import Store, Tx


@dataclass(frozen=True, slots=True)
class MeteredModel:
    model: Model
    store: Store
    run_id: str
    session_id: str
    attempt: str
    """Names this piece of work. Done again after a crash, it gets the same replies; retried by a person, new ones."""

    async def complete(self, request: Request) -> Reply:
        messages = [message.raw for message in request.messages]
        key = digest_of([self.attempt, request.draw, request.instructions.to_data(), messages])
        if paid_for := await self.store.write(self._reserve, key):
            return paid_for
        try:
            reply = await self.model.complete(request)
        except OutageError:
            await self.store.write(lambda tx: tx.spending.count_calls(self.run_id, -1))
            raise
        await self.store.write(
            lambda tx: tx.spending.add_reply(tx.now, self.run_id, self.session_id, key, reply)
        )
        return reply

    def _reserve(self, tx: Tx, key: str) -> Reply | None:
        """The call is counted before it is made, so that concurrent ones cannot overshoot the limit."""
        if reply := tx.spending.reply(self.run_id, self.session_id, key):
            return reply
        run = tx.runs.get(self.run_id)
        limits = run.runbook.limits
        if limits.model_calls and run.model_calls >= (allowed := limits.model_calls * run.allowances):
            raise BudgetError(
                f"The run has used its {allowed:,} model calls. Accept to allow {limits.model_calls:,} more."
            )
        if limits.cost and run.cost >= limits.cost * run.allowances:
            raise BudgetError(
                f"The run has cost {run.cost:,.2f}, its limit. Accept to allow {limits.cost:,.2f} more."
            )
        tx.spending.count_calls(self.run_id, 1)
        return None
