"""Sets the staging fleet up in a folder of its own, and leaves nothing of it behind."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from importlib.resources import as_file, files
from pathlib import Path
from random import Random
from string import Template
from tempfile import TemporaryDirectory

from migrator import connect
from migrator.api import Migrator
from migrator.api.background import end_detached
from migrator.core.errors import InputError, StoreError
from migrator.core.instructions import Instructions, normalize_prompt
from migrator.core.runs import RunStatus
from migrator.demo.agent import Agent
from migrator.demo.model_server import serve_model
from migrator.demo.seed_sessions import seed
from migrator.demo.shop import TOOLS, Shop
from migrator.demo.traffic import Traffic

_SEED = 7
_FOLLOW_SECONDS = 0.25
_HOOK_TIMEOUT = 30


@dataclass(frozen=True, slots=True)
class Stage:
    folder: Path
    migrator: Migrator
    traffic: Traffic

    @property
    def good_runbook(self) -> Path:
        return self.folder / "runbooks" / "1-longer-returns.yaml"

    @property
    def bad_runbook(self) -> Path:
        return self.folder / "runbooks" / "2-privacy-wording.yaml"

    async def follow_runs(self) -> None:
        """Sets the traffic's pace, and rebases the bad change on the live prompt, as its author would."""
        runs = await self.migrator.runs.all()
        self.traffic.brisk = any(run.status is RunStatus.RUNNING for run in runs)
        switched = (
            run for run in runs if run.prior_default_digest and run.status is not RunStatus.ROLLED_BACK
        )
        live = (
            "support-v2" if any(run.migration.new.label == "support-v2" for run in switched) else "support-v1"
        )
        text = self.bad_runbook.read_text("utf-8")
        if (rebased := re.sub(r"support-v[12]", live, text)) != text:
            draft = self.folder / "rebased"
            draft.write_text(rebased, "utf-8")
            draft.replace(self.bad_runbook)


@asynccontextmanager
async def staging(*, traffic: bool = True) -> AsyncIterator[Stage]:
    """A fleet, its model and its traffic, which run on the caller's event loop until the block ends.

    Without `traffic` the fleet is the same every time. No customer speaks and no awaited call is answered,
    until `stage.traffic.start()`.
    """
    async with AsyncExitStack() as stack:
        stack.enter_context(_without_proxies())
        base_url = await stack.enter_async_context(serve_model())
        folder = stack.enter_context(_project(base_url))

        random = Random(_SEED)
        shop = Shop(random)
        prompt = (folder / "runbooks" / "prompts" / "support-v1.md").read_text("utf-8")
        first = Instructions(normalize_prompt(prompt), TOOLS)
        seeded = await seed(first, shop, random)
        seeded.write(folder / "conversations.jsonl", first)

        store = f"sqlite:///{folder / '.migrator' / 'store.db'}"
        migrator = await stack.enter_async_context(Migrator(folder / "migrator.toml", store=store))
        stack.callback(end_detached, migrator.resources)
        await migrator.sessions().import_traces([folder / "conversations.jsonl"])

        pins = await stack.enter_async_context(connect(store, timeout=_HOOK_TIMEOUT, spool=folder / "spool"))
        agent = Agent(migrator.models.live("agent"), shop)
        stage = Stage(folder, migrator, Traffic(pins, agent, seeded.regulars, random))
        stack.push_async_callback(stage.traffic.stop)
        if traffic:
            stage.traffic.start()
        stack.push_async_callback(_cancel, asyncio.create_task(_keep_following(stage)))
        yield stage


@contextmanager
def _without_proxies() -> Iterator[None]:
    """In the environment itself, since that is what HTTP clients read and detached drivers inherit."""
    saved = {name: os.environ.pop(name) for name in list(os.environ) if name.lower().endswith("_proxy")}
    os.environ["no_proxy"] = "*"  # for a proxy that the system's settings name
    try:
        yield
    finally:
        os.environ.pop("no_proxy", None)
        os.environ.update(saved)


@contextmanager
def _project(base_url: str) -> Iterator[Path]:
    try:
        temporary = TemporaryDirectory(prefix="migrator-demo-")
    except OSError as error:
        hint = "Set TMPDIR to a folder that you can write to."
        raise InputError(f"The demo needs a temporary folder: {error.strerror}.", hint=hint) from None
    with temporary as name, as_file(files("migrator.demo") / "project") as templates:
        for template in filter(Path.is_file, templates.rglob("*")):
            path = Path(name, template.relative_to(templates))
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(Template(template.read_text("utf-8")).safe_substitute(base_url=base_url), "utf-8")
        yield Path(name)


async def _keep_following(stage: Stage) -> None:
    while True:
        with suppress(StoreError, OSError, UnicodeError):  # the runbook is the operator's to edit or delete
            await stage.follow_runs()
        await asyncio.sleep(_FOLLOW_SECONDS)


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
