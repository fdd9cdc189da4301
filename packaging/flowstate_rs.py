"""Starts the `flow` binary that was installed with this module."""

import os
import signal
import subprocess
import sys
from importlib.metadata import files


def main() -> None:
    flow = next(str(file.locate()) for file in files("flowstate-rs") or [] if file.name in ("flow", "flow.exe"))
    command = [os.path.realpath(flow), *sys.argv[1:]]
    if sys.platform == "win32":
        # Windows cannot replace a process. Ctrl-C reaches both, and `flow` decides when to end.
        signal.signal(signal.SIGINT, lambda _number, _frame: None)
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
