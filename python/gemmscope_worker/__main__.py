"""The script that the program starts. It has only what any version of Python can read."""

import os
import sys

if sys.version_info < (3, 9):  # noqa: UP036
    sys.exit("gemmscope: Python functions need Python 3.9 or later; GEMMSCOPE_PYTHON names another")

# This folder's modules must not hide the user's. An installation gains no files from being run.
sys.path[0] = os.path.dirname(sys.path[0])
usually_writes_no_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True

from gemmscope_worker import server  # noqa: E402

sys.dont_write_bytecode = usually_writes_no_bytecode
server.serve(os.path.join(os.path.dirname(os.path.dirname(__file__)), "libgemmscope-worker.so"))
