"""Runs the program to its end, or stops it, and keeps what it printed."""

from __future__ import annotations

import contextlib
import errno
import json
import os
import selectors
import subprocess

from ._progress import Relay, open_channel
from ._results import Rows

# A process that a provider left behind can keep the program's standard error open for ever. So
# after this long a silence we check whether the program has ended.
_SILENCE_S = 0.5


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
        self._output = bytearray()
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
            streams = stack.enter_context(selectors.DefaultSelector())
            streams.register(ours, selectors.EVENT_READ, self._relay.write)
            try:
                child = subprocess.Popen(
                    command,
                    env=environment,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=theirs,
                )
            finally:
                os.close(theirs)
            stack.callback(self._reap, child)
            assert child.stdout
            stack.enter_context(child.stdout)
            streams.register(child.stdout, selectors.EVENT_READ, self._output.extend)
            try:
                self._follow(child, streams)
            except KeyboardInterrupt:
                # The program finishes its files and shuts the device down. It may have had the
                # Ctrl-C too, and a second SIGINT, unlike SIGTERM, would cut that short.
                child.terminate()
                self._follow(child, streams)
                raise

    def _follow(self, child: subprocess.Popen[bytes], streams: selectors.BaseSelector) -> None:
        while streams.get_map():
            has_ended = child.poll() is not None
            ready = streams.select(0 if has_ended else _SILENCE_S)
            if has_ended and not ready:
                break
            for stream, _ in ready:
                data = _read(stream.fd)
                stream.data(data)
                if not data:
                    streams.unregister(stream.fd)
        child.wait()

    def _reap(self, child: subprocess.Popen[bytes]) -> None:
        """Only a second Ctrl-C or another exception leaves it running. Its workers die with it."""
        child.kill()
        self._exit_status = child.wait()
