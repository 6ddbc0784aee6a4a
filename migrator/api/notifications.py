"""Sends events to webhooks and to the OpenTelemetry collector.

A background process does the sending, so that a receiver which is down delays no command.
"""

import asyncio
from contextlib import suppress

from migrator.api.background import detach
from migrator.api.resources import Resources
from migrator.api.secrets import read_secret
from migrator.core.errors import MigratorError, StoreError
from migrator.extras import needs_extra
from migrator.formats.redaction import Redactor
from migrator.notifications.delivery import WEBHOOK_EVENT_KINDS, Sender, Subscription
from migrator.store import Tx

_POLL_SECONDS = 1
_SECONDS_BETWEEN_STARTS = 5


class Notifier:
    """Gets events to the subscriptions that the config sets up."""

    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._config = resources.config.config
        self.subscriptions = [
            Subscription(f"webhooks.{name}", kinds=WEBHOOK_EVENT_KINDS) for name in self._config.webhooks
        ]
        if self._config.otel:
            self.subscriptions += [Subscription("otel"), Subscription("otel.calls", "operations")]

    def register(self, tx: Tx) -> None:
        """Records each subscription in the store, so that it is sent the events from here on."""
        for subscription in self.subscriptions:
            tx.subscriptions.register(subscription.name, subscription.stream)

    async def send_in_background(self) -> bool:
        """Starts a background sender if anything is due, and returns whether it did. It never fails."""
        if not self.subscriptions:
            return False
        with suppress(StoreError):
            if await self._resources.read(self._any_due):
                detach(self._resources, "notify", "--background")
                return True
        return False

    def _any_due(self, tx: Tx) -> bool:
        return any(subscription.due(tx) for subscription in self.subscriptions)

    async def keep_sending_in_background(self) -> None:
        """Starts a background sender whenever something is due, until it is cancelled."""
        while self.subscriptions:
            if await self.send_in_background():
                await asyncio.sleep(_SECONDS_BETWEEN_STARTS)
            else:
                await asyncio.sleep(_POLL_SECONDS)

    def make_sender(self, subscription: Subscription) -> Sender:
        """Builds a subscription's sender. Raises InputError if a secret or an extra is missing."""
        redact = Redactor(self._config.redact)
        if self._config.otel and subscription.name.startswith("otel"):
            with needs_extra("otel", "[otel]"):
                from migrator.notifications.otel import Collector
            return Collector(self._config.otel.endpoint, redact)
        from migrator.notifications.webhooks import Webhook

        name = subscription.name.removeprefix("webhooks.")
        settings = self._config.webhooks[name]
        url = settings.url or read_secret(f"{subscription.name}.url_env", settings.url_env) or ""
        key = read_secret(f"{subscription.name}.secret_env", settings.secret_env)
        return Webhook(name, url, key, redact, slack=settings.format == "slack")

    async def flush(self, *, at_once: bool) -> dict[str, int | MigratorError]:
        """Sends what is waiting. Returns, for each subscription, how many it was sent or the error that stopped it."""
        store = await self._resources.store()

        async def flush_one(subscription: Subscription) -> tuple[str, int | MigratorError]:
            try:
                sent = await subscription.flush(store, self.make_sender(subscription), at_once=at_once)
            except MigratorError as error:
                return subscription.name, error
            return subscription.name, sent

        return dict(await asyncio.gather(*map(flush_one, self.subscriptions)))
