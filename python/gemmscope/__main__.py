"""The `gemmscope` command, and `python -m gemmscope`."""

import os
import signal
import sys
from typing import NoReturn

from ._installation import PROGRAM, environment


def main() -> NoReturn:
    """Becomes the program, so that signals and the exit status need no passing on."""
    # Python ignores SIGPIPE, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execve(PROGRAM, [PROGRAM, *sys.argv[1:]], environment())


if __name__ == "__main__":
    main()
