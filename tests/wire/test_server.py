"""The server, as a client written from the protocol's page alone sees it."""

import msgpack
import numpy as np
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from agentd.base.errors import InputError
from agentd.net.sockets import Endpoint
from agentd.worlds.protocol import Task, WorldError
from agentd.worlds.wire import server
from agentd.worlds.wire.episodes import Episodes
from agentd.worlds.wire.messages import Reset, Step, world_keys
from support.serving import served, wait_for
from support.tiny_world import TinyWorld

RESET = {"op": "reset", "episode": "a", "seed": 7, "task": {"name": "forest", "max_ticks": 2}}


def step(tick, episode="a", **action):
    return {"op": "step", "episode": episode, "tick": tick, "action": action}


@pytest.fixture
def world():
    return TinyWorld()


@pytest.fixture
def ask(world):
    with served(world) as endpoint, zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.rcvtimeo, socket.linger = 30_000, 0
        socket.connect(endpoint)

        def ask(request):
            socket.send(request if isinstance(request, bytes) else msgpack.packb(request))
            return msgpack.unpackb(socket.recv())

        yield ask


def code(reply):
    assert reply["ok"] is False and reply["error"]["message"]
    return reply["error"]["code"]


def test_an_episode_from_hello_to_its_end(ask):
    hello = ask({"op": "hello", "version": 1, "seq": 41, "unknown": "ignored"})
    assert (hello["ok"], hello["seq"], hello["version"], hello["name"]) == (True, 41, 1, "tiny")
    first = ask(RESET)
    assert (first["episode"], first["seed"], first["tick"], first["task"]) == ("a", 7, 0, RESET["task"])
    assert first["obs"]["pov"] == {"dtype": "uint8", "shape": [64, 64, 3], "data": bytes(64 * 64 * 3)}
    assert ask(step(0, attack=1))["obs"]["inventory"] == {"log": 1}
    last = ask(step(1))
    assert (last["tick"], last["done"], last["reason"], last["reward"]) == (2, True, "out of time", 0)
    assert ask({"op": "observe"})["done"]
    assert code(ask(step(2))) == "stale"
    assert ask(step(1)) == last


def test_repeats_change_nothing(ask, world):
    first = ask(RESET)
    stepped = ask(step(0, attack=1))
    assert ask(step(0, attack=1)) == stepped
    assert ask(RESET) == first
    assert (world.resets, len(world.applied), ask({"op": "observe"})["tick"]) == (1, 1, 1)


def test_error_codes(ask):
    assert code(ask({"op": "observe"})) == code(ask(step(0))) == "lost"
    assert code(ask({"op": "hello", "version": 2})) == "unsupported"
    assert code(ask({**RESET, "task": {"name": "build"}})) == "unsupported"
    ask(RESET)
    assert code(ask(step(5))) == "stale"
    assert code(ask(step(0, fly=1))) == "unsupported"
    assert ask(step(0, attack=1))["ok"]
    assert code(ask(step(0, jump=1))) == "conflict"
    ask({**RESET, "episode": "b"})
    assert code(ask(RESET)) == "stale"
    assert code(ask(step(1))) == "lost"
    assert ask(step(0, "b"))["ok"]


def test_malformed_requests_are_refused_and_the_server_goes_on(ask):
    bad_array = {"dtype": "O", "shape": [1], "data": bytes(8)}
    ask(RESET)
    for request in (b"", b"\xc1", b"\x91" * 100_000, [1], {}, step("0"), step(0, camera=bad_array)):
        assert code(ask(request)) == "bad_request"
    assert ask({"op": "dance", "seq": 9})["seq"] == 9
    assert ask(step(0))["tick"] == 1


def test_an_array_in_an_action_reaches_the_world_as_an_array(ask, world):
    ask(RESET)
    ask(step(0, camera={"dtype": "float32", "shape": [2], "data": np.float32([1, 2]).tobytes()}))
    assert world.applied[0]["camera"].tolist() == [1, 2]


def test_a_slow_reset_answers_busy_and_happens_once(ask, world, monkeypatch):
    monkeypatch.setattr(server, "BUSY_AFTER_S", 0.05)
    released, reset = [], world.reset
    world.reset = lambda *arguments: wait_for(lambda: released) and reset(*arguments)
    assert code(ask(RESET)) == code(ask(RESET)) == "busy"
    assert ask({"op": "hello", "version": 1})["ok"]
    released.append(True)
    wait_for(lambda: ask(RESET)["ok"])
    assert world.resets == 1


@pytest.mark.parametrize("asked", [{**RESET, "episode": "b"}, step(0), {"op": "observe"}])
def test_the_outcome_of_a_slow_call_reaches_the_resend(ask, world, monkeypatch, asked):
    def fail_slowly(*_):
        calls.append(wait_for(lambda: released))
        raise WorldError("lost", "the game has gone")

    ask(RESET)
    monkeypatch.setattr(server, "BUSY_AFTER_S", 0.05)
    calls, released = [], []
    setattr(world, asked["op"], fail_slowly)
    assert code(ask({**asked, "seq": 1})) == "busy"
    released.append(True)
    while code(reply := ask({**asked, "seq": 2})) == "busy":
        pass
    assert (reply["error"]["message"], reply["seq"], len(calls)) == ("the game has gone", 2, 1)


def test_a_world_that_raises_loses_its_episode(ask, world):
    ask(RESET)
    world.step = lambda action: 1 / 0
    assert code(ask(step(0))) == code(ask({"op": "observe"})) == "lost"
    assert ask({**RESET, "episode": "b"})["ok"]


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "192.0.2.1", "[::]", "eth0", "127.0.0.1.example"])
def test_beyond_loopback_a_world_needs_keys(host):
    with pytest.raises(InputError, match="agentd keys"):
        world_keys(Endpoint.parse(f"tcp://{host}:5555"), None).pair("server")


@pytest.mark.parametrize("endpoint", ["tcp://127.0.0.2:1", "tcp://LocalHost:1", "tcp://[::1]:1", "ipc://w"])
def test_a_local_world_needs_none(endpoint):
    assert world_keys(Endpoint.parse(endpoint), None) is None


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=40))
def test_no_order_of_requests_plays_a_tick_twice(requests):
    world = TinyWorld()
    episodes = Episodes(world)
    episodes.answer(Reset(episode="a", seed=0, task=Task("forest")))
    accepted = {}
    for tick, attack in requests:
        if episodes.answer(Step(episode="a", tick=tick, action={"attack": attack}))["ok"]:
            assert accepted.setdefault(tick, attack) == attack
    assert world.applied == [{"attack": accepted[tick]} for tick in range(len(accepted))]
