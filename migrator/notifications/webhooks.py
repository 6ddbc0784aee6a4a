"""Posts events to a webhook, as plain JSON or as Slack messages, signed by the Standard Webhooks specification."""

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
_MAX_SLACK_LINES = 20
_TIMEOUT_SECONDS = 10
_NOTICE_TYPES = {"held": "hold", "reverted": "session_rolled_back"}


class Webhook:
    """The `Sender` for one webhook. Its errors and log lines never include the URL, which may be a secret."""

    def __init__(self, name: str, url: str, secret: str | None, redact: Redactor, *, slack: bool) -> None:
        self._name = name
        self._url = url
        self._key = _signing_key(name, secret or "")
        self._redact = redact
        self._slack = slack
        self.batch_size = _MAX_SLACK_LINES if slack else 1

    async def send(self, operations: Sequence[Operation]) -> None:
        notices = self._redact(list(map(_to_notice, operations)))
        body = notices[0]
        if self._slack:
            body = {"text": "\n".join(map(_slack_line, notices)), "mrkdwn": False}
        try:
            client = httpx.AsyncClient(timeout=_TIMEOUT_SECONDS)
        except (ValueError, httpx.InvalidURL):  # its message could quote a password
            raise OutageError(
                f"Webhook `{self._name}` is unreachable: a proxy in HTTP_PROXY, HTTPS_PROXY or ALL_PROXY cannot be used."
            ) from None
        async with client:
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
                asyncio.timeout(_TIMEOUT_SECONDS),
                client.stream("POST", self._url, content=body, headers=headers) as response,
            ):
                status = response.status_code
        except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
            raise OutageError(f"Webhook `{self._name}` is unreachable ({type(error).__name__}).") from None
        if status in (400, 413, 422):  # a retry would fail again, and delay every later notice
            log.warning("Webhook `%s` refused a notice with %d, and it is dropped.", self._name, status)
        elif status >= 300:
            raise OutageError(f"Webhook `{self._name}` answered {status}.")


def _signing_key(webhook_name: str, secret: str) -> bytes:
    """Returns the key in a secret, which is base64 after the prefix `whsec_` and plain text otherwise."""
    if not secret.startswith("whsec_"):
        return secret.encode()
    try:
        return base64.b64decode(secret.removeprefix("whsec_"), validate=True)
    except binascii.Error:
        raise InputError(
            f"The secret of webhook `{webhook_name}` begins with whsec_, and the rest is not base64."
        ) from None


def _to_notice(operation: Operation) -> JsonObject:
    """Returns the JSON that a webhook gets for one audit event."""
    attributes = operation.attributes
    session_id = attributes.get("gen_ai.conversation.id")
    notice_type = _NOTICE_TYPES.get(operation.name, operation.name)
    if operation.name == "held" and session_id:
        notice_type = "ticket"
    return {
        "id": operation.id,
        "type": notice_type,
        "at": iso_time(operation.at),
        "run": attributes["migrator.run"],
        "target": attributes["migrator.target"],
        "session": session_id,
        "actor": attributes["migrator.actor"],
        "detail": attributes["migrator.detail"],
    }


def _slack_line(notice: JsonObject) -> str:
    """Describes a notice on one line. The line is escaped, so that a session's id cannot mention a channel."""
    what = notice["type"].replace("_", " ")
    if notice["session"]:
        what += f" {notice['session']}"
    line = f"migrator: run {notice['run']} on {notice['target']}: {what}. {notice['detail']}"
    return html.escape(line.strip(), quote=False)
