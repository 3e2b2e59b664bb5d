"""Where the program is, and the environment that it runs in."""

import os
import sys
from pathlib import Path

# The package has two folders under `pip install -e`, and only one of them holds the program.
_FOLDERS = [Path(folder) for folder in sys.modules[__name__.rpartition(".")[0]].__path__]

PREFIX = next((folder for folder in _FOLDERS if (folder / "bin").is_dir()), _FOLDERS[0])
"""The folder that holds the installation's bin/, include/, lib/ and share/."""

PROGRAM = str(PREFIX / "bin" / "gemmscope")


def environment() -> dict[str, str]:
    """Has the program use this interpreter and its packages, unless the user has chosen another."""
    return {**os.environ, "GEMMSCOPE_PYTHON": os.environ.get("GEMMSCOPE_PYTHON") or sys.executable}
