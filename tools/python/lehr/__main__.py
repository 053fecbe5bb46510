"""Entry point of the `lehr` command: replaces this process with the bundled executable."""

import os
import signal
import sys

from lehr._program import EXECUTABLE


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if sys.argv[1:2] == ["import"]:
        os.environ.setdefault("LEHR_PYTHON", sys.executable)
    os.execv(EXECUTABLE, ["lehr", *sys.argv[1:]])


if __name__ == "__main__":
    main()
