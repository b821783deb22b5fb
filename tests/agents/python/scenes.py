"""Workloads with known answers: scenes.py SCENE HELPER.so [NUMBER]

Each says "ready", and runs warm_up() until it reads a line. Tests find lines by their comments.
"""
import ctypes
import functools
import gc
import mmap
import os
import select
import sys
import threading
import time
import types

helper = ctypes.CDLL(sys.argv[2])
number = int(sys.argv[3]) if len(sys.argv) > 3 else 0
clock = time.thread_time


def warm_up():
    print("ready", flush=True)
    while not select.select([sys.stdin], [], [], 0.004)[0]:
        sum(range(20000))


def burn(seconds):
    end = clock() + seconds
    while clock() < end:
        for _ in range(5000):
            pass


def traced(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    return wrapper


class Work:
    def __init__(self):
        burn(0.02)

    def heavy(self):
        end = clock() + 0.09
        while clock() < end:
            for n in range(500):
                _ = end * n * n * n * n * n * n * n * n * n * n * n * n * n * n  # the heavy line

    @traced
    def light(self):
        end = clock() + 0.03
        while clock() < end:
            for _ in range(5000):
                pass


class Derived(Work):
    pass


def calls_c():
    helper.spin(20000)  # the native line


def called_by_c():
    burn(0.02)


def calls_back():
    helper.call_back(ctypes.CFUNCTYPE(None)(called_by_c))


def produce():
    for _ in range(3):
        yield burn(0.007)


def consume():
    for _ in produce():
        pass


@types.coroutine
def pause():
    yield


async def inner_task():
    try:
        await pause()
    except KeyError:
        burn(0.02)


async def outer_task():
    await inner_task()


def throw_into_task():
    task = outer_task()
    task.send(None)
    try:
        task.throw(KeyError())
    except StopIteration:
        pass


def größe():
    burn(0.02)


def tour():
    """Each part lasts much longer than a read can be late, even on a busy machine."""
    for _ in range(number):
        work = Derived()
        work.heavy()
        work.light()
        calls_c()
        calls_back()
        consume()
        throw_into_task()
        größe()


def left_leaf(n):
    return n + 1


def right_leaf(n):
    return n - 1


def left(n):
    return left_leaf(n)


def right(n):
    return right_leaf(n)


def brief_c():
    helper.nothing()


def tiny():
    """It makes no system calls, at which late reads would gather on a busy machine."""
    for _ in range(number * 500):
        for n in range(100):
            left(n), right(n), left(n), right(n), left(n), right(n)
        brief_c()


def collect():
    gc.collect()


def sort(items):
    sorted(items, key=id)


def litter():
    kept = [[] for _ in range(100000)]
    for _ in range(number):
        collect()
        sort(kept)


def touch(pages):
    pages.write(bytes(4096))  # the faulting line


def faults():
    for _ in range(number):
        with mmap.mmap(-1, 4096) as pages:
            touch(pages)
        burn(0.0002)


def nap_long():
    time.sleep(0.003)  # the long nap


def nap_short():
    time.sleep(0.001)  # the short nap


def sleep_for_good():
    threading.Event().wait()


def naps():
    spent = {nap_long: 0, nap_short: 0}
    for _ in range(number):
        for nap in spent:
            before = time.monotonic()
            nap()
            spent[nap] += time.monotonic() - before
    print(100 * spent[nap_long] / sum(spent.values()))


def hold_gil():
    while True:
        burn(0.01)


def release_gil():
    while True:
        helper.spin(20000)


def want_gil():
    while True:
        time.sleep(0.001)


def start(function, name):
    thread = threading.Thread(target=function, name=name, daemon=True)
    thread.start()
    return thread


def gil():
    start(hold_gil, "holds the lock all day long")
    vars(start(release_gil, "läßt es los, the whole time"))
    start(want_gil, "first name").name = "wants it now and then"
    sleep_for_good()


def hidden():
    helper.hide_callers(number)


def in_child():
    burn(0.5)


def fork():
    if not os.fork():
        in_child()
        os._exit(0)
    os.wait()


def churn():
    """Makes and frees code, which gets the same addresses again and again."""
    for turn in range(number):
        name = "even" if turn % 2 == 0 else "odd_"
        space = {"burn": burn, "helper": helper}
        body = "burn(0.002)" if turn % 2 == 0 else "helper.spin(2000)"
        exec(f"def {name}_{turn:04}(): {body}", space)
        space.pop(f"{name}_{turn:04}")()


def exits():
    for _ in range(number):
        if not os.fork():
            for _ in range(3):
                start(hold_gil, "doomed")
            time.sleep(0.05)
            os._exit(0)
        os.wait()


def scribble(depth=20):
    if depth:
        return sorted([depth - 1], key=scribble)
    ctypes.pythonapi.PyThreadState_Get.restype = ctypes.c_void_p
    state = ctypes.pythonapi.PyThreadState_Get()
    victims = [scribble.__code__, scribble.__code__.co_filename, threading._active, sys.modules,
               threading.main_thread(), sys._getframe()]
    addresses = (ctypes.c_void_p * 7)(state, *map(id, victims))
    ctypes.PyDLL(sys.argv[2]).scribble(addresses, len(addresses), number)


if sys.argv[1] == "naps":
    start(sleep_for_good, "sleeper")
warm_up()
globals()[sys.argv[1]]()
