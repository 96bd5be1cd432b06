"""Runs a command, and kills all that it started when it ends or when standard input closes.

Run as a script. Its input is a pipe from asktell, which closes however asktell ends, SIGKILL included.
"""

import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress


def main() -> None:
    try:
        child = subprocess.Popen(
            sys.argv[1:], stdin=subprocess.DEVNULL, process_group=0 if os.name == "posix" else None
        )
    except OSError as error:
        sys.exit(str(error))

    def kill() -> None:
        with suppress(OSError):
            os.killpg(child.pid, signal.SIGKILL) if os.name == "posix" else child.kill()

    def watch() -> None:
        os.read(0, 1)
        kill()

    threading.Thread(target=watch, daemon=True).start()
    status = child.wait()
    kill()
    os._exit(status if status >= 0 else 128 - status)


if __name__ == "__main__":
    main()
