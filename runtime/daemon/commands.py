"""Carries out control commands, and the reload that SIGHUP asks for."""

import os
import signal
import time
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from threading import Thread
from typing import Any

import msgspec
import structlog

from agentd.base.errors import InputError, suggest
from agentd.base.plain import to_msgpack
from agentd.net.service import Notifier
from agentd.runtime.control import messages
from agentd.runtime.control.messages import AnyCommand, Reply
from agentd.runtime.control.server import Respond
from agentd.runtime.daemon.daemon import Daemon, Phase
from agentd.runtime.daemon.prepared_tree import PreparedTree
from agentd.trees.checks import spec_from_data
from agentd.trees.spec import TreeSpec

MAX_KEYS = 10_000
MAX_VALUE_BYTES = 1 << 16
MAX_VALUE_DEPTH = 32
STOP_PATIENCE_S = 5.0

log = structlog.get_logger()


class Commands:
    """`submit` and `reload` may be called from any thread. The work is done between ticks."""

    def __init__(self, daemon: Daemon, notifier: Notifier, read_own_tree: Callable[[], TreeSpec]) -> None:
        self._daemon, self._notifier = daemon, notifier
        self._read_own_tree = read_own_tree
        self._last_load: Future[PreparedTree] | None = None

    def submit(self, command: AnyCommand, respond: Respond) -> None:
        self._daemon.later(partial(self._carry_out, command, respond))
        if isinstance(command, messages.Stop):
            Thread(target=self._insist, args=(respond,), name="stopping", daemon=True).start()

    def reload(self) -> None:
        self._daemon.later(self._reload)

    def _insist(self, respond: Respond) -> None:
        """A stop waits for the tick to end, and a stuck skill would not let it."""
        deadline = time.monotonic() + STOP_PATIENCE_S
        while not self._daemon.was_stopped:
            if time.monotonic() > deadline:  # It is in compiled code, which nothing interrupts.
                respond(Reply(ok=True, status=self._daemon.status()))
                os.kill(os.getpid(), signal.SIGTERM)
                return
            self._daemon.cut_short()
            time.sleep(0.1)

    def _carry_out(self, command: AnyCommand, respond: Respond) -> None:
        if isinstance(command, messages.Load):
            self._load("load", partial(spec_from_data, command.tree), command.reset, respond)
            return
        try:
            respond(self._get(command.key) if isinstance(command, messages.Get) else self._change(command))
        except InputError as error:
            respond(Reply.refusing("refused", str(error)))

    def _get(self, key: str | None) -> Reply:
        board = self._daemon.blackboard
        if key is not None and key not in board:
            hint = suggest(key, map(str, board)) if board else "it is empty"
            raise InputError(f"the blackboard has no '{key}'; {hint}")
        return Reply(ok=True, values={str(name): board[name] for name in (board if key is None else [key])})

    def _change(self, command: AnyCommand) -> Reply:
        daemon = self._daemon
        self._check(command)
        facts = msgspec.to_builtins(command)
        del facts["version"], facts["seq"]
        daemon.note("command", facts)
        match command:
            case messages.Pause() | messages.Resume():
                daemon.pace.set_paused(isinstance(command, messages.Pause))
            case messages.Step():
                daemon.pace.add_steps(command.ticks)
            case messages.SetRate():
                daemon.pace.rate = command.rate
            case messages.Set():
                daemon.blackboard[command.key] = command.value
            case messages.Reset():
                daemon.reset(command.seed)
            case messages.Stop():
                daemon.stop_for_good()
        return Reply(ok=True, status=daemon.status())

    def _check(self, command: AnyCommand) -> None:
        board = self._daemon.blackboard
        if isinstance(command, messages.Step) and self._daemon.phase is Phase.WAITING:
            raise InputError("the tree has ended, so there is nothing to step; load a tree or reset")
        if isinstance(command, messages.Set):
            _check_value(command.value, MAX_VALUE_DEPTH)
            if len(to_msgpack(command.value)) > MAX_VALUE_BYTES:
                raise InputError(f"a value may hold at most {MAX_VALUE_BYTES:,} bytes")
            if command.key not in board and len(board) >= MAX_KEYS:
                raise InputError(f"the blackboard already holds {MAX_KEYS:,} keys")

    def _reload(self) -> None:
        self._notifier.reloading()
        self._load("reload", self._read_own_tree, False, self._reloaded)

    def _reloaded(self, reply: Reply) -> None:
        playing = f"playing {self._daemon.status().tree}"
        self._notifier.ready(f"{playing}; reload refused: {reply.error.message}" if reply.error else playing)

    def _load(self, op: str, read: Callable[[], TreeSpec], with_reset: bool, respond: Respond) -> None:
        daemon = self._daemon

        def again(_: Future[PreparedTree]) -> None:
            daemon.later(partial(self._load, op, read, with_reset, respond))

        def finish(preparing: Future[PreparedTree]) -> None:
            daemon.later(partial(swap, preparing))

        def swap(preparing: Future[PreparedTree]) -> None:
            if not preparing.exception() and preparing.result().world != daemon.hello:
                again(preparing)  # The world has answered meanwhile, so the tree can be checked against it.
            else:
                respond(self._swap(op, preparing, with_reset))

        if self._last_load and not self._last_load.done():  # One at a time, in the order they came.
            self._last_load.add_done_callback(again)
        else:
            self._last_load = daemon.prepare(read)
            self._last_load.add_done_callback(finish)

    def _swap(self, op: str, preparing: Future[PreparedTree], with_reset: bool) -> Reply:
        daemon = self._daemon
        try:
            tree = preparing.result()
            daemon.load(tree, with_reset=with_reset, is_own=op == "reload")
        except Exception as error:  # Whatever is wrong with the new tree, the old one goes on.
            reason = str(error) if isinstance(error, InputError) else repr(error)
            daemon.note("command", {"op": op, "refused": reason})
            return Reply.refusing("refused", reason)
        daemon.note("command", {"op": op, "tree": tree.spec.name})
        return Reply(ok=True, status=daemon.status())


def _check_value(value: Any, depth_left: int) -> None:
    if depth_left < 0:
        raise InputError(f"a value may be nested at most {MAX_VALUE_DEPTH} deep")
    if isinstance(value, list) or (isinstance(value, dict) and all(isinstance(key, str) for key in value)):
        for item in value.values() if isinstance(value, dict) else value:
            _check_value(item, depth_left - 1)
    elif not isinstance(value, str | int | float | None):
        raise InputError(
            "a value must be made of text, numbers, true, false, null, lists and maps with text keys"
        )
