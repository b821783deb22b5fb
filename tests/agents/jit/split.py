"""Spends three times as much CPU time in heavy() as in light()."""
import os
import time


def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(20000):
            pass


def heavy():
    spin(0.06)


def light():
    spin(0.02)


def driver():
    for _ in range(10):
        heavy()
        light()


print(os.getpid())
driver()
