"""Webhooks and the collector. A background process sends to them, so that a dead one delays nothing."""

import asyncio
from contextlib import suppress

from migrator.api.background import detach
from migrator.api.resources import Resources
from migrator.api.secrets import secret
from migrator.core.errors import MigratorError, StoreError
from migrator.extras import needs_extra
from migrator.formats.redaction import Redactor
from migrator.notifications.delivery import NOTABLE, Sender, Subscription
from migrator.store import Tx

_LOOK_SECONDS = 1
_SPAWN_SECONDS = 5


class Notifier:
    def __init__(self, resources: Resources) -> None:
        self._resources, self._config = resources, resources.config.config
        self.outlets = [Subscription(f"webhooks.{name}", kinds=NOTABLE) for name in self._config.webhooks]
        self.outlets += (
            [Subscription("otel"), Subscription("otel.calls", "operations")] if self._config.otel else []
        )

    def register(self, tx: Tx) -> None:
        for outlet in self.outlets:
            tx.outlets.register(outlet.name, outlet.stream)

    async def nudge(self) -> bool:
        """Starts a sender if there is anything for one to do. It never fails."""
        if self.outlets:
            with suppress(StoreError):
                if await (await self._resources.store()).read(self._any_due):
                    detach(self._resources, "notify", "--background")
                    return True
        return False

    def _any_due(self, tx: Tx) -> bool:
        return any(outlet.due(tx) for outlet in self.outlets)

    async def keep_nudging(self) -> None:
        while self.outlets:
            started = await self.nudge()
            await asyncio.sleep(_SPAWN_SECONDS if started else _LOOK_SECONDS)

    def sender(self, outlet: Subscription) -> Sender:
        redact = Redactor(self._config.redact)
        if self._config.otel and outlet.name.startswith("otel"):
            with needs_extra("otel", "[otel]"):
                from migrator.notifications.otel import Collector
            return Collector(self._config.otel.endpoint, redact)
        from migrator.notifications.webhooks import Webhook

        settings = self._config.webhooks[name := outlet.name.partition(".")[2]]
        url = settings.url or secret(f"{outlet.name}.url_env", settings.url_env) or ""
        key = secret(f"{outlet.name}.secret_env", settings.secret_env)
        return Webhook(name, url, key, redact, slack=settings.format == "slack")

    async def flush(self, *, at_once: bool) -> dict[str, int | MigratorError]:
        """How many each outlet was sent, or why not all."""
        store = await self._resources.store()

        async def one(outlet: Subscription) -> int | MigratorError:
            try:
                return await outlet.flush(store, self.sender(outlet), at_once=at_once)
            except MigratorError as error:
                return error

        return dict(
            zip((o.name for o in self.outlets), await asyncio.gather(*map(one, self.outlets)), strict=True)
        )
