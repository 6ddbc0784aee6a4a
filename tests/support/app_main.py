"""An app that takes its orders as JSON lines. It uses only the public API, so it runs on any release."""

import json
import os
import sys
import threading
import time
from contextlib import ExitStack

SKEW = float(sys.argv[1])
true_time = time.time
time.time = lambda: true_time() + SKEW

import migrator  # noqa: E402 - it must see the wrong clock from the start

connections, turns = {}, {}
printing = threading.Lock()


def connect(store, target, **options):
    stack = ExitStack()
    connections[target] = stack.enter_context(migrator.connect_sync(store, target=target, **options)), stack


def disconnect(target):
    connections.pop(target)[1].close()


def begin(target, session, **turn_options):
    stack = ExitStack()
    turn = stack.enter_context(connections[target][0].turn(session, **turn_options))
    turns[target, session] = turn, stack
    return turn.instructions.prompt


def end(target, session, messages):
    turn, stack = turns.pop((target, session))
    with stack:
        turn.record(messages)


def turn_in_a_child(store, target, session, messages, turn_options=None, **options):
    """Returns whether the child had its turn."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    try:
        with (
            migrator.connect_sync(store, target=target, **options) as pins,
            pins.turn(session, **turn_options or {}) as turn,
        ):
            turn.record(messages)
        os._exit(0)
    finally:
        os._exit(1)


def where():
    return migrator.__file__


def obey(number, order, arguments):
    try:
        answer = {"result": globals()[order](**arguments)}
    except Exception as error:  # noqa: BLE001 - the test decides what that means
        answer = {"error": repr(error), "of_the_store": isinstance(error, migrator.StoreError)}
    with printing:
        print(json.dumps([number, answer]), flush=True)


for line in sys.stdin:
    threading.Thread(target=obey, args=json.loads(line), daemon=True).start()
