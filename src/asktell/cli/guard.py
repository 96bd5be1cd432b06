"""Runs a command, and kills all that it started when it ends or when standard input closes.

Run as a script. Its input is a pipe from asktell, which closes however asktell ends, SIGKILL included.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress

SIGNAL_OFFSET = 128  # shells report death by signal n as the status 128 + n


def kill_tree(child: subprocess.Popen[bytes]) -> None:
    """Kills the child and what it started. Windows can find those only while the child lives."""
    if sys.platform != "win32":
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL)
    elif child.returncode is None:
        with suppress(OSError):
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(child.pid)], capture_output=True)
        child.kill()


def exit_status(returncode: int) -> int:
    """What to give `os._exit`, so that this process ends as the child did."""
    if returncode < 0:
        return SIGNAL_OFFSET - returncode
    # Windows has unsigned 32-bit statuses, and `os._exit` takes the same bits as a signed number.
    return int.from_bytes(returncode.to_bytes(4), signed=True)


def main() -> None:
    """Runs the command in `sys.argv`."""
    own_group = None if sys.platform == "win32" else 0
    try:
        child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, process_group=own_group)
    except OSError as error:
        sys.exit(str(error))

    def watch() -> None:
        os.read(0, 1)  # nothing is ever written, so this returns when the pipe closes
        kill_tree(child)

    threading.Thread(target=watch, daemon=True).start()
    returncode = child.wait()
    kill_tree(child)
    os._exit(exit_status(returncode))


if __name__ == "__main__":
    main()
