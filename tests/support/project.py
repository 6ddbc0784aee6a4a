"""An operator's folder, worked through the command line."""

import asyncio
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import chdir, closing, contextmanager, suppress
from dataclasses import dataclass

import psycopg
from click.testing import CliRunner

import migrator
from migrator.api import Migrator
from migrator.cli.root import root
from tests.support import desk

PROMPTS = {"v1": desk.V1, "v2": desk.V2, "v3": desk.V3, "refusing": desk.REFUSING}
ONE_WAVE = [{"migrate": "100%"}, "switch_default"]


@dataclass
class Done:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def eventually(condition, seconds=90):
    """Waits for something that must come. The limit is there to end a failing test, not to time a passing one."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


class Project:
    def __init__(self, folder, agent, postgres_url=None):
        self.folder = folder
        self.agent = agent
        self.store = folder / ".migrator" / "store.db"
        self.url = postgres_url or f"sqlite:///{self.store}"
        self.on_postgres = bool(postgres_url)
        self.edited = False
        """Set by a test that alters the tables itself, which `verify` must then find."""
        self._processes = []
        self.configure()
        for name, prompt in PROMPTS.items():
            self.write(f"{name}.md", prompt + "\n")

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def configure(self, *, analyst=None, agent_url=None, agent="", target="", top=""):
        text = f'store = "{self.url}"\n' * self.on_postgres + f"{top}\n[targets.default]\n{target}\n"
        text += f'[models.agent]\nbase_url = "{agent_url or self.agent.url}"\nmodel = "m"\n{agent}\n'
        if analyst:
            text += f'[models.analyst]\nbase_url = "{analyst.url}"\nmodel = "a"\n'
        self.write("migrator.toml", text)

    def traces(self, conversations, name="traces.jsonl"):
        return self.write(name, "".join(json.dumps(conversation) + "\n" for conversation in conversations))

    def load(self, conversations):
        """Imports the conversations. `import` takes no default from a single one, so its instructions are adopted."""
        imported = self.ok("import", self.traces(conversations))
        if imported["sessions"] == 1 and not imported["default"]:
            [(body,)] = self.sql("SELECT max(body) FROM instructions")
            if body:
                given = {part: value for part, value in json.loads(body).items() if value}
                self.ok("adopt", "--instructions", self.write("adopted.json", json.dumps(given)))
        return imported

    def runbook(self, steps=ONE_WAVE, *, old="v1.md", new="v2.md", **more):
        keys = {
            "version": 1,
            "name": "change",
            "reason": "A test.",
            "from": old,
            "to": new,
            "steps": steps,
            **more,
        }
        return self.write(
            "runbook.yaml", "".join(f"{key}: {json.dumps(value)}\n" for key, value in keys.items())
        )

    def cli(self, *arguments):
        """In this process, which is quicker. Anything that is not an exit is a bug, and fails the test."""
        with chdir(self.folder):
            done = CliRunner().invoke(root, list(map(str, arguments)), catch_exceptions=False)
        return Done(done.exit_code, done.stdout, done.stderr)

    def ok(self, *arguments, code=0):
        done = self.cli(*arguments, "--json")
        assert done.code == code, done.out + done.err
        return done.json

    def run(self, *arguments, code=0, **keys):
        return self.ok("run", self.runbook(*arguments, **keys), "--yes", "--foreground", code=code)

    def resume(self, code=0):
        return self.ok("resume", "last", "--foreground", code=code)

    def status(self, run="last"):
        return self.ok("status", run)

    def spawn(self, *arguments, **options):
        command = [sys.executable, "-m", "migrator", *map(str, arguments)]
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            **options,
        )
        self._processes.append(process)
        return process

    def hook(self, **options):
        return migrator.connect_sync(self.url, **options)

    def say(self, session_id, *messages, **options):
        """One turn through the hook. Returns the prompt that it was served."""
        with self.hook() as pins, pins.turn(session_id, **options) as turn:
            turn.record(messages or [desk.user("Hello."), desk.agent("Noted.")])
            return turn.instructions.prompt

    def pinned(self):
        """The prompt that each session is pinned to."""
        sessions = self.ok("sessions")
        one_of_each = {session["instructions"]: session["id"] for session in sessions}
        prompts = {
            digest: digest and self.ok("show", id_)["instructions"]["prompt"]
            for digest, id_ in one_of_each.items()
        }
        return {session["id"]: prompts[session["instructions"]] for session in sessions}

    def transcripts(self):
        """Each session's messages, as `show` gives them, without a command for each."""

        async def read():
            async with Migrator(self.folder / "migrator.toml") as opened:
                fleet = opened.sessions("default")
                shown = [await fleet.show(row.id) async for page in fleet.pages() for row in page]
            return [view.transcript for view in shown]

        return {
            one.session_id: [message.raw for message in one.history.messages] for one in asyncio.run(read())
        }

    def said(self, session_id):
        """What the user has said in a session, in order."""
        shown = self.cli("show", session_id, "--json")
        messages = shown.json["messages"] if shown.code == 0 else []
        return [message["content"] for message in messages if message["role"] == "user"]

    def prompts(self):
        return set(self.pinned().values())

    def empty_the_store(self):
        if self.on_postgres:
            self.sql("DROP SCHEMA public CASCADE")
            self.sql("CREATE SCHEMA public")
        shutil.rmtree(self.store.parent, ignore_errors=True)

    def sql(self, statement, *values):
        if self.on_postgres:
            with psycopg.connect(self.url, autocommit=True) as connection:
                cursor = connection.execute(statement.replace("%", "%%").replace("?", "%s"), values)
                return cursor.fetchall() if cursor.description else []
        with closing(sqlite3.connect(self.store, timeout=30, isolation_level=None)) as connection:
            return connection.execute(statement, values).fetchall()

    @contextmanager
    def locked(self):
        """Holds the lock that every writer needs."""
        if self.on_postgres:
            with psycopg.connect(self.url) as other:
                other.execute("SELECT pg_advisory_xact_lock(%s)", [int.from_bytes(b"migrator")])
                yield
        else:
            with closing(sqlite3.connect(self.store, isolation_level=None, timeout=30)) as other:
                other.execute("BEGIN IMMEDIATE")
                yield

    def close(self):
        for process in self._processes:
            process.kill()
            process.communicate()
        if self.on_postgres or self.store.is_file():
            with suppress(sqlite3.Error, psycopg.Error):
                for (pid,) in self.sql("SELECT pid FROM leases WHERE expires_at > ?", time.time()):
                    if pid != os.getpid() and pid not in [process.pid for process in self._processes]:
                        with suppress(ProcessLookupError):
                            os.kill(pid, signal.SIGKILL)  # a detached driver of this project's own
