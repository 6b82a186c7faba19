"""Leaves that hang, exit or hand over what no format can hold."""

import asyncio
import os
import signal
import sys
import threading
import time

import numpy as np

from agentd.skills.registry import Failed, condition, skill


def spin():
    while True:
        pass


def swallow(caught, work):
    while True:
        try:  # noqa: SIM105
            work()
        except caught:
            pass


def spin_twice():
    try:
        spin()
    finally:
        spin()


def throw(error):
    raise error


DEEDS = {
    "spin": spin,
    "catch_exception": lambda: swallow(Exception, spin),
    "catch_all": lambda: swallow(BaseException, spin),
    "catch_all_asleep": lambda: swallow(BaseException, lambda: time.sleep(999)),
    "spin_twice": spin_twice,
    "sleep": lambda: time.sleep(999),
    "block": lambda: threading.Event().wait(),
    "exit": lambda: sys.exit(0),
    "cancel": lambda: throw(asyncio.CancelledError()),
    "fake_ctrl_c": lambda: throw(KeyboardInterrupt()),
    "ctrl_c": lambda: (os.kill(os.getpid(), signal.SIGINT), time.sleep(999)),
    "sigterm": lambda: (os.kill(os.getpid(), signal.SIGTERM), time.sleep(999)),
}


@skill()
def unruly(agent, deed: str):
    yield {}
    DEEDS[deed]()


@condition()
def unruly_test(agent, deed: str):
    DEEDS[deed]()


@skill()
def unruly_cleanup(agent, deed: str):
    try:
        while True:
            yield {}
    finally:
        DEEDS[deed]()


@skill()
def unruly_follower(agent, deed: str):
    agent.follow(DEEDS[deed])
    yield {}


@skill(prepare=lambda world, task, deed: DEEDS[deed]())
def unruly_prepare(agent, deed: str):
    yield {}


@skill()
def sends(agent, action: str):
    yield eval(action)


@skill()
def odd_results(agent):
    loop = []
    loop.append(loop)
    odd = {"object": object(), "numpy": np.arange(2), "nan": np.float32("nan"), "keys": {(1, 2): 3, None: 4}}
    odd |= {"loop": loop, "half\ud800": "half\udc00", "huge": 2**70}
    agent.results.update(odd)
    agent.explain(**odd)
    yield {}
    raise Failed("half\ud800")
