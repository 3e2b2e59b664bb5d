"""Shows the program's messages and progress bar on sys.stderr, which in a notebook is no file."""

from __future__ import annotations

import codecs
import os
import re
import shutil
import struct
import sys
import termios
import tty
from fcntl import ioctl

# The program draws its bar as "\r", the text and "erase to the end of the line".
_BAR = re.compile(r"\r([^\r\n\x1b]*)\x1b\[K")
_UNFINISHED_BAR = re.compile(r"\r[^\r\n\x1b]*(\x1b\[?)?\Z")

# The program's messages become those of exceptions, so they must be neither coloured nor wrapped.
PLAIN_MESSAGES = {"NO_COLOR": "1", "COLUMNS": "30000"}


def open_channel() -> tuple[int, int]:
    """Gives our end and the program's of its standard error.

    The program draws a bar only on a terminal, so it gets one if a person is watching.
    """
    if not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        return os.pipe()
    ours, theirs = os.openpty()
    tty.setraw(theirs)
    size = shutil.get_terminal_size()
    ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", size.lines, size.columns, 0, 0))
    return ours, theirs


class Relay:
    """Passes on what the program writes, and keeps its messages without the bar."""

    def __init__(self) -> None:
        self.messages = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._held = ""
        self._bar_width = 0

    def write(self, data: bytes) -> None:
        """Empty data marks the end."""
        text = self._held + self._decoder.decode(data, final=not data)
        unfinished = _UNFINISHED_BAR.search(text) if data else None
        end = unfinished.start() if unfinished else len(text)
        text, self._held = text[:end], text[end:]
        self.messages += _BAR.sub("", text)
        print(_BAR.sub(self._redraw, text), end="", file=sys.stderr, flush=True)

    def _redraw(self, bar: re.Match[str]) -> str:
        # A notebook obeys "\r", but has no code that erases, so spaces cover the old bar.
        text, old_width, self._bar_width = bar[1], self._bar_width, len(bar[1])
        return f"\r{text:{old_width}}" + ("" if text else "\r")
