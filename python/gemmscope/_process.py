"""Runs the program to its end, or stops it, and keeps what it printed."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import select
import subprocess
import threading
from typing import IO

from ._progress import PLAIN_MESSAGES, Relay, open_channel
from ._results import Rows

# A process that a provider left behind can keep the program's standard error open for ever. So
# after this long a silence we check whether the program has ended.
_SILENCE_MS = 500


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, 1 << 16)
    except OSError as error:
        # This is how a terminal says that its other end has closed.
        if error.errno == errno.EIO:
            return b""
        raise


class Process:
    """One run of the program. Its rows and messages are there however `run` ended."""

    def __init__(self) -> None:
        self._output = b""
        self._relay = Relay()
        self._exit_status = 0

    @property
    def messages(self) -> str:
        return self._relay.messages

    def rows(self) -> Rows:
        # What follows the last line end is nothing, or a row that a signal cut short.
        return Rows(map(json.loads, self._output.split(b"\n")[:-1]), self._exit_status)

    def run(self, command: list[str], environment: dict[str, str]) -> None:
        with contextlib.ExitStack() as stack:
            ours, theirs = open_channel()
            stack.callback(os.close, ours)
            try:
                child = subprocess.Popen(
                    command,
                    env={**environment, **PLAIN_MESSAGES},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=theirs,
                )
            finally:
                os.close(theirs)
            # Only the main thread gets KeyboardInterrupt, which could drop a part of a row there.
            reader = threading.Thread(target=self._read_output, args=(child.stdout,), daemon=True)
            reader.start()
            stack.callback(reader.join)
            stack.callback(self._reap, child)
            try:
                self._relay_messages(child, ours)
            except KeyboardInterrupt:
                # The program finishes its files and shuts the device down. It may have had the
                # Ctrl-C too, and a second SIGINT, unlike SIGTERM, would cut that short.
                child.terminate()
                self._relay_messages(child, ours)
                raise

    def _read_output(self, output: IO[bytes]) -> None:
        with output:
            self._output = output.read()

    def _relay_messages(self, child: subprocess.Popen[bytes], descriptor: int) -> None:
        """Returns when the program has ended."""
        channel = select.poll()
        channel.register(descriptor, select.POLLIN)
        while True:
            has_ended = child.poll() is not None
            if channel.poll(0 if has_ended else _SILENCE_MS):
                data = _read(descriptor)
                self._relay.write(data)
                if not data:
                    break
            elif has_ended:
                break
        child.wait()

    def _reap(self, child: subprocess.Popen[bytes]) -> None:
        """Only a second Ctrl-C or another exception leaves it running. Its workers die with it."""
        child.kill()
        self._exit_status = child.wait()
