"""Runs a server that tells its CPU seconds and peak memory whenever it is sent a line: `metered MODULE ARGUMENTS`."""

import resource
import runpy
import sys
import threading
import time


def report():
    for _ in sys.stdin:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print("used", time.process_time(), peak / (1e6 if sys.platform == "darwin" else 1e3), flush=True)


if __name__ == "__main__":
    threading.Thread(target=report, daemon=True).start()
    del sys.argv[0]
    runpy.run_module(sys.argv[0], run_name="__main__")
