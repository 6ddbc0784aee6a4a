"""Sets the demo up in a temporary folder, and removes all of it afterwards."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Iterator, Sequence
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
from migrator.core.runs import Run, RunStatus
from migrator.demo.agent import Agent
from migrator.demo.model_server import serve_model
from migrator.demo.seed_sessions import make_seed_chats
from migrator.demo.shop import TOOLS, Shop
from migrator.demo.traffic import Traffic

_SEED = 7
_FOLLOW_SECONDS = 0.25
_HOOK_TIMEOUT = 30


@dataclass(frozen=True, slots=True)
class DemoEnvironment:
    """A demo environment is a temporary project with its store, its three runbooks and its live traffic."""

    folder: Path
    migrator: Migrator
    traffic: Traffic

    @property
    def good_runbook(self) -> Path:
        return self.folder / "runbooks" / "1-longer-returns.yaml"

    @property
    def bad_runbook(self) -> Path:
        return self.folder / "runbooks" / "2-privacy-wording.yaml"

    @property
    def canary_runbook(self) -> Path:
        return self.folder / "runbooks" / "3-friendly-sign-off.yaml"

    async def follow_runs(self) -> None:
        """Bring the traffic's rate and the two bad runbooks into line with the runs so far."""
        runs = await self.migrator.runs.all()
        self.traffic.busy = any(run.status is RunStatus.RUNNING for run in runs)
        for runbook in (self.bad_runbook, self.canary_runbook):
            with suppress(FileNotFoundError):  # the operator may delete one, and play the other
                self._rebase(runbook, _live_prompt_name(runs))

    def _rebase(self, runbook: Path, prompt_name: str) -> None:
        """Make a runbook start from the live prompt, so that the runbooks work in any order."""
        text = runbook.read_text("utf-8")
        rebased = re.sub(r"support-v[12]", prompt_name, text)
        if rebased != text:
            draft = self.folder / "rebased"
            draft.write_text(rebased, "utf-8")
            draft.replace(runbook)


def _live_prompt_name(runs: Sequence[Run]) -> str:
    """Return which version of the prompt is the default now."""
    for run in runs:
        switched_default = run.prior_default_digest and run.status is not RunStatus.ROLLED_BACK
        if switched_default and run.migration.new.label == "support-v2":
            return "support-v2"
    return "support-v1"


@asynccontextmanager
async def demo_environment(*, traffic: bool = True) -> AsyncIterator[DemoEnvironment]:
    """Set up the demo's sessions, model and traffic, which run on the caller's event loop until the block ends.

    With `traffic=False` the sessions are the same every time. No customer speaks and no pending tool call
    is answered until `traffic.start()` is called.
    """
    async with AsyncExitStack() as stack:
        stack.enter_context(_without_proxies())
        base_url = await stack.enter_async_context(serve_model())
        folder = stack.enter_context(_temporary_project(base_url))

        random = Random(_SEED)
        shop = Shop(random)
        prompt = (folder / "runbooks" / "prompts" / "support-v1.md").read_text("utf-8")
        instructions = Instructions(normalize_prompt(prompt), TOOLS)
        seeded = await make_seed_chats(instructions, shop, random)
        seeded.write(folder / "conversations.jsonl", instructions)

        store = f"sqlite:///{folder / '.migrator' / 'store.db'}"
        migrator = await stack.enter_async_context(Migrator(folder / "migrator.toml", store=store))
        stack.callback(end_detached, migrator.resources)
        await migrator.imports().import_traces([folder / "conversations.jsonl"])

        pins = await stack.enter_async_context(connect(store, timeout=_HOOK_TIMEOUT, spool=folder / "spool"))
        agent = Agent(migrator.models.live("agent"), shop)
        environment = DemoEnvironment(folder, migrator, Traffic(pins, agent, seeded.regulars, random))
        stack.push_async_callback(environment.traffic.stop)
        if traffic:
            environment.traffic.start()
        stack.push_async_callback(_cancel, asyncio.create_task(_keep_following_runs(environment)))
        yield environment


@contextmanager
def _without_proxies() -> Iterator[None]:
    """Turn HTTP proxies off until the block ends, so that the model on loopback can be reached.

    It changes `os.environ`, since that is what HTTP clients read and background drivers inherit.
    """
    saved = {name: os.environ.pop(name) for name in list(os.environ) if name.lower().endswith("_proxy")}
    os.environ["no_proxy"] = "*"  # for a proxy that the system's settings name
    try:
        yield
    finally:
        os.environ.pop("no_proxy", None)
        os.environ.update(saved)


@contextmanager
def _temporary_project(base_url: str) -> Iterator[Path]:
    """Copy the demo's project to a temporary folder, with the model's URL filled in, and yield the folder."""
    try:
        temporary = TemporaryDirectory(prefix="migrator-demo-")
    except OSError as error:
        hint = "Set TMPDIR to a folder that you can write to."
        raise InputError(f"The demo needs a temporary folder: {error.strerror}.", hint=hint) from None
    with temporary as name, as_file(files("migrator.demo") / "project") as templates:
        for template in filter(Path.is_file, templates.rglob("*")):
            path = Path(name, template.relative_to(templates))
            path.parent.mkdir(parents=True, exist_ok=True)
            text = Template(template.read_text("utf-8")).safe_substitute(base_url=base_url)
            path.write_text(text, "utf-8")
        yield Path(name)


async def _keep_following_runs(environment: DemoEnvironment) -> None:
    while True:
        with suppress(StoreError, OSError, UnicodeError):  # the operator may edit or delete the runbook
            await environment.follow_runs()
        await asyncio.sleep(_FOLLOW_SECONDS)


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])
