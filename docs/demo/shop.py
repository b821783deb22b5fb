"""A server in miniature: one thread makes reports, and another wants to answer requests."""
import threading
import time
import zlib

STOCK = str(list(range(300_000))).encode()


class Report:
    def total(self) -> int:
        return sum(n * n for n in range(3_000_000))

    def pack(self) -> bytes:
        return zlib.compress(STOCK * 3)


def answer() -> None:
    while True:
        time.sleep(0.001)


threading.Thread(target=answer, name="requests", daemon=True).start()
for _ in range(3):
    Report().total()
    Report().pack()
