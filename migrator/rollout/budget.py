"""Keeps a run's model calls within its limits, and stores each reply so that no finished call is paid for twice."""

import time
from dataclasses import dataclass
from functools import partial

from migrator.core.costs import format_cost
from migrator.core.errors import BudgetError, MigratorError, OutageError, RejectedError
from migrator.core.models import ModelRole, Reply, Request
from migrator.core.operations import model_call_operation, replay_attributes, reply_attributes
from migrator.core.runs import Run
from migrator.core.values import JsonObject
from migrator.rollout.context import JobContext
from migrator.store import Tx


@dataclass(frozen=True, slots=True)
class BudgetedModel:
    """A model that charges each call to a run, and answers a repeated request from the store."""

    context: JobContext
    role: ModelRole
    run: Run
    session_id: str
    attempt: str
    """The name of this piece of work, which is part of each stored reply's key.

    Work that is done again after a crash has the same name, and so gets the same replies. Work that a person
    retries has a new name, and gets new ones.
    """

    async def complete(self, request: Request) -> Reply:
        """Returns the stored reply, or else calls the model. Raises BudgetError if the run is at a limit."""
        model = self.context.model(self.role)
        store = self.context.store
        key = request.key(self.attempt)
        if stored := await store.write(self._find_reply_or_reserve, key):
            return Reply.from_data(stored)
        record = partial(self._record_call, key, time.time(), self._request_attributes(request))
        try:
            reply = await model.complete(request)
        except (OutageError, RejectedError) as error:
            await store.write(partial(record, error))
            raise
        # A job that was delivered twice gets two replies. Both deliveries go on with the one that was stored,
        # which is also the one that a bundle will contain.
        return Reply.from_data(await store.write(partial(record, reply)))

    def _request_attributes(self, request: Request) -> JsonObject:
        """Returns the OpenTelemetry attributes that are known before the call is made."""
        agent = self.run.migration.agent if self.role == "agent" else {}
        attributes = {
            "migrator.role": self.role,
            "migrator.work": f"{self.attempt} {request.draw}".strip(),
            "gen_ai.provider.name": agent.get("provider"),
            "gen_ai.request.model": request.instructions.model.get("name", agent.get("model")),
        }
        return {name: value for name, value in attributes.items() if value} | replay_attributes(request)

    def _record_call(
        self, key: str, began: float, attributes: JsonObject, outcome: Reply | MigratorError, tx: Tx
    ) -> JsonObject:
        """Records how a call ended and what it cost. Returns the reply that is now stored for it, if any."""
        run_id = self.run.id
        session_id = self.session_id
        if isinstance(outcome, Reply):
            tx.spending.add_usage(run_id, outcome.usage)
            tx.spending.add_reply(tx.now, run_id, session_id, key, outcome.to_data())
            attributes = attributes | reply_attributes(outcome)
        else:
            if isinstance(outcome, RejectedError):
                tx.spending.add_reply(tx.now, run_id, session_id, key, {"rejected": str(outcome)})
            else:
                tx.spending.add_calls(run_id, -1)  # An outage gives the reserved call back.
            attributes = attributes | {"error.type": type(outcome).__name__}
        operation = model_call_operation(self.run, session_id, key, began, tx.now, attributes)
        tx.spending.add_operation(run_id, session_id, operation)
        return tx.spending.reply(run_id, session_id, key) or {}

    def _find_reply_or_reserve(self, tx: Tx, key: str) -> JsonObject | None:
        """Returns the stored reply, or else counts one call against the run's limits and returns None.

        The call is counted before it is made, so that concurrent ones cannot overshoot the limit.
        """
        if reply := tx.spending.reply(self.run.id, self.session_id, key):
            return reply
        _require_budget(tx.runs.get(self.run.id))
        tx.spending.add_calls(self.run.id, 1)
        return None


def _require_budget(run: Run) -> None:
    limits = run.runbook.limits
    if limits.model_calls:
        allowed = limits.model_calls * run.allowances
        if run.model_calls >= allowed:
            raise BudgetError(
                f"The run has used its {allowed:,} model calls. Accept to allow {limits.model_calls:,} more."
            )
    if limits.cost and run.cost >= limits.cost * run.allowances:
        spent = format_cost(run.cost, run.migration.currency)
        more = format_cost(limits.cost, run.migration.currency)
        raise BudgetError(f"The run has cost {spent}, its limit. Accept to allow {more} more.")
