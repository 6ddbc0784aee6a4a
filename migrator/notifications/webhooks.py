"""Webhooks, as plain JSON or in Slack's form, signed as the Standard Webhooks specification has it."""

import asyncio
import base64
import binascii
import hmac
import html
import logging
import time
from collections.abc import Sequence

import httpx
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from migrator.core.errors import InputError, OutageError
from migrator.core.operations import Operation
from migrator.core.values import JsonObject, iso_time, to_json
from migrator.formats.redaction import Redactor

log = logging.getLogger("migrator.notify")
_SLACK_LINES = 20
_SECONDS = 10
_TYPES = {"held": "hold", "reverted": "session_rolled_back"}


class Webhook:
    """No message names its address, which may be a secret."""

    def __init__(self, name: str, url: str, secret: str | None, redact: Redactor, *, slack: bool) -> None:
        self._name, self._url, self._redact, self._slack = name, url, redact, slack
        self.batch = _SLACK_LINES if slack else 1
        try:
            encoded = (secret or "").startswith("whsec_")
            self._key = (
                base64.b64decode((secret or "")[6:], validate=True) if encoded else (secret or "").encode()
            )
        except binascii.Error:
            raise InputError(
                f"The secret of webhook `{name}` begins with whsec_, and the rest is not base64."
            ) from None

    async def send(self, operations: Sequence[Operation]) -> None:
        notices = self._redact(list(map(_notice, operations)))
        body = {"text": "\n".join(map(_line, notices)), "mrkdwn": False} if self._slack else notices[0]
        async with httpx.AsyncClient(timeout=_SECONDS) as client:
            await self._post(client, operations[-1].id, to_json(body))

    @retry(
        retry=retry_if_exception_type(OutageError),
        stop=stop_after_attempt(5),
        wait=wait_exponential(0.5),
        reraise=True,
    )
    async def _post(self, client: httpx.AsyncClient, notice_id: str, body: str) -> None:
        now = str(int(time.time()))
        headers = {"content-type": "application/json", "webhook-id": notice_id, "webhook-timestamp": now}
        if self._key:
            signature = hmac.digest(self._key, f"{notice_id}.{now}.{body}".encode(), "sha256")
            headers["webhook-signature"] = f"v1,{base64.b64encode(signature).decode()}"
        try:
            # Only the status matters. The body is never read, so it can be neither endless nor slow.
            async with (
                asyncio.timeout(_SECONDS),
                client.stream("POST", self._url, content=body, headers=headers) as response,
            ):
                status = response.status_code
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            raise OutageError(f"Webhook `{self._name}` is unreachable ({type(error).__name__}).") from None
        if status in (400, 413, 422):  # sent again it would fail again, and hold up all that follow
            log.warning("Webhook `%s` refused a notice with %d, and it is dropped.", self._name, status)
        elif status >= 300:
            raise OutageError(f"Webhook `{self._name}` answered {status}.")


def _notice(operation: Operation) -> JsonObject:
    told = operation.attributes
    session_id = told.get("gen_ai.conversation.id")
    return {
        "id": operation.id,
        "type": "ticket"
        if operation.name == "held" and session_id
        else _TYPES.get(operation.name, operation.name),
        "at": iso_time(operation.at),
        "run": told["migrator.run"],
        "target": told["migrator.target"],
        "session": session_id,
        "actor": told["migrator.actor"],
        "detail": told["migrator.detail"],
    }


def _line(notice: JsonObject) -> str:
    """Escaped, so that a session's id cannot mention a channel."""
    what = " ".join(filter(None, (notice["type"].replace("_", " "), notice["session"])))
    told = f"migrator: run {notice['run']} on {notice['target']}: {what}. {notice['detail']}"
    return html.escape(told.strip(), quote=False)
