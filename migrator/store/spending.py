"""What a run has spent on models, and the replies that it has paid for."""

import json
from dataclasses import asdict

from migrator.core.messages import Message
from migrator.core.models import Reply, Usage
from migrator.core.values import to_json
from migrator.store.sql import Tables


class Spending(Tables):
    def count_calls(self, run_id: str, calls: int) -> None:
        self.sql.run("UPDATE runs SET model_calls = model_calls + ? WHERE id = ?", calls, run_id)

    def add_reply(self, now: float, run_id: str, session_id: str, key: str, reply: Reply) -> None:
        usage = reply.usage
        self.sql.run(
            "UPDATE runs SET input_tokens = input_tokens + ?, output_tokens = output_tokens + ?, cost = cost + ?"
            " WHERE id = ?",
            *(usage.input_tokens, usage.output_tokens, usage.cost, run_id),
        )
        body = {**asdict(reply), "message": reply.message.raw}
        self.sql.run(
            "INSERT INTO model_replies VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING",
            *(run_id, session_id, key, now, to_json(body)),
        )

    def reply(self, run_id: str, session_id: str, key: str) -> Reply | None:
        query = "SELECT body FROM model_replies WHERE run_id = ? AND session_id = ? AND call_key = ?"
        if not (body := self._value(query, run_id, session_id, key)):
            return None
        data = json.loads(body)
        typed = {
            "message": Message.parse(data["message"]),
            "usage": Usage(**data["usage"]),
            "notes": tuple(data["notes"]),
        }
        return Reply(**data | typed)
