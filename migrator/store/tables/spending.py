"""Stores what a run has spent on models, and the replies that it has paid for."""

import json
from dataclasses import asdict

from migrator.core.models import Usage
from migrator.core.operations import Operation
from migrator.core.stored_records import read_stored_dataclass
from migrator.core.values import JsonObject, to_json
from migrator.store.sql import TableBase, and_equals


class SpendingTable(TableBase):
    """Reads and writes a run's model usage and stored replies, and a record of each call without its text."""

    def add_calls(self, run_id: str, calls: int) -> None:
        """Adds to the run's number of model calls. `calls` may be negative."""
        self.sql.run("UPDATE runs SET model_calls = model_calls + ? WHERE id = ?", calls, run_id)

    def add_usage(self, run_id: str, usage: Usage) -> None:
        """Adds to the run's tokens and cost."""
        self.sql.run(
            "UPDATE runs SET input_tokens = input_tokens + ?, output_tokens = output_tokens + ?, cost = cost + ?"
            " WHERE id = ?",
            *(usage.input_tokens, usage.output_tokens, usage.cost, run_id),
        )

    def add_reply(self, now: float, run_id: str, session_id: str, key: str, reply: JsonObject) -> None:
        statement = """INSERT INTO model_replies (run_id, session_id, call_key, at, body)
            VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"""
        self.sql.run(statement, run_id, session_id, key, now, to_json(reply))

    def reply(self, run_id: str, session_id: str, key: str) -> JsonObject | None:
        query = "SELECT body FROM model_replies WHERE run_id = ? AND session_id = ? AND call_key = ?"
        body = self._value(query, run_id, session_id, key)
        return json.loads(body) if body else None

    def replies(self, run_id: str, session_id: str) -> JsonObject:
        query = "SELECT call_key, body FROM model_replies WHERE run_id = ? AND session_id = ? ORDER BY at"
        return {key: json.loads(body) for key, body in self.sql.rows(query, run_id, session_id)}

    def add_operation(self, run_id: str, session_id: str, operation: Operation) -> None:
        statement = """INSERT INTO operations (seq, run_id, session_id, body)
            SELECT coalesce(max(seq), 0) + 1, ?, ?, ? FROM operations"""
        self.sql.run(statement, run_id, session_id, to_json(asdict(operation)))

    def operations(self, run_id: str | None, after: int, limit: int) -> list[tuple[int, Operation]]:
        """Returns the model calls that follow number `after`, each with its number, from one run or else from all."""
        only, values = and_equals("run_id", run_id or None)
        query = f"SELECT seq, body FROM operations WHERE seq > ?{only} ORDER BY seq LIMIT ?"
        return [
            (seq, read_stored_dataclass(Operation, json.loads(body)))
            for seq, body in self.sql.rows(query, after, *values, limit)
        ]
