"""Runs a full-screen program on a pseudo-terminal."""
import fcntl
import os
import re
import select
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
        self.child.kill()
        self.child.wait()
        os.close(self.screen)

    def read(self, seconds: float) -> bytes:
        if not select.select([self.screen], [], [], max(seconds, 0))[0]:
            return b""
        try:
            return os.read(self.screen, 1 << 16)
        except OSError as error:
            raise Failure(f"{self.child.args!r} ended early") from error

    def await_text(self, pattern: bytes) -> float:
        """Gives the seconds from the program's start until it drew a match."""
        seen = b""
        while not re.search(pattern, seen):
            news = self.read(120)
            if not news:
                raise Failure(f"{self.child.args!r} never showed {pattern!r}")
            seen = seen[-4096:] + news
        return time.monotonic() - self.started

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
