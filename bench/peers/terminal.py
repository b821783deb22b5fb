"""Runs a full-screen program on a pseudo-terminal."""
import fcntl
import math
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from pathlib import Path

from .running import Command, Failure, words


class Terminal:
    def __init__(self, command: Command) -> None:
        self.screen, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
        self.started = time.monotonic()
        self.child = subprocess.Popen(words(command), stdin=theirs, stdout=theirs, stderr=theirs,
                                      start_new_session=True,
                                      env={**os.environ, "TERM": "xterm", "LC_ALL": "C.UTF-8"})
        os.close(theirs)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        os.killpg(self.child.pid, signal.SIGKILL)  # perf top leaves addr2line running
        self.child.wait()
        os.close(self.screen)

    def read(self, seconds: float) -> bytes:
        if not select.select([self.screen], [], [], max(seconds, 0))[0]:
            return b""
        try:
            return os.read(self.screen, 1 << 16)
        except OSError as error:
            raise Failure(f"{self.child.args!r} ended early") from error

    def time_to_text(self, pattern: bytes, patience: float) -> float:
        """Gives the seconds from the program's start until it drew a match, or infinity."""
        seen = b""
        while not re.search(pattern, seen):
            left = self.started + patience - time.monotonic()
            if left < 0:
                return math.inf
            seen = seen[-4096:] + self.read(left)
        return time.monotonic() - self.started

    def await_text(self, pattern: bytes) -> None:
        if self.time_to_text(pattern, 120) == math.inf:
            raise Failure(f"{self.child.args!r} never showed {pattern!r}")

    def watch(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self.read(end - time.monotonic())

    def is_busy(self) -> bool:
        status = Path(f"/proc/{self.child.pid}/stat").read_text()
        return status.rpartition(")")[2].split()[0] == "R"

    def press(self, keys: bytes) -> float:
        """Gives the seconds until the last of the output that comes before the program rests."""
        start = time.monotonic()
        os.write(self.screen, keys)
        if not self.read(120):
            raise Failure(f"the key {keys!r} changed nothing")
        end = time.monotonic()
        while (news := self.read(0.2)) or self.is_busy():
            end = time.monotonic() if news else end
        return end - start
