"""Apps in processes of their own: with a wrong clock, or with the hook of an earlier release."""

import itertools
import json
import os
import subprocess
import sys
import threading
from concurrent.futures import Future
from pathlib import Path

import migrator

FIRST_RELEASE = "8490b00"
CHECKOUT = Path(__file__).parents[2]


def install_release(folder, commit=FIRST_RELEASE):
    """Installs a release from this repository's history. Returns the folder to put on PYTHONPATH."""
    source = folder / "source"
    source.mkdir(parents=True)
    archive = subprocess.run(["git", "archive", commit], cwd=CHECKOUT, check=True, capture_output=True)
    subprocess.run(["tar", "-x"], cwd=source, input=archive.stdout, check=True)
    install = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", folder / "site", source]
    subprocess.run(install, check=True, capture_output=True)
    return folder / "site"


class App:
    """Its methods are those of `app_main.py`. They may be called from several threads at once."""

    def __init__(self, *, skew=0, release=None, log=None):
        script = Path(__file__).with_name("app_main.py")
        self._process = subprocess.Popen(
            [sys.executable, "-P", script, str(skew)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            bufsize=1,
            env={**os.environ, "PYTHONPATH": str(release or CHECKOUT)},
        )
        self._numbers = itertools.count()
        self._answers = {}
        self._sending = threading.Lock()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        assert Path(self.call("where")).is_relative_to(release or CHECKOUT)

    def _read(self):
        for line in self._process.stdout:
            number, answer = json.loads(line)
            waiting = self._answers.pop(number)
            if "error" in answer:
                kind = migrator.StoreError if answer["of_the_store"] else AssertionError
                waiting.set_exception(kind(answer["error"]))
            else:
                waiting.set_result(answer["result"])

    def send(self, order, **arguments):
        with self._sending:
            number = next(self._numbers)
            answer = self._answers[number] = Future()
            print(json.dumps([number, order, arguments]), file=self._process.stdin)
        return answer

    def call(self, order, **arguments):
        return self.send(order, **arguments).result(timeout=120)

    def connect(self, store, **options):
        self.call("connect", store=store, target="default", **options)
        return self

    def begin(self, session):
        return self.call("begin", target="default", session=session)

    def end(self, session, *messages):
        self.call("end", target="default", session=session, messages=messages)

    def say(self, session, text):
        """One turn. Returns the prompt that it was served."""
        prompt = self.begin(session)
        self.end(session, {"role": "user", "content": text}, {"role": "assistant", "content": "Noted."})
        return prompt

    def close(self):
        self._process.kill()
        self._process.wait()
        self._reader.join()
        self._process.stdin.close()
        self._process.stdout.close()
